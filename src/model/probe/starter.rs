//! The file that `probe new` writes.

use crate::model::probe::claims::Claims;
use crate::model::probe::script;

const GUIDE: &str = r#"# # One line on what goes wrong, and where it was reported:
# # title = "..."
# # source-url = "https://example.org/issues/12"
#
# # Claims are CEL expressions over the last JSON object that the script prints, and over
# # run.exit_code, run.stdout and run.stderr. Until there is a bug claim the outcome is `observed`.
# # True when the bug shows; for a plain crash, write fails-with = "the error's text" instead:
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

/// A probe for `package`, around the user's own script if there is one.
pub fn render(package: &str, claims: &Claims, from: Option<&str>) -> String {
    let setting = |key: &str, value: &String| format!("# {key} = {}\n", serde_json::json!(value));
    let mut table = format!("#\n# [tool.probe]\n# package = \"{package}\"\n");
    table.extend(claims.control.iter().map(|claim| setting("control", claim)));
    table.extend(
        claims
            .bug
            .iter()
            .map(|(name, claim)| setting(&format!("bug.{name}"), claim)),
    );
    table.extend(
        claims
            .workaround
            .iter()
            .map(|claim| setting("workaround", claim)),
    );
    table += &format!("#\n{GUIDE}");

    let body = from.map_or_else(|| BODY.replace("PACKAGE", package), String::from);
    let mut lines: Vec<String> = body.lines().map(|line| format!("{line}\n")).collect();
    match script::block(&body).ok().flatten() {
        Some(block) if block.toml.contains("tool.probe") => {}
        Some(block) => lines.insert(block.lines.end - 1, table),
        None => {
            // A shebang and a coding line work only at the very top.
            let at = lines
                .iter()
                .take(2)
                .take_while(|line| {
                    line.starts_with("#!") || (line.starts_with('#') && line.contains("coding"))
                })
                .count();
            let dependencies = format!(
                "# # Extras of the package, and anything else that the script imports:\n# dependencies = [\"{package}\"]\n"
            );
            lines.insert(at, format!("# /// script\n{dependencies}{table}# ///\n"));
        }
    }
    lines.concat()
}
