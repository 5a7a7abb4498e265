//! The project around a fragment of Django code, which a report takes for granted.

use ruff_python_parser::parse_module;
use ruff_text_size::Ranged;

use crate::model::evidence::assumption::Assumption;
use crate::model::intake::readings::reading::Reading;
use crate::model::intake::trying::imports::with_imports;
use crate::model::probe::workload::Form;

/// What Django says when it has no settings.
const UNCONFIGURED: [&str; 3] = [
    "settings are not configured",
    "Apps aren't loaded",
    "AppRegistryNotReady",
];

const SETTINGS: [&str; 3] = [
    "import django.conf",
    concat!(
        r#"django.conf.settings.configure(SECRET_KEY="dummy", "#,
        r#"INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth"] + ["__main__"] * ("__file__" in dir()), "#,
        r#"DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}, "#,
        r#"TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}])"#
    ),
    "django.setup()",
];
const TABLES: &str = "import django.apps, django.db
with django.db.connection.schema_editor() as editor:
    for model in django.apps.apps.get_models():
        if not model._meta.proxy:
            editor.create_model(model)";

fn with_tables(code: &str) -> Option<String> {
    let parsed = parse_module(code).ok()?;
    let last = parsed
        .suite()
        .iter()
        .rfind(|statement| statement.is_class_def_stmt() || statement.is_import_from_stmt())?;
    let (models, rest) = code.split_at(last.end().to_usize());
    Some(format!("{models}\n\n{TABLES}\n{rest}"))
}

/// `said` is what its run printed and raised.
pub fn with_a_project(reading: &Reading, said: &str) -> Option<Reading> {
    let has = |assumption| reading.assumed.contains(&assumption);
    if !has(Assumption::DjangoSettings) {
        let lacks_them =
            UNCONFIGURED.iter().any(|sign| said.contains(sign)) && reading.form != Form::Session;
        let code = lacks_them.then(|| with_imports(reading, &SETTINGS.map(String::from)));
        return reading.rewritten(code, Assumption::DjangoSettings);
    }
    let lacks_them = said.contains("no such table")
        && reading.form.is_script()
        && !has(Assumption::DjangoTables);
    reading.rewritten(
        with_tables(&reading.code).filter(|_| lacks_them),
        Assumption::DjangoTables,
    )
}
