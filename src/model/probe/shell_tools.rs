//! The everyday programs that a probe calls, and that the `local` base lacks.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::probe::script;
use crate::model::probe::workload::Workload;

/// Each program, and the conda-forge package that has it.
const PACKAGES: [(&str, &str); 8] = [
    ("grep", "grep"),
    ("egrep", "grep"),
    ("sed", "sed"),
    ("awk", "gawk"),
    ("find", "findutils"),
    ("xargs", "findutils"),
    ("diff", "diffutils"),
    ("cmp", "diffutils"),
];

/// A word where a shell expects a command.
static IN_A_SHELL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:^|[|;&(`!$]|\b(?:if|then|do|else) )[ \t]*(e?grep|sed|awk|find|diff|cmp|xargs(?: -\S+)* e?grep|xargs)(?: +[^ =]|$)").unwrap()
});
/// `find` and `diff` begin too many strings that are no commands.
static IN_PYTHON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:["']|\| *)(e?grep|sed|awk)["' ]"#).unwrap());

/// The system packages that have them.
pub fn shell_tools(text: &str, workload: &Workload) -> BTreeSet<String> {
    let code = script::code(text) + "\n" + workload.command.as_deref().unwrap_or_default();
    let pattern = match workload.form.is_started_by_a_shell() {
        true => &IN_A_SHELL,
        false if code.contains("subprocess") || code.contains("os.system") => &IN_PYTHON,
        false => return BTreeSet::new(),
    };
    let mut packages = BTreeSet::new();
    for found in pattern.captures_iter(&code) {
        for (program, package) in PACKAGES {
            if found[1].split(' ').any(|word| word == program) {
                packages.insert(package.into());
            }
        }
    }
    packages
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::probe::workload::Form;

    fn tools(form: Form, text: &str) -> Vec<String> {
        let workload = Workload {
            form,
            ..Workload::default()
        };
        Vec::from_iter(shell_tools(text, &workload))
    }

    #[test]
    fn a_program_counts_where_it_is_a_command() {
        assert_eq!(
            tools(Form::Shell, "a | grep b; sed -n 1p c"),
            ["grep", "sed"]
        );
        assert_eq!(
            tools(Form::Session, "$ ls | xargs grep b"),
            ["findutils", "grep"]
        );
        assert_eq!(
            tools(
                Form::Script,
                "import subprocess\nsubprocess.run(['sed', 'p'])"
            ),
            ["sed"]
        );
    }

    #[test]
    fn a_word_that_is_no_command_installs_nothing() {
        assert!(tools(Form::Shell, "git diff a\necho sed do\ndiff = 1").is_empty());
        assert!(tools(Form::Script, "print('sed do eiusmod')").is_empty());
    }
}
