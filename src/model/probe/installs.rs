//! The commands in a shell's text that only set up an environment. `probe` makes its own.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::package::requirement::Requirement;

static INSTALL: LazyLock<Regex> = LazyLock::new(|| {
    let pip = r"(?:\S*/)?(?:pip[\d.]*|python[\d.]* -m pip)";
    Regex::new(&format!(
        r"^(?:sudo )?(?:(?:{pip}|uv pip|uv tool|pipx) install|(?:uv|poetry) add)\s"
    ))
    .unwrap()
});
static OTHER_SETUP: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"python[\d.]* -m (?:venv|virtualenv)\b",
        r"(?:virtualenv|uv venv|deactivate|workon)\b",
        r"(?:source|\.) \S*/activate\b",
        r"(?:conda|mamba|micromamba) (?:create|activate|install)\b",
        r"(?:pip[\d.]*|python[\d.]* -m pip|uv pip) uninstall\b",
    ];
    Regex::new(&format!("^(?:{})", patterns.join("|"))).unwrap()
});
/// What runs a command in an environment, which here is on the `PATH`.
static RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?:uv|poetry|pipenv) run +|(?:\./)?\.?v?env/bin/)(\w)").unwrap()
});
/// Its one group is the word that ends the document.
pub static HERE_DOCUMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[^<]<<-? *['"\\]?(\w+)"#).unwrap());

const TAKES_A_VALUE: [&str; 14] = [
    "-i",
    "--index-url",
    "--extra-index-url",
    "--index",
    "-f",
    "--find-links",
    "--trusted-host",
    "-t",
    "--target",
    "--no-binary",
    "--only-binary",
    "-p",
    "--python",
    "--upgrade-strategy",
];

#[derive(Debug, Default)]
pub struct Installs {
    pub requirements: Vec<Requirement>,
    /// Named with `-r`.
    pub files: Vec<String>,
    /// Whether any named a URL, a path or an index, none of which is followed.
    pub skipped_any: bool,
}

/// A line's commands, each with the `&&` or `;` after it.
fn commands(line: &str) -> Vec<(&str, &str)> {
    let (mut found, mut start, mut quote) = (Vec::new(), 0, None);
    for (at, character) in line.char_indices() {
        match (quote, character) {
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, ';' | '&') if at >= start => {
                if let Some(joint) = ["&&", ";"]
                    .into_iter()
                    .find(|joint| line[at..].starts_with(joint))
                {
                    found.push((&line[start..at], joint));
                    start = at + joint.len();
                }
            }
            _ => {}
        }
    }
    found.push((&line[start..], ""));
    found
}

impl Installs {
    fn add(&mut self, arguments: &str) {
        let mut words = shlex::split(arguments).unwrap_or_default().into_iter();
        while let Some(word) = words.next() {
            match word.as_str() {
                _ if word.starts_with(['>', '|', '&']) || word.starts_with("2>") => break,
                "-r" | "--requirement" => self.files.extend(words.next()),
                "-e" | "--editable" | "-c" | "--constraint" => {
                    self.skipped_any |= words.next().is_some()
                }
                option if TAKES_A_VALUE.contains(&option) => {
                    self.skipped_any |= words.next().is_some_and(|value| value.contains('/'));
                }
                option if option.starts_with('-') => self.skipped_any |= option.contains("://"),
                _ => match word.parse::<Requirement>() {
                    Ok(wanted) => {
                        // As a later install replaces an earlier one.
                        self.requirements
                            .retain(|earlier| earlier.name() != wanted.name());
                        self.requirements.push(wanted);
                    }
                    Err(_) => self.skipped_any = true,
                },
            }
        }
    }

    /// Gives whether the command only sets up.
    fn take(&mut self, command: &str) -> bool {
        let command = command.replace("\\\n", " ");
        if let Some(start) = INSTALL.find(&command) {
            self.add(&command[start.end()..]);
            return true;
        }
        OTHER_SETUP.is_match(&command)
    }

    /// `None` if the line only sets up.
    fn take_from_line(&mut self, line: &str) -> Option<String> {
        let (mut rest, mut does_more) = (String::new(), false);
        for (command, joint) in commands(line) {
            let bare = command.trim_start();
            rest += &command[..command.len() - bare.len()];
            if self.take(bare) {
                rest += "true ";
            } else {
                does_more |= !bare.is_empty();
                rest += &RUNNER.replace(bare, "$1");
            }
            rest += joint;
        }
        (does_more || line.trim().is_empty()).then_some(rest)
    }

    /// Notes what `text` installs, and gives it with `true` in place of each such command.
    pub fn take_from(&mut self, text: &str) -> String {
        let (mut lines, mut rest) = (text.lines(), Vec::new());
        while let Some(first) = lines.next() {
            let mut line = first.to_owned();
            while line.ends_with('\\')
                && let Some(more) = lines.next()
            {
                line = format!("{line}\n{more}");
            }
            rest.push(self.take_from_line(&line).unwrap_or("true".into()));
            if let Some(found) = HERE_DOCUMENT.captures(&line) {
                for quoted in lines.by_ref() {
                    rest.push(quoted.to_owned());
                    if quoted.trim() == &found[1] {
                        break;
                    }
                }
            }
        }
        rest.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (String, Vec<String>) {
        let mut installs = Installs::default();
        let rest = installs.take_from(text);
        (
            rest,
            installs
                .requirements
                .iter()
                .map(ToString::to_string)
                .collect(),
        )
    }

    #[test]
    fn an_install_becomes_requirements() {
        let (rest, wanted) = read(
            "python3 -m pip install -qU 'a[x]>=1; os_name == \"posix\"' \\\n  b==2 >/dev/null",
        );
        assert_eq!(rest, "true");
        assert_eq!(wanted, ["a[x]>=1; os_name == \"posix\"", "b==2"]);
    }

    #[test]
    fn the_rest_of_a_line_stays() {
        let line = "python -m venv v && . v/bin/activate && pip install a; uv run a 'x && y'";
        assert_eq!(read(line).0, "true && true && true ; a 'x && y'");
    }

    #[test]
    fn no_address_is_followed() {
        let mut installs = Installs::default();
        installs.take_from(
            "pip install -e . git+https://example.org/a -i https://example.org/s ./b.whl",
        );
        assert!(installs.requirements.is_empty() && installs.skipped_any);
    }

    #[test]
    fn a_here_document_is_only_text() {
        let text = "cat > notes <<'END'\npip install a\nEND\n\ncat notes";
        assert_eq!(read(text), (text.into(), Vec::new()));
    }
}
