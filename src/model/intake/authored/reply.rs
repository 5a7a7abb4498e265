//! Reads what a language model replies. It can propose an example or ask for source, and no more.

use anyhow::Result;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::model::failure::usage;
use crate::model::limits::SCRIPT_BYTES;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::header;
use crate::model::probe::outline::Outline;
use crate::model::probe::workload::Form;

const MOST_QUESTIONS: usize = 6;

#[derive(Debug, PartialEq)]
pub enum Reply {
    /// The label of its block, and its text.
    Example(String, String),
    /// Each is a line of JSON, with the arguments of `read_source`.
    Questions(Vec<String>),
    Nothing,
}

fn fenced_blocks(text: &str) -> Vec<(String, String)> {
    let (mut blocks, mut is_inside) = (Vec::new(), false);
    for event in Parser::new(text) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(label))) => {
                let label = label.split_whitespace().next().unwrap_or_default();
                blocks.push((label.to_lowercase(), String::new()));
                is_inside = true;
            }
            Event::Text(text) if is_inside && let Some((_, code)) = blocks.last_mut() => {
                code.push_str(&text)
            }
            Event::End(TagEnd::CodeBlock) => is_inside = false,
            _ => {}
        }
    }
    blocks
}

impl Reply {
    pub fn read(text: &str) -> Self {
        let (mut questions, mut example) = (Vec::new(), None);
        for (label, code) in fenced_blocks(text) {
            match label.as_str() {
                "read_source" => {
                    let lines = code.lines().filter(|line| !line.trim().is_empty());
                    questions.extend(lines.map(String::from));
                }
                // What the model expects the example to print.
                "text" | "output" | "json" => {}
                "" if example.is_some() => {}
                _ => example = Some(Self::Example(label, code)),
            }
        }
        questions.truncate(MOST_QUESTIONS);
        match example {
            Some(example) => example,
            None if !questions.is_empty() => Self::Questions(questions),
            None if Outline::of(text).imports.is_empty() => Self::Nothing,
            None => Self::Example(String::new(), text.into()),
        }
    }
}

/// A model has read a stranger's text, so it may name nothing of the host and raise no limit.
pub fn proposed_probe(label: &str, text: &str) -> Result<ProbeFile> {
    if text.len() as u64 > SCRIPT_BYTES {
        return Err(usage("the example is too long", "shorten it"));
    }
    let mut file = header::parse("example", "", text.as_bytes())?;
    let refused = [
        ("files", !file.attachments.is_empty()),
        ("downloads", !file.workload.downloads.is_empty()),
        ("system", !file.system.is_empty()),
        ("sandbox", file.sandbox != Default::default()),
    ];
    if let Some((key, _)) = refused.iter().find(|(_, is_set)| *is_set) {
        return Err(usage(
            format!("the header has `{key}`, which only the user can ask for"),
            "leave it out, and write any file from the script",
        ));
    }
    if ["sh", "bash", "shell"].contains(&label) && !text.contains("\n$ ") && !text.starts_with('$')
    {
        file.named_form = file.named_form.or(Some(Form::Shell));
    }
    // A control would excuse the example from the checks of a proper run.
    (file.probe.claims.control, file.probe.claims.workaround) = (None, None);
    Ok(file)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn example(label: &str, code: &str) -> Reply {
        Reply::Example(label.into(), code.into())
    }

    #[test]
    fn the_last_example_counts_and_prose_does_not() {
        let text = "Try:\n```python\na\n```\nor rather\n```py\nb\n```\nwhich prints\n```\nc\n```";
        assert_eq!(Reply::read(text), example("py", "b\n"));
        assert_eq!(
            Reply::read("import a\na.b()"),
            example("", "import a\na.b()")
        );
        assert_eq!(Reply::read("No example can show it."), Reply::Nothing);
    }

    #[test]
    fn questions_are_a_line_each() {
        assert_eq!(
            Reply::read("```read_source\n{}\n\n{\"path\": \"a\"}\n```"),
            Reply::Questions(vec!["{}".into(), "{\"path\": \"a\"}".into()])
        );
    }

    fn with_header(line: &str) -> Result<ProbeFile> {
        proposed_probe(
            "python",
            &format!("# /// script\n# [tool.probe]\n# {line}\n# ///\nprint(1)"),
        )
    }

    #[test]
    fn a_model_names_nothing_of_the_host_and_raises_no_limit() {
        let download = format!(
            "downloads = [{{ url = 'https://example.org/a', sha256 = '{}' }}]",
            "0".repeat(64)
        );
        for line in [
            "files = ['a']",
            "system = ['git']",
            "sandbox.memory = '8g'",
            &download,
        ] {
            let error = with_header(line).unwrap_err().to_string();
            assert!(error.contains("only the user"), "{error}");
        }
        let claims = with_header("control = 'true'").unwrap().probe.claims;
        assert_eq!(claims.control, None);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_reply_can_be_read(
            parts in prop::collection::vec(prop::sample::select(vec![
                "```", "```python", "```read_source", "\n", "# /// script\n", "# ///", "import a", "é", "$ ", "{",
            ]), 0..20)
        ) {
            let text = parts.concat();
            if let Reply::Example(label, code) = Reply::read(&text) {
                prop_assert!(code.lines().all(|line| text.contains(line.trim())));
                let _ = proposed_probe(&label, &code);
            }
        }
    }
}
