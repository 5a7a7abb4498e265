//! Gives a reduced script the header that it still needs.

use crate::model::probe::script;
use crate::model::reduce::reproduction::Reproduction;

/// The header of `original`, with the dependencies and files of `small`, and then its code.
pub fn with_header(original: &str, small: &Reproduction) -> String {
    let block = script::block(original).ok().flatten();
    let before: toml::Table = block
        .as_ref()
        .and_then(|it| it.toml.parse().ok())
        .unwrap_or_default();
    let mut table = before.clone();
    table.remove("dependencies");
    if !small.dependencies.is_empty() {
        table.insert(
            "dependencies".into(),
            Vec::from_iter(small.dependencies.clone()).into(),
        );
    }
    if let Some(own) = table
        .get_mut("tool")
        .and_then(|it| it.get_mut("probe")?.as_table_mut())
        && own.remove("files").is_some()
        && !small.files.is_empty()
    {
        own.insert(
            "files".into(),
            Vec::from_iter(small.files.keys().cloned()).into(),
        );
    }
    let code = format!("{}\n", small.code.trim_end());
    let settings = match block {
        _ if table.is_empty() => return code,
        Some(block) if table == before => block.toml,
        _ => table.to_string(),
    };
    let lines = String::from_iter(
        settings
            .lines()
            .map(|line| format!("# {line}").trim_end().to_owned() + "\n"),
    );
    // It names the shell only if it stays on top.
    let (shebang, code) = code.split_at(
        code.find('\n')
            .filter(|_| code.starts_with("#!"))
            .map_or(0, |end| end + 1),
    );
    format!("{shebang}# /// script\n{lines}# ///\n{code}")
}
