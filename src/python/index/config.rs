//! Which indexes to use, from the flag or from uv's and pip's own configuration.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use toml::{Table, Value};
use url::Url;

use crate::host::http::{Login, Settings};
use crate::host::system::variable;
use crate::model::failure::usage;

#[derive(Default)]
pub struct Config {
    /// Searched before the default one.
    pub extra: Vec<Url>,
    /// `None` leaves it to uv's built-in choice.
    pub default: Option<Url>,
    /// pip pools all indexes; uv stops at the first that has the package.
    pub pooled: bool,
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
        let pip_files = pip_files();
        let in_pip_files = |key: &str| {
            pip_files.iter().find_map(|file| {
                let in_section = |section| {
                    file.get_from(Some(section), key)
                        .or(file.get_from(Some(section), &key.replace('-', "_")))
                };
                in_section("install")
                    .or(in_section("global"))
                    .map(String::from)
            })
        };
        let of_pip = |key: &str| {
            variable(&format!("PIP_{}", key.to_uppercase().replace('-', "_")))
                .or_else(|| in_pip_files(key))
        };
        let mut config = Self::default();
        // The TLS library reads SSL_CERT_FILE itself.
        let authorities = [of_pip("cert"), variable("REQUESTS_CA_BUNDLE")]
            .into_iter()
            .flatten();
        config.http.authorities = authorities
            .filter(|it| Some(it) != variable("SSL_CERT_FILE").as_ref())
            .map(PathBuf::from)
            .collect();
        config.http.client_certificate = variable("SSL_CLIENT_CERT")
            .or_else(|| of_pip("client-cert"))
            .map(PathBuf::from);
        config.http.proxy = of_pip("proxy");

        let words = |text: Option<String>| {
            Vec::from_iter(
                text.unwrap_or_default()
                    .split_whitespace()
                    .map(String::from),
            )
        };
        let mut sources = vec![Source {
            default: flag.map(String::from),
            ..Source::default()
        }];
        if flag.is_none() {
            sources.push(Source {
                default: variable("UV_DEFAULT_INDEX").or_else(|| variable("UV_INDEX_URL")),
                extra: [
                    words(variable("UV_INDEX")),
                    words(variable("UV_EXTRA_INDEX_URL")),
                ]
                .concat(),
                is_pip: false,
            });
            sources.push(Source {
                default: variable("PIP_INDEX_URL"),
                extra: words(variable("PIP_EXTRA_INDEX_URL")),
                is_pip: true,
            });
            sources.extend(uv_files()?.iter().map(uv_source));
            sources.push(Source {
                default: in_pip_files("index-url"),
                extra: words(in_pip_files("extra-index-url")),
                is_pip: true,
            });
        }
        if let Some(address) = sources.iter().find_map(|source| source.default.as_ref()) {
            config.default = Some(config.address(address)?);
        }
        if let Some(source) = sources.iter().find(|source| !source.extra.is_empty()) {
            config.extra = source
                .extra
                .iter()
                .map(|it| config.address(it))
                .collect::<Result<_>>()?;
            config.pooled = source.is_pip;
        }
        Ok(config)
    }

    /// Parses an index's address, and moves its login into the HTTP settings.
    pub fn address(&mut self, text: &str) -> Result<Url> {
        let named = text
            .split_once('=')
            .filter(|(name, _)| !name.contains([':', '/']));
        let (name, text) = named.unwrap_or(("", text));
        let url = Url::parse(&format!("{}/", text.trim().trim_end_matches('/'))).ok();
        // The text is not repeated: it may hold a password.
        let mut url = url.filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| {
            usage(
                "the index's address is not an http or https URL",
                "write it as https://host/simple, in --index-url or uv's or pip's configuration",
            )
        })?;
        let prefix = format!(
            "UV_INDEX_{}",
            name.to_uppercase()
                .replace(|it: char| !it.is_ascii_alphanumeric(), "_")
        );
        let (user, password) = (
            variable(&format!("{prefix}_USERNAME")),
            variable(&format!("{prefix}_PASSWORD")),
        );
        if user.is_some() || password.is_some() {
            self.http.logins.push(Login {
                origin: url.origin(),
                user: user.unwrap_or_default(),
                password,
            });
        }
        self.http.logins.extend(Login::take_from(&mut url));
        Ok(url)
    }
}

fn user_config_folder() -> Option<PathBuf> {
    variable("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".config")))
}

/// Highest precedence first.
fn pip_files() -> Vec<ini::Ini> {
    let named = variable("PIP_CONFIG_FILE");
    if named.as_deref() == Some("/dev/null") {
        return Vec::new();
    }
    let in_home = |path| Some(std::env::home_dir()?.join(path));
    let paths = [
        named.map(PathBuf::from),
        variable("VIRTUAL_ENV").map(|it| PathBuf::from(it).join("pip.conf")),
        in_home("Library/Application Support/pip/pip.conf"),
        user_config_folder().map(|it| it.join("pip/pip.conf")),
        in_home(".pip/pip.conf"),
        Some("/etc/pip.conf".into()),
        Some("/etc/xdg/pip/pip.conf".into()),
    ];
    let read = |path| {
        ini::Ini::load_from_str_opt(
            &fs::read_to_string(path).ok()?,
            crate::python::wheel::python_ini(),
        )
        .ok()
    };
    paths.into_iter().flatten().filter_map(read).collect()
}

/// The nearest project's settings, then the user's, then the system's.
fn uv_files() -> Result<Vec<Table>> {
    let read = |path: PathBuf| -> Option<Result<Table>> {
        let table = fs::read_to_string(&path).ok()?.parse::<Table>();
        if path.ends_with("pyproject.toml") {
            return table
                .ok()?
                .get("tool")?
                .get("uv")?
                .as_table()
                .cloned()
                .map(Ok);
        }
        Some(table.map_err(|error| {
            usage(
                format!("{}: {}", path.display(), error.message()),
                "correct uv's configuration, or pass --index-url",
            )
        }))
    };
    if let Some(path) = variable("UV_CONFIG_FILE") {
        return read(path.into()).into_iter().collect();
    }
    if variable("UV_NO_CONFIG").is_some_and(|it| !["0", "false"].contains(&it.as_str())) {
        return Ok(Vec::new());
    }
    let here = std::env::current_dir().unwrap_or_default();
    let project = here
        .ancestors()
        .flat_map(|folder| ["uv.toml", "pyproject.toml"].map(|name| folder.join(name)))
        .find_map(read);
    let user = user_config_folder().and_then(|it| read(it.join("uv/uv.toml")));
    [project, user, read("/etc/uv/uv.toml".into())]
        .into_iter()
        .flatten()
        .collect()
}

fn uv_source(table: &Table) -> Source {
    let setting = |key: &str| {
        table
            .get("pip")
            .and_then(|pip| pip.get(key))
            .or_else(|| table.get(key))
    };
    let list = |key: &str| setting(key).and_then(Value::as_array).into_iter().flatten();
    let mut source = Source::default();
    for index in list("index") {
        let text = |key| index.get(key).and_then(Value::as_str).unwrap_or_default();
        let is = |key| index.get(key).and_then(Value::as_bool) == Some(true);
        let address = format!("{}={}", text("name"), text("url"));
        if is("default") {
            source.default.get_or_insert(address);
        } else if !is("explicit") && text("format") != "flat" {
            source.extra.push(address);
        }
    }
    source.default = source
        .default
        .or_else(|| Some(setting("index-url")?.as_str()?.to_owned()));
    source.extra.extend(
        list("extra-index-url")
            .filter_map(Value::as_str)
            .map(String::from),
    );
    source
}
