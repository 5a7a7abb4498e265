//! The names that a fragment of Python uses and does not define, and their usual imports.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{Visitor, walk_except_handler, walk_expr, walk_pattern, walk_stmt};
use ruff_python_ast::{Alias, ExceptHandler, Expr, Parameter, Pattern, Stmt};
use ruff_python_parser::parse_module;
use ruff_python_stdlib::builtins::is_python_builtin;
use ruff_python_stdlib::sys::is_known_standard_library;

use crate::model::package::python::Python;

/// Short names that mean one module wherever they are used.
const ALIASES: [(&str, &str); 14] = [
    ("da", "dask.array"),
    ("dd", "dask.dataframe"),
    ("jnp", "jax.numpy"),
    ("mpl", "matplotlib"),
    ("np", "numpy"),
    ("nx", "networkx"),
    ("pa", "pyarrow"),
    ("pd", "pandas"),
    ("pl", "polars"),
    ("plt", "matplotlib.pyplot"),
    ("sa", "sqlalchemy"),
    ("sns", "seaborn"),
    ("so", "seaborn.objects"),
    ("xr", "xarray"),
];
const WELL_KNOWN: [&str; 6] = ["numpy", "pandas", "pytest", "requests", "scipy", "yaml"];
const FROM_THE_LIBRARY: [(&str, &str); 11] = [
    (
        "collections",
        "Counter OrderedDict defaultdict deque namedtuple",
    ),
    ("dataclasses", "dataclass"),
    ("datetime", "date datetime timedelta timezone"),
    ("decimal", "Decimal"),
    ("enum", "Enum"),
    ("fractions", "Fraction"),
    ("functools", "lru_cache partial reduce wraps"),
    ("copy", "copy deepcopy"),
    ("io", "BytesIO StringIO"),
    ("pathlib", "Path"),
    (
        "typing",
        "Annotated Any Callable Dict Generic List Literal Optional Tuple TypeVar Union",
    ),
];

#[derive(Clone, Debug, Default)]
pub struct Names {
    /// Used before anything binds them, in order.
    pub free: Vec<String>,
    pub bound: BTreeSet<String>,
    /// Modules that are imported with `*`, and so may define any of the free names.
    pub starred: Vec<String>,
    /// Those used as `name.attribute`, and never called.
    modules: BTreeSet<String>,
    called: BTreeSet<String>,
    /// Used inside a function, and so only once it is called.
    used_later: Vec<String>,
    depth: usize,
}

pub fn is_standard(module: &str) -> bool {
    module == "__future__"
        || Python::offered().any(|python| is_known_standard_library(python.minor, module))
}

impl Names {
    pub fn of(code: &str) -> Self {
        let mut names = Self::default();
        if let Ok(parsed) = parse_module(code) {
            names.visit_body(parsed.suite());
        }
        for name in std::mem::take(&mut names.used_later) {
            names.note_use(&name);
        }
        names.modules.retain(|name| !names.called.contains(name));
        names
    }

    fn note_use(&mut self, name: &str) {
        let is_given =
            is_python_builtin(name, Python::DEFAULT.minor, false) || name.starts_with('_');
        if self.depth > 0 {
            self.used_later.push(name.into());
        } else if !is_given && !self.bound.contains(name) && !self.free.iter().any(|n| n == name) {
            self.free.push(name.into());
        }
    }

    /// The import that a name has by custom, whatever the package.
    pub fn usual_import(&self, name: &str) -> Option<String> {
        if !self.modules.contains(name) {
            return None;
        }
        match ALIASES.iter().find(|(alias, _)| *alias == name) {
            Some((alias, module)) => Some(format!("import {module} as {alias}")),
            None => {
                (is_standard(name) || WELL_KNOWN.contains(&name)).then(|| format!("import {name}"))
            }
        }
    }

    pub fn is_well_known(module: &str) -> bool {
        WELL_KNOWN.contains(&module)
    }

    pub fn is_used_as_a_module(&self, name: &str) -> bool {
        self.modules.contains(name)
    }
}

/// For a name that the package turns out not to have.
pub fn standard_import(name: &str) -> Option<String> {
    let has_it = |(_, names): &&(&str, &str)| names.split(' ').any(|own| own == name);
    let (module, _) = FROM_THE_LIBRARY.iter().find(has_it)?;
    Some(format!("from {module} import {name}"))
}

impl Visitor<'_> for Names {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::FunctionDef(function) => {
                self.bound.insert(function.name.to_string());
                self.depth += 1;
                walk_stmt(self, statement);
                self.depth -= 1;
            }
            Stmt::ClassDef(class) => {
                self.bound.insert(class.name.to_string());
                walk_stmt(self, statement);
            }
            Stmt::ImportFrom(import) if import.names.iter().any(|alias| &alias.name == "*") => {
                self.starred
                    .extend(import.module.as_ref().map(ToString::to_string));
            }
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Name(name) if name.ctx.is_load() => self.note_use(&name.id),
            Expr::Name(name) => drop(self.bound.insert(name.id.to_string())),
            Expr::Attribute(attribute) if let Expr::Name(name) = &*attribute.value => {
                self.modules.insert(name.id.to_string());
            }
            Expr::Call(call) if let Expr::Name(name) = &*call.func => {
                self.called.insert(name.id.to_string());
            }
            _ => {}
        }
        walk_expr(self, expression);
    }

    fn visit_alias(&mut self, alias: &Alias) {
        let name = alias.asname.as_ref().unwrap_or(&alias.name);
        self.bound.extend(name.split('.').next().map(String::from));
    }

    fn visit_parameter(&mut self, parameter: &Parameter) {
        self.bound.insert(parameter.name.to_string());
        if let Some(annotation) = &parameter.annotation {
            self.visit_expr(annotation);
        }
    }

    fn visit_except_handler(&mut self, handler: &ExceptHandler) {
        let ExceptHandler::ExceptHandler(inner) = handler;
        self.bound
            .extend(inner.name.as_ref().map(ToString::to_string));
        walk_except_handler(self, handler);
    }

    fn visit_pattern(&mut self, pattern: &Pattern) {
        if let Pattern::MatchAs(capture) = pattern {
            self.bound
                .extend(capture.name.as_ref().map(ToString::to_string));
        }
        walk_pattern(self, pattern);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_free_until_it_is_bound() {
        assert_eq!(
            Names::of("a = f(a)\nb = a + len(c)\nc = b").free,
            ["f", "a", "c"]
        );
    }

    #[test]
    fn a_function_may_use_what_is_bound_after_it() {
        assert_eq!(
            Names::of("def f(a):\n    return a + b + c\nb = 1").free,
            ["c"]
        );
    }

    #[test]
    fn every_kind_of_binding_counts() {
        let code = "import a.b, c as d\nfor e in [f for f in a]: d(e)\n\
                    try: pass\nexcept Exception as g: print(g)";
        assert!(Names::of(code).free.is_empty());
    }

    #[test]
    fn a_usual_import_is_only_for_a_name_that_is_used_as_a_module() {
        let names = Names::of("np.ones(time + 1)\nos.getcwd()");
        assert_eq!(names.usual_import("np").unwrap(), "import numpy as np");
        assert_eq!(names.usual_import("os").unwrap(), "import os");
        assert_eq!(names.usual_import("time"), None);
    }
}
