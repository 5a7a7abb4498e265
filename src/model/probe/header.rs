//! Reads a probe file's header, and explains its mistakes by file and line.

use std::collections::BTreeMap;

use anyhow::{Error, Result};
use pep440_rs::VersionSpecifiers;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::model::failure::usage;
use crate::model::package::python::Python;
use crate::model::package::requirement::normalise;
use crate::model::probe::claims::Claims;
use crate::model::probe::file::{Probe, ProbeFile, Prose};
use crate::model::probe::script::Block;
use crate::model::probe::{claims, script};
use crate::model::trial::resources;
use crate::model::trial::resources::{Limits, Overrides};
use crate::model::units::{parse_seconds, parse_size};
use crate::model::{digest, suggest};

const TOP_KEYS: [&str; 3] = ["dependencies", "requires-python", "tool"];
const PROBE_KEYS: [&str; 22] = [
    "package",
    "title",
    "summary",
    "source-url",
    "python",
    "control",
    "bug",
    "fails-with",
    "workaround",
    "expected",
    "actual",
    "cause",
    "caveats",
    "trigger",
    "question",
    "topics",
    "next-verification",
    "provenance",
    "scope",
    "opt-in",
    "env",
    "sandbox",
];
const SANDBOX_KEYS: [&str; 6] = ["timeout", "memory", "cpus", "pids", "tmp", "warnings"];

/// Parses the probe called `name`. Errors speak of it as `path`.
pub fn parse(name: &str, path: &str, bytes: &[u8]) -> Result<ProbeFile> {
    let script = script::decode(bytes)
        .map_err(|why| usage(format!("{path}: {why}"), "save the script as UTF-8"))?;
    let block = script::block(&script).map_err(|line| {
        usage(
            format!("{path}:{line}: the `# /// script` header is never closed"),
            "start each of its lines with `#`, and end it with a line `# ///`",
        )
    })?;
    let header = Header {
        path,
        block: block.unwrap_or(Block {
            lines: 0..0,
            toml: String::new(),
        }),
    };
    let (top, table) = header.tables()?;
    let (check, workaround_note) = header.workaround(&table)?;
    Ok(ProbeFile {
        package: header.parsed(&table, "package", |it| {
            normalise(it).ok_or(format!("`{it}` is not a package name"))
        })?,
        dependencies: header.get(&top, "dependencies")?.unwrap_or_default(),
        python: header.python(&top, &table)?,
        env: header.env(&table)?,
        sandbox: header.sandbox(&table)?,
        opt_in: header.get(&table, "opt-in")?.unwrap_or(false),
        probe: Probe {
            name: name.to_owned(),
            sha256: digest::of_bytes(&script),
            claims: Claims {
                control: header.claim(&table, "control")?,
                bug: header.symptoms(&table)?,
                workaround: check,
            },
            prose: Prose {
                workaround_note,
                ..header.prose(&table)?
            },
            script,
        },
    })
}

struct Header<'a> {
    path: &'a str,
    block: Block,
}

impl Header<'_> {
    fn mistake_at(
        &self,
        line_in_block: usize,
        what: impl AsRef<str>,
        hint: impl Into<String>,
    ) -> Error {
        usage(
            format!(
                "{}:{}: {}",
                self.path,
                self.block.lines.start + line_in_block + 2,
                what.as_ref()
            ),
            hint,
        )
    }

    /// The line that sets `key`, as a plain, dotted or inline key or as a table's name.
    fn line_of(&self, key: &str) -> Option<(usize, &str)> {
        let names = |keys: &str| {
            keys.split(['.', '[', ']', '{', ','])
                .any(|it| it.trim().trim_matches(['"', '\'']) == key)
        };
        let lines = || self.block.toml.lines().enumerate();
        let leading = lines().find(|(_, line)| line.split('=').next().is_some_and(names));
        leading.or_else(|| lines().find(|(_, line)| line.split('=').any(names)))
    }

    fn mistake(&self, key: &str, what: impl AsRef<str>, hint: impl Into<String>) -> Error {
        self.mistake_at(
            self.line_of(key).map_or(0, |(number, _)| number),
            what,
            hint,
        )
    }

    fn bad_value(&self, key: &str, why: impl AsRef<str>) -> Error {
        let hint = match key {
            "dependencies" | "caveats" | "topics" => {
                format!("write a list of strings: {key} = [\"one\", \"two\"]")
            }
            "opt-in" => "write true or false, without quotes".into(),
            "env" | "sandbox" => format!("write it as a table: [tool.probe.{key}]"),
            _ => format!("correct the value, as in {key} = \"...\""),
        };
        self.mistake(key, format!("`{key}`: {}", why.as_ref()), hint)
    }

    /// The top-level table and `[tool.probe]`.
    fn tables(&self) -> Result<(Table, Table)> {
        let toml = &self.block.toml;
        let top: Table = toml.parse().map_err(|error: toml::de::Error| {
            let offset = error.span().map_or(0, |span| span.start).min(toml.len().saturating_sub(1));
            let line = toml.as_bytes()[..offset].iter().filter(|byte| **byte == b'\n').count();
            let text = toml.lines().nth(line).unwrap_or_default();
            let hint = if text.contains(['“', '”', '‘', '’']) {
                "replace the curly quotes with straight ones"
            } else if text.contains(|it: char| !it.is_ascii() && (it.is_whitespace() || it == '\u{200b}')) {
                "retype the line's spaces: it has a no-break or invisible one, as text copied from a web page can"
            } else {
                "write each setting once, as key = \"value\", with text in quotes"
            };
            self.mistake_at(line, format!("the header is not valid TOML: {}", error.message()), hint)
        })?;
        self.only(&top, &TOP_KEYS)?;
        let tools: Table = self.get(&top, "tool")?.unwrap_or_default();
        if let Some(slip) = tools
            .keys()
            .find(|it| *it != "probe" && suggest::nearest(it, ["probe"]).is_some())
        {
            return Err(self.mistake(
                slip,
                format!("unknown table [tool.{slip}]"),
                "did you mean [tool.probe]?",
            ));
        }
        let table = self.get(&tools, "probe")?.unwrap_or_default();
        self.only(&table, &PROBE_KEYS)?;
        Ok((top, table))
    }

    fn only(&self, table: &Table, known: &[&str]) -> Result<()> {
        let Some(key) = table.keys().find(|key| !known.contains(&key.as_str())) else {
            return Ok(());
        };
        let hint = match key.as_str() {
            key if TOP_KEYS.contains(&key) => "move it above [tool.probe]".into(),
            key if PROBE_KEYS.contains(&key) => {
                "move it directly below a line `# [tool.probe]`".into()
            }
            key if SANDBOX_KEYS.contains(&key) => {
                "move it below a line `# [tool.probe.sandbox]`".into()
            }
            key => suggest::among(key, known),
        };
        Err(self.mistake(key, format!("unknown key `{key}`"), hint))
    }

    fn get<T: DeserializeOwned>(&self, table: &Table, key: &str) -> Result<Option<T>> {
        let value = table.get(key).cloned().map(Value::try_into);
        value
            .transpose()
            .map_err(|error| self.bad_value(key, error.message()))
    }

    /// Reads a string, number or boolean through its text.
    fn parsed<T>(
        &self,
        table: &Table,
        key: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let text = match table.get(key) {
            None => return Ok(None),
            Some(Value::String(text)) => text.clone(),
            Some(Value::Integer(number)) => number.to_string(),
            Some(Value::Boolean(flag)) => flag.to_string(),
            Some(Value::Float(number)) => self.as_typed(key).unwrap_or_else(|| number.to_string()),
            Some(other) => {
                return Err(self.bad_value(
                    key,
                    format!("expected one value, found {}", other.type_str()),
                ));
            }
        };
        parse(&text)
            .map(Some)
            .map_err(|why| self.bad_value(key, why))
    }

    /// A number as it was typed, since TOML reads 3.10 as 3.1.
    fn as_typed(&self, key: &str) -> Option<String> {
        let (_, line) = self.line_of(key)?;
        let (_, value) = line.split_once(key)?.1.split_once('=')?;
        Some(
            value
                .trim()
                .split([' ', '\t', '#', ',', '}'])
                .next()?
                .to_owned(),
        )
    }

    fn python(&self, top: &Table, table: &Table) -> Result<Option<Python>> {
        let specifiers = |text: &str| {
            text.parse::<VersionSpecifiers>()
                .map_err(|_| format!("`{text}` is not a specifier such as >=3.10"))
        };
        let allowed = self
            .parsed(top, "requires-python", specifiers)?
            .map(|allowed| {
                let fits = |python: Python| {
                    [0, 99].iter().any(|patch| {
                        allowed.contains(&pep440_rs::Version::new([3, python.minor.into(), *patch]))
                    })
                };
                Python::DEFAULT.best_near(|python| fits(python).into())
            });
        Ok(self.parsed(table, "python", str::parse)?.or(allowed))
    }

    fn claim(&self, table: &Table, key: &str) -> Result<Option<String>> {
        let claim: Option<String> = self.get(table, key)?;
        if let Some(Err(why)) = claim.as_deref().map(claims::check) {
            return Err(self.mistake(
                key,
                format!("`{key}` is not a valid claim: {why}"),
                claims::SYNTAX_HINT,
            ));
        }
        Ok(claim)
    }

    fn symptoms(&self, table: &Table) -> Result<BTreeMap<String, String>> {
        let mut symptoms = BTreeMap::new();
        let single = Table::from_iter(
            table
                .get("bug")
                .map(|claim| (claims::SINGLE.to_owned(), claim.clone())),
        );
        let named = table
            .get("bug")
            .and_then(Value::as_table)
            .unwrap_or(&single);
        for name in named.keys() {
            symptoms.extend(self.claim(named, name)?.map(|claim| (name.clone(), claim)));
        }
        if let Some(text) = self.parsed(table, "fails-with", claims::fails_with)? {
            symptoms.insert(claims::FAILS_WITH.to_owned(), text);
        }
        Ok(symptoms)
    }

    /// The check and the note.
    fn workaround(&self, table: &Table) -> Result<(Option<String>, Option<String>)> {
        let Some(Value::Table(parts)) = table.get("workaround") else {
            return Ok((self.claim(table, "workaround")?, None));
        };
        self.only(parts, &["check", "note"])?;
        Ok((self.claim(parts, "check")?, self.get(parts, "note")?))
    }

    fn prose(&self, table: &Table) -> Result<Prose> {
        Ok(Prose {
            title: self.get(table, "title")?,
            summary: self.get(table, "summary")?,
            source_url: self.get(table, "source-url")?,
            expected: self.get(table, "expected")?,
            actual: self.get(table, "actual")?,
            cause: self.get(table, "cause")?,
            trigger: self.get(table, "trigger")?,
            question: self.get(table, "question")?,
            next_verification: self.get(table, "next-verification")?,
            workaround_note: None,
            caveats: self.get(table, "caveats")?.unwrap_or_default(),
            topics: self.get(table, "topics")?.unwrap_or_default(),
            provenance: self.get(table, "provenance")?,
            scope: self.get(table, "scope")?.unwrap_or_default(),
        })
    }

    fn env(&self, table: &Table) -> Result<BTreeMap<String, String>> {
        let variables: Table = self.get(table, "env")?.unwrap_or_default();
        let mut env = BTreeMap::new();
        for name in variables.keys() {
            // A setting written below [tool.probe.env] would silently become a variable.
            if PROBE_KEYS.contains(&name.as_str()) {
                return Err(self.mistake(
                    name,
                    format!("`{name}` is inside [tool.probe.env]"),
                    "move it above that table",
                ));
            }
            let checked =
                |value: &str| resources::check_variable(name, value).map(|()| value.to_owned());
            env.extend(
                self.parsed(&variables, name, checked)?
                    .map(|value| (name.clone(), value)),
            );
        }
        Ok(env)
    }

    fn sandbox(&self, table: &Table) -> Result<Overrides> {
        let table: Table = self.get(table, "sandbox")?.unwrap_or_default();
        self.only(&table, &SANDBOX_KEYS)?;
        let overrides = Overrides {
            timeout: self.parsed(&table, "timeout", parse_seconds)?,
            memory: self.parsed(&table, "memory", parse_size)?,
            cpus: self.get(&table, "cpus")?,
            pids: self.get(&table, "pids")?,
            tmp: self.parsed(&table, "tmp", parse_size)?,
            warnings: self.get(&table, "warnings")?,
        };
        Limits::default().with(&overrides).check().map_err(|rule| {
            self.mistake(
                rule.split(' ').next().unwrap_or_default(),
                &rule,
                "choose a value in that range",
            )
        })?;
        Ok(overrides)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::failure::Failure;

    fn with_settings(settings: &str) -> Result<ProbeFile> {
        let lines: String = settings.lines().map(|line| format!("# {line}\n")).collect();
        parse(
            "p",
            "p.py",
            format!("# /// script\n# [tool.probe]\n{lines}# ///\n").as_bytes(),
        )
    }

    #[test]
    fn a_number_for_python_keeps_its_zero() {
        assert_eq!(
            with_settings("python = 3.10  # comment").unwrap().python,
            Some(Python { minor: 10 })
        );
    }

    #[test]
    fn symptoms_may_be_single_or_named() {
        let names = |settings| {
            Vec::from_iter(
                with_settings(settings)
                    .unwrap()
                    .probe
                    .claims
                    .bug
                    .into_keys(),
            )
        };
        assert_eq!(names("bug = 'a'"), ["bug"]);
        assert_eq!(names("bug.one = 'a'\nbug.two = 'b'"), ["one", "two"]);
    }

    #[test]
    fn mistakes_name_their_line_and_fix() {
        let cases = [
            (
                "title = 'x'\ncontrl = 'ok'",
                "p.py:4: unknown key `contrl`",
                "`control`",
            ),
            ("source_url = 'x'", "p.py:3: unknown key", "`source-url`"),
            (
                "dependencies = []",
                "p.py:3: unknown key",
                "above [tool.probe]",
            ),
            ("timeout = 5", "p.py:3: unknown key", "[tool.probe.sandbox]"),
            (
                "title = 'x'\n\nbug = a == 1",
                "p.py:5: the header is not valid TOML",
                "quotes",
            ),
            (
                "title = “x”",
                "p.py:3: the header is not valid TOML",
                "curly",
            ),
            (
                "title\u{a0}= 'x'",
                "p.py:3: the header is not valid TOML",
                "no-break",
            ),
            (
                "bug.a = 'x'\nbug.b = 'x =='",
                "p.py:4: `b` is not a valid claim",
                "&&",
            ),
            (
                "workaround = { chek = 'a' }",
                "p.py:3: unknown key `chek`",
                "`check`",
            ),
            ("caveats = 'one'", "p.py:3: `caveats`", "list"),
            (
                "[tool.probe.sandbox]\nnetwork = true",
                "p.py:4: unknown key `network`",
                "timeout",
            ),
            (
                "[tool.probe.sandbox]\npids = 0",
                "p.py:4: pids must be",
                "range",
            ),
            (
                "[tool.probe.env]\nA = 1\nbug = 'x'",
                "p.py:5: `bug` is inside",
                "above",
            ),
        ];
        for (settings, message, hint) in cases {
            let failure = Failure::of(&with_settings(settings).unwrap_err());
            assert!(
                failure.message.starts_with(message) && failure.hint.contains(hint),
                "{failure:?}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn saving_habits_change_nothing(title in "[a-zé ]{0,12}", crlf: bool, bom: bool, shebang: bool, padding in " {0,3}") {
            let clean = format!("# /// script\n# [tool.probe]\n# title = '{title}'\n# bug = 'a'\n# ///\n");
            let end = if crlf { "\r\n" } else { "\n" };
            let saved = format!("{}{clean}", if shebang { "#!/usr/bin/env python\n" } else { "" });
            let saved = format!("{}{}", if bom { "\u{feff}" } else { "" }, saved.replace('\n', &format!("{padding}{end}")));
            let [clean, saved] = [clean, saved].map(|text| parse("p", "p.py", text.as_bytes()).unwrap().probe);
            prop_assert_eq!((clean.claims, clean.prose), (saved.claims, saved.prose));
        }

        #[test]
        fn any_header_is_read_or_refused_with_a_line(settings in r#"((bug|python|env|é|\[|\]|\{|\}|=|\.|"|3\.10|\n| ){0,6}){0,4}"#) {
            if let Err(error) = with_settings(&settings) {
                prop_assert!(error.to_string().starts_with("p.py:"));
            }
        }
    }
}
