//! Which attached files are private, and what in them is secret.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use encoding_rs::UTF_8;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::Regex;

use crate::model::privacy::detection::{is_among, is_trivial, keys_in, secrets_of};
use crate::model::privacy::masking::Masker;
use crate::model::trial::run::Output;

/// A folder that holds one of these is a virtual environment, whatever it is called.
pub const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];

const LOGIN_FOLDERS: &str = ".ssh .aws .azure .gnupg .kube .docker .password-store .secrets";
const LOGIN_FILES: &str = ".pypirc .netrc _netrc .npmrc .yarnrc .git-credentials .pgpass .my.cnf \
    .htpasswd .dockercfg .boto .s3cfg .vault-token .flaskenv kubeconfig credentials \
    credentials.json credentials.toml auth.toml secrets.json secrets.toml secrets.yaml \
    secrets.yml .secrets.toml";
const LOGIN_ENDINGS: &str = ".env .key .p12 .pfx .jks .keystore .kdbx .ppk .keytab .tfstate";
/// Of one file. Past it, only keys of known forms are looked for.
const MOST_LINES: usize = 2000;

/// `NAME=value`, `name: value`, `"name": "value",` and `.netrc`'s `password value`.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#""((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s{\[].*?)(?:\s+#.*)?\s*$"#;
    Regex::new(&format!(
        r#"([\w.-]+)["']?\s*[=:]\s*(?:{value})|\b(password)\s+([^\s=:]\S*)"#
    ))
    .unwrap()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Private {
    Logins,
    Environment,
    Ignored,
}

/// Whether a path is, or leads through, a usual place for logins and keys.
pub fn has_login_name(path: &str) -> bool {
    let path = path.trim_end_matches('/').to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    // `id_rsa` is a key, and `id_generator.py` is not.
    let is_ssh_key = name.starts_with("id_") && (!name.contains('.') || name.ends_with(".pub"));
    is_ssh_key
        || is_among(name, LOGIN_FILES)
        || LOGIN_ENDINGS
            .split_whitespace()
            .any(|ending| name.ends_with(ending))
        || path.split('/').any(is_login_folder)
}

/// A folder called `credentials` or `id_tools` is more likely a package than a secret.
pub fn is_login_folder(name: &str) -> bool {
    name.starts_with(".env") || is_among(name, LOGIN_FOLDERS)
}

pub fn holds_keys(content: &[u8]) -> bool {
    !keys_in(&UTF_8.decode(content).0).is_empty()
}

pub fn is_file_of_logins(path: &str, content: &[u8]) -> bool {
    has_login_name(path) || holds_keys(content)
}

/// The folders, each with its last slash, that are virtual environments.
fn environments(files: &BTreeMap<String, Output>) -> Vec<String> {
    let mut folders = Vec::new();
    for path in files.keys() {
        let names = Vec::from_iter(path.split('/'));
        match names
            .iter()
            .position(|name| ENVIRONMENT_MARKS.contains(name))
        {
            // The working folder has other files too.
            Some(0) => folders.extend(["bin/", "lib/", "lib64/", "conda-meta/"].map(String::from)),
            Some(at) => folders.push(names[..at].join("/") + "/"),
            None => {}
        }
    }
    folders.sort();
    folders.dedup();
    folders
}

/// The rules of each `.gitignore` among the files, with its folder. The deepest come first.
fn ignore_rules(files: &BTreeMap<String, Output>) -> Vec<(&str, Gitignore)> {
    let mut all = Vec::new();
    for (path, content) in files {
        if let (Some(folder), Output::Text(text)) = (path.strip_suffix(".gitignore"), content)
            && (folder.is_empty() || folder.ends_with('/'))
        {
            let mut builder = GitignoreBuilder::new(".");
            for line in text.lines() {
                // Git passes over a pattern that it cannot read, too.
                let _ = builder.add_line(None, line);
            }
            all.extend(builder.build().ok().map(|rules| (folder, rules)));
        }
    }
    all.sort_by_key(|(folder, _)| usize::MAX - folder.len());
    all
}

fn is_ignored(path: &str, rules: &[(&str, Gitignore)]) -> bool {
    for (folder, rules) in rules {
        if let Some(inner) = path.strip_prefix(folder) {
            let name = Path::new(inner.trim_end_matches('/'));
            let found = rules.matched_path_or_any_parents(name, inner.ends_with('/'));
            if !found.is_none() {
                return found.is_ignore();
            }
        }
    }
    false
}

/// Those of a record's files that a folder does not bring. They were named by themselves, or the
/// record is from a time when a folder brought everything.
pub fn private_among(files: &BTreeMap<String, Output>) -> BTreeMap<String, Private> {
    let (environments, rules) = (environments(files), ignore_rules(files));
    let mut private = BTreeMap::new();
    for (path, content) in files {
        let kind = if environments.iter().any(|folder| path.starts_with(folder)) {
            Private::Environment
        } else if is_file_of_logins(path, &content.bytes().unwrap_or_default()) {
            Private::Logins
        } else if is_ignored(path, &rules) {
            Private::Ignored
        } else {
            continue;
        };
        private.insert(path.clone(), kind);
    }
    private
}

/// A setting such as `production` or `localhost`, which output has for other reasons too.
fn is_plain_word(value: &str) -> bool {
    value.len() < 8 || value.len() < 16 && value.chars().all(|letter| letter.is_ascii_alphabetic())
}

/// Has `masker` hide what a script could echo of a private file.
pub fn add_secrets_of_file(masker: &mut Masker, path: &str, content: &[u8]) {
    let (label, text) = (
        path.rsplit('/').next().unwrap_or(path),
        UTF_8.decode(content).0,
    );
    for key in keys_in(&text) {
        masker.add_secret(label, &key);
    }
    // Any other file may be code, whose lines and values the script has as well.
    let is_all_private = has_login_name(path) || text.trim().lines().count() == 1;
    for line in text.lines().map(str::trim).take(MOST_LINES) {
        if is_all_private && !is_plain_word(line) && !is_trivial(line) {
            match line.contains([' ', '=', ':', '[']) || line.len() > 1000 {
                true => masker.add_whole(label, line),
                false => masker.add_secret(label, line),
            }
        }
        for setting in SETTING.captures_iter(line) {
            let mut parts = setting.iter().skip(1).flatten().map(|part| part.as_str());
            let (name, value) = (
                parts.next().unwrap_or_default(),
                parts.next().unwrap_or_default(),
            );
            let is_expression = path.ends_with(".py") && setting.get(4).is_some();
            let secrets = if is_expression {
                Vec::new()
            } else {
                secrets_of(name, value)
            };
            for secret in &secrets {
                masker.add_secret(label, secret);
            }
            if is_all_private && !is_plain_word(value) && !is_trivial(value) {
                // Sentences, paths and addresses are partly everyday words.
                match value.contains(char::is_whitespace)
                    || value.contains("//")
                    || value.starts_with('/')
                {
                    true => masker.add_whole(label, value),
                    false => masker.add_secret(label, value),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_are_told_by_name() {
        for path in [
            ".env",
            "a/.env.local",
            "prod.env",
            ".ssh/config",
            "id_ed25519",
            "a/.pypirc",
        ] {
            assert!(has_login_name(path), "{path}");
        }
        for path in [
            "id_generator.py",
            "environment.yml",
            "credentials/a.py",
            "ca.pem",
        ] {
            assert!(!has_login_name(path), "{path}");
        }
    }

    #[test]
    fn a_records_own_files_say_which_of_them_are_private() {
        let files = [
            (".gitignore", "*.log\nbuild/"),
            ("a.log", ""),
            ("build/a", ""),
            ("in/.gitignore", "!kept.log"),
            ("in/kept.log", ""),
            ("notes", "see https://me:madeup1@example.org"),
            ("tools/lib/a.py", ""),
            ("tools/pyvenv.cfg", ""),
        ];
        let files = files.map(|(path, text)| (path.to_owned(), Output::Text(text.into())));
        let expected = [
            ("a.log", Private::Ignored),
            ("build/a", Private::Ignored),
            ("notes", Private::Logins),
            ("tools/lib/a.py", Private::Environment),
            ("tools/pyvenv.cfg", Private::Environment),
        ];
        assert_eq!(
            private_among(&files.into()),
            expected.map(|(path, kind)| (path.to_owned(), kind)).into()
        );
    }

    #[test]
    fn the_values_of_a_file_of_logins_are_masked_but_not_its_plain_words() {
        let mut masker = Masker::default();
        let settings = "export A='made-up-1'\nPASS=madeup # why\nMODE=production\n";
        add_secrets_of_file(&mut masker, "in/.env", settings.as_bytes());
        add_secrets_of_file(
            &mut masker,
            ".netrc",
            b"machine a login me password upmade\n",
        );
        assert_eq!(
            masker.text("made-up-1 madeup upmade in production"),
            "<withheld:.env> <withheld:.env> <withheld:.netrc> in production"
        );
    }
}
