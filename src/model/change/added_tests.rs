//! Tells the tests of a change from its code, and which of them it adds or edits.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use ruff_python_ast::Stmt;
use ruff_python_ast::comparable::ComparableStmt;

use crate::model::folder::suite_run::TestFailure;
use crate::model::syntax::Syntax;

/// A file that a change adds or edits.
pub struct ChangedFile {
    /// From the top of the checkout.
    pub path: String,
    /// Both are empty unless it is Python.
    pub old: String,
    pub new: String,
}

pub fn holds_tests(path: &str) -> bool {
    let stem = path
        .rsplit('/')
        .next()
        .and_then(|name| name.strip_suffix(".py"));
    stem.is_some_and(|stem| {
        ["test_", "tests_", "unittest_"]
            .iter()
            .any(|it| stem.starts_with(it))
            || ["_test", "_tests"].iter().any(|it| stem.ends_with(it))
            || stem == "tests"
    })
}

/// `path` is from the project's folder. Deeper down, `test` and `testing` are often helpers for its users.
pub fn belongs_to_the_tests(path: &str) -> bool {
    holds_tests(path)
        || ["test/", "testing/", "test-data/"]
            .iter()
            .any(|it| path.starts_with(it))
        || path
            .split('/')
            .any(|part| ["tests", "conftest.py"].contains(&part))
}

fn add_tests<'a>(body: &'a [Stmt], class: &str, tests: &mut BTreeMap<String, ComparableStmt<'a>>) {
    for statement in body {
        match statement {
            Stmt::FunctionDef(function) if function.name.starts_with("test") => {
                tests.insert(format!("{class}{}", function.name), statement.into());
            }
            Stmt::ClassDef(inner) => {
                add_tests(&inner.body, &format!("{class}{}::", inner.name), tests)
            }
            _ => {}
        }
    }
}

impl ChangedFile {
    /// Those whose code differs, as `Class::name`, each with whether it is new.
    pub fn changed_tests(&self) -> Vec<(String, bool)> {
        let syntaxes = [&self.old, &self.new].map(|text| Syntax::of(text));
        let [old, mut new] = syntaxes.each_ref().map(|syntax| {
            let mut tests = BTreeMap::new();
            add_tests(syntax.as_ref().map_or(&[], Syntax::body), "", &mut tests);
            tests
        });
        new.retain(|name, code| old.get(name) != Some(code));
        let with_age = |name: String| (name.clone(), !old.contains_key(&name));
        new.into_keys().map(with_age).collect()
    }

    fn adds(&self, name: &str) -> bool {
        let has_it = |text: &str| {
            let mut words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
            words.any(|word| word == name)
        };
        !has_it(&self.old) && (has_it(&self.new) || (self.old.is_empty() && has_it(&self.path)))
    }
}

/// Whether a test failed only for want of a module, an attribute or a parameter that `code` adds.
pub fn lacks_a_new_name(failure: &TestFailure, code: &[&ChangedFile]) -> bool {
    static LACKING: LazyLock<Regex> = LazyLock::new(|| {
        let ways = "cannot import name|No module named|(?:has no|does not have the) attribute|keyword argument|: name";
        Regex::new(&format!(r"(?:{ways}) '(?:[\w.]+\.)?(\w+)'")).expect("a valid pattern")
    });
    let errors = format!("{}\n{}", failure.error, failure.causes);
    let mut names = LACKING.captures_iter(&errors);
    names.any(|found| code.iter().any(|file| file.adds(&found[1])))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(old: &str, new: &str) -> ChangedFile {
        let (path, old, new) = ("src/a/fresh.py".into(), old.into(), new.into());
        ChangedFile { path, old, new }
    }

    #[test]
    fn a_test_that_is_only_laid_out_anew_has_not_changed() {
        let old = "def test_a(): f('x')\r\nclass C:\r\n  def test_b(self): pass";
        let new = "def test_a():\n    f(\"x\")  # why\nclass C:\n  def test_b(self): g()\ndef test_c(): pass";
        let wanted = [("C::test_b".into(), false), ("test_c".into(), true)];
        assert_eq!(changed(old, new).changed_tests(), wanted);
    }

    #[test]
    fn a_packages_helpers_for_testing_are_its_code() {
        for path in [
            "src/click/testing.py",
            "django/test/client.py",
            "a/testing/b.py",
        ] {
            assert!(!belongs_to_the_tests(path), "{path}");
        }
        for path in [
            "a/tests/data/b.json",
            "testing/b.py",
            "conftest.py",
            "a/b_test.py",
        ] {
            assert!(belongs_to_the_tests(path), "{path}");
        }
    }

    #[test]
    fn only_a_name_that_the_change_adds_is_new() {
        let (edited, added) = (changed("x.old", "x.old; def f(new): 1"), changed("", "1"));
        for (error, is_new) in [
            ("ImportError: cannot import name 'f' from 'a'", true),
            ("ModuleNotFoundError: No module named 'a.fresh'", true),
            (
                "TypeError: f() got an unexpected keyword argument 'new'",
                true,
            ),
            (
                "AttributeError: 'NoneType' object has no attribute 'old'",
                false,
            ),
            ("KeyError: 'new'", false),
        ] {
            let failure = TestFailure {
                error: error.into(),
                ..TestFailure::default()
            };
            assert_eq!(
                lacks_a_new_name(&failure, &[&edited, &added]),
                is_new,
                "{error}"
            );
        }
    }
}
