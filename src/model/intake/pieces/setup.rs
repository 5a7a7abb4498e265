//! What the reporter says that they installed, and the variables and the time zone that they name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::model::intake::pieces::blocks::{Block, Content};
use crate::model::intake::pieces::python_text::remarks_in;
use crate::model::intake::pieces::roles::Role;
use crate::model::privacy::detection::{is_among, is_credential};
use crate::model::probe::installs::Installs;

/// In place of any key, so that one that was pasted by mistake is copied nowhere.
pub const DUMMY: &str = "dummy";
const MOST_OF_EACH: usize = 20;

/// They say where things are on the reporter's machine.
const OF_THE_MACHINE: &str =
    "PATH HOME PWD SHELL USER TMPDIR PYTHONPATH PYTHONHOME VIRTUAL_ENV DJANGO_SETTINGS_MODULE";
const TOOLS: &str = "pip setuptools wheel uv poetry virtualenv";

/// On a line of its own, or between backticks: in a sentence, the next word would pass for a package.
static INSTALL: LazyLock<Regex> = LazyLock::new(|| {
    let command = r"((?:uv pip|python[\d.]* -m pip|pip[\d.]*) install|uv add|poetry add) ";
    Regex::new(&format!(
        r"(?m)^[\s$!%>*#-]*(?:\d+\. )?{command}([^`\n]+)$|`[$! ]*{command}([^`\n]+)`"
    ))
    .unwrap()
});
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?:^|[\s`(])([A-Z][A-Z0-9_]+)=(?:"([^"\n]*)"|'([^'\n]*)'|([^\s`,;)]*[^\s`,;).]))"#,
    )
    .unwrap()
});
static SETS_A_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[\s$]*(?:export |set |env |[A-Z][A-Z0-9_]+=)").unwrap());
static TIME_ZONE: LazyLock<Regex> = LazyLock::new(|| {
    let named = r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US)(?:/[A-Z][A-Za-z_-]+)+|\b(?:CET|EET|EST|MST)\b";
    let zone = format!(r"({named})|(?:UTC|GMT) ?([+-])0?(\d{{1,2}}(?::\d\d)?)");
    Regex::new(&format!(
        r"(?:(?i:time ?zone|\btz\b|local time|machine|system|server|laptop|computer|I(?:'m| am) (?:in|on))[^.\n]{{0,40}}?)(?:{zone})"
    ))
    .unwrap()
});

#[derive(Debug, Default)]
pub struct Setup {
    /// With no versions, which are held by other means and only where they fit.
    pub installs: BTreeSet<String>,
    pub variables: BTreeMap<String, String>,
}

impl Setup {
    fn add_installs(&mut self, text: &str) {
        for found in INSTALL.captures_iter(text) {
            let mut installs = Installs::default();
            let parts = Vec::from_iter(found.iter().skip(1).flatten().map(|part| part.as_str()));
            installs.take_from(&parts.join(" "));
            let mut wanted = installs.requirements;
            wanted.retain(|wanted| {
                !is_among(wanted.name(), TOOLS) && self.installs.len() < MOST_OF_EACH
            });
            self.installs
                .extend(wanted.iter().map(|wanted| wanted.unbounded().to_string()));
        }
    }

    fn add_variable(&mut self, name: &str, value: String) {
        let is_of_the_machine = is_among(name, OF_THE_MACHINE)
            || ["LD_", "PROBE_", "PIP_", "UV_"]
                .iter()
                .any(|start| name.starts_with(start))
            || value.starts_with(['/', '~'])
            || value.contains('$')
            || value == "None";
        if !is_of_the_machine && self.variables.len() < MOST_OF_EACH {
            let value = if is_credential(name, &value) {
                DUMMY.into()
            } else {
                value
            };
            self.variables.entry(name.into()).or_insert(value);
        }
    }

    fn add_variables(&mut self, block: &Block) {
        for line in block
            .text
            .lines()
            .filter(|line| block.is_words() || SETS_A_VARIABLE.is_match(line))
        {
            for found in ASSIGNMENT.captures_iter(line) {
                let value = found.iter().skip(2).flatten().map(|value| value.as_str());
                // In a sentence, `AB=1` could be a formula.
                let is_meant = found[1].contains('_')
                    || found[1].starts_with("PYTHON")
                    || is_among(&found[1], "TZ LANG DEBUG CI");
                if is_meant || !block.is_words() || line.contains("export ") {
                    self.add_variable(&found[1], value.collect());
                }
            }
        }
        if let Some(found) = TIME_ZONE.captures(&block.text).filter(|_| !block.is_code()) {
            let zone = match found.get(1) {
                Some(name) => name.as_str().into(),
                // POSIX counts westwards.
                None => format!(
                    "LOCAL{}{}",
                    if &found[2] == "+" { "-" } else { "+" },
                    &found[3]
                ),
            };
            self.add_variable("TZ", zone);
        }
    }

    pub fn of(blocks: &[Block]) -> Self {
        let mut setup = Self::default();
        for block in blocks
            .iter()
            .filter(|block| block.is_the_reporters && block.role != Role::Control)
        {
            if block.content == Content::Python {
                setup.add_installs(&remarks_in(&block.text).join("\n"));
            } else if block.file.as_ref().is_none_or(|file| file.ends_with("env")) {
                // In a log, backticks are an error's advice, which the reporter has not followed.
                setup.add_installs(&if block.is_words() {
                    block.text.clone()
                } else {
                    block.text.replace('`', "\n.")
                });
                setup.add_variables(block);
            }
        }
        setup
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::intake::pieces::report::BugReport;

    fn read(text: &str) -> Setup {
        Setup::of(&BugReport::read(text).blocks)
    }

    #[test]
    fn an_install_line_counts_where_its_end_is_known() {
        let text = "Like so:\npip install a==1.0 'b[c]'\n\nThen `uv add d`, since pip install e fails.\n\
                    ```\nImportError: try `pip install f`\n```";
        assert_eq!(Vec::from_iter(read(text).installs), ["a", "b[c]", "d"]);
    }

    #[test]
    fn a_time_zone_is_found_however_it_is_named() {
        for (text, zone) in [
            ("Debian 12, timezone Europe/Berlin", "Europe/Berlin"),
            ("My machine is set to Europe/Berlin.", "Europe/Berlin"),
            ("```\n%env TZ=Asia/Tokyo\nimport a\n```", "Asia/Tokyo"),
            ("Run it with `TZ=Asia/Tokyo`.", "Asia/Tokyo"),
            ("```\nexport TZ='US/Eastern'\n```", "US/Eastern"),
            ("My time zone is UTC+05:30.", "LOCAL-5:30"),
        ] {
            assert_eq!(read(text).variables["TZ"], zone);
        }
    }

    #[test]
    fn a_pasted_key_and_the_reporters_paths_are_not_copied() {
        let variables = read(
            "```\nexport A_API_KEY=sk-8f3k2m9q7w1e5r\nexport PYTHONPATH=src\nA_DIR=/home/a\n```",
        )
        .variables;
        assert_eq!(variables, [("A_API_KEY".into(), DUMMY.into())].into());
    }
}
