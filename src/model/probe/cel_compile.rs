//! Compiles a claim's CEL, and lists what it reads.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::catch_unwind;
use std::rc::Rc;

use cel::Program;
use cel::common::ast::IdedExpr;

use crate::model::limits::{CLAIM_BYTES, CLAIM_NESTING};
use crate::model::probe::metering;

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

pub fn check(claim: &str) -> Result<(), String> {
    compile_once(claim).map(drop)
}

/// Every run of every trial meets the same few claims.
pub fn compile_once(claim: &str) -> Result<Rc<IdedExpr>, String> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loop_variables_and_run_are_not_the_observation() {
        assert_eq!(
            keys_read("['a'].exists(it, run.stderr.contains(it))"),
            [""; 0]
        );
        assert_eq!(keys_read("run.exit_code == 1 || result.bad"), ["result"]);
    }
}
