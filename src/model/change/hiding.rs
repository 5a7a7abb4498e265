//! Makes the control for a change that may only hide an error: its code, with no new way to swallow one.

use ruff_python_ast::{ExceptHandler, Expr, Stmt};

use crate::model::probe::outline::dotted_name;
use crate::model::syntax::{Replacement, Syntax, replaced, span, span_of_all};

const TELLING: [&str; 8] = [
    "print",
    "print_exc",
    "warn",
    "warning",
    "debug",
    "info",
    "error",
    "exception",
];

fn does_nothing(statement: &Stmt) -> bool {
    match statement {
        Stmt::Pass(_) | Stmt::Continue(_) | Stmt::Break(_) => true,
        Stmt::Return(it) => it.value.as_deref().is_none_or(Expr::is_none_literal_expr),
        Stmt::Expr(it) => {
            let name = dotted_name(&it.value);
            it.value.is_literal_expr()
                || TELLING.contains(&name.rsplit('.').next().unwrap_or(&name))
        }
        _ => false,
    }
}

fn takes_any_error(kinds: Option<&Expr>) -> bool {
    kinds.is_none_or(|it| ["Exception", "BaseException"].contains(&&*dotted_name(it)))
}

/// A handler that names its error and does something about it is how many a bug is really fixed.
/// Each comes with its words, by which it is known in another version of the file.
fn swallowers(syntax: &Syntax) -> Vec<(String, Replacement)> {
    let words = |text: &str| String::from_iter(text.split_whitespace());
    let mut found = Vec::new();
    for statement in syntax.nodes().statements {
        match statement {
            Stmt::Try(attempt) => {
                let guarded = words(&syntax.text[span_of_all(&attempt.body)]);
                for ExceptHandler::ExceptHandler(handler) in &attempt.handlers {
                    let raises = handler.body.last().is_some_and(Stmt::is_raise_stmt);
                    if handler.body.iter().all(does_nothing)
                        || (takes_any_error(handler.type_.as_deref()) && !raises)
                    {
                        let known_by = format!("{guarded}{}", words(syntax.text_of(handler)));
                        found.push((known_by, (span_of_all(&handler.body), "raise".into())));
                    }
                }
            }
            Stmt::With(with) => {
                for call in with
                    .items
                    .iter()
                    .flat_map(|it| it.context_expr.as_call_expr())
                {
                    if dotted_name(&call.func).ends_with("suppress") {
                        found.push((
                            words(syntax.text_of(with)),
                            (span(&call.arguments), "()".into()),
                        ));
                    }
                }
            }
            _ => {}
        }
    }
    found
}

/// `None` if `new` has no handler that swallows errors, beyond those of `old`.
pub fn without_new_handlers(old: &str, new: &str) -> Option<String> {
    let known = Syntax::of(old).as_ref().map(swallowers).unwrap_or_default();
    let mut replacements: Vec<Replacement> = Vec::new();
    for (words, replacement) in swallowers(&Syntax::of(new)?) {
        let is_inside_another = replacements
            .iter()
            .any(|it| it.0.contains(&replacement.0.start));
        if !is_inside_another && known.iter().all(|it| it.0 != words) {
            replacements.push(replacement);
        }
    }
    replaced(new, &replacements).filter(|_| !replacements.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_handler_that_swallows_lets_errors_through() {
        let old = "try: a()\nexcept OSError: pass\n";
        let control = |added: &str| without_new_handlers(old, &format!("{old}{added}"));
        for (added, wanted) in [
            (
                "try: b()\nexcept KeyError: log.debug(1)",
                "try: b()\nexcept KeyError: raise",
            ),
            (
                "try: b()\nexcept Exception: c = 0",
                "try: b()\nexcept Exception: raise",
            ),
            ("with suppress(KeyError): b()", "with suppress(): b()"),
        ] {
            assert_eq!(control(added).unwrap(), format!("{old}{wanted}"));
        }
        for added in [
            "",
            "try: b()\nexcept KeyError: c = default()",
            "try: b()\nexcept: undo(); raise",
        ] {
            assert_eq!(control(added), None, "{added}");
        }
    }
}
