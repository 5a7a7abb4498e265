//! The keys of a probe file's header, and what each means.

use std::collections::BTreeMap;

use anyhow::Result;
use pep440_rs::{Version, VersionSpecifiers};
use toml::{Table, Value};

use crate::model::failure::usage;
use crate::model::package::python::Python;
use crate::model::package::requirement::normalise;
use crate::model::package::system::parse_system_spec;
use crate::model::probe::attachment::{Attachment, downward};
use crate::model::probe::claims::Claims;
use crate::model::probe::file::{Probe, ProbeFile, Prose};
use crate::model::probe::header_table::Header;
use crate::model::probe::script::Block;
use crate::model::probe::stand_ins::{Model, Route};
use crate::model::probe::symptom::{ReadyMade, SymptomChoices, parse_text};
use crate::model::probe::workload::{Workload, parse_command, parse_form};
use crate::model::probe::{claims, script};
use crate::model::trial::resources;
use crate::model::trial::resources::{Limits, Overrides};
use crate::model::units::{parse_seconds, parse_size};
use crate::model::{digest, signal, suggest};

const TOP_KEYS: [&str; 3] = ["dependencies", "requires-python", "tool"];
const PROBE_KEYS: [&str; 35] = [
    "system",
    "services",
    "model",
    "http",
    "form",
    "command",
    "files",
    "package",
    "title",
    "summary",
    "source-url",
    "python",
    "control",
    "bug",
    "fails-with",
    "warns",
    "prints",
    "should-print",
    "hangs",
    "exhausts-memory",
    "dies-of",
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
/// Keys that released probes may have as the names of variables.
const ALSO_VARIABLES: [&str; 7] = [
    "form", "command", "files", "system", "services", "model", "http",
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
        package: header.parsed(&table, "package", parse_package)?,
        dependencies: header.get(&top, "dependencies")?.unwrap_or_default(),
        python: header.python(&top, &table)?,
        env: header.env(&table)?,
        sandbox: header.sandbox(&table)?,
        opt_in: header.get(&table, "opt-in")?.unwrap_or(false),
        path: path.into(),
        named_form: header.parsed(&table, "form", parse_form)?,
        attachments: header.attachments(&table)?,
        held: Vec::new(),
        system: header.system(&table)?,
        workload: header.workload(&table)?,
        probe: Probe {
            name: name.to_owned(),
            sha256: digest::of_bytes(&script),
            files: BTreeMap::new(),
            claims: header.claims(&table, check)?,
            prose: Prose {
                workaround_note,
                ..header.prose(&table)?
            },
            script,
        },
    })
}

impl Header<'_> {
    /// The top-level table and `[tool.probe]`.
    fn tables(&self) -> Result<(Table, Table)> {
        let toml = &self.block.toml;
        let top: Table = toml.parse().map_err(|error| self.invalid_toml(&error))?;
        self.only(&top, &TOP_KEYS)?;
        let tools: Table = self.get(&top, "tool")?.unwrap_or_default();
        for tool in tools.keys() {
            if tool != "probe" && suggest::nearest(tool, ["probe"]).is_some() {
                let what = format!("unknown table [tool.{tool}]");
                return Err(self.mistake(tool, what, "did you mean [tool.probe]?"));
            }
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

    fn python(&self, top: &Table, table: &Table) -> Result<Option<Python>> {
        let allowed = self.parsed(top, "requires-python", parse_specifiers)?;
        if let Some(python) = self.parsed(table, "python", str::parse)? {
            return Ok(Some(python));
        }
        Ok(allowed.as_ref().map(nearest_allowed_python))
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

    fn claims(&self, table: &Table, workaround: Option<String>) -> Result<Claims> {
        let mut claims = Claims {
            control: self.claim(table, "control")?,
            workaround,
            ..Claims::default()
        };
        claims.set_symptoms(self.named_symptoms(table)?, self.ready_made(table)?);
        Ok(claims.as_read_today())
    }

    fn ready_made(&self, table: &Table) -> Result<Vec<ReadyMade>> {
        let choices = SymptomChoices {
            fails_with: self.parsed(table, "fails-with", parse_text)?,
            warns: self.parsed(table, "warns", parse_text)?,
            prints: self.parsed(table, "prints", parse_text)?,
            should_print: self.parsed(table, "should-print", parse_text)?,
            hangs: self.get(table, "hangs")?.unwrap_or(false),
            exhausts_memory: self.get(table, "exhausts-memory")?.unwrap_or(false),
            dies_of: self.parsed(table, "dies-of", signal::parse)?,
        };
        choices
            .symptoms()
            .map_err(|why| self.mistake("should-print", why, "correct one of the two"))
    }

    fn named_symptoms(&self, table: &Table) -> Result<BTreeMap<String, String>> {
        let named = match table.get("bug") {
            None => Table::new(),
            Some(Value::Table(named)) => named.clone(),
            Some(claim) => Table::from_iter([(claims::SINGLE.to_owned(), claim.clone())]),
        };
        let mut symptoms = BTreeMap::new();
        for name in named.keys() {
            if let Some(claim) = self.claim(&named, name)? {
                symptoms.insert(name.clone(), claim);
            }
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
            if PROBE_KEYS.contains(&name.as_str()) && !ALSO_VARIABLES.contains(&name.as_str()) {
                let what = format!("`{name}` is inside [tool.probe.env]");
                return Err(self.mistake(name, what, "move it above that table"));
            }
            if let Some(value) = self.parsed(&variables, name, |text| Ok(text.to_owned()))? {
                resources::check_variable(name, &value).map_err(|why| self.bad_value(name, why))?;
                env.insert(name.clone(), value);
            }
        }
        Ok(env)
    }

    fn system(&self, table: &Table) -> Result<Vec<String>> {
        let specs: Vec<String> = self.get(table, "system")?.unwrap_or_default();
        specs
            .iter()
            .map(|spec| parse_system_spec(spec).map_err(|why| self.bad_value("system", why)))
            .collect()
    }

    fn workload(&self, table: &Table) -> Result<Workload> {
        let workload = Workload {
            command: self.parsed(table, "command", parse_command)?,
            services: self.get(table, "services")?.unwrap_or_default(),
            model: self.get(table, "model")?,
            http: self.get(table, "http")?.unwrap_or_default(),
            ..Workload::default()
        };
        workload
            .model
            .iter()
            .try_for_each(Model::check)
            .map_err(|why| self.bad_value("model", why))?;
        workload
            .http
            .iter()
            .try_for_each(Route::check)
            .map_err(|why| self.bad_value("http", why))?;
        Ok(workload)
    }

    /// A probe may be a stranger's, so it can name only what is beside it.
    fn attachments(&self, table: &Table) -> Result<Vec<Attachment>> {
        let mut attachments = Vec::new();
        for text in self.get::<Vec<String>>(table, "files")?.unwrap_or_default() {
            let attachment: Attachment = text
                .parse()
                .map_err(|why: String| self.bad_value("files", why))?;
            if downward(&attachment.path).is_none() {
                let what = format!("`{text}` is outside the probe's folder");
                return Err(self.mistake(
                    "files",
                    what,
                    "move it beside the probe, or name it with --file",
                ));
            }
            attachments.push(attachment);
        }
        Ok(attachments)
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
        if let Err(rule) = Limits::default().with(&overrides).check() {
            // A rule starts with the name of its setting.
            let key = rule.split(' ').next().unwrap_or_default();
            return Err(self.mistake(key, &rule, "choose a value in that range"));
        }
        Ok(overrides)
    }
}

fn parse_package(text: &str) -> Result<String, String> {
    normalise(text).ok_or_else(|| format!("`{text}` is not a package name"))
}

fn parse_specifiers(text: &str) -> Result<VersionSpecifiers, String> {
    text.parse()
        .map_err(|_| format!("`{text}` is not a specifier such as >=3.10"))
}

fn nearest_allowed_python(allowed: &VersionSpecifiers) -> Python {
    Python::DEFAULT.best_near(|python| {
        let first_patch = Version::new([3, u64::from(python.minor), 0]);
        usize::from(allowed.contains(&first_patch) || allowed.contains(&python.late_patch()))
    })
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

    fn symptom_names(settings: &str) -> Vec<String> {
        let claims = with_settings(settings).unwrap().probe.claims;
        claims.bug.into_keys().collect()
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
        assert_eq!(symptom_names("bug = 'a'"), ["bug"]);
        assert_eq!(
            symptom_names("bug.one = 'a'\nbug.two = 'b'"),
            ["one", "two"]
        );
    }

    #[test]
    fn each_ready_made_symptom_has_a_key() {
        let settings = "fails-with = 'a'\nwarns = 'b'\nprints = 1\nhangs = true\n\
                        exhausts-memory = true\ndies-of = 'segv'";
        let names = [
            "dies-of",
            "exhausts-memory",
            "fails-with",
            "hangs",
            "prints",
            "warns",
        ];
        assert_eq!(symptom_names(settings), names);
    }

    #[test]
    fn should_print_is_a_symptom_only_alone() {
        assert_eq!(symptom_names("should-print = 'a'"), ["should-print"]);
        assert_eq!(
            symptom_names("should-print = 'a'\nprints = 'b'"),
            ["prints"]
        );
    }

    #[test]
    fn the_long_form_of_fails_with_is_the_short_one() {
        let long = r#"bug.fails-with = "run.exit_code != 0 && run.stderr.contains(\"a\")""#;
        assert_eq!(
            with_settings(long).unwrap().probe.claims,
            with_settings("fails-with = 'a'").unwrap().probe.claims
        );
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
        fn saving_habits_change_nothing(
            title in "[a-zé ]{0,12}",
            crlf: bool,
            bom: bool,
            shebang: bool,
            padding in " {0,3}",
        ) {
            let clean =
                format!("# /// script\n# [tool.probe]\n# title = '{title}'\n# bug = 'a'\n# ///\n");
            let mut saved = clean.clone();
            if shebang {
                saved.insert_str(0, "#!/usr/bin/env python\n");
            }
            if bom {
                saved.insert(0, '\u{feff}');
            }
            let end = if crlf { "\r\n" } else { "\n" };
            let saved = saved.replace('\n', &format!("{padding}{end}"));
            let clean = parse("p", "p.py", clean.as_bytes()).unwrap().probe;
            let saved = parse("p", "p.py", saved.as_bytes()).unwrap().probe;
            prop_assert_eq!((clean.claims, clean.prose), (saved.claims, saved.prose));
        }

        #[test]
        fn any_header_is_read_or_refused_with_a_line(
            settings in r#"((bug|python|env|é|\[|\]|\{|\}|=|\.|"|3\.10|\n| ){0,6}){0,4}"#,
        ) {
            if let Err(error) = with_settings(&settings) {
                prop_assert!(error.to_string().starts_with("p.py:"));
            }
        }
    }
}
