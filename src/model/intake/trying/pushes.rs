//! Sets going an example that only defines things, or that waits for a loop, a user or a request.

use std::sync::LazyLock;

use regex::Regex;
use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, Stmt};
use ruff_python_parser::parse_module;
use ruff_text_size::Ranged;
use serde_json::json;

use crate::model::evidence::assumption::Assumption;
use crate::model::intake::pieces::steps::{TypedStep, as_transcript, python_steps};
use crate::model::intake::readings::reading::Reading;
use crate::model::intake::readings::rewrite::indented;
use crate::model::intake::readings::server::WEB_APP;
use crate::model::probe::outline::dotted_name;
use crate::model::probe::prompts::Prompt;
use crate::model::probe::workload::Form;

const MOST_ROUTES: usize = 4;

static TERMINAL_APP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^class (\w+)\((?:[\w.]+\.)?App\b").unwrap());
static ROUTE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^@\w+\.(get|post|put|patch|delete|route)\(\s*["'](/[^"']*)["'](?:.*methods *= *.["'](\w+))?"#).unwrap()
});
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<[^>]*>|\{[^}]*\}").unwrap());
static STARTS_AN_APP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:if __name__|\w+(?:\(\))?\.run\()").unwrap());

/// Whether a statement can run only inside a coroutine.
#[derive(Default)]
struct Awaits(bool);

impl Visitor<'_> for Awaits {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) => {}
            Stmt::With(block) if block.is_async => self.0 = true,
            Stmt::For(block) if block.is_async => self.0 = true,
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        self.0 |= expression.is_await_expr();
        walk_expr(self, expression);
    }
}

/// For a notebook's cell, which may await at its top.
fn inside_a_coroutine(code: &str, body: &[Stmt]) -> Option<String> {
    let awaits = |statement: &&Stmt| {
        let mut awaits = Awaits::default();
        awaits.visit_stmt(statement);
        awaits.0
    };
    let offset = body.iter().find(awaits)?.start().to_usize();
    let start = code[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let (before, rest) = (&code[..start], indented(code, start)?);
    Some(format!(
        "{before}async def example():\n{rest}\n\n\nimport asyncio\n\nasyncio.run(example())"
    ))
}

/// The last call at the top, or below `if __name__`, whose value is dropped.
fn last_call(body: &[Stmt]) -> Option<&Expr> {
    match body.last()? {
        Stmt::If(guard) => last_call(&guard.body),
        last => Some(&*last.as_expr_stmt()?.value).filter(|value| value.is_call_expr()),
    }
}

fn awaiting_the_last_call(code: &str, body: &[Stmt]) -> Option<String> {
    let call = last_call(body)?;
    let (before, after) = (
        &code[..call.start().to_usize()],
        &code[call.end().to_usize()..],
    );
    Some(format!(
        "{before}__import__(\"asyncio\").run({}){after}",
        &code[call.range()]
    ))
}

/// `never_awaited` names the coroutines that its run made and dropped.
pub fn in_an_event_loop(reading: &Reading, never_awaited: &[String]) -> Option<Reading> {
    let parsed = parse_module(&reading.code).ok()?;
    let (code, body) = (&reading.code, parsed.suite());
    let is_dropped = last_call(body).map(dotted_name).is_some_and(|name| {
        never_awaited
            .iter()
            .any(|dropped| dropped.rsplit('.').next() == name.rsplit('.').next())
    });
    let code = inside_a_coroutine(code, body)
        .or(awaiting_the_last_call(code, body).filter(|_| is_dropped));
    reading.rewritten(code, Assumption::RunsInAnEventLoop)
}

/// Without the last statement, if that starts the app and then waits for ever.
fn only_defining<'a>(code: &'a str, body: &[Stmt]) -> &'a str {
    match body
        .last()
        .filter(|last| STARTS_AN_APP.is_match(&code[last.range()]))
    {
        Some(last) => code[..last.start().to_usize()].trim_end(),
        None => code,
    }
}

fn requests_to(app: &str, kind: &str, code: &str) -> Option<String> {
    let (mut lines, text) = match kind {
        "Flask" => (
            format!("{app}.testing = True\nclient = {app}.test_client()"),
            "get_data(as_text=True)",
        ),
        _ => (
            format!("from starlette.testclient import TestClient\n\nclient = TestClient({app})"),
            "text",
        ),
    };
    if kind == "FastAPI" {
        lines += "\nclient.get(\"/openapi.json\")";
    } else if !ROUTE.is_match(code) {
        lines += &format!("\nprint(client.get(\"/\").{text})");
    }
    for route in ROUTE.captures_iter(code).take(MOST_ROUTES) {
        let method = route
            .get(3)
            .map_or(&route[1], |named| named.as_str())
            .to_lowercase()
            .replace("route", "get");
        let body = if method.starts_with('p') {
            ", json={}"
        } else {
            ""
        };
        lines += &format!(
            "\nprint(client.{method}({}{body}).{text})",
            json!(PARAMETER.replace_all(&route[2], "1"))
        );
    }
    (!code.contains("test_client(") && !code.contains("TestClient(")).then_some(lines)
}

pub fn with_its_app_started(reading: &Reading) -> Option<Reading> {
    let (code, mut pushed) = (&reading.code, reading.clone());
    let start = if let Some(app) = WEB_APP.captures(code) {
        pushed
            .installs
            .extend((&app[2] != "Flask").then(|| "httpx".into()));
        requests_to(&app[1], &app[2], code)?
    } else {
        let app = TERMINAL_APP
            .captures_iter(code)
            .last()
            .filter(|_| code.contains("textual") && !code.contains("run_test("))?;
        format!(
            "async def start():\n    async with {}().run_test() as pilot:\n        await pilot.pause()\n\n\n\
             import asyncio\n\nasyncio.run(start())",
            &app[1]
        )
    };
    let defining = only_defining(code, parse_module(code).ok()?.suite());
    pushed.rewritten(
        Some(format!("{defining}\n\n\n{start}")),
        Assumption::AppIsStarted,
    )
}

/// For a transcript whose formulas are drawn in two dimensions, as SymPy's own shell draws them.
pub fn with_pretty_printing(reading: &Reading, package: &str) -> Option<Reading> {
    let mut steps = python_steps(&reading.code)
        .filter(|_| package == "sympy" && reading.form == Form::Transcript)?;
    let is_drawn = |step: &TypedStep| {
        step.shown.contains(|sign| {
            matches!(
                sign,
                '⎛'
                    ..='⎭'
                        | '─'
                        | '⋅'
                        | '√'
                        | '╱'
                        | '∞'
                        | 'π'
                        | 'ⅈ'
                        | 'ℯ'
                        | '⌠'
                        | '∪'
                        | '∩'
                        | '∅'
            )
        })
    };
    if reading.assumed.contains(&Assumption::PrettyPrinted) || !steps.iter().any(is_drawn) {
        return None;
    }
    // Only this prompt shows values through Python's own hook.
    steps
        .iter_mut()
        .for_each(|step| step.prompt = Prompt::Python);
    let code = format!(
        ">>> __import__(\"sympy\").init_printing(use_unicode=True)\n{}",
        as_transcript(&steps)
    );
    reading.rewritten(Some(code), Assumption::PrettyPrinted)
}

/// For code that ends by defining a function or a command.
pub fn with_its_function_called(reading: &Reading) -> Option<Reading> {
    let parsed = parse_module(&reading.code).ok()?;
    let last = parsed.suite().last()?.as_function_def_stmt()?;
    let call = match last.decorator_list.first() {
        Some(first) if dotted_name(&first.expression) == "click.command" => {
            format!("{}([], standalone_mode=False)", last.name)
        }
        None if last.parameters.is_empty() => format!("{}()", last.name),
        _ => return None,
    };
    let call = if last.is_async {
        format!("import asyncio\n\nasyncio.run({call})")
    } else {
        call
    };
    reading.rewritten(
        Some(format!("{}\n\n\n{call}", reading.code)),
        Assumption::FunctionIsCalled,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script(code: &str) -> Reading {
        Reading::new(Form::Script, code.into(), 0)
    }

    #[test]
    fn what_awaits_at_the_top_moves_into_a_coroutine() {
        let code = in_an_event_loop(&script("from a import *\nb = await f()\nprint(b)"), &[])
            .unwrap()
            .code;
        assert!(code.starts_with(
            "from a import *\nasync def example():\n    b = await f()\n    print(b)\n"
        ));
    }

    #[test]
    fn only_a_call_that_was_dropped_is_awaited() {
        let reading = script("if __name__ == '__main__':\n    a.main()");
        assert_eq!(in_an_event_loop(&reading, &["other".into()]), None);
        assert!(
            in_an_event_loop(&reading, &["A.main".into()])
                .unwrap()
                .code
                .ends_with(".run(a.main())")
        );
    }

    #[test]
    fn an_app_gets_requests_in_place_of_its_endless_run() {
        let reading = script(
            "app = Flask('a')\n@app.route('/b/<int:n>', methods=['POST'])\ndef b(): pass\napp.run()",
        );
        let code = with_its_app_started(&reading).unwrap().code;
        assert!(code.contains("client.post(\"/b/1\", json={})") && !code.contains("app.run()"));
    }

    #[test]
    fn a_function_that_is_never_called_is_called() {
        assert!(
            with_its_function_called(&script("def main():\n    f()"))
                .unwrap()
                .code
                .ends_with("\nmain()")
        );
        assert_eq!(
            with_its_function_called(&script("def main():\n    f()\nmain()")),
            None
        );
    }
}
