//! Takes credentials out of an experiment, so that they reach its runs and not its records.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::digest;
use crate::model::failure::usage;
use crate::model::privacy::detection::{is_credential, is_placeholder, placeholder, secrets_of};
use crate::model::privacy::masking::Masker;
use crate::model::probe::file::Probe;
use crate::model::probe::workload::Workload;
use crate::model::probe::{header, script};
use crate::model::trial::experiment::Experiment;
use crate::model::trial::record::Record;
use crate::model::trial::run::{Captured, Outputs};
use crate::model::trial::verdict::Verdict;

/// The values of the variables for which an experiment has only placeholders.
/// It has no `Debug`, so that it cannot be printed by accident.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Credentials(BTreeMap<String, String>);

/// Masks those of the variables that are credentials.
pub fn masker_of<'a>(variables: impl IntoIterator<Item = (&'a String, &'a String)>) -> Masker {
    let mut masker = Masker::default();
    for (name, value) in variables {
        let secrets = secrets_of(name, value);
        for secret in &secrets {
            masker.add_secret(name, secret);
        }
        if !secrets.is_empty() {
            masker.add_whole(name, value.trim());
        }
    }
    masker
}

/// The variables that whoever repeats the experiment has to give.
pub fn withheld_names(experiment: &Experiment) -> Vec<&str> {
    let withheld = experiment
        .env
        .iter()
        .filter(|(_, value)| is_placeholder(value));
    withheld.map(|(name, _)| name.as_str()).collect()
}

/// Whether the code, the command or a stand-in spells out a credential, which no record could hide.
pub fn is_spelt_out(name: &str, value: &str, script: &str, workload: &Workload) -> bool {
    let secrets = secrets_of(name, value);
    if secrets.is_empty() {
        return false;
    }
    let around = (
        &workload.command,
        &workload.services,
        &workload.model,
        &workload.http,
    );
    let written = script::code(script) + &serde_json::json!(around).to_string();
    secrets.iter().any(|secret| written.contains(secret))
}

/// The variables that a script's header sets, whether or not a flag overrode them.
pub fn variables_of_header(script: &str) -> BTreeMap<String, String> {
    match script::block(script) {
        Ok(Some(block)) if block.toml.contains("env") => header::parse("", "", script.as_bytes())
            .map(|file| file.env)
            .unwrap_or_default(),
        _ => BTreeMap::new(),
    }
}

fn with_masked_header(script: &str, masker: &Masker) -> String {
    let Ok(Some(block)) = script::block(script) else {
        return script.to_owned();
    };
    let mut masked = String::new();
    for (number, line) in script.split_inclusive('\n').enumerate() {
        match block.lines.contains(&number) {
            // A key may span lines, and each has to stay a comment.
            true => {
                let text = line.trim_start_matches(['#', ' ']).trim_end_matches('\n');
                masked += &line.replacen(text, &masker.text(text), 1);
            }
            false => masked += line,
        }
    }
    masked
}

/// Claims are judged on masked output, so they are masked in the same way.
pub fn mask_claims_and_prose(probe: &mut Probe, experiment: &mut Experiment, masker: &Masker) {
    probe.claims = masker.data(&probe.claims).unwrap_or_default();
    probe.prose = masker.data(&probe.prose).unwrap_or_default();
    experiment.claims = probe.claims.clone();
}

pub fn mask_run(run: &mut Captured, masker: &Masker) {
    if masker.is_empty() {
        return;
    }
    run.stdout = masker.bytes(&run.stdout);
    run.stderr = masker.bytes(&run.stderr);
    run.facts = masker.data(&run.facts).flatten();
}

/// Masks a finished record's runs, and all that was read from them. Its outcome stays.
pub fn mask_results(record: &mut Record, masker: &Masker) {
    if masker.is_empty() {
        return;
    }
    let mut outputs = Outputs::new();
    let controls = record.controls.iter_mut().map(|control| &mut control.run);
    for run in record.runs.iter_mut().chain(controls) {
        let mut captured = run.restored(&record.outputs);
        mask_run(&mut captured, masker);
        *run = captured.keep_in(&mut outputs);
    }
    record.outputs = outputs;
    record.cautions = masker.data(&record.cautions).unwrap_or_default();
    record.verdict = masker.data(&record.verdict).unwrap_or_else(|| {
        Verdict::of(
            &record.probe.claims,
            &record.probe.script,
            &record.runs,
            &record.outputs,
        )
    });
}

impl Credentials {
    /// Leaves a placeholder for each, in the variables, the header and the claims.
    pub fn take_from(probe: &mut Probe, experiment: &mut Experiment) -> Self {
        let can_be_withheld = |name: &String, value: &mut String| {
            is_credential(name, value)
                && !is_spelt_out(name, value, &probe.script, &experiment.workload)
        };
        let (mut taken, mut of_header) =
            (experiment.env.clone(), variables_of_header(&probe.script));
        taken.retain(can_be_withheld);
        of_header.retain(can_be_withheld);
        let masker = masker_of(taken.iter().chain(&of_header));
        if masker.is_empty() {
            return Self::default();
        }
        for (name, value) in &mut experiment.env {
            if taken.contains_key(name) {
                *value = placeholder(name);
            } else if masker.text(value) != *value {
                // It repeats a credential under a name that does not show it.
                taken.insert(name.clone(), std::mem::replace(value, placeholder(name)));
            }
        }
        probe.script = with_masked_header(&probe.script, &masker);
        probe.sha256 = digest::of_bytes(&probe.script);
        mask_claims_and_prose(probe, experiment, &masker);
        Self(taken)
    }

    /// Takes from `given` the values of the variables that `experiment` withholds.
    pub fn supply(&mut self, experiment: &Experiment, given: &[(String, String)]) {
        let withheld = withheld_names(experiment);
        for (name, value) in given {
            if withheld.contains(&name.as_str()) && !value.is_empty() && !is_placeholder(value) {
                self.0.insert(name.clone(), value.clone());
            }
        }
    }

    /// Asks for any that `experiment` withholds and that have not been given.
    pub fn require_all(&self, experiment: &Experiment, probe: &str) -> Result<()> {
        let mut missing = withheld_names(experiment);
        missing.retain(|name| !self.0.contains_key(*name));
        if missing.is_empty() {
            return Ok(());
        }
        let flags = Vec::from_iter(missing.iter().map(|name| format!("--env {name}=VALUE")));
        Err(usage(
            format!(
                "`{probe}` needs {}, and no record keeps the value of a credential",
                missing.join(", ")
            ),
            format!("give it again, with {}", flags.join(" ")),
        ))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn variables(&self) -> BTreeMap<String, String> {
        self.0.clone()
    }

    pub fn masker(&self) -> Masker {
        masker_of(&self.0)
    }
}

/// A record as it would be made today. An older one may hold credentials, and their echoes.
/// The id and the experiment's hash stay those of the file.
pub fn without_credentials(record: &Record) -> Cow<'_, Record> {
    let of_header = variables_of_header(&record.probe.script);
    let mut variables = record.experiment.inputs.env.iter().chain(&of_header);
    if !variables.any(|(name, value)| is_credential(name, value)) {
        return Cow::Borrowed(record);
    }
    let mut record = record.clone();
    let taken = Credentials::take_from(&mut record.probe, &mut record.experiment.inputs);
    mask_results(&mut record, &taken.masker());
    Cow::Owned(record)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::package::python::Python;
    use crate::model::trial::experiment::Adjustments;

    const SECRET: &str = "made-up-7f3a9c1e";

    fn taken(settings: &str, code: &str, env: &[(&str, &str)]) -> (Probe, Experiment, Credentials) {
        let lines: String = settings.lines().map(|line| format!("# {line}\n")).collect();
        let script = format!("# /// script\n# [tool.probe]\n{lines}# ///\n{code}\n");
        let file = header::parse("p", "p.py", script.as_bytes()).unwrap();
        let flags = Adjustments {
            env: Vec::from_iter(env.iter().map(|(a, b)| (a.to_string(), b.to_string()))),
            ..Adjustments::default()
        };
        let mut experiment = Experiment::new("x", &file, &flags, Python::DEFAULT, "local".into());
        let mut probe = file.probe;
        let credentials = Credentials::take_from(&mut probe, &mut experiment);
        (probe, experiment, credentials)
    }

    #[test]
    fn an_experiments_hash_tells_nothing_of_a_credential() {
        let hash = |value| taken("", "1", &[("API_KEY", value)]).1.hash();
        assert_eq!(hash(SECRET), hash("another-made-up-1"));
        assert_ne!(hash("x"), hash("y"));
    }

    #[test]
    fn the_header_and_the_claims_lose_it_even_where_a_flag_overrides_it() {
        let settings = format!("prints = 'got {SECRET}'\nenv.API_KEY = '{SECRET}'");
        for env in [&[][..], &[("API_KEY", "x")]] {
            let (probe, experiment, _) = taken(&settings, "1", env);
            let stored = serde_json::json!((&probe, &experiment)).to_string();
            assert!(!stored.contains(SECRET) && stored.contains("got <withheld:API_KEY>"));
            assert_eq!(
                experiment.code_sha256,
                digest::of_bytes(script::code(&probe.script))
            );
        }
    }

    #[test]
    fn a_key_on_several_lines_leaves_the_header_whole() {
        let key = "-----BEGIN PRIVATE KEY-----\nbWFkZSB1cA00\n-----END PRIVATE KEY-----";
        let (probe, ..) = taken(&format!("env.A = '''\n{key}\n'''"), "1", &[]);
        assert!(!probe.script.contains("bWFkZSB1cA00"));
        assert_eq!(script::code(&probe.script), "1");
    }

    #[test]
    fn a_copy_under_a_plain_name_is_withheld_too() {
        let (_, experiment, credentials) = taken("", "1", &[("A", SECRET), ("TOKEN", SECRET)]);
        assert_eq!(withheld_names(&experiment), ["A", "TOKEN"]);
        assert_eq!(credentials.variables()["A"], SECRET);
    }

    #[test]
    fn a_value_that_the_code_spells_out_is_the_probes_own_test_data() {
        let settings = format!("env.API_KEY = '{SECRET}'");
        let (_, experiment, credentials) = taken(&settings, &format!("check('{SECRET}')"), &[]);
        assert!(credentials.is_empty() && experiment.env["API_KEY"] == SECRET);
    }
}
