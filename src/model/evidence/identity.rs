//! Which records speak of the same thing.

use serde::Serialize;

use crate::model::digest;
use crate::model::probe::script;
use crate::model::trial::experiment::Experiment;

/// Computed when records are read and never stored, so that its rules can improve.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Shared by trials of the same code and files with the same claims.
    pub question: String,
    /// Shared by trials of one question that differ only in release, Python and resource limits.
    pub family: String,
}

impl Identity {
    pub fn of(experiment: &Experiment, script: &str) -> Self {
        let question = hash(&(exact_code(script), &experiment.workload, &experiment.claims));
        let Experiment {
            base,
            extras,
            requirements,
            constraints,
            system,
            as_of,
            env,
            sandbox,
            ..
        } = experiment;
        let family = hash(&(
            &question,
            base,
            extras,
            requirements,
            constraints,
            system,
            as_of,
            env,
            &sandbox.warnings,
        ));
        Self { question, family }
    }
}

fn hash(value: &impl Serialize) -> String {
    digest::of_bytes(serde_json::to_vec(value).expect("our types have a JSON form"))
}

/// The lines outside the header. An experiment's own hash ignores white space at either end of
/// them, and Python does not.
fn exact_code(script: &str) -> Vec<&str> {
    let header = match script::block(script) {
        Ok(Some(block)) => block.lines,
        _ => 0..0,
    };
    let mut lines = Vec::new();
    for (number, line) in script.lines().enumerate() {
        let is_leading_blank = lines.is_empty() && line.trim_ascii().is_empty();
        if !header.contains(&number) && !is_leading_blank {
            lines.push(line);
        }
    }
    while lines.pop_if(|line| line.trim_ascii().is_empty()).is_some() {}
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_and_blank_lines_around_the_code_do_not_count() {
        assert_eq!(
            exact_code("# /// script\n# ///\n\nprint(1)\n \n"),
            ["print(1)"]
        );
    }

    #[test]
    fn an_indented_first_line_is_other_code() {
        assert_ne!(exact_code(" print(1)"), exact_code("print(1)"));
    }

    #[test]
    fn a_no_break_space_at_the_end_is_other_code() {
        assert_ne!(exact_code("print(1)\n\u{a0}"), exact_code("print(1)"));
    }
}
