//! What Python code imports and whether it is only tests, read from its syntax. None of it is run.

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, Stmt, StmtClassDef, StmtFunctionDef};
use ruff_python_parser::parse_module;

const RUNNERS: [&str; 3] = ["unittest.main", "pytest.main", "main"];
const EXITS: [&str; 3] = ["sys.exit", "exit", "SystemExit"];

#[derive(Default)]
pub struct Outline {
    /// Dotted and absolute. `from a import b` gives `a.b`, since `b` may be a module.
    pub imports: Vec<String>,
    /// Whether it defines tests, and does nothing with them but hand them to a test runner.
    pub is_only_tests: bool,
    pub starts_a_runner: bool,
}

#[derive(Default)]
struct Names {
    imports: Vec<String>,
    used: Vec<String>,
    assigned: Vec<String>,
}

impl Visitor<'_> for Names {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Import(import) => {
                self.imports
                    .extend(import.names.iter().map(|alias| alias.name.to_string()));
            }
            Stmt::ImportFrom(import) if import.level == 0 => {
                let module = import.module.as_deref().unwrap_or_default();
                self.imports.extend(
                    import
                        .names
                        .iter()
                        .map(|alias| format!("{module}.{}", alias.name)),
                );
            }
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Name(name) if name.ctx.is_load() => self.used.push(name.id.to_string()),
            Expr::Name(name) => self.assigned.push(name.id.to_string()),
            _ => walk_expr(self, expression),
        }
    }
}

pub fn is_valid_python(code: &str) -> bool {
    parse_module(code).is_ok()
}

/// `a.b` for `a.b` and for `a.b(…)`.
pub fn dotted_name(expression: &Expr) -> String {
    match expression {
        Expr::Name(name) => name.id.to_string(),
        Expr::Attribute(attribute) => {
            format!("{}.{}", dotted_name(&attribute.value), attribute.attr)
        }
        Expr::Call(call) => dotted_name(&call.func),
        _ => String::new(),
    }
}

fn is_test_method(statement: &Stmt) -> bool {
    matches!(statement, Stmt::FunctionDef(method) if method.name.starts_with("test"))
}

impl Names {
    fn is_imported(&self, module: &str) -> bool {
        self.imports
            .iter()
            .any(|name| name.split('.').next() == Some(module))
    }

    /// One that is called, or is a route or a command, is no test whatever its name.
    fn is_test_function(&self, function: &StmtFunctionDef) -> bool {
        let is_registered = function.decorator_list.iter().any(|decorator| {
            let name = dotted_name(&decorator.expression);
            name.split_once('.')
                .is_some_and(|(owner, _)| self.assigned.iter().any(|own| own == owner))
                || name.ends_with("command")
        });
        function.name.starts_with("test")
            && !is_registered
            && !self.used.iter().any(|name| *name == *function.name)
    }

    fn is_test_class(&self, class: &StmtClassDef) -> bool {
        let is_case = class
            .bases()
            .iter()
            .any(|base| dotted_name(base).ends_with("TestCase"));
        let is_unused = !self.used.iter().any(|name| *name == *class.name);
        class.body.iter().any(is_test_method)
            && (is_case || (class.name.starts_with("Test") && is_unused))
    }

    fn is_test(&self, statement: &Stmt) -> bool {
        match statement {
            Stmt::FunctionDef(function) => self.is_test_function(function),
            Stmt::ClassDef(class) => self.is_test_class(class),
            _ => false,
        }
    }

    fn is_runner_call(&self, expression: &Expr) -> bool {
        let (name, Expr::Call(call)) = (dotted_name(expression), expression) else {
            return false;
        };
        if EXITS.contains(&name.as_str()) {
            return call
                .arguments
                .args
                .iter()
                .any(|argument| self.is_runner_call(argument));
        }
        let is_theirs = name != "main"
            || self
                .imports
                .iter()
                .any(|import| RUNNERS.contains(&import.as_str()));
        RUNNERS.contains(&name.as_str()) && is_theirs
    }

    fn starts_a_runner(&self, statement: &Stmt) -> bool {
        match statement {
            Stmt::Expr(statement) => self.is_runner_call(&statement.value),
            Stmt::Raise(raise) => raise.exc.iter().any(|raised| self.is_runner_call(raised)),
            Stmt::If(guard) => guard.body.iter().any(|inner| self.starts_a_runner(inner)),
            _ => false,
        }
    }

    /// Whether it does a script's work, where a file of tests would only define things.
    fn does_work(&self, statement: &Stmt) -> bool {
        match statement {
            Stmt::If(guard) => guard.body.iter().any(|inner| self.does_work(inner)),
            _ if self.starts_a_runner(statement) => false,
            Stmt::Expr(statement) => {
                statement.value.is_call_expr() && dotted_name(&statement.value) != "print"
            }
            Stmt::For(_)
            | Stmt::While(_)
            | Stmt::With(_)
            | Stmt::Try(_)
            | Stmt::Assert(_)
            | Stmt::Raise(_) => true,
            _ => false,
        }
    }

    /// As when a test's name is misspelt. Run as a script, it would pass for clean.
    fn is_for_a_runner_but_has_no_test(&self, body: &[Stmt]) -> bool {
        let defines =
            |statement: &Stmt| statement.is_function_def_stmt() || statement.is_class_def_stmt();
        let only_declares = |statement: &Stmt| match statement {
            Stmt::Import(_) | Stmt::ImportFrom(_) => true,
            Stmt::Expr(text) if text.value.is_string_literal_expr() => true,
            _ => defines(statement) || self.starts_a_runner(statement),
        };
        let has_test_case = self
            .imports
            .iter()
            .any(|name| name == "unittest" || name == "unittest.TestCase");
        (self.is_imported("pytest") || has_test_case)
            && body.iter().any(defines)
            && body.iter().all(only_declares)
    }
}

impl Outline {
    /// Empty for code that does not parse.
    pub fn of(code: &str) -> Self {
        let Ok(parsed) = parse_module(code) else {
            return Self::default();
        };
        let (body, mut names) = (parsed.suite(), Names::default());
        names.visit_body(body);
        let is_only_tests = match body.iter().position(|statement| names.is_test(statement)) {
            // What comes before the first test is set-up.
            Some(first) => !body[first..]
                .iter()
                .any(|statement| names.does_work(statement)),
            None => names.is_for_a_runner_but_has_no_test(body),
        };
        Self {
            is_only_tests,
            starts_a_runner: body
                .iter()
                .any(|statement| names.starts_a_runner(statement)),
            imports: names.imports,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_of_tests_are_known() {
        for code in [
            "def test_a(): assert 1",
            "import a\na.setup()\nprint(a)\nasync def test_a(): pass",
            "class TestA:\n def test_a(self): pass",
            "class A(unittest.TestCase):\n def test_a(self): pass\nif __name__ == '__main__':\n unittest.main()",
            "@pytest.mark.parametrize('a', [1])\ndef test_a(a): pass\nsys.exit(pytest.main([__file__]))",
            "import pytest\ndef tset_a(): assert 0",
        ] {
            assert!(Outline::of(code).is_only_tests, "{code}");
        }
    }

    #[test]
    fn scripts_that_look_like_tests_are_not() {
        for code in [
            "def test_a(): pass\ntest_a()",
            "def test_a(): pass\ndef main(): pass\nmain()",
            "app = A()\n@app.get('/')\ndef test(): pass\nprint(app.call())",
            "class TestModel(Base):\n x: int",
            "import pytest",
            "'def test_a(): pass'",
            "def test_a(:",
        ] {
            assert!(!Outline::of(code).is_only_tests, "{code}");
        }
    }

    #[test]
    fn imports_are_found_at_any_depth() {
        let outline =
            Outline::of("import a.b, c\ndef f():\n from d import e\n from . import g\n'import h'");
        assert_eq!(outline.imports, ["a.b", "c", "d.e"]);
    }
}
