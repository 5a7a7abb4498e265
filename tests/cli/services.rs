//! Servers beside a probe.

use crate::support::{World, outcome_of};

fn on_real(target: &str, code: &str, flags: &str) -> String {
    let world = World::with("");
    world.write("s.py", code);
    outcome_of(
        &world
            .real(&format!(
                "run {target} --script s.py --as-of 2026-12-01 --json {flags}"
            ))
            .record(),
    )
}

#[test]
fn redis_is_there_and_empty_in_each_run() {
    let code = "import redis; print(redis.Redis().incr('runs'))";
    assert_eq!(
        on_real("redis@5.2.1", code, "--service redis --should-print 1"),
        "not_reproduced"
    );
}

#[test]
fn any_command_can_serve_and_its_log_is_not_the_output() {
    let world = World::with("X");
    world.write("page", "served");
    let code = "import tiny, urllib.request\nprint(urllib.request.urlopen('http://localhost:9000/page').read().decode())";
    let ran = world.script(code, "--file page --service '9000:sleep 2; python -m http.server 9000' --timeout 2 --should-print served --json");
    assert_eq!(outcome_of(&ran.record()), "not_reproduced");
    ran.never_says("GET /page");
}

#[test]
fn one_that_does_not_start_blocks_the_trial_with_its_log() {
    let ran = World::with("X").script(
        "import tiny",
        "--service '9000:echo no licence; exit 3' --fails-with licence --runs 1",
    );
    ran.exits(3)
        .says("blocked (service_failed)")
        .says("exit code 3")
        .says("  no licence");
}

#[test]
fn a_refused_connection_to_a_usual_port_names_its_service() {
    let code =
        "import tiny\nraise OSError('Error 111 connecting to localhost:6379. Connection refused.')";
    World::with("X")
        .script(code, "--fails-with OSError")
        .says("--service redis");
}

mod slow {
    use super::*;

    #[test]
    fn psycopg2_builds_from_source_and_queries_postgresql() {
        let code = "import psycopg2\ncursor = psycopg2.connect('').cursor()\ncursor.execute('create table t (n int); select 6 * 7')\nprint(*cursor.fetchone())";
        assert_eq!(
            on_real(
                "psycopg2@2.9.10",
                code,
                "--system libpq --service postgresql --should-print 42"
            ),
            "not_reproduced"
        );
    }
}
