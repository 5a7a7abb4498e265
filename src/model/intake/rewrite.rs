//! Small changes that make a fragment show what it does. Each gives `None` where it does not apply.

use ruff_python_ast::visitor::{Visitor, walk_except_handler, walk_stmt};
use ruff_python_ast::{ExceptHandler, Expr, Stmt};
use ruff_python_parser::parse_module;
use ruff_text_size::{Ranged, TextRange};

fn is_print(expression: &Expr) -> bool {
    let Expr::Call(call) = expression else {
        return false;
    };
    matches!(&*call.func, Expr::Name(name) if name.id.ends_with("print"))
}

/// Prints the value of a last bare expression, as a prompt would: by `repr`, or else by `str`.
pub fn echoing_last(code: &str, by_repr: bool) -> Option<String> {
    let parsed = parse_module(code).ok()?;
    let Stmt::Expr(last) = parsed.suite().last()? else {
        return None;
    };
    if is_print(&last.value) {
        return None;
    }
    let (start, end) = (last.start().to_usize(), last.end().to_usize());
    let value = match &*last.value {
        Expr::Tuple(_) => format!("({})", &code[start..end]),
        _ => code[start..end].to_owned(),
    };
    let printed = if by_repr {
        format!("repr({value})")
    } else {
        value
    };
    Some(format!(
        "{}print({printed}){}",
        &code[..start],
        &code[end..]
    ))
}

/// Calls a method of a last bare expression, as a notebook does to render it.
pub fn displaying_last(code: &str, method: &str) -> Option<String> {
    let parsed = parse_module(code).ok()?;
    let last = parsed.suite().last().filter(|last| last.is_expr_stmt())?;
    let (start, end) = (last.start().to_usize(), last.end().to_usize());
    Some(format!(
        "{}({}).{method}(){}",
        &code[..start],
        &code[start..end],
        &code[end..]
    ))
}

/// Calls the last function of code that only defines things.
pub fn calling_last(code: &str) -> Option<String> {
    let parsed = parse_module(code).ok()?;
    let Stmt::FunctionDef(last) = parsed.suite().last()? else {
        return None;
    };
    if !last.parameters.is_empty() || !last.decorator_list.is_empty() {
        return None;
    }
    Some(match last.is_async {
        true => format!("{code}\n\n\nimport asyncio\n\nasyncio.run({}())", last.name),
        false => format!("{code}\n\n\n{}()", last.name),
    })
}

pub const RAISED_NOTHING: &str = "raised nothing";

/// Prints `raised KIND` if the code raises that with `words` in its message, and otherwise
/// [`RAISED_NOTHING`] or lets the exception through.
pub fn expecting(code: &str, kind: &str, words: &str) -> Option<String> {
    // Indenting would change these.
    if code.contains("\"\"\"") || code.contains("'''") || code.contains("__future__") {
        return None;
    }
    let body = code.replace('\n', "\n    ").replace("\n    \n", "\n\n");
    let mut test = format!("\"{kind}\" not in [kind.__name__ for kind in type(error).__mro__]");
    if !words.is_empty() {
        test += &format!(" or {} not in str(error)", serde_json::json!(words));
    }
    Some(format!(
        "try:\n    {body}\nexcept Exception as error:\n    if {test}:\n        raise\n    \
         print(\"raised {kind}\")\nelse:\n    print(\"{RAISED_NOTHING}\")"
    ))
}

#[derive(Default)]
struct Findings {
    /// The bodies of the handlers that do not raise.
    swallowing: Vec<TextRange>,
    has_assert: bool,
}

impl Visitor<'_> for Findings {
    fn visit_stmt(&mut self, statement: &Stmt) {
        self.has_assert |= statement.is_assert_stmt();
        walk_stmt(self, statement);
    }

    fn visit_except_handler(&mut self, handler: &ExceptHandler) {
        let ExceptHandler::ExceptHandler(inner) = handler;
        match (inner.body.first(), inner.body.last()) {
            (Some(first), Some(last)) if !last.is_raise_stmt() => {
                self.swallowing.push(first.range().cover(last.range()));
            }
            _ => walk_except_handler(self, handler),
        }
    }
}

fn findings_of(code: &str) -> Findings {
    let mut findings = Findings::default();
    if let Ok(parsed) = parse_module(code) {
        findings.visit_body(parsed.suite());
    }
    findings
}

pub fn has_assert(code: &str) -> bool {
    findings_of(code).has_assert
}

/// Lets through the exceptions that the code catches, which may be the sandbox's doing.
pub fn raising_again(code: &str) -> Option<String> {
    let (mut changed, mut done) = (String::new(), 0);
    for body in findings_of(code).swallowing {
        changed += code.get(done..body.start().to_usize())?;
        changed += "raise";
        done = body.end().to_usize();
    }
    (done > 0).then(|| changed + &code[done..])
}

/// Whether the code prints `text` whatever the package does.
pub fn always_prints(code: &str, text: &str) -> bool {
    let is_it = |statement: &Stmt| match statement {
        Stmt::Expr(statement) if let Expr::Call(call) = &*statement.value => {
            let arguments = &call.arguments.args;
            is_print(&statement.value)
                && arguments.iter().all(Expr::is_literal_expr)
                && code[call.arguments.range()].contains(text.trim())
        }
        _ => false,
    };
    parse_module(code).is_ok_and(|parsed| parsed.suite().iter().any(is_it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_expression_is_echoed_and_its_comment_kept() {
        assert_eq!(
            echoing_last("a = 1\nf(a)  # odd", true).unwrap(),
            "a = 1\nprint(repr(f(a)))  # odd"
        );
        assert_eq!(echoing_last("print(1)", true), None);
    }

    #[test]
    fn a_handler_lets_its_exception_through() {
        let code = "try:\n    f()\nexcept Exception:\n    print('a')\n    print('b')\ng()";
        assert_eq!(
            raising_again(code).unwrap(),
            "try:\n    f()\nexcept Exception:\n    raise\ng()"
        );
    }

    #[test]
    fn a_function_that_is_never_called_is_called() {
        assert!(
            calling_last("def main():\n    f()")
                .unwrap()
                .ends_with("\nmain()")
        );
        assert_eq!(calling_last("def main():\n    f()\nmain()"), None);
    }

    #[test]
    fn only_a_constant_at_the_top_is_always_printed() {
        assert!(always_prints("f()\nprint('corrupted')", "corrupted"));
        assert!(!always_prints(
            "if f():\n    print('corrupted')",
            "corrupted"
        ));
    }
}
