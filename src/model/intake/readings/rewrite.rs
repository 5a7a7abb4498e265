//! Small changes that make a fragment show what it does. Each gives `None` where it does not apply.

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::{Visitor, walk_except_handler, walk_stmt};
use ruff_python_ast::{ExceptHandler, Expr, Stmt};
use ruff_python_parser::parse_module;
use ruff_text_size::{Ranged, TextRange};

use crate::model::probe::outline::dotted_name;

fn is_print(expression: &Expr) -> bool {
    let Expr::Call(call) = expression else {
        return false;
    };
    matches!(&*call.func, Expr::Name(name) if name.id.ends_with("print"))
}

/// Prints the value of a last bare expression, as a prompt would: by `repr`, or else by `str`.
pub fn echoing_last(code: &str, by_repr: bool) -> Option<String> {
    let parsed = parse_module(code).ok()?;
    // A string below the code is a remark.
    let is_a_remark = |statement: &&Stmt| {
        statement
            .as_expr_stmt()
            .is_some_and(|alone| alone.value.is_string_literal_expr())
    };
    let last = parsed
        .suite()
        .iter()
        .rfind(|statement| !is_a_remark(statement))?
        .as_expr_stmt()?;
    if is_print(&last.value) || ["sys.exit", "plt.show"].contains(&&*dotted_name(&last.value)) {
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

/// Calls those of the methods that a last bare expression has, as a notebook does to render it.
pub fn displaying_last(code: &str, methods: &[&str]) -> Option<String> {
    let parsed = parse_module(code).ok()?;
    let last = parsed
        .suite()
        .last()?
        .as_expr_stmt()
        .filter(|last| !is_print(&last.value))?;
    Some(format!(
        "{}value = ({})\nfor method in {}:\n    getattr(value, method, list)()",
        &code[..last.start().to_usize()],
        &code[last.range()],
        serde_json::json!(methods)
    ))
}

/// The lines of `code` from the offset `start` on, indented. The text of its strings stays as it is.
pub fn indented(code: &str, start: usize) -> Option<String> {
    let parsed = parse_module(code).ok()?;
    let mut tokens = parsed.tokens().iter().peekable();
    let (mut lines, mut at) = (String::new(), start);
    for line in code[start..].split_inclusive('\n') {
        while tokens
            .next_if(|token| token.end().to_usize() < at)
            .is_some()
        {}
        let is_in_a_string = tokens.peek().is_some_and(|token| {
            let is_text = token.kind() == TokenKind::FStringMiddle
                || (token.kind() == TokenKind::String && token.end().to_usize() > at);
            is_text && token.start().to_usize() < at
        });
        if !is_in_a_string && !line.trim().is_empty() {
            lines += "    ";
        }
        lines += line;
        at += line.len();
    }
    Some(lines)
}

pub const RAISED_NOTHING: &str = "raised nothing";

/// Prints `raised KIND` if the code raises that with `words` in its message, and otherwise
/// [`RAISED_NOTHING`] or lets the exception through.
pub fn expecting(code: &str, kind: &str, words: &str) -> Option<String> {
    let body = indented(code, 0).filter(|_| !code.contains("__future__"))?;
    let mut test = format!("\"{kind}\" not in [kind.__name__ for kind in type(error).__mro__]");
    if !words.is_empty() {
        test += &format!(" or {} not in str(error)", serde_json::json!(words));
    }
    Some(format!(
        "try:\n{body}\nexcept Exception as error:\n    if {test}:\n        raise\n    \
         print(\"raised {kind}\")\nelse:\n    print(\"{RAISED_NOTHING}\")"
    ))
}

#[derive(Default)]
struct Findings {
    /// What swallows an exception, in order, and what would not.
    swallowing: Vec<(TextRange, &'static str)>,
    has_assert: bool,
}

impl Visitor<'_> for Findings {
    fn visit_stmt(&mut self, statement: &Stmt) {
        self.has_assert |= statement.is_assert_stmt();
        for item in statement
            .as_with_stmt()
            .iter()
            .flat_map(|block| &block.items)
        {
            if dotted_name(&item.context_expr) == "pytest.raises" {
                self.swallowing.push((
                    item.context_expr.range(),
                    "__import__(\"contextlib\").nullcontext()",
                ));
            }
        }
        walk_stmt(self, statement);
    }

    fn visit_except_handler(&mut self, handler: &ExceptHandler) {
        let ExceptHandler::ExceptHandler(inner) = handler;
        match (inner.body.first(), inner.body.last()) {
            (Some(first), Some(last)) if !last.is_raise_stmt() => {
                self.swallowing
                    .push((first.range().cover(last.range()), "raise"));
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
    for (body, other) in findings_of(code).swallowing {
        changed += code.get(done..body.start().to_usize())?;
        changed += other;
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
    fn indenting_leaves_strings_alone() {
        let code = "a = '''\nb\n'''\nc = f'''\n{a}\nd'''\ne()";
        assert_eq!(
            indented(code, 0).unwrap(),
            "    a = '''\nb\n'''\n    c = f'''\n{a}\nd'''\n    e()"
        );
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
