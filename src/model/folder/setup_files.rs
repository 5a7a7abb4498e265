//! What setup.py and setup.cfg show without being run. The build tells the rest.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::folder::declared::{Declared, MAIN};
use crate::model::package::requirement::normalise;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?im)^name *[=:] *([\w.-]+) *$|(?:^|[\s(,])name *= *["']([\w.-]+)["']\s*[,)]"#)
        .unwrap()
});
static PYTHONS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"python_requires *= *["']?([<>=!~][<>=!~\d., *]+)"#).unwrap());
/// A key of `extras_require`, in either file.
static TEST_EXTRA: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)["'](tests?|testing|dev)["'] *[:\]]|(?:^|[\s(,])(tests?|testing|dev) *="#)
        .unwrap()
});
static TESTS_REQUIRE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\btests?_require(?:s|ments)? *= *\[((?:[^\[\]]|\[\w+\])*)\]").unwrap()
});
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""([^"\n]+)"|'([^'\n]+)'"#).unwrap());

fn first_group<'a>(found: &regex::Captures<'a>) -> Option<&'a str> {
    Some(found.iter().skip(1).flatten().next()?.as_str())
}

/// `text` is that of setup.cfg, and then that of setup.py.
pub fn add_setup_files(text: &str, declared: &mut Declared) {
    let in_call = text.rfind("setup(").map(|start| &text[start..]);
    let name = in_call
        .and_then(|call| NAME.captures(call))
        .or(NAME.captures(text));
    let name = name.and_then(|found| normalise(first_group(&found)?));
    declared.name = declared.name.take().or(name);
    let pythons = PYTHONS
        .captures(text)
        .and_then(|found| found[1].parse().ok());
    declared.requires_python = declared.requires_python.take().or(pythons);
    for found in TEST_EXTRA
        .captures_iter(text)
        .filter(|_| text.contains("extras_require"))
    {
        let extra = first_group(&found).unwrap_or_default();
        declared.extras.entry(extra.into()).or_default();
    }
    for list in TESTS_REQUIRE.captures_iter(text) {
        let quoted = QUOTED.captures_iter(&list[1]);
        for wanted in quoted.filter_map(|found| first_group(&found)?.parse().ok()) {
            declared.groups.entry(MAIN.into()).or_default().push(wanted);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_file_gives_the_name_the_pythons_and_the_extra_for_tests() {
        for text in [
            "Extension(name='c')\nsetup(name='My_App', python_requires='>=3.8', extras_require={'test': x})",
            "[metadata]\nname = My_App\n[options]\npython_requires = >=3.8\n[options.extras_require]\ntest =\n  a",
        ] {
            let mut declared = Declared::default();
            add_setup_files(text, &mut declared);
            assert_eq!(declared.name.as_deref(), Some("my-app"));
            assert_eq!(declared.requires_python.unwrap().to_string(), ">=3.8");
            assert_eq!(Vec::from_iter(declared.extras.into_keys()), ["test"]);
        }
    }

    #[test]
    fn what_the_tests_require_is_always_installed() {
        let mut declared = Declared::default();
        add_setup_files("setup(tests_require=['a[b]', \"c>1\"])", &mut declared);
        assert_eq!(declared.groups[MAIN].len(), 2);
    }
}
