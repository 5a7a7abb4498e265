//! The file that `probe new` writes.

use serde_json::Value;

use crate::model::probe::claims::Claims;
use crate::model::probe::script;
use crate::model::probe::symptom::{ReadyMade, Symptom};
use crate::model::probe::workload::Form;

const GUIDE: &str = r#"# # One line on what goes wrong, and where it was reported:
# # title = "..."
# # source-url = "https://example.org/issues/12"
#
# # Until there is a symptom the outcome is `observed`. These are ready-made: fails-with, warns,
# # prints and should-print = "text"; hangs and exhausts-memory = true; dies-of = "SIGSEGV".
# # Other claims are CEL expressions over the last JSON object that the script prints, and over
# # run.exit_code, run.stdout, run.exception and more. True when the bug shows:
# # bug = "result == null"
# # True on every release where the experiment is valid, so that a broken script proves nothing:
# # control = "ordinary == 'ok'"
# # True when the way around it works:
# # workaround = { check = "guarded == 'ok'", note = "what to do instead" }
"#;

const BODY: &str = r#""""Runs three times with no network. Keep times, ids and addresses out of what it prints."""

import json
from importlib.metadata import version


def observe() -> dict[str, object]:
    """Replace this with the reported call, and an ordinary one as the control."""
    return {"version": version("PACKAGE")}


print(json.dumps(observe(), sort_keys=True))
"#;

/// The script that a probe starts with, if the user has none.
pub fn example(package: &str) -> String {
    BODY.replace("PACKAGE", package)
}

/// A probe for `package` around `body`. `settings` are further keys of its header.
pub fn render(
    package: &str,
    claims: &Claims,
    settings: &[(&str, Value)],
    body: &str,
    form: Form,
) -> String {
    let settings = String::from_iter(
        settings
            .iter()
            .map(|(key, value)| format!("# {key} = {}\n", inline_toml(value))),
    );
    let mut table = probe_table(package, claims, &settings);
    if form.is_script() {
        table += &format!("#\n{GUIDE}");
    }
    let mut lines: Vec<String> = body.lines().map(|line| format!("{line}\n")).collect();
    match script::block(body) {
        Ok(Some(block)) if block.toml.contains("tool.probe") => {
            match lines.iter().position(|line| line.contains("[tool.probe]")) {
                Some(heading) => lines.insert(heading + 1, settings),
                None if settings.is_empty() => {}
                None => lines.insert(block.lines.end - 1, format!("# [tool.probe]\n{settings}")),
            }
        }
        Ok(Some(block)) => lines.insert(block.lines.end - 1, table),
        Ok(None) | Err(_) => {
            let at = lines
                .iter()
                .take(2)
                .take_while(|line| must_stay_on_top(line))
                .count();
            lines.insert(at, whole_header(package, &table));
        }
    }
    lines.concat()
}

/// `[tool.probe]` with the claims, as comment lines.
fn probe_table(package: &str, claims: &Claims, settings: &str) -> String {
    let claims = claim_lines(claims);
    format!("#\n# [tool.probe]\n# package = \"{package}\"\n{settings}{claims}")
}

/// The lines of a header that give these claims.
pub fn claim_lines(claims: &Claims) -> String {
    let mut table = String::new();
    if let Some(claim) = &claims.control {
        table += &setting("control", claim);
    }
    for (name, symptom) in &claims.bug {
        table += &match symptom {
            Symptom::Cel(claim) => setting(&format!("bug.{}", toml_key(name)), claim),
            // These come with the form.
            Symptom::ReadyMade(ReadyMade::TestFails | ReadyMade::Transcript { .. }) => continue,
            Symptom::ReadyMade(ready_made) => match ready_made.value() {
                Some(value) => setting(ready_made.key(), value),
                None => format!("# {} = true\n", ready_made.key()),
            },
        };
    }
    if let Some(lines) = &claims.should_print {
        table += &setting("should-print", lines);
    }
    if let Some(claim) = &claims.workaround {
        table += &setting("workaround", claim);
    }
    table
}

/// On one line, which JSON's strings always are.
pub fn inline_toml(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            Vec::from_iter(items.iter().map(inline_toml)).join(", ")
        ),
        Value::Object(fields) => {
            let settings = fields
                .iter()
                .map(|(key, value)| format!("{} = {}", toml_key(key), inline_toml(value)));
            format!("{{ {} }}", Vec::from_iter(settings).join(", "))
        }
        // TOML takes every string that JSON writes, but for one with this character.
        plain => plain.to_string().replace('\u{7f}', "\\u007f"),
    }
}

fn toml_key(key: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    match !key.is_empty() && key.chars().all(is_plain) {
        true => key.into(),
        false => inline_toml(&key.into()),
    }
}

fn setting(key: &str, value: &str) -> String {
    format!("# {key} = {}\n", inline_toml(&value.into()))
}

fn whole_header(package: &str, table: &str) -> String {
    format!(
        "# /// script\n\
         # # Extras of the package, and anything else that the script imports:\n\
         # dependencies = [\"{package}\"]\n\
         {table}\
         # ///\n"
    )
}

/// A shebang and a coding line work only at the very top.
fn must_stay_on_top(line: &str) -> bool {
    line.starts_with("#!") || (line.starts_with('#') && line.contains("coding"))
}
