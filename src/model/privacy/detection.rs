//! Whether a value is a credential, by the name that it is given or by its form.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

/// Anything shorter would be found all over ordinary output.
const SHORTEST: usize = 6;

/// A name is a credential's if one of its words ends in one of these, as `PGPASSWORD` does.
const SECRET_ENDINGS: &str = "token secret secrets password passwd passphrase apikey accesskey \
    secretkey privatekey credential credentials creds authorization cookie webhook";
const SECRET_WORDS: &str = "key keys pass pw pwd auth pat jwt bearer salt dsn sessionid";
/// `TOKEN_FILE` and `AUTH_METHOD` only say something about a credential.
const SETTING_WORDS: &str = "file path dir folder url uri endpoint host port domain name type \
    kind limit length size count ttl timeout expiry lifetime seconds minutes algorithm method mode \
    scheme prefix enabled disabled required backend provider class model region user username \
    format encoding version field column policy";
/// `SORT_KEY` and `EOS_TOKEN` are no logins.
const OTHER_SENSES: &str = "sort primary foreign partition cache public idempotency routing \
    lookup eos bos pad unk sep cls mask stop max min";

/// Values that manuals and test suites give where any value will do.
const WELL_KNOWN: &str = "secret password passwd changeme default postgres example disabled \
    enabled required optional anonymous bearer ollama lm-studio minioadmin 123456 12345678";
/// A value is a dummy if it has one of these words, and otherwise only fillers.
const DUMMY_WORDS: &str = "dummy fake test testing example placeholder unused mock none null \
    empty invalid your not no";
const FILLER_WORDS: &str = "sk pk hf ant proj api key apikey token pass password value a my here \
    real needed required set used openai anthropic";

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"sk-[A-Za-z0-9_-]{20,}",
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
        r"gh[pousr]_[A-Za-z0-9]{20,}",
        r"github_pat_[A-Za-z0-9_]{20,}",
        r"glpat-[A-Za-z0-9_-]{20,}",
        r"(?:hf|gsk|npm|r8)_[A-Za-z0-9]{30,}",
        r"pypi-AgE[A-Za-z0-9_-]{20,}",
        r"xox[abeprs]-[A-Za-z0-9-]{10,}",
        r"xai-[A-Za-z0-9]{30,}",
        r"A[KS]IA[A-Z0-9]{16}",
        r"AIza[A-Za-z0-9_-]{35}",
        r"ya29\.[A-Za-z0-9_-]{20,}",
        r"SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,}",
        r"AGE-SECRET-KEY-1[A-Z0-9]{20,}",
        r"hooks\.slack\.com/services/[A-Za-z0-9/]{20,}",
    ];
    Regex::new(&format!(r"(?-u:\b)(?:{})", shapes.join("|"))).unwrap()
});
/// With its body, so that code which only names the heading is not taken for a key.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let heading = "-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----";
    let fields = r"(?:\s|\\[rn]|[A-Za-z-]+: [^\n\\]*)*";
    let body = r"[A-Za-z0-9+/_-]{8}(?:[A-Za-z0-9+/=\s_-]|\\[rn])*";
    Regex::new(&format!(
        "{heading}{fields}{body}|PuTTY-User-Key-File-[0-9]: (?s:.*)"
    ))
    .unwrap()
});
static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([A-Za-z][A-Za-z0-9+.-]*)://([^\s:/@"']*)(?::([^\s/"']+))?@"#).unwrap()
});
/// Forms that tell a credential in a variable, but are everyday text in source and test data.
static IN_A_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
        r"(?i:\b(?:bearer|basic)) ([A-Za-z0-9._~+/=-]{12,})",
        r#"(?i:(?:password|pwd|secret|token|api[_-]?key|accountkey|\bsig)["']? ?[=:] ?["']?)([^\s&;,"']+)"#,
    ];
    Regex::new(&forms.join("|")).unwrap()
});

pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// In lower case, parted at punctuation and at the humps of `apiKey`.
fn words_of_name(name: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower) = (String::new(), false);
    for letter in name.chars() {
        if follows_lower && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { letter } else { ' ' });
        follows_lower = letter.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn is_name_of_a_credential(name: &str) -> bool {
    let words = words_of_name(name);
    let is_setting = words
        .last()
        .is_some_and(|last| is_among(last, SETTING_WORDS));
    // A webhook's address is its password. `PWD` is the shell's.
    if name == "PWD" || is_setting && !words.iter().any(|word| word == "webhook") {
        return false;
    }
    for (at, word) in words.iter().enumerate() {
        let mut endings = SECRET_ENDINGS.split_whitespace();
        let is_secret = is_among(word, SECRET_WORDS) || endings.any(|end| word.ends_with(end));
        let has_other_sense =
            at > 0 && is_among(word, "key keys token") && is_among(&words[at - 1], OTHER_SENSES);
        if is_secret && !has_other_sense {
            return true;
        }
    }
    false
}

fn is_one_letter_repeated(word: &str) -> bool {
    word.chars().all(|letter| word.starts_with(letter))
}

/// Whether nobody could take it for a real secret: `x`, `false`, `dummy`, `sk-test-123`.
pub fn is_trivial(value: &str) -> bool {
    let value = value.trim().to_lowercase();
    if value.chars().count() < SHORTEST || is_among(&value, WELL_KNOWN) || is_placeholder(&value) {
        return true;
    }
    let mut has_dummy_word = false;
    for word in value.split(['-', '_', ' ', '.', '<', '>']) {
        let is_short_number = word.len() <= 4 && word.chars().all(|c| c.is_ascii_digit());
        if is_among(word, DUMMY_WORDS) || word.len() >= 3 && is_one_letter_repeated(word) {
            has_dummy_word = true;
        } else if !is_among(word, FILLER_WORDS) && !is_short_number {
            return false;
        }
    }
    has_dummy_word
}

const PLACEHOLDER_START: &str = "<withheld:";

/// What stands for a secret. It needs no escaping in JSON, TOML or Python.
pub fn placeholder(name: &str) -> String {
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "._-".contains(*letter);
    let name: String = name.chars().filter(is_plain).collect();
    format!("{PLACEHOLDER_START}{name}>")
}

pub fn is_placeholder(value: &str) -> bool {
    let name = value.strip_prefix(PLACEHOLDER_START);
    name.is_some_and(|name| name.find('>') == Some(name.len().saturating_sub(1)))
}

fn is_path(value: &str) -> bool {
    let starts = [
        "./", "../", "~/", "/tmp/", "/etc/", "/run/", "/home/", "/opt/", "/var/",
    ];
    let endings = [".json", ".pem", ".key", ".txt", ".toml", ".yaml", ".yml"];
    !value.contains(char::is_whitespace)
        && (starts.iter().any(|start| value.starts_with(start))
            || endings.iter().any(|ending| value.ends_with(ending)))
}

/// The passwords in addresses, as written and decoded, and tokens that stand in a user's place.
fn url_passwords(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for login in URL_LOGIN.captures_iter(text) {
        let (scheme, user) = (&login[1], &login[2]);
        let password = match login.get(3) {
            Some(password) if [scheme, user].contains(&password.as_str()) => continue,
            Some(password) => password.as_str(),
            None if user.len() >= 20 => user,
            None => continue,
        };
        let is_template = password.starts_with(['$', '{', '<']) || password.starts_with("%(");
        if !is_template && !is_trivial(password) {
            found.push(password.to_owned());
            let decoded = percent_decode_str(password).decode_utf8_lossy();
            found.extend((!is_trivial(&decoded)).then(|| decoded.into_owned()));
        }
    }
    found
}

/// The private keys, tokens of known shapes and passwords in addresses that any text holds.
pub fn keys_in(text: &str) -> Vec<String> {
    let mut found = url_passwords(text);
    for key in PRIVATE_KEY.find_iter(text) {
        found.push(key.as_str().trim().to_owned());
    }
    for token in TOKEN.find_iter(text).map(|token| token.as_str()) {
        // `sk-learn-is-a-long-slug` is prose, and cloud manuals end their keys in `EXAMPLE`.
        let looks_random = token.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
        if looks_random && !token.ends_with("EXAMPLE") && !is_trivial(token) {
            found.push(token.to_owned());
        }
    }
    found
}

/// The parts of a variable's value that are secret. There are none unless it is a credential.
pub fn secrets_of(name: &str, value: &str) -> Vec<String> {
    let value = value.trim();
    if is_trivial(value) {
        return Vec::new();
    }
    let mut secrets = keys_in(value);
    for found in IN_A_VALUE.captures_iter(value) {
        let parts = found.iter().skip(1).flatten().map(|part| part.as_str());
        secrets.extend(parts.filter(|part| !is_trivial(part)).map(String::from));
    }
    if TOKEN
        .find(value)
        .is_some_and(|token| token.len() == value.len())
    {
        secrets.push(value.to_owned());
    }
    // `RABBITMQ_PASSWORD=rabbitmq` is a default, and its value is the package's name too.
    let repeats_its_name = name.to_lowercase().contains(&value.to_lowercase());
    if is_name_of_a_credential(name) && !is_path(value) && !repeats_its_name {
        // Of an address with a login, the scheme and host are everyday words in output.
        if URL_LOGIN.is_match(value) || name.to_lowercase().ends_with("dsn") {
            return secrets;
        }
        secrets.push(value.to_owned());
        // `user:password`, or a list of keys.
        for part in value
            .split([':', ','])
            .skip(usize::from(value.contains(':')))
        {
            if !part.starts_with("//") && !value.starts_with('{') && !is_trivial(part) {
                secrets.push(part.trim().to_owned());
            }
        }
    }
    secrets.sort();
    secrets.dedup();
    secrets
}

pub fn is_credential(name: &str, value: &str) -> bool {
    !secrets_of(name, value).is_empty()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_credential_is_told_by_its_name() {
        for name in [
            "OPENAI_API_KEY",
            "HF_TOKEN",
            "PGPASSWORD",
            "db_pass",
            "clientSecret",
            "AWS_SECRET_ACCESS_KEY",
            "SECRET_KEY_BASE",
            "CACHE_PASSWORD",
            "TOKEN2",
            "SLACK_WEBHOOK_URL",
        ] {
            assert!(is_credential(name, "hunter2"), "{name}");
        }
    }

    #[test]
    fn a_credential_is_told_by_its_form() {
        let token = format!("ghp_{}", "madeUp1".repeat(5));
        let key = "-----BEGIN RSA PRIVATE KEY-----\nbWFkZSB1cA00\n-----END RSA PRIVATE KEY-----";
        let jwt = "eyJtYWRlIjoxfQ.eyJ1cCI6MX0x.bWFkZXVw";
        for (value, secret) in [
            (&*token, &*token),
            (key, key),
            (jwt, jwt),
            ("postgresql://me:made%40up1@db/app", "made@up1"),
            ("redis://:made@up1@db", "made@up1"),
            ("Bearer made.up.123456", "made.up.123456"),
            ("Server=db;Password=madeup1;", "madeup1"),
            ("https://example.org/?a=1&token=madeup1", "madeup1"),
        ] {
            assert!(secrets_of("X", value).contains(&secret.into()), "{value}");
        }
    }

    #[test]
    fn settings_and_dummies_are_no_credentials() {
        for line in [
            "MAX_TOKENS=5",
            "MAX_TOKENS=1000000",
            "TOKENIZERS_PARALLELISM=false",
            "OPENAI_API_KEY=x",
            "OPENAI_API_KEY=dummy",
            "OPENAI_API_KEY=sk-test-123",
            "OPENAI_API_KEY=not-needed",
            "OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx",
            "AWS_SECRET_ACCESS_KEY=testing",
            "HF_TOKEN=hf_dummy",
            "HF_TOKEN=<withheld:HF_TOKEN>",
            "RABBITMQ_PASSWORD=rabbitmq",
            "GOOGLE_APPLICATION_CREDENTIALS=/tmp/work/account",
            "TOKEN_URL=https://example.org/oauth",
            "SORT_KEY=created_at",
            "EOS_TOKEN=<|endoftext|>",
            "PYTHON_KEYRING_BACKEND=keyring.backends.null.Keyring",
            "AUTHOR=Somebody Else",
            "DATABASE_URL=postgresql://postgres:postgres@localhost/app",
            "DATABASE_DSN=host=localhost dbname=app",
            "PYTHONHASHSEED=4294967295",
            "TZ=EST5EDT,M3.2.0,M11.1.0",
        ] {
            let (name, value) = line.split_once('=').unwrap();
            assert!(!is_credential(name, value), "{line}");
        }
    }

    #[test]
    fn code_that_only_speaks_of_keys_holds_none() {
        let code = "if text.startswith('-----BEGIN PRIVATE KEY-----'):\n\
                    url = f'https://{user}:{password}@host'  # see sk-learn-and-other-long-slugs";
        assert_eq!(keys_in(code), [""; 0]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_random_value_under_a_secret_name_is_secret(value in "[A-Z][0-9][a-z][A-Za-z0-9+/=_-]{5,40}") {
            prop_assert!(secrets_of("API_TOKEN", &value).contains(&value));
        }

        #[test]
        fn no_secret_is_short_enough_to_garble_output(name in "(A|KEY|PASS)", value in "[a-c1:@/,= é]{0,24}") {
            for secret in secrets_of(&name, &value) {
                prop_assert!(secret.chars().count() >= SHORTEST);
            }
        }
    }
}
