//! Python code with its syntax tree, for cutting and moving parts of its text. None of it is run.

use std::ops::Range;

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::{Visitor, walk_body, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, ModModule, Stmt};
use ruff_python_parser::{Parsed, parse_module};
use ruff_text_size::Ranged;

/// Bytes of a text, and what takes their place.
pub type Replacement = (Range<usize>, String);

pub struct Syntax<'a> {
    pub text: &'a str,
    parsed: Parsed<ModModule>,
    strings: Vec<Range<usize>>,
}

/// At any depth, the outer ones first.
#[derive(Default)]
pub struct Nodes<'a> {
    pub blocks: Vec<&'a [Stmt]>,
    pub statements: Vec<&'a Stmt>,
    pub expressions: Vec<&'a Expr>,
}

impl<'a> Visitor<'a> for Nodes<'a> {
    fn visit_body(&mut self, body: &'a [Stmt]) {
        self.blocks.extend((!body.is_empty()).then_some(body));
        walk_body(self, body);
    }

    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.statements.push(statement);
        walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.expressions.push(expression);
        walk_expr(self, expression);
    }
}

impl<'a> Nodes<'a> {
    pub fn of(body: &'a [Stmt]) -> Self {
        let mut nodes = Self::default();
        nodes.visit_body(body);
        nodes
    }

    /// Each place where `name` is read.
    pub fn uses_of(&self, name: &str) -> Vec<&'a Expr> {
        let is_a_use =
            |it: &&Expr| matches!(it, Expr::Name(it) if it.ctx.is_load() && it.id == name);
        self.expressions.iter().copied().filter(is_a_use).collect()
    }
}

pub fn span(node: &impl Ranged) -> Range<usize> {
    node.range().into()
}

/// `body` is not empty.
pub fn span_of_all(body: &[Stmt]) -> Range<usize> {
    span(&body[0]).start..span(&body[body.len() - 1]).end
}

/// `None` if two of them overlap.
pub fn replaced(text: &str, replacements: &[Replacement]) -> Option<String> {
    let mut ordered = Vec::from_iter(replacements);
    ordered.sort_by_key(|(bytes, _)| bytes.start);
    let (mut changed, mut done) = (String::new(), 0);
    for (bytes, other) in ordered {
        changed += text.get(done..bytes.start)?;
        changed += other;
        done = bytes.end;
    }
    Some(changed + text.get(done..)?)
}

/// As Python would read it back.
pub fn string_literal(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    match text.contains('"') && !text.contains(['\'', '\\']) {
        true => format!("'{}'", quoted[1..quoted.len() - 1].replace("\\\"", "\"")),
        false => quoted,
    }
}

impl<'a> Syntax<'a> {
    /// `None` for what is not Python.
    pub fn of(text: &'a str) -> Option<Self> {
        let parsed = parse_module(text).ok()?;
        let mut strings = Nodes::of(parsed.suite()).expressions;
        strings.retain(|it| {
            it.is_string_literal_expr()
                || it.is_bytes_literal_expr()
                || it.is_f_string_expr()
                || it.is_t_string_expr()
        });
        let strings = strings.into_iter().map(span).collect();
        Some(Self {
            text,
            parsed,
            strings,
        })
    }

    pub fn body(&self) -> &[Stmt] {
        self.parsed.suite()
    }

    pub fn nodes(&self) -> Nodes<'_> {
        Nodes::of(self.body())
    }

    pub fn text_of(&self, node: &impl Ranged) -> &'a str {
        &self.text[span(node)]
    }

    pub fn comments(&self) -> Vec<Range<usize>> {
        let tokens = self.parsed.tokens().iter();
        tokens
            .filter(|it| it.kind() == TokenKind::Comment)
            .map(span)
            .collect()
    }

    pub fn is_in_a_string(&self, at: usize) -> bool {
        self.strings.iter().any(|it| it.start < at && at < it.end)
    }

    /// From 1.
    pub fn line_of(&self, at: usize) -> u32 {
        self.text[..at].matches('\n').count() as u32 + 1
    }

    /// That of the line which holds `at`.
    pub fn indent_at(&self, at: usize) -> &'a str {
        let line = &self.text[self.text[..at].rfind('\n').map_or(0, |end| end + 1)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// The text of some statements, for a place that has `indent`. Its first line is bare.
    pub fn moved(&self, bytes: Range<usize>, indent: &str) -> String {
        let (own, mut at, mut moved) = (self.indent_at(bytes.start), bytes.start, String::new());
        for line in self.text[bytes.clone()].split_inclusive('\n') {
            let stays = at == bytes.start || line.trim().is_empty() || self.is_in_a_string(at);
            match line.strip_prefix(own).filter(|_| !stays) {
                Some(rest) => moved += &format!("{indent}{rest}"),
                None => moved += line,
            }
            at += line.len();
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_keeps_its_lines_when_its_statement_moves() {
        let syntax = Syntax::of("if a:\n    b = '''\n    c'''\n    d()\n").unwrap();
        let moved = syntax.moved(span_of_all(syntax.nodes().blocks[1]), "");
        assert_eq!(moved, "b = '''\n    c'''\nd()");
    }

    #[test]
    fn a_literal_takes_the_quotes_that_need_no_escape() {
        assert_eq!(string_literal("a \"b\"\n"), r#"'a "b"\n'"#);
        assert_eq!(string_literal("'\""), r#""'\"""#);
    }
}
