//! The project around a fragment of Django code, which a report takes for granted.

use ruff_python_parser::parse_module;
use ruff_text_size::Ranged;

use crate::model::evidence::assumption::Assumption;
use crate::model::intake::readings::reading::{Reading, ReportedSymptom};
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
        r#"INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "__main__"], "#,
        r#"DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}, "#,
        r#"TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}])"#
    ),
    "django.setup()",
];
const TRANSLATION: &str = "from django.utils.translation import gettext_lazy as _";
const CHECKS: &str = "import django.core.checks\ndjango.core.checks.run_checks()";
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
    if said.contains("name '_' is not defined")
        && reading.code.contains("django")
        && !reading.code.contains(TRANSLATION)
    {
        let lines = vec![TRANSLATION.to_owned()];
        return reading.rewritten(
            Some(with_imports(reading, &lines)),
            Assumption::RestoredImports { lines },
        );
    }
    if !has(Assumption::DjangoSettings) {
        let lacks_them =
            UNCONFIGURED.iter().any(|sign| said.contains(sign)) && reading.form != Form::Session;
        // An app needs a file, which a prompt lacks.
        let file = (reading.form == Form::Transcript).then_some("__file__ = \"example.py\"");
        let lines = Vec::from_iter(file.into_iter().chain(SETTINGS).map(String::from));
        return reading.rewritten(
            lacks_them.then(|| with_imports(reading, &lines)),
            Assumption::DjangoSettings,
        );
    }
    if !reading.form.is_script() {
        return None;
    }
    if said.contains("no such table") && !has(Assumption::DjangoTables) {
        return reading.rewritten(with_tables(&reading.code), Assumption::DjangoTables);
    }
    let is_of_a_check = matches!(&reading.symptom, ReportedSymptom::Error(error) if error.functions.iter().any(|name| name == "run_checks"));
    let code = (is_of_a_check && !has(Assumption::AppIsStarted))
        .then(|| format!("{}\n\n{CHECKS}", reading.code));
    reading.rewritten(code, Assumption::AppIsStarted)
}
