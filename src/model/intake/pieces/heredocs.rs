//! The files that a list of shell commands writes with here-documents.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::probe::installs::HERE_DOCUMENT;

static WRITES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^(?:cat\b.*[^>]> *|tee +)["']?([\w./-]+)"#).unwrap());
static FEEDS_PYTHON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:uv run )?(?:python[\d.]*)?(?: -\w*)* *<<").unwrap());

/// Each document with its path, which is empty for one that is fed to Python, and the other commands.
/// `None` if there is no document.
pub fn heredocs_in(commands: &str) -> Option<(Vec<(String, String)>, String)> {
    let (mut documents, mut others, mut lines) = (Vec::new(), Vec::new(), commands.lines());
    while let Some(line) = lines.next() {
        let written = WRITES.captures(line).map(|found| found[1].to_owned());
        let path = written.or(FEEDS_PYTHON.is_match(line).then(String::new));
        match (path, HERE_DOCUMENT.captures(line)) {
            (Some(path), Some(end)) => {
                let inside = lines.by_ref().take_while(|line| line.trim() != &end[1]);
                documents.push((path, Vec::from_iter(inside).join("\n")));
            }
            _ => others.push(line),
        }
    }
    (!documents.is_empty()).then(|| (documents, others.join("\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_found_wherever_its_path_stands() {
        for (opening, path) in [
            ("cat > a.py <<E", "a.py"),
            ("cat <<'E' >a.py", "a.py"),
            ("python3 - <<E", ""),
        ] {
            let found = heredocs_in(&format!("ls\n{opening}\nf()\nE\npwd")).unwrap();
            assert_eq!(found, (vec![(path.into(), "f()".into())], "ls\npwd".into()));
        }
    }
}
