//! Which indexes to use, from the flag or from uv's and pip's own configuration.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ini::Ini;
use toml::{Table, Value};
use url::Url;

use crate::host::http::{Login, Settings};
use crate::host::system::variable;
use crate::model::failure::usage;
use crate::model::text;
use crate::python::wheel::python_ini;

#[derive(Default)]
pub struct Config {
    /// Searched before the default one.
    pub extra: Vec<Url>,
    /// `None` leaves it to uv's built-in choice.
    pub default: Option<Url>,
    /// pip pools all indexes; uv stops at the first that has the package.
    pub pooled: bool,
    /// Whether an extra index is a folder, which is passed over.
    pub has_a_folder: bool,
    pub http: Settings,
}

/// What one source of settings says. An address may be written `name=url`.
#[derive(Default)]
struct Source {
    default: Option<String>,
    extra: Vec<String>,
    is_pip: bool,
}

impl Config {
    pub fn read(flag: Option<&str>) -> Result<Self> {
        let pip_files = pip_files()?;
        let mut config = Self {
            http: http_settings(&pip_files),
            ..Self::default()
        };
        let sources = match flag {
            Some(address) => vec![Source {
                default: Some(address.to_owned()),
                ..Source::default()
            }],
            None => configured_sources(&pip_files)?,
        };
        if let Some(address) = sources.iter().find_map(|source| source.default.as_ref()) {
            config.default = Some(config.address(address)?);
        }
        if let Some(source) = sources.iter().find(|source| !source.extra.is_empty()) {
            for address in &source.extra {
                if is_a_folder(address) {
                    config.has_a_folder = true;
                    continue;
                }
                let url = config.address(address)?;
                config.extra.push(url);
            }
            config.pooled = source.is_pip;
        }
        Ok(config)
    }

    /// Parses an index's address, and moves its login into the HTTP settings.
    pub fn address(&mut self, text: &str) -> Result<Url> {
        let (name, address) = match text.split_once('=') {
            Some((name, address)) if !name.contains([':', '/']) => (name, address),
            _ => ("", text),
        };
        let mut url = index_url(address)?;
        if let Some(login) = login_from_variables(name, &url) {
            self.http.logins.push(login);
        }
        if let Some(login) = Login::take_from(&mut url) {
            self.http.logins.push(login);
        }
        Ok(url)
    }
}

/// `text` may be written `name=path`.
fn is_a_folder(text: &str) -> bool {
    let address = text.rsplit('=').next().unwrap_or(text);
    text.contains("file:") || (!text.contains([':', '@']) && !address.is_empty())
}

/// The address with one slash at its end, so that a package's name can be joined to it.
fn index_url(address: &str) -> Result<Url> {
    match Url::parse(&format!("{}/", address.trim().trim_end_matches('/'))) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(url),
        // The address is not repeated: it may hold a password.
        _ => Err(usage(
            "the index's address is not an http or https URL",
            "write it as https://host/simple, in --index-url or uv's or pip's configuration",
        )),
    }
}

/// The login in `UV_INDEX_<NAME>_USERNAME` and `UV_INDEX_<NAME>_PASSWORD`.
fn login_from_variables(index_name: &str, url: &Url) -> Option<Login> {
    let name = index_name
        .to_uppercase()
        .replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    let user = variable(&format!("UV_INDEX_{name}_USERNAME"));
    let password = variable(&format!("UV_INDEX_{name}_PASSWORD"));
    if user.is_none() && password.is_none() {
        return None;
    }
    Some(Login {
        origin: url.origin(),
        user: user.unwrap_or_default(),
        password,
    })
}

/// Only on Linux does the TLS library read `SSL_CERT_FILE` itself.
fn authorities(
    named: [Option<String>; 2],
    ssl_cert_file: Option<String>,
    is_linux: bool,
) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(named.into_iter().flatten());
    paths.retain(|path| Some(path) != ssl_cert_file.as_ref());
    paths.extend(ssl_cert_file.filter(|_| !is_linux));
    paths.into_iter().map(PathBuf::from).collect()
}

fn http_settings(pip_files: &[Ini]) -> Settings {
    let named = [
        pip_setting(pip_files, "cert"),
        variable("REQUESTS_CA_BUNDLE"),
    ];
    let authorities = authorities(named, variable("SSL_CERT_FILE"), cfg!(target_os = "linux"));
    let client_certificate =
        variable("SSL_CLIENT_CERT").or_else(|| pip_setting(pip_files, "client-cert"));
    Settings {
        authorities,
        client_certificate: client_certificate.map(PathBuf::from),
        proxy: pip_setting(pip_files, "proxy"),
        ..Settings::default()
    }
}

/// Highest precedence first: variables before files, and uv's before pip's.
fn configured_sources(pip_files: &[Ini]) -> Result<Vec<Source>> {
    let mut uv_extra = words(variable("UV_INDEX"));
    uv_extra.extend(words(variable("UV_EXTRA_INDEX_URL")));
    let mut sources = vec![
        Source {
            default: variable("UV_DEFAULT_INDEX").or_else(|| variable("UV_INDEX_URL")),
            extra: uv_extra,
            is_pip: false,
        },
        Source {
            default: variable("PIP_INDEX_URL"),
            extra: words(variable("PIP_EXTRA_INDEX_URL")),
            is_pip: true,
        },
    ];
    sources.extend(uv_files()?.iter().map(uv_source));
    sources.push(Source {
        default: in_pip_files(pip_files, "index-url"),
        extra: words(in_pip_files(pip_files, "extra-index-url")),
        is_pip: true,
    });
    Ok(sources)
}

fn words(text: Option<String>) -> Vec<String> {
    let text = text.unwrap_or_default();
    text.split_whitespace().map(String::from).collect()
}

fn in_home(path: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(path))
}

fn in_user_config(path: &str) -> Option<PathBuf> {
    let folder = match variable("XDG_CONFIG_HOME") {
        Some(folder) => PathBuf::from(folder),
        None => in_home(".config")?,
    };
    Some(folder.join(path))
}

/// One of pip's settings, from its variable or else from its files.
fn pip_setting(pip_files: &[Ini], key: &str) -> Option<String> {
    let name = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
    variable(&name).or_else(|| in_pip_files(pip_files, key))
}

fn in_pip_files(pip_files: &[Ini], key: &str) -> Option<String> {
    let with_underscores = key.replace('-', "_");
    for file in pip_files {
        for section in ["install", "global"] {
            for spelling in [key, &with_underscores] {
                if let Some(value) = file.get_from(Some(section), spelling) {
                    return Some(value.to_owned());
                }
            }
        }
    }
    None
}

/// `None` if it cannot be opened. One that is not text is refused, since it may name a private index.
fn read_settings(path: &Path) -> Result<Option<String>> {
    let text = fs::read(path).ok().map(|bytes| text::decode(&bytes));
    text.transpose().map_err(|why| why.in_file(path.display()))
}

/// Highest precedence first.
fn pip_files() -> Result<Vec<Ini>> {
    let named = variable("PIP_CONFIG_FILE");
    if named.as_deref() == Some("/dev/null") {
        return Ok(Vec::new());
    }
    let paths = [
        named.map(PathBuf::from),
        variable("VIRTUAL_ENV").map(|folder| PathBuf::from(folder).join("pip.conf")),
        in_home("Library/Application Support/pip/pip.conf"),
        in_user_config("pip/pip.conf"),
        in_home(".pip/pip.conf"),
        Some("/etc/pip.conf".into()),
        Some("/etc/xdg/pip/pip.conf".into()),
    ];
    let mut files = Vec::new();
    for path in paths.into_iter().flatten() {
        if let Some(text) = read_settings(&path)?
            && let Ok(file) = Ini::load_from_str_opt(&text, python_ini())
        {
            files.push(file);
        }
    }
    Ok(files)
}

/// The nearest project's settings, then the user's, then the system's.
fn uv_files() -> Result<Vec<Table>> {
    if let Some(path) = variable("UV_CONFIG_FILE") {
        return Ok(Vec::from_iter(uv_file(Path::new(&path))?));
    }
    if variable("UV_NO_CONFIG").is_some_and(|value| value != "0" && value != "false") {
        return Ok(Vec::new());
    }
    let project = nearest_uv_project()?;
    let user = match in_user_config("uv/uv.toml") {
        Some(path) => uv_file(&path)?,
        None => None,
    };
    let system = uv_file(Path::new("/etc/uv/uv.toml"))?;
    Ok([project, user, system].into_iter().flatten().collect())
}

fn nearest_uv_project() -> Result<Option<Table>> {
    let here = std::env::current_dir().unwrap_or_default();
    for folder in here.ancestors() {
        for name in ["uv.toml", "pyproject.toml"] {
            if let Some(table) = uv_file(&folder.join(name))? {
                return Ok(Some(table));
            }
        }
    }
    Ok(None)
}

/// uv's settings in a file, if it can be read and has any.
fn uv_file(path: &Path) -> Result<Option<Table>> {
    let text = read_settings(path);
    if path.ends_with("pyproject.toml") {
        return Ok(text
            .ok()
            .flatten()
            .as_deref()
            .and_then(uv_table_in_pyproject));
    }
    let Some(text) = text? else {
        return Ok(None);
    };
    match text.parse::<Table>() {
        Ok(table) => Ok(Some(table)),
        Err(error) => Err(usage(
            format!("{}: {}", path.display(), error.message()),
            "correct uv's configuration, or pass --index-url",
        )),
    }
}

/// A broken pyproject.toml is passed over: it may have nothing to do with uv.
fn uv_table_in_pyproject(text: &str) -> Option<Table> {
    let project: Table = text.parse().ok()?;
    project.get("tool")?.get("uv")?.as_table().cloned()
}

fn uv_source(table: &Table) -> Source {
    let mut source = Source::default();
    for index in uv_list(table, "index") {
        let address = format!("{}={}", text_of(index, "name"), text_of(index, "url"));
        if is_true(index, "default") {
            source.default.get_or_insert(address);
        } else if !is_true(index, "explicit") && text_of(index, "format") != "flat" {
            source.extra.push(address);
        }
    }
    if source.default.is_none()
        && let Some(Value::String(address)) = uv_setting(table, "index-url")
    {
        source.default = Some(address.clone());
    }
    for value in uv_list(table, "extra-index-url") {
        if let Value::String(address) = value {
            source.extra.push(address.clone());
        }
    }
    source
}

/// A setting under `[pip]` overrides the general one.
fn uv_setting<'a>(table: &'a Table, key: &str) -> Option<&'a Value> {
    let for_pip = table.get("pip").and_then(|pip| pip.get(key));
    for_pip.or(table.get(key))
}

fn uv_list<'a>(table: &'a Table, key: &str) -> &'a [Value] {
    match uv_setting(table, key) {
        Some(Value::Array(values)) => values,
        _ => &[],
    }
}

fn text_of<'a>(index: &'a Value, key: &str) -> &'a str {
    index.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn is_true(index: &Value, key: &str) -> bool {
    index.get(key).and_then(Value::as_bool) == Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn off_linux_ssl_cert_file_is_read_even_where_requests_names_it_too() {
        let named = || [None, Some("ca.pem".to_owned())];
        assert_eq!(
            authorities(named(), Some("ca.pem".into()), false),
            [Path::new("ca.pem")]
        );
        assert!(authorities(named(), Some("ca.pem".into()), true).is_empty());
    }
}
