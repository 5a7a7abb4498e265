//! The steps of a transcript as they went in one run, read from what replay.py printed.

use crate::model::trial::run::Captured;

#[derive(Debug, Default)]
pub struct Replayed {
    pub code: String,
    pub output: String,
    /// `Type: message`, of a step at a Python prompt.
    pub exception: Option<String>,
    pub exit_code: i64,
}

pub fn replayed_steps(run: &Captured) -> Vec<Replayed> {
    let mut steps: Vec<Replayed> = Vec::new();
    for line in console::strip_ansi_codes(&String::from_utf8_lossy(&run.stdout)).lines() {
        if let Some(code) = line.strip_prefix(">>> ").or(line.strip_prefix("$ ")) {
            steps.push(Replayed {
                code: code.into(),
                ..Replayed::default()
            });
        } else if let Some(step) = steps.last_mut() {
            step.read(line);
        }
    }
    steps
}

impl Replayed {
    fn read(&mut self, line: &str) {
        if let Some(more) = line.strip_prefix("... ") {
            self.code += &format!("\n{more}");
            return;
        }
        let Some(said) = line.strip_prefix("!!! ") else {
            self.output += line.strip_prefix('\\').unwrap_or(line);
            return self.output.push('\n');
        };
        match (&mut self.exception, said.strip_prefix("exit code ")) {
            (Some(exception), _) => *exception += &format!("\n{said}"),
            (None, Some(code)) => self.exit_code = code.parse().unwrap_or(1),
            (None, None) => self.exception = Some(said.into()),
        }
    }
}
