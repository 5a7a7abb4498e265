//! Indexes as users have them.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Command;

use crate::support::{
    Ran, Run, World,
    servers::{Server, closed_port},
    sha256, tiny, wheel,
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

fn assert_variable_names_the_index(variable: &str) {
    let world = World::with("X");
    plan(&world)
        .env_remove("PROBE_INDEX_URL")
        .env(variable, world.index.url())
        .ran()
        .exits(0)
        .says("tiny 1.0");
}

#[test]
fn uv_default_index_names_the_index() {
    assert_variable_names_the_index("UV_DEFAULT_INDEX");
}

#[test]
fn uv_index_url_names_the_index() {
    assert_variable_names_the_index("UV_INDEX_URL");
}

#[test]
fn pip_index_url_names_the_index() {
    assert_variable_names_the_index("PIP_INDEX_URL");
}

/// `{url}` in `text` stands for the index.
fn assert_file_names_the_index(path: &str, text: &str) {
    let world = World::with("X");
    world.write(path, text.replace("{url}", &world.index.url()));
    plan(&world)
        .env_remove("PROBE_INDEX_URL")
        .ran()
        .exits(0)
        .says("tiny 1.0");
}

#[test]
fn a_pip_conf_with_windows_line_ends_names_the_index() {
    assert_file_names_the_index(
        "home/.config/pip/pip.conf",
        "[global]\r\nindex-url = {url}\r\n",
    );
}

#[test]
fn a_legacy_pip_conf_names_extra_indexes() {
    assert_file_names_the_index(
        "home/.pip/pip.conf",
        "[global]\nindex_url = {url}/empty\nextra-index-url =\n    {url}/none\n    {url}\n",
    );
}

#[test]
fn a_uv_toml_names_the_index() {
    assert_file_names_the_index(
        "home/.config/uv/uv.toml",
        "[[index]]\nurl = '{url}'\ndefault = true",
    );
}

#[test]
fn a_pyproject_names_the_index() {
    assert_file_names_the_index("pyproject.toml", "[tool.uv.pip]\nindex-url = '{url}/'");
}

/// The index wants `user` and `ses@me`.
fn behind_a_login() -> World {
    let world = World::with("X");
    world.index.state().login = Some("Basic dXNlcjpzZXNAbWU=".into());
    world
}

fn url_with(world: &World, password: &str) -> String {
    world
        .index
        .url()
        .replace("//", &format!("//user:{password}@"))
}

#[test]
fn a_login_is_used_and_never_printed_or_stored() {
    let world = behind_a_login();
    world
        .command("run tiny --script p.py --runs 1 --json --verbose")
        .env("PROBE_INDEX_URL", url_with(&world, "ses%40me"))
        .ran()
        .exits(0)
        .never_says("ses%40me")
        .never_says("ses@me");
}

#[test]
fn help_never_prints_a_login() {
    let world = behind_a_login();
    world
        .command("run --help")
        .env("PROBE_INDEX_URL", url_with(&world, "hunter2"))
        .ran()
        .exits(0)
        .never_says("hunter2");
}

#[test]
fn a_wrong_login_is_reported_but_not_printed() {
    let world = behind_a_login();
    plan(&world)
        .env("PROBE_INDEX_URL", url_with(&world, "hunter2"))
        .ran()
        .exits(4)
        .says("401")
        .says("login")
        .never_says("hunter2");
}

#[test]
fn a_named_index_takes_its_login_from_uvs_variables() {
    let world = behind_a_login();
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
}

#[test]
fn a_login_is_read_from_netrc() {
    let world = behind_a_login();
    world.write(
        "home/.netrc",
        "machine 127.0.0.1 login user password ses@me\n",
    );
    plan(&world).ran().exits(0);
}

fn on_a_bare_html_mirror() -> World {
    let world = World::with("X");
    world.index.state().bare_html = true;
    world
}

#[test]
fn a_bare_html_mirror_works() {
    let world = on_a_bare_html_mirror();
    let record = world
        .probe("run tiny --script p.py --runs 1 --json")
        .exits(0)
        .record();
    assert_eq!(record["lock"][0]["sha256"], sha256(tiny("1.0", 'X').bytes));
}

#[test]
fn a_bare_html_mirror_cannot_date_a_release() {
    let world = on_a_bare_html_mirror();
    world
        .probe("run tiny --script p.py --as-of release")
        .exits(2)
        .says("no upload times");
}

#[test]
fn a_package_missing_from_a_bare_html_mirror_is_unresolvable() {
    let world = on_a_bare_html_mirror();
    world
        .probe("run tiny --script p.py --as-of 2024-01-01 --with other")
        .exits(3)
        .says("unresolvable");
}

#[test]
fn a_bare_html_mirror_cannot_date_a_dependency() {
    let world = on_a_bare_html_mirror();
    world.index.add(wheel("other", "1.0", "", &[], &[]));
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

/// Reads the index through TLS from a private authority, which `variable` names if there is one.
fn plan_through_tls(variable: Option<&str>) -> Ran {
    let world = World::with("X");
    let front = Server::tls(&world, world.index.port, "anyone");
    let url = format!("https://127.0.0.1:{}/simple", front.port);
    let mut command = plan(&world);
    if let Some(variable) = variable {
        command.env(variable, world.path("tls/ca.pem"));
    }
    command.env("PROBE_INDEX_URL", url).ran()
}

#[test]
fn a_private_authority_is_not_trusted_unasked() {
    plan_through_tls(None).exits(4).says("SSL_CERT_FILE");
}

#[test]
fn ssl_cert_file_names_a_private_authority() {
    plan_through_tls(Some("SSL_CERT_FILE")).exits(0);
}

#[test]
fn pip_cert_names_a_private_authority() {
    plan_through_tls(Some("PIP_CERT")).exits(0);
}

#[test]
fn an_extra_index_that_answers_403_is_passed_over_with_a_warning() {
    let (world, extra) = (World::with("X"), World::with(""));
    extra.index.state().statuses.push_back(403);
    let mut command = plan(&world);
    command
        .env_remove("PROBE_INDEX_URL")
        .env("PIP_INDEX_URL", world.index.url())
        .env("PIP_EXTRA_INDEX_URL", extra.index.url());
    command
        .ran()
        .exits(0)
        .says("tiny 1.0")
        .says("check its login");
}

#[test]
fn a_projects_folder_of_wheels_is_passed_over_with_a_warning() {
    let world = World::with("X");
    world.write("pyproject.toml", "[[tool.uv.index]]\nurl = './wheels'");
    let mut command = plan(&world);
    command
        .env_remove("PROBE_INDEX_URL")
        .env("PIP_INDEX_URL", world.index.url());
    command.ran().exits(0).says("tiny 1.0").says("is a folder");
}

#[test]
fn an_index_that_does_not_answer_is_said_to_be_slow() {
    let (world, silent) = (World::with(""), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = format!("http://{}/simple", silent.local_addr().unwrap());
    let mut waiting = plan(&world).env("PROBE_INDEX_URL", address).background();
    let first = BufReader::new(waiting.stderr.take().unwrap())
        .lines()
        .next();
    waiting.kill().unwrap();
    waiting.wait().unwrap();
    assert!(first.unwrap().unwrap().contains("is slow"));
}
