//! A script's statements by line, to be read beside the lines that a run reached. None is run.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{ExceptHandler, Expr, Stmt};
use ruff_python_parser::parse_module;
use ruff_text_size::{Ranged, TextRange};

use crate::model::probe::outline::dotted_name;

/// Calls that only tell of a result, or end the script.
const TELLING: [&str; 16] = [
    "print",
    "pprint",
    "exit",
    "_exit",
    "quit",
    "str",
    "repr",
    "len",
    "type",
    "format",
    "dumps",
    "print_exc",
    "write",
    "flush",
    "info",
    "join",
];
const EVERY_ERROR: [&str; 2] = ["Exception", "BaseException"];

type Lines = RangeInclusive<u32>;
pub type Reached = BTreeSet<u32>;

struct Statement {
    lines: Lines,
    /// The lines of the body that it is in.
    block: Lines,
    /// The first line of the function that it is in, or 0.
    scope: u32,
    /// Whether it calls or asserts something, apart from the statements inside it.
    does_work: bool,
    /// Whether it asserts or prints something, and so is not done once its calls are.
    shows_a_result: bool,
}

struct Function {
    name: String,
    lines: Lines,
    body: Lines,
    /// It is at the top level, with no decorator that might register it.
    is_plain: bool,
}

/// A `try` with handlers, or a `with` that takes errors.
struct Guard {
    body: Lines,
    end: u32,
    takes_every_error: bool,
}

#[derive(Default)]
pub struct Statements {
    all: Vec<Statement>,
    functions: Vec<Function>,
    guards: Vec<Guard>,
    pub has_star_import: bool,
    /// Whether a run could leave out a statement, or get past an error.
    pub has_branches: bool,
}

/// Finds work in one statement's own expressions.
#[derive(Default)]
struct Work {
    found: bool,
    exits: bool,
}

impl Visitor<'_> for Work {
    fn visit_body(&mut self, _: &[Stmt]) {}

    fn visit_expr(&mut self, expression: &Expr) {
        if expression.is_call_expr() {
            let name = dotted_name(expression);
            let last = name.rsplit('.').next().unwrap_or_default();
            self.exits |= last.ends_with("exit") || last == "quit";
            self.found |= !TELLING.contains(&last);
        }
        visitor::walk_expr(self, expression);
    }
}

struct Collector {
    newlines: Vec<usize>,
    block: Lines,
    scope: u32,
    is_in_class: bool,
    found: Statements,
}

fn takes_every_error(kinds: Option<&Expr>) -> bool {
    match kinds {
        None => true,
        Some(Expr::Tuple(kinds)) => kinds.iter().any(|kind| takes_every_error(Some(kind))),
        Some(kind) => EVERY_ERROR.contains(&dotted_name(kind).as_str()),
    }
}

fn is_main_guard(test: &Expr) -> bool {
    matches!(test, Expr::Compare(comparison) if dotted_name(&comparison.left) == "__name__")
}

impl Collector {
    fn lines(&self, range: TextRange) -> Lines {
        let line = |at: usize| self.newlines.partition_point(|newline| *newline < at) as u32 + 1;
        line(range.start().into())..=line(range.end().into())
    }

    fn lines_of_body(&self, body: &[Stmt]) -> Lines {
        match (body.first(), body.last()) {
            (Some(first), Some(last)) => self.lines(first.range().cover(last.range())),
            _ => 0..=0,
        }
    }

    fn add_guard(&mut self, body: &[Stmt], whole: &Stmt, takes_every_error: bool) {
        self.found.has_branches = true;
        let (body, end) = (self.lines_of_body(body), *self.lines(whole.range()).end());
        self.found.guards.push(Guard {
            body,
            end,
            takes_every_error,
        });
    }

    fn note_kind(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Try(attempt) if !attempt.handlers.is_empty() => {
                let mut handlers = attempt.handlers.iter();
                let is_broad = handlers.any(|ExceptHandler::ExceptHandler(handler)| {
                    takes_every_error(handler.type_.as_deref())
                });
                self.add_guard(&attempt.body, statement, is_broad);
            }
            Stmt::With(with) => {
                for call in with
                    .items
                    .iter()
                    .filter_map(|item| item.context_expr.as_call_expr())
                {
                    let name = dotted_name(&call.func).to_lowercase();
                    if name.ends_with("suppress") {
                        let is_broad = call
                            .arguments
                            .args
                            .iter()
                            .any(|kind| takes_every_error(Some(kind)));
                        self.add_guard(&with.body, statement, is_broad);
                    } else if name.contains("raises") {
                        self.add_guard(&with.body, statement, false);
                    }
                }
            }
            Stmt::If(choice) => self.found.has_branches |= !is_main_guard(&choice.test),
            Stmt::While(_) | Stmt::Match(_) => self.found.has_branches = true,
            Stmt::ImportFrom(import) => {
                self.found.has_star_import |= import.names.iter().any(|alias| &alias.name == "*");
            }
            Stmt::FunctionDef(function) => self.found.functions.push(Function {
                name: function.name.to_string(),
                lines: self.lines(statement.range()),
                body: self.lines_of_body(&function.body),
                is_plain: self.scope == 0
                    && !self.is_in_class
                    && function.decorator_list.is_empty(),
            }),
            _ => {}
        }
    }
}

impl StatementVisitor<'_> for Collector {
    fn visit_body(&mut self, body: &[Stmt]) {
        let block = self.lines_of_body(body);
        let outer = std::mem::replace(&mut self.block, block);
        for statement in body {
            self.visit_stmt(statement);
        }
        self.block = outer;
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        let (mut work, lines) = (Work::default(), self.lines(statement.range()));
        if !matches!(
            statement,
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) | Stmt::Raise(_)
        ) {
            visitor::walk_stmt(&mut work, statement);
        }
        self.found.has_branches |= work.exits && !work.found;
        self.found.all.push(Statement {
            lines: lines.clone(),
            block: self.block.clone(),
            scope: self.scope,
            does_work: work.found || statement.is_assert_stmt(),
            shows_a_result: statement.is_assert_stmt()
                || matches!(statement, Stmt::Expr(it) if dotted_name(&it.value) == "print"),
        });
        self.note_kind(statement);
        let outer = (self.scope, self.is_in_class);
        if statement.is_function_def_stmt() {
            self.scope = *lines.start();
        }
        self.is_in_class |= statement.is_class_def_stmt();
        walk_stmt(self, statement);
        (self.scope, self.is_in_class) = outer;
    }
}

fn is_reached(lines: &Lines, reached: &Reached) -> bool {
    reached.range(lines.clone()).next().is_some()
}

impl Statements {
    /// `None` for what is not Python.
    pub fn of(code: &str) -> Option<Self> {
        let module = parse_module(code).ok()?;
        let mut collector = Collector {
            newlines: code.match_indices('\n').map(|(at, _)| at).collect(),
            block: 0..=0,
            scope: 0,
            is_in_class: false,
            found: Self::default(),
        };
        collector.visit_body(module.suite());
        Some(collector.found)
    }

    fn work_within<'a>(
        &'a self,
        lines: &'a Lines,
        scope: u32,
    ) -> impl Iterator<Item = &'a Statement> {
        let is_work = move |statement: &&Statement| {
            statement.does_work
                && statement.scope == scope
                && lines.contains(statement.lines.start())
        };
        self.all.iter().filter(is_work)
    }

    fn scope_of(&self, line: u32) -> u32 {
        let innermost = self
            .all
            .iter()
            .rfind(|statement| statement.lines.contains(&line));
        innermost.map_or(0, |statement| statement.scope)
    }

    fn goes_on_working(&self, after: u32, scope: u32, reached: &Reached) -> bool {
        let later = after + 1..=u32::MAX;
        let mut work = self.work_within(&later, scope);
        work.any(|statement| is_reached(&statement.lines, reached))
    }

    /// A function with work in it that nothing names: a test, or one that no other work follows.
    pub fn never_called(&self, code: &str, reached: &Reached) -> Option<&str> {
        let is_named = |function: &Function| {
            let mut lines = (1..).zip(code.lines());
            lines.any(|(number, line)| {
                let mut words =
                    line.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
                reached.contains(&number)
                    && !function.lines.contains(&number)
                    && line.split('#').next().map(str::trim) != Some(&function.name)
                    && words.any(|word| word == function.name)
            })
        };
        let forgotten = self.functions.iter().rfind(|function| {
            function.is_plain
                && !is_reached(&function.body, reached)
                && self
                    .work_within(&function.body, *function.lines.start())
                    .next()
                    .is_some()
                && (function.name.starts_with("test")
                    || !self.goes_on_working(*function.lines.end(), 0, reached))
                && !is_named(function)
        });
        forgotten.map(|function| function.name.as_str())
    }

    pub fn has_run_a_test(&self, reached: &Reached) -> bool {
        let mut functions = self.functions.iter();
        functions.any(|function| {
            function.name.starts_with("test") && is_reached(&function.body, reached)
        })
    }

    /// The first line of work that would have come next, had the script not ended: at the line
    /// `exit`, or wherever a library ended it.
    pub fn left_undone(&self, exit: Option<u32>, reached: &Reached) -> Option<u32> {
        let whole = &self.all.first()?.block;
        let comes_next = |statement: &&Statement| match exit {
            _ if statement.block == *whole && statement.scope == 0 => true,
            Some(line) => {
                statement.block.contains(&line)
                    && *statement.lines.start() > line
                    && statement.scope == self.scope_of(line)
            }
            None => false,
        };
        let mut left_out = self
            .all
            .iter()
            .filter(comes_next)
            .filter(|statement| !is_reached(&statement.lines, reached));
        let first = left_out.find(|statement| {
            self.work_within(&statement.lines, statement.scope)
                .next()
                .is_some()
        })?;
        Some(*first.lines.start())
    }

    pub fn shows_a_result_at(&self, line: u32) -> bool {
        self.all
            .iter()
            .any(|it| it.shows_a_result && it.lines.contains(&line))
    }

    fn guard_of(&self, line: u32) -> Option<&Guard> {
        self.guards.iter().rfind(|guard| guard.body.contains(&line))
    }

    /// Whether the script names the errors that it takes from this line.
    pub fn expects_an_error(&self, line: u32) -> bool {
        self.guard_of(line)
            .is_some_and(|guard| !guard.takes_every_error)
    }

    pub fn takes_any_error(&self, line: u32) -> bool {
        self.guard_of(line)
            .is_some_and(|guard| guard.takes_every_error)
    }

    /// Whether no work followed the handler that took an error from this line.
    pub fn ends_with_its_handler(&self, line: u32, reached: &Reached) -> bool {
        let guard = self.guard_of(line);
        guard.is_some_and(|guard| !self.goes_on_working(guard.end, self.scope_of(line), reached))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lines that end with `#` were reached.
    fn read(code: &str) -> (Statements, Reached) {
        let reached = (1..)
            .zip(code.lines())
            .filter(|(_, line)| line.ends_with('#'));
        (
            Statements::of(code).unwrap(),
            reached.map(|(number, _)| number).collect(),
        )
    }

    fn never_called(code: &str) -> Option<String> {
        let (statements, reached) = read(code);
        statements.never_called(code, &reached).map(String::from)
    }

    #[test]
    fn a_function_is_forgotten_only_if_the_script_does_nothing_else() {
        let defined = "import app #\ndef repro(): #\n    app.check()\n";
        for ending in [
            "",
            "print('done') #",
            "repro #",
            "if __name__ == 'main': #\n    repro()",
        ] {
            assert_eq!(
                never_called(&format!("{defined}{ending}")).as_deref(),
                Some("repro"),
                "{ending}"
            );
        }
        for ending in ["app.other() #", "class A(app.Base): #\n    hook = repro #"] {
            assert_eq!(
                never_called(&format!("{defined}{ending}")),
                None,
                "{ending}"
            );
        }
    }

    #[test]
    fn an_exit_is_early_only_if_work_is_left() {
        let (statements, reached) = read("if absent: #\n    exit(0) #\nassert check()");
        assert_eq!(statements.left_undone(Some(2), &reached), Some(3));
        assert_eq!(statements.left_undone(None, &reached), Some(3));
        let (statements, reached) =
            read("if check(): #\n    exit(0) #\nelse:\n    tidy()\nraise Wrong('it')");
        assert_eq!(statements.left_undone(Some(2), &reached), None);
        let (statements, reached) =
            read("def main(): #\n    if absent: #\n        exit() #\n    check()\nmain() #");
        assert_eq!(statements.left_undone(Some(3), &reached), Some(4));
    }

    #[test]
    fn a_handler_is_told_by_what_it_takes() {
        let code = "try: #\n    a() #\nexcept (KeyError, Exception):\n    pass\nwith raises(Exception): #\n    b() #\n";
        let (statements, reached) = read(code);
        assert!(statements.takes_any_error(2) && !statements.ends_with_its_handler(2, &reached));
        assert!(statements.expects_an_error(6) && statements.ends_with_its_handler(6, &reached));
        assert!(
            !read("if __name__ == '__main__':\n    sys.exit(main())")
                .0
                .has_branches
        );
    }
}
