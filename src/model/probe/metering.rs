//! Bounds the time and memory that a claim may take, since a record's claims are a stranger's text.
//!
//! The bound counts the data that a claim reads and not seconds, so every machine judges alike.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::panic::resume_unwind;
use std::rc::Rc;

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue};
use cel::{ExecutionError, Value};
use regex::Regex;

use crate::model::limits::CLAIM_READING;
use crate::model::probe::pattern_cost::{self, PatternSize};

/// No claim can spell it.
pub const METER: &str = "@read";
/// What a number, or a member of a list or a map, counts for beside its own bytes.
const ITEM_BYTES: u64 = 128;
/// It takes the place of `matches`.
pub const METERED_MATCHES: &str = "@matches";
/// Each compiled pattern holds memory, and real claims have a few.
const KEPT_PATTERNS: usize = 8;

struct Pattern {
    compiled: Result<Regex, regex::Error>,
    size: PatternSize,
}

thread_local! {
    static LEFT: Cell<u64> = const { Cell::new(0) };
    /// Those of this evaluation alone, so that its cost does not depend on earlier ones.
    static PATTERNS: RefCell<HashMap<String, Rc<Pattern>>> = RefCell::default();
}

/// What an evaluation unwinds with. An error would not do, since `||` and `all` pass over errors.
pub struct Exhausted;

pub fn start() {
    LEFT.set(CLAIM_READING);
    PATTERNS.take();
}

fn charge(bytes: u64) {
    match LEFT.get().checked_sub(bytes) {
        Some(left) => LEFT.set(left),
        None => resume_unwind(Box::new(Exhausted)),
    }
}

fn charge_for(value: &Value) {
    charge(ITEM_BYTES);
    match value {
        Value::String(text) => charge(text.len() as u64),
        Value::Bytes(bytes) => charge(bytes.len() as u64),
        Value::List(items) => items.iter().for_each(charge_for),
        Value::Map(map) => map.map.values().for_each(charge_for),
        _ => {}
    }
}

pub fn read(value: Value) -> Result<Value, ExecutionError> {
    charge_for(&value);
    Ok(value)
}

fn compile(source: &str) -> Rc<Pattern> {
    if let Some(known) = PATTERNS.with_borrow(|known| known.get(source).cloned()) {
        return known;
    }
    charge(pattern_cost::of_parsing(source));
    let size = PatternSize::of(source);
    charge(size.cost_of_compiling());
    let compiled = Regex::new(source);
    let pattern = Rc::new(Pattern { compiled, size });
    PATTERNS.with_borrow_mut(|known| {
        if known.len() < KEPT_PATTERNS {
            known.insert(source.into(), pattern.clone());
        }
    });
    pattern
}

pub fn matches(text: Value, pattern: Value) -> Result<bool, ExecutionError> {
    let fail = |why: String| ExecutionError::function_error("matches", why);
    let (Value::String(text), Value::String(source)) = (&text, &pattern) else {
        let (text, pattern) = (text.type_of(), pattern.type_of());
        return Err(fail(format!(
            "it takes two strings, not {text} and {pattern}"
        )));
    };
    let pattern = compile(source);
    charge(pattern.size.cost_of_searching(text));
    match &pattern.compiled {
        Ok(regex) => Ok(regex.is_match(text)),
        Err(error) => Err(fail(format!("'{source}' not a valid regex:\n{error}"))),
    }
}

fn wrap(expression: &mut IdedExpr) {
    let inner = IdedExpr {
        id: expression.id,
        expr: std::mem::take(&mut expression.expr),
    };
    expression.expr = Expr::Call(CallExpr {
        func_name: METER.into(),
        target: None,
        args: vec![inner],
    });
}

/// For `a.b[c].d`: meters what is inside the brackets, and gives whether it starts from data. Only
/// the end of such a path is read, however large its start.
fn follow_path(expression: &mut IdedExpr, is_data: &dyn Fn(&str) -> bool) -> bool {
    match &mut expression.expr {
        Expr::Ident(name) => is_data(name),
        Expr::Select(select) => follow_path(&mut select.operand, is_data) && !select.test,
        Expr::Call(call) if call.func_name == "_[_]" && call.args.len() == 2 => {
            add_meters(&mut call.args[1], is_data);
            follow_path(&mut call.args[0], is_data)
        }
        _ => {
            add_meters(expression, is_data);
            false
        }
    }
}

/// Puts a meter on every reading of a variable and on every loop. `is_data` tells a variable from
/// a type or a loop's own result.
pub fn add_meters(expression: &mut IdedExpr, is_data: &dyn Fn(&str) -> bool) {
    match &mut expression.expr {
        Expr::Call(call) if call.func_name != "_[_]" || call.args.len() != 2 => {
            for part in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
                add_meters(part, is_data);
            }
            let operands = call.args.len() + usize::from(call.target.is_some());
            if call.func_name == "matches" && operands == 2 {
                call.func_name = METERED_MATCHES.into();
                if let Some(text) = call.target.take() {
                    call.args.insert(0, *text);
                }
            }
        }
        Expr::Ident(_) | Expr::Select(_) | Expr::Call(_) => {
            if follow_path(expression, is_data) {
                wrap(expression);
            }
        }
        Expr::Comprehension(each) => {
            add_meters(&mut each.iter_range, is_data);
            wrap(&mut each.iter_range);
            add_meters(&mut each.loop_step, is_data);
        }
        Expr::List(list) => list
            .elements
            .iter_mut()
            .for_each(|item| add_meters(item, is_data)),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    add_meters(&mut entry.key, is_data);
                    add_meters(&mut entry.value, is_data);
                }
            }
        }
        // A long text that a loop repeats takes memory too.
        Expr::Literal(LiteralValue::String(_) | LiteralValue::Bytes(_)) => wrap(expression),
        Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
    }
}
