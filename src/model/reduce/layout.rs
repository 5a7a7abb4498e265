//! Lays what is left of a script out as a person would.

use ruff_python_ast::Stmt;
use ruff_python_ast::comparable::ComparableStmt;

use crate::model::reduce::rewrites::LONGEST_LINE;
use crate::model::syntax::{Syntax, replaced, span};

/// A shorter script is taken in at a glance, with no space between its definitions.
const FEW_LINES: usize = 12;

fn means_the_same(one: &str, other: &str) -> bool {
    let (Some(one), Some(other)) = (Syntax::of(one), Syntax::of(other)) else {
        return false;
    };
    one.body()
        .iter()
        .map(ComparableStmt::from)
        .eq(other.body().iter().map(ComparableStmt::from))
}

fn on_one_line(text: &str) -> String {
    let mut joined = String::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if line.starts_with([')', ']', '}']) {
            joined.truncate(joined.trim_end_matches(',').len());
        } else if !joined.is_empty() && !joined.ends_with(['(', '[', '{']) {
            joined.push(' ');
        }
        joined += line;
    }
    joined
}

/// One of the calls, lists and imports that now fit a line, on one.
fn with_one_joined(code: &str) -> Option<String> {
    let syntax = Syntax::of(code)?;
    let nodes = syntax.nodes();
    let imports = nodes
        .statements
        .iter()
        .filter(|it| it.is_import_from_stmt())
        .map(|it| span(*it));
    let mut spans = imports.chain(nodes.expressions.iter().map(|it| span(*it)));
    spans.find_map(|bytes| {
        let (own, column) = (
            &code[bytes.clone()],
            code[..bytes.start].rsplit('\n').next()?.len(),
        );
        let joined = own.contains('\n').then(|| on_one_line(own))?;
        let joined = (column + joined.len() <= LONGEST_LINE)
            .then(|| replaced(code, &[(bytes, joined)]))??;
        means_the_same(code, &joined).then_some(joined)
    })
}

fn is_an_import(statement: &Stmt) -> bool {
    statement.is_import_stmt() || statement.is_import_from_stmt()
}

pub fn laid_out(code: &str) -> String {
    let mut code = code.to_owned();
    while let Some(joined) = with_one_joined(&code) {
        code = joined;
    }
    let Some(syntax) = Syntax::of(&code) else {
        return code;
    };
    let is_long = code.lines().filter(|line| !line.trim().is_empty()).count() > FEW_LINES;
    let is_a_definition =
        |it: &Stmt| is_long && (it.is_function_def_stmt() || it.is_class_def_stmt());
    let pairs = syntax.body().windows(2).filter(|pair| {
        (is_an_import(&pair[0]) && !is_an_import(&pair[1])) || pair.iter().any(is_a_definition)
    });
    let set_apart = Vec::from_iter(pairs.map(|pair| span(&pair[1]).start));
    let (mut text, mut at) = (String::new(), 0);
    for line in code.split_inclusive('\n') {
        text += if set_apart.contains(&at) { "\n" } else { "" };
        at += line.len();
        match syntax.is_in_a_string(at - 1) && line.ends_with('\n') {
            true => text += line,
            false if line.trim().is_empty() => {}
            false => text += &format!("{}\n", line.trim_end()),
        }
    }
    if means_the_same(&code, &text) {
        text
    } else {
        code
    }
}
