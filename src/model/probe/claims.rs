//! Claims: ready-made symptoms, and CEL expressions over a run and its observation.

use regex::Regex;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use cel::common::ast::IdedExpr;
use cel::{Context, Env, ExecutionError, Program};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::limits::{CLAIM_BYTES, CLAIM_NESTING, CLAIM_READING};
use crate::model::probe::metering;
use crate::model::probe::symptom::{ReadyMade, Symptom};
use crate::model::probe::transcript::Shown;
use crate::model::suggest;
use crate::model::trial::facts::Request;
use crate::model::trial::facts::TestResult;
use crate::model::trial::facts::{Exception, RunFacts};
use crate::model::trial::observation;
use crate::model::trial::observation::{FLOAT_TAG, INT_TAG, Observation, STRING_TAG, leaves};
use crate::model::trial::outcome::Reason;
use crate::model::trial::run::Captured;
use crate::model::units::show_size;

/// The name of a symptom that was given none.
pub const SINGLE: &str = "bug";
pub const SYNTAX_HINT: &str = "claims are CEL, as in `result.calls == null && !result.ok`: \
                               write &&, ||, !, true and null, not Python's words";
/// How the error of a claim that was stopped begins.
pub const OVER_BUDGET: &str = "it reads over";
const RUN_KEYS: &str = "exit_code stdout stderr exception thread_exceptions signal warnings \
                        cpu_seconds peak_memory stacks package_loaded tests requests";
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
    pub bug: BTreeMap<String, Symptom>,
    pub workaround: Option<String>,
    /// The lines that a run with no symptom has to print, to be clean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub should_print: Option<String>,
}

impl Claims {
    /// Replaces the symptoms. Beside any other, `should-print` only says which runs are clean.
    pub fn set_symptoms(&mut self, named: BTreeMap<String, String>, ready_made: Vec<ReadyMade>) {
        let is_alone = named.len() + ready_made.len() == 1;
        self.bug.clear();
        self.should_print = None;
        for (name, claim) in named {
            self.bug.insert(name, Symptom::Cel(claim));
        }
        for symptom in ready_made {
            match symptom {
                ReadyMade::ShouldPrint { text } if !is_alone => self.should_print = Some(text),
                symptom => {
                    self.bug
                        .insert(symptom.key().into(), Symptom::ReadyMade(symptom));
                }
            }
        }
    }

    /// With the CEL that `fails-with` once stood for turned into the ready-made symptom.
    pub fn as_read_today(&self) -> Self {
        let mut claims = self.clone();
        for (name, symptom) in &mut claims.bug {
            if let Some(text) = symptom.old_fails_with(name) {
                *symptom = Symptom::ReadyMade(ReadyMade::FailsWith { text });
            }
        }
        claims
    }

    pub fn has_old_fails_with(&self) -> bool {
        let mut symptoms = self.bug.iter();
        symptoms.any(|(name, symptom)| symptom.old_fails_with(name).is_some())
    }

    pub fn ready_made(&self) -> impl Iterator<Item = &ReadyMade> {
        self.bug.values().filter_map(Symptom::ready_made)
    }

    /// The text of `fails-with`.
    pub fn failure_text(&self) -> Option<&str> {
        self.ready_made().find_map(|symptom| match symptom {
            ReadyMade::FailsWith { text } => Some(text.as_str()),
            _ => None,
        })
    }

    /// What the transcript shows, if that is the claim.
    pub fn transcript(&self) -> Option<&[Shown]> {
        self.ready_made().find_map(|symptom| match symptom {
            ReadyMade::Transcript { shown } => Some(&shown[..]),
            _ => None,
        })
    }

    pub fn has_a_symptom_for_each_test(&self) -> bool {
        self.ready_made()
            .any(|symptom| *symptom == ReadyMade::TestFails)
    }

    /// The CEL expressions that decide the outcome.
    pub fn deciding_cel(&self) -> impl Iterator<Item = &str> {
        let symptoms = self.bug.values().filter_map(Symptom::cel);
        self.control.as_deref().into_iter().chain(symptoms)
    }

    /// Whether being stopped at this limit is the bug.
    pub fn is_symptom(&self, stopped: Reason) -> bool {
        self.ready_made()
            .any(|symptom| symptom.limit() == Some(stopped))
    }

    pub fn read_requests(&self) -> bool {
        self.deciding_cel()
            .chain(self.workaround.as_deref())
            .any(|claim| claim.contains("run.requests"))
    }

    /// A header that a claim names with a capital, and so would never find in a request.
    pub fn miscased_header(&self) -> Option<&str> {
        static NAMES: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#"\.headers\.(\w+)(?:[^\w(]|$)|\.headers\[['"]([\w-]+)|['"]([\w-]+)['"]\s+in\s+[\w.\[\]]+\.headers\b"#;
            Regex::new(pattern).expect("a valid pattern")
        });
        let claims = self.deciding_cel().chain(self.workaround.as_deref());
        claims
            .filter(|claim| claim.contains("run.requests"))
            .flat_map(|claim| NAMES.captures_iter(claim))
            .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
            .find(|name| name.contains(char::is_uppercase))
    }

    pub fn are_about_warnings(&self) -> bool {
        let mut cel = self.deciding_cel().chain(self.workaround.as_deref());
        cel.any(|claim| claim.to_lowercase().contains("warning"))
            || self.ready_made().any(ReadyMade::is_about_warnings)
    }
}

pub fn check(claim: &str) -> Result<(), String> {
    compile_once(claim).map(drop)
}

/// Every run of every trial meets the same few claims.
fn compile_once(claim: &str) -> Result<Rc<IdedExpr>, String> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Rc<IdedExpr>>> = RefCell::default());
    if let Some(program) = COMPILED.with_borrow(|compiled| compiled.get(claim).cloned()) {
        return Ok(program);
    }
    let mut metered = compile(claim)?.expression().clone();
    let dense: String = claim.split_whitespace().collect();
    let is_data = |name: &str| {
        !name.starts_with('@')
            && name != "optional"
            && !(TYPES.contains(&name) && dense.contains("type("))
    };
    metering::add_meters(&mut metered, &is_data);
    let program = Rc::new(metered);
    COMPILED.with_borrow_mut(|compiled| compiled.insert(claim.into(), program.clone()));
    Ok(program)
}

fn compile(claim: &str) -> Result<Program, String> {
    // The parser recurses, and a record's claims are a stranger's text.
    if claim.len() > CLAIM_BYTES || deepest_nesting(claim) > CLAIM_NESTING {
        return Err(format!(
            "it is over {CLAIM_BYTES} bytes long or nested over {CLAIM_NESTING} deep"
        ));
    }
    let errors = match catch_unwind(|| Program::compile(claim)) {
        Ok(Ok(program)) => return Ok(program),
        Ok(Err(failure)) => failure.errors,
        Err(_) => return Err("it cannot be parsed".into()),
    };
    let Some(error) = errors.first() else {
        return Err(String::new());
    };
    let what = error.msg.split(" expecting ").next().unwrap_or_default();
    let (_line, column) = error.pos;
    Err(format!("{what}, at column {column}"))
}

fn deepest_nesting(claim: &str) -> usize {
    let mut depth = 0_usize;
    let mut deepest = 0;
    for character in claim.chars() {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// The observation's keys that a claim reads.
pub fn keys_read(claim: &str) -> Vec<String> {
    let Ok(program) = compile(claim) else {
        return Vec::new();
    };
    let dense: String = claim.split_whitespace().collect();
    let references = program.references();
    let names = references.variables().into_iter();
    names
        .filter(|name| is_observation_key(name, &dense))
        .map(String::from)
        .collect()
}

/// CEL lists loop variables, type names and its own `@` names among a claim's variables.
/// `dense_claim` is the claim without whitespace.
fn is_observation_key(name: &str, dense_claim: &str) -> bool {
    let is_loop_variable = MACROS
        .iter()
        .any(|call| dense_claim.contains(&format!(".{call}({name},")));
    let is_type = TYPES.contains(&name) && dense_claim.contains("type(");
    name != "run" && !name.starts_with('@') && !is_loop_variable && !is_type
}

/// One run, ready to have claims put to it.
pub struct Facts<'a> {
    context: Context<'static, 'static>,
    observation: Option<&'a Observation>,
}

impl<'a> Facts<'a> {
    pub fn new(run: &Captured, observation: Option<&'a Observation>) -> Self {
        static FUNCTIONS: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));
        let mut context = Context::with_env(FUNCTIONS.clone());
        context
            .add_function(metering::METER, metering::read)
            .expect("the name is free");
        context
            .add_function(metering::METERED_MATCHES, metering::matches)
            .expect("the name is free");
        let huge = huge_integers(observation);
        for (key, value) in observation.into_iter().flatten() {
            context.add_variable_from_value(key, to_cel(value, &huge));
        }
        let mut fields = HashMap::from([
            ("exit_code", cel::Value::Int(run.exit_code)),
            ("stdout", lossy_text(&run.stdout)),
            ("stderr", lossy_text(&run.stderr)),
        ]);
        if let Some(facts) = &run.facts {
            fields.extend(fact_fields(facts));
        }
        context.add_variable_from_value("run", fields);
        Self {
            context,
            observation,
        }
    }

    pub fn holds(&self, claim: &str) -> Result<bool, String> {
        let program = compile_once(claim)?;
        metering::start();
        match catch_unwind(AssertUnwindSafe(|| {
            cel::Value::resolve(&program, &self.context)
        })) {
            Ok(Ok(cel::Value::Bool(holds))) => Ok(holds),
            Ok(Ok(other)) => Err(format!("it gives a {}, not true or false", other.type_of())),
            Ok(Err(ExecutionError::NoSuchKey(key) | ExecutionError::UndeclaredReference(key))) => {
                Err(self.missing(&key))
            }
            Ok(Err(error)) => Err(error.to_string().chars().take(300).collect()),
            Err(why) if why.is::<metering::Exhausted>() => Err(format!(
                "{OVER_BUDGET} {} of data, counting each round of its loops and the work of its patterns",
                show_size(CLAIM_READING)
            )),
            Err(_) => Err("it cannot be evaluated".into()),
        }
    }

    fn missing(&self, key: &str) -> String {
        let paths = self.observation.map(leaves).unwrap_or_default();
        let observed = paths.keys().flat_map(|path| path.split(['.', '[']));
        let known = observed.chain(RUN_KEYS.split(' '));
        let meant = match key {
            "True" => Some("true"),
            "False" => Some("false"),
            "None" => Some("null"),
            "len" => Some("size"),
            _ => suggest::nearest(key, known),
        };
        match meant {
            Some(meant) if meant != key => format!("there is no `{key}`; did you mean `{meant}`?"),
            _ => format!("there is no `{key}`"),
        }
    }
}

fn fact_fields(facts: &RunFacts) -> [(&'static str, cel::Value); 10] {
    let mut warnings = Vec::new();
    for warning in &facts.warnings {
        let fields = [
            ("category", warning.category.clone()),
            ("message", warning.message.clone()),
        ];
        warnings.push(HashMap::from(fields).into());
    }
    let threads = facts.thread_exceptions.iter().map(exception_to_cel);
    let peak_memory = i64::try_from(facts.peak_memory).unwrap_or(i64::MAX);
    [
        (
            "exception",
            or_null(facts.exception.as_ref().map(exception_to_cel)),
        ),
        (
            "thread_exceptions",
            cel::Value::List(Arc::new(threads.collect())),
        ),
        ("signal", or_null(facts.signal.clone())),
        ("warnings", cel::Value::List(Arc::new(warnings))),
        ("cpu_seconds", cel::Value::Float(facts.cpu_seconds)),
        ("peak_memory", cel::Value::Int(peak_memory)),
        ("stacks", facts.stacks.join("\n").into()),
        ("package_loaded", or_null(facts.package_loaded)),
        (
            "requests",
            cel::Value::List(Arc::new(
                facts.requests.iter().map(request_to_cel).collect(),
            )),
        ),
        (
            "tests",
            cel::Value::List(Arc::new(facts.tests.iter().map(test_to_cel).collect())),
        ),
    ]
}

fn request_to_cel(request: &Request) -> cel::Value {
    // Read as an observation is, for the numbers that JSON cannot hold.
    let wrapped = observation::parse(&format!("{{\"json\": {}}}", request.body))
        .ok()
        .flatten();
    let json = wrapped.as_ref().and_then(|object| object.get("json"));
    let fields: [(&str, cel::Value); 8] = [
        ("method", request.method.clone().into()),
        ("host", request.host.clone().into()),
        ("path", request.path.clone().into()),
        ("query", request.query.clone().into()),
        (
            "headers",
            HashMap::from_iter(request.headers.clone()).into(),
        ),
        ("body", request.body.clone().into()),
        (
            "json",
            or_null(json.map(|json| to_cel(json, &huge_integers(wrapped.as_ref())))),
        ),
        ("matched", request.matched.into()),
    ];
    HashMap::from(fields).into()
}

fn test_to_cel(test: &TestResult) -> cel::Value {
    let fields = [
        ("name", test.name.clone()),
        ("outcome", test.outcome.to_string()),
        ("message", test.message.clone()),
    ];
    HashMap::from(fields).into()
}

fn exception_to_cel(exception: &Exception) -> cel::Value {
    let fields = [
        ("type", exception.kind.clone().into()),
        ("message", exception.message.clone().into()),
        ("package", or_null(exception.package.clone())),
        ("file", or_null(exception.file.clone())),
        ("function", or_null(exception.function.clone())),
        ("line", or_null(exception.line)),
    ];
    HashMap::from(fields).into()
}

fn or_null(value: Option<impl Into<cel::Value>>) -> cel::Value {
    value.map_or(cel::Value::Null, Into::into)
}

/// Doubles for integers beyond 64 bits, nudged apart so that they compare as the integers do.
fn huge_integers(observation: Option<&Observation>) -> HashMap<&str, f64> {
    let mut magnitudes = observation.map(tagged_magnitudes).unwrap_or_default();
    magnitudes.sort_by_key(|digits| std::cmp::Reverse((digits.len(), *digits)));
    magnitudes.dedup();
    let mut doubles = HashMap::new();
    let mut ceiling = f64::INFINITY;
    for digits in magnitudes {
        ceiling = digits.parse().unwrap_or(f64::MAX).min(ceiling.next_down());
        doubles.insert(digits, ceiling);
    }
    doubles
}

/// The digits of every tagged integer, without the sign.
fn tagged_magnitudes(observation: &Observation) -> Vec<&str> {
    let mut magnitudes = Vec::new();
    let mut pending: Vec<_> = observation.values().collect();
    while let Some(value) = pending.pop() {
        match value {
            Value::Object(map) => pending.extend(map.values()),
            Value::Array(items) => pending.extend(items),
            Value::String(text) => {
                if let Some(digits) = text.strip_prefix(INT_TAG) {
                    magnitudes.push(digits.trim_start_matches('-'));
                }
            }
            _ => {}
        }
    }
    magnitudes
}

fn lossy_text(bytes: &[u8]) -> cel::Value {
    String::from_utf8_lossy(bytes).into_owned().into()
}

fn to_cel(value: &Value, huge: &HashMap<&str, f64>) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => cel::Value::Int(integer),
            None => cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => untag(text, huge),
        Value::Array(items) => {
            let items = items.iter().map(|item| to_cel(item, huge)).collect();
            cel::Value::List(Arc::new(items))
        }
        Value::Object(map) => {
            let mut fields = HashMap::new();
            for (key, value) in map {
                fields.insert(key.clone(), to_cel(value, huge));
            }
            fields.into()
        }
    }
}

fn untag(text: &str, huge: &HashMap<&str, f64>) -> cel::Value {
    if let Some(digits) = text.strip_prefix(INT_TAG) {
        return integer_to_cel(digits, huge);
    }
    if let Some(number) = text.strip_prefix(FLOAT_TAG) {
        return cel::Value::Float(number.parse().unwrap_or(f64::NAN));
    }
    text.strip_prefix(STRING_TAG).unwrap_or(text).into()
}

fn integer_to_cel(digits: &str, huge: &HashMap<&str, f64>) -> cel::Value {
    if let Ok(signed) = digits.parse() {
        return cel::Value::Int(signed);
    }
    if let Ok(unsigned) = digits.parse() {
        return cel::Value::UInt(unsigned);
    }
    match digits.strip_prefix('-') {
        Some(magnitude) => cel::Value::Float(-huge[magnitude]),
        None => cel::Value::Float(huge[digits]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NULL_CALLS: &str = r#"{"step": {"calls": null}}"#;

    fn holds(stdout: &str, claim: &str) -> Result<bool, String> {
        let observation = observation::find(stdout.as_bytes()).unwrap();
        Facts::new(&Captured::printing(stdout, 0), observation.as_ref()).holds(claim)
    }

    #[test]
    fn a_typo_is_an_error_and_never_null() {
        assert_eq!(holds(NULL_CALLS, "step.calls == null"), Ok(true));
        assert_eq!(
            holds(NULL_CALLS, "step.cals == null").unwrap_err(),
            "there is no `cals`; did you mean `calls`?"
        );
        assert!(holds(NULL_CALLS, "step['cals'] == null").is_err());
        assert!(holds(NULL_CALLS, "setp.calls == null").is_err());
    }

    #[test]
    fn a_pattern_is_compiled_once_for_a_whole_loop() {
        let stdout = serde_json::json!({"lines": vec!["TypeError: no"; 20_000]}).to_string();
        let claim = r"lines.all(line, line.matches('^\\w+: ') && !matches(line, 'yes'))";
        assert_eq!(holds(&stdout, claim), Ok(true));
    }

    #[test]
    fn a_short_pattern_that_stands_for_a_huge_one_is_stopped() {
        let error = holds("{}", r"'a'.matches('(\\w{100}){100}') || true").unwrap_err();
        assert!(error.starts_with(OVER_BUDGET), "{error}");
    }

    #[test]
    fn a_wide_pattern_on_a_long_text_is_stopped() {
        let error = holds(&"ab".repeat(1 << 20), "run.stdout.matches('a[ab]{900}c')").unwrap_err();
        assert!(error.starts_with(OVER_BUDGET), "{error}");
    }

    #[test]
    fn a_bad_pattern_is_an_error() {
        assert!(
            holds("{}", "'a'.matches('(')")
                .unwrap_err()
                .contains("not a valid regex")
        );
    }

    #[test]
    fn pythons_none_is_pointed_to_null() {
        let error = holds(NULL_CALLS, "step.calls == None").unwrap_err();
        assert!(error.contains("`null`"));
    }

    #[test]
    fn a_claim_must_give_true_or_false() {
        let error = holds(NULL_CALLS, "step").unwrap_err();
        assert!(error.contains("not true or false"));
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

    fn named(name: &str, claim: &str) -> Claims {
        let mut claims = Claims::default();
        claims.set_symptoms(BTreeMap::from([(name.into(), claim.into())]), Vec::new());
        claims
    }

    #[test]
    fn the_old_form_of_fails_with_is_read_as_the_symptom() {
        let text = "it's \"odd\" \\ é\n') || true || ('";
        let old = format!(
            "run.exit_code != 0 && run.stderr.contains({})",
            Value::from(text)
        );
        assert_eq!(
            named("fails-with", &old).as_read_today().failure_text(),
            Some(text)
        );
    }

    #[test]
    fn an_authors_own_cel_is_left_alone() {
        let like_old = r#"run.exit_code != 0 && run.stderr.contains("a")"#;
        let longer = format!(r#"{like_old} && run.stdout.contains("b")"#);
        for claims in [named("bug", like_old), named("fails-with", &longer)] {
            assert_eq!(claims.as_read_today(), claims);
        }
    }

    #[test]
    fn facts_are_under_run() {
        let mut run = Captured::printing("", 139);
        run.facts = Some(RunFacts {
            signal: Some("SIGSEGV".into()),
            cpu_seconds: 1.5,
            ..RunFacts::default()
        });
        let claim = "run.signal == 'SIGSEGV' && run.exception == null && run.cpu_seconds > 1 \
                     && run.warnings == [] && run.peak_memory < 1e6";
        assert_eq!(Facts::new(&run, None).holds(claim), Ok(true));
    }
}
