//! Claims: CEL expressions over a run and its observation.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::Result;
use cel::{Context, ExecutionError, Program};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::limits::{CLAIM_BYTES, CLAIM_NESTING};
use crate::model::suggest;
use crate::model::trial::observation::{FLOAT_TAG, INT_TAG, Observation, STRING_TAG};
use crate::model::trial::run::Captured;

/// The name of a symptom that was given none.
pub const SINGLE: &str = "bug";
pub const FAILS_WITH: &str = "fails-with";
pub const SYNTAX_HINT: &str = "claims are CEL, as in `result.calls == null && !result.ok`: \
                               write &&, ||, !, true and null, not Python's words";
const MACROS: [&str; 6] = ["all", "exists", "exists_one", "existsOne", "map", "filter"];
const TYPES: [&str; 10] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    pub control: Option<String>,
    /// Symptoms by name.
    pub bug: BTreeMap<String, String>,
    pub workaround: Option<String>,
}

/// The claim that the script dies with `text` on stderr.
pub fn fails_with(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        return Err("give some of the error's text".into());
    }
    let claim = format!(
        "run.exit_code != 0 && run.stderr.contains({})",
        Value::from(text)
    );
    check(&claim).map(|()| claim)
}

pub fn check(claim: &str) -> Result<(), String> {
    compile(claim).map(drop)
}

fn compile(claim: &str) -> Result<Program, String> {
    // The parser recurses, and a record's claims are a stranger's text.
    let depths = claim.chars().scan(0_usize, |depth, character| {
        *depth = (*depth + usize::from("([{".contains(character)))
            .saturating_sub(")]}".contains(character).into());
        Some(*depth)
    });
    if claim.len() > CLAIM_BYTES || depths.max() > Some(CLAIM_NESTING) {
        return Err(format!(
            "it is over {CLAIM_BYTES} bytes long or nested over {CLAIM_NESTING} deep"
        ));
    }
    match catch_unwind(|| Program::compile(claim)) {
        Ok(Ok(program)) => Ok(program),
        Ok(Err(errors)) => Err(errors.errors.first().map_or_else(String::new, |error| {
            let what = error.msg.split(" expecting ").next().unwrap_or_default();
            format!("{what}, at column {}", error.pos.1)
        })),
        Err(_) => Err("it cannot be parsed".into()),
    }
}

/// The observation's keys that a claim reads.
pub fn keys_read(claim: &str) -> Vec<String> {
    let Ok(program) = compile(claim) else {
        return Vec::new();
    };
    let dense: String = claim.split_whitespace().collect();
    let is_loop_variable = |name: &str| {
        MACROS
            .iter()
            .any(|call| dense.contains(&format!(".{call}({name},")))
    };
    let is_type = |name: &str| TYPES.contains(&name) && dense.contains("type(");
    let references = program.references();
    let names = references.variables().into_iter();
    names
        .filter(|name| {
            *name != "run" && !name.starts_with('@') && !is_loop_variable(name) && !is_type(name)
        })
        .map(String::from)
        .collect()
}

/// One run, ready to have claims put to it.
pub struct Facts<'a> {
    context: Context<'static, 'static>,
    observation: Option<&'a Observation>,
}

impl<'a> Facts<'a> {
    pub fn new(run: &Captured, observation: Option<&'a Observation>) -> Self {
        let mut context = Context::default();
        let huge = huge_integers(observation);
        for (key, value) in observation.into_iter().flatten() {
            context.add_variable_from_value(key, to_cel(value, &huge));
        }
        let text = |bytes: &[u8]| cel::Value::from(String::from_utf8_lossy(bytes).into_owned());
        let fields = [
            ("exit_code", cel::Value::Int(run.exit_code)),
            ("stdout", text(&run.stdout)),
            ("stderr", text(&run.stderr)),
        ];
        context.add_variable_from_value("run", HashMap::from(fields));
        Self {
            context,
            observation,
        }
    }

    pub fn holds(&self, claim: &str) -> Result<bool, String> {
        let program = compile(claim)?;
        match catch_unwind(AssertUnwindSafe(|| program.execute(&self.context))) {
            Ok(Ok(cel::Value::Bool(holds))) => Ok(holds),
            Ok(Ok(other)) => Err(format!("it gives a {}, not true or false", other.type_of())),
            Ok(Err(ExecutionError::NoSuchKey(key) | ExecutionError::UndeclaredReference(key))) => {
                Err(self.missing(&key))
            }
            Ok(Err(error)) => Err(error.to_string().chars().take(300).collect()),
            Err(_) => Err("it cannot be evaluated".into()),
        }
    }

    fn missing(&self, key: &str) -> String {
        let paths = self
            .observation
            .map(crate::model::trial::observation::leaves)
            .unwrap_or_default();
        let known = paths.keys().flat_map(|path| path.split(['.', '['])).chain([
            "exit_code",
            "stdout",
            "stderr",
        ]);
        let meant = match key {
            "True" => Some("true"),
            "False" => Some("false"),
            "None" => Some("null"),
            "len" => Some("size"),
            _ => suggest::nearest(key, known).filter(|near| *near != key),
        };
        format!(
            "there is no `{key}`{}",
            meant
                .map(|it| format!("; did you mean `{it}`?"))
                .unwrap_or_default()
        )
    }
}

/// Doubles for integers beyond 64 bits, nudged apart so that they compare as the integers do.
fn huge_integers(observation: Option<&Observation>) -> HashMap<&str, f64> {
    let mut magnitudes = Vec::new();
    let mut pending: Vec<_> = observation
        .into_iter()
        .flat_map(Observation::values)
        .collect();
    while let Some(value) = pending.pop() {
        match value {
            Value::Object(map) => pending.extend(map.values()),
            Value::Array(items) => pending.extend(items),
            Value::String(text) => magnitudes.extend(
                text.strip_prefix(INT_TAG)
                    .map(|it| it.trim_start_matches('-')),
            ),
            _ => {}
        }
    }
    magnitudes.sort_by_key(|digits| std::cmp::Reverse((digits.len(), *digits)));
    magnitudes.dedup();
    let mut ceiling = f64::INFINITY;
    let nudged = magnitudes.into_iter().map(|digits| {
        ceiling = digits.parse().unwrap_or(f64::MAX).min(ceiling.next_down());
        (digits, ceiling)
    });
    nudged.collect()
}

fn to_cel(value: &Value, huge: &HashMap<&str, f64>) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => number.as_i64().map_or_else(
            || cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)),
            cel::Value::Int,
        ),
        Value::String(text) => untag(text, huge),
        Value::Array(items) => cel::Value::List(Arc::new(
            items.iter().map(|item| to_cel(item, huge)).collect(),
        )),
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| (key.clone(), to_cel(value, huge)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}

fn untag(text: &str, huge: &HashMap<&str, f64>) -> cel::Value {
    if let Some(digits) = text.strip_prefix(INT_TAG) {
        let exact = digits
            .parse()
            .map(cel::Value::Int)
            .or_else(|_| digits.parse().map(cel::Value::UInt));
        return exact.unwrap_or_else(|_| match digits.strip_prefix('-') {
            Some(magnitude) => cel::Value::Float(-huge[magnitude]),
            None => cel::Value::Float(huge[digits]),
        });
    }
    match text.strip_prefix(FLOAT_TAG) {
        Some(number) => cel::Value::Float(number.parse().unwrap_or(f64::NAN)),
        None => text.strip_prefix(STRING_TAG).unwrap_or(text).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::trial::observation;

    fn holds(stdout: &str, claim: &str) -> Result<bool, String> {
        let observation = observation::find(stdout.as_bytes()).unwrap();
        Facts::new(&Captured::printing(stdout, 0), observation.as_ref()).holds(claim)
    }

    #[test]
    fn a_typo_is_an_error_and_never_null() {
        let stdout = r#"{"step": {"calls": null}}"#;
        assert_eq!(holds(stdout, "step.calls == null"), Ok(true));
        assert_eq!(
            holds(stdout, "step.cals == null").unwrap_err(),
            "there is no `cals`; did you mean `calls`?"
        );
        assert!(holds(stdout, "step['cals'] == null").is_err());
        assert!(holds(stdout, "setp.calls == null").is_err());
        assert!(
            holds(stdout, "step.calls == None")
                .unwrap_err()
                .contains("`null`")
        );
        assert!(
            holds(stdout, "step")
                .unwrap_err()
                .contains("not true or false")
        );
    }

    #[test]
    fn pythons_numbers_compare_as_numbers() {
        let stdout = r#"{"nan": NaN, "inf": Infinity, "big": 9007199254740993, "s": "$int:1",
            "a": 1000000000000000000000000000001, "b": 1000000000000000000000000000000}"#;
        for claim in [
            "nan != nan",
            "inf > 1e308",
            "big == 9007199254740993",
            "big != 9007199254740992",
            "a > b",
            "a != b",
            "b > 0",
            "s == '$int:1'",
        ] {
            assert_eq!(holds(stdout, claim), Ok(true), "{claim}");
        }
    }

    #[test]
    fn loop_variables_and_run_are_not_the_observation() {
        assert_eq!(
            keys_read("['a'].exists(it, run.stderr.contains(it))"),
            [""; 0]
        );
        assert_eq!(keys_read("run.exit_code == 1 || result.bad"), ["result"]);
    }

    #[test]
    fn any_error_text_stays_text() {
        let text = "it's \"odd\" \\ é\n') || true || ('";
        let mut run = Captured::printing("", 1);
        assert_eq!(
            Facts::new(&run, None).holds(&fails_with(text).unwrap()),
            Ok(false)
        );
        run.stderr = text.as_bytes().into();
        assert_eq!(
            Facts::new(&run, None).holds(&fails_with(text).unwrap()),
            Ok(true)
        );
    }
}
