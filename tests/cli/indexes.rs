//! Indexes as users have them.

use std::process::Command;

use crate::support::{
    Run, World,
    servers::{Server, closed_port},
    sha256, tiny,
};

/// Reads the index and no more, with none of this machine's own settings.
fn plan(world: &World) -> Command {
    let mut command = world.command("sweep tiny --script p.py --plan");
    for (name, _) in std::env::vars().filter(|(name, _)| {
        name.starts_with("UV_")
            || name.starts_with("PIP_")
            || name.to_lowercase().ends_with("_proxy")
    }) {
        command.env_remove(name);
    }
    command
        .env("HOME", world.path("home"))
        .env("XDG_CONFIG_HOME", world.path("home/.config"));
    command
}

#[test]
fn uvs_and_pips_settings_name_the_index() {
    let world = World::with("X");
    let url = world.index.url();
    for variable in ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"] {
        plan(&world)
            .env_remove("PROBE_INDEX_URL")
            .env(variable, &url)
            .ran()
            .exits(0)
            .says("tiny 1.0");
    }
    let files = [
        (
            "home/.config/pip/pip.conf",
            format!("[global]\r\nindex-url = {url}\r\n"),
        ),
        (
            "home/.pip/pip.conf",
            format!(
                "[global]\nindex_url = {url}/empty\nextra-index-url =\n    {url}/none\n    {url}\n"
            ),
        ),
        (
            "home/.config/uv/uv.toml",
            format!("[[index]]\nurl = '{url}'\ndefault = true"),
        ),
        (
            "pyproject.toml",
            format!("[tool.uv.pip]\nindex-url = '{url}/'"),
        ),
    ];
    for (path, text) in files {
        world.write(path, text);
        plan(&world)
            .env_remove("PROBE_INDEX_URL")
            .ran()
            .exits(0)
            .says("tiny 1.0");
        std::fs::remove_file(world.path(path)).unwrap();
    }
}

#[test]
fn a_login_is_used_and_never_printed_or_stored() {
    let world = World::with("X");
    world.index.state().login = Some("Basic dXNlcjpzZXNAbWU=".into());
    let with = |password: &str| {
        world
            .index
            .url()
            .replace("//", &format!("//user:{password}@"))
    };
    world
        .command("run tiny --script p.py --runs 1 --json --verbose")
        .env("PROBE_INDEX_URL", with("ses%40me"))
        .ran()
        .exits(0)
        .never_says("ses%40me")
        .never_says("ses@me");
    world
        .command("run --help")
        .env("PROBE_INDEX_URL", with("hunter2"))
        .ran()
        .exits(0)
        .never_says("hunter2");
    plan(&world)
        .env("PROBE_INDEX_URL", with("hunter2"))
        .ran()
        .exits(4)
        .says("401")
        .says("login")
        .never_says("hunter2");
    let named = [
        ("UV_DEFAULT_INDEX", format!("my-own={}", world.index.url())),
        ("UV_INDEX_MY_OWN_USERNAME", "user".into()),
        ("UV_INDEX_MY_OWN_PASSWORD", "ses@me".into()),
    ];
    plan(&world)
        .env_remove("PROBE_INDEX_URL")
        .envs(named)
        .ran()
        .exits(0);
    world.write(
        "home/.netrc",
        "machine 127.0.0.1 login user password ses@me\n",
    );
    plan(&world).ran().exits(0);
}

#[test]
fn a_bare_html_mirror_works_but_cannot_give_dates() {
    let world = World::with("X");
    world.index.state().bare_html = true;
    let record = world
        .probe("run tiny --script p.py --runs 1 --json")
        .exits(0)
        .record();
    assert_eq!(record["lock"][0]["sha256"], sha256(tiny("1.0", 'X').bytes));
    world
        .probe("run tiny --script p.py --as-of release")
        .exits(2)
        .says("no upload times");
    world
        .probe("run tiny --script p.py --as-of 2024-01-01 --with other")
        .exits(3)
        .says("unresolvable");
    world
        .index
        .add(crate::support::wheel("other", "1.0", "", &[], &[]));
    world
        .probe("run tiny --script p.py --as-of 2024-01-01 --with other")
        .exits(2)
        .says("no upload times for other");
}

#[test]
fn a_busy_index_is_retried() {
    let world = World::with("X");
    world.index.state().statuses.extend([429, 503, 500]);
    plan(&world).ran().exits(0).says("tiny 1.0");
    assert_eq!(world.index.state().requests.len(), 4);
}

#[test]
fn a_proxy_is_used() {
    let world = World::with("X");
    let behind = format!("http://127.0.0.1:{}/simple", closed_port());
    plan(&world)
        .env("PROBE_INDEX_URL", &behind)
        .env(
            "HTTP_PROXY",
            format!("http://127.0.0.1:{}", world.index.port),
        )
        .ran()
        .exits(0);
    assert_eq!(world.index.state().requests, [format!("{behind}/tiny/")]);
}

#[test]
fn a_private_authority_is_trusted_once_it_is_named() {
    let world = World::with("X");
    let front = Server::tls(&world, world.index.port, "anyone");
    let url = format!("https://127.0.0.1:{}/simple", front.port);
    plan(&world)
        .env("PROBE_INDEX_URL", &url)
        .ran()
        .exits(4)
        .says("SSL_CERT_FILE");
    for variable in ["SSL_CERT_FILE", "PIP_CERT"] {
        plan(&world)
            .env("PROBE_INDEX_URL", &url)
            .env(variable, world.path("tls/ca.pem"))
            .ran()
            .exits(0);
    }
}
