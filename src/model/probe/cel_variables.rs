//! A run and its observation, as the variables that a claim's CEL reads.

use std::collections::HashMap;
use std::sync::Arc;

use cel::Context;
use serde_json::Value;

use crate::model::trial::facts::{Exception, Request, RunFacts, TestResult};
use crate::model::trial::observation;
use crate::model::trial::observation::{FLOAT_TAG, INT_TAG, Observation, STRING_TAG};
use crate::model::trial::run::Captured;

pub const RUN_KEYS: &str = "exit_code stdout stderr exception thread_exceptions signal warnings \
                            cpu_seconds peak_memory stacks package_loaded tests requests";

pub fn add_variables(context: &mut Context, run: &Captured, observation: Option<&Observation>) {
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
