//! The sandbox, the capture of output, and scripts that misbehave.

use serde_json::json;

use crate::support::{
    Engine, Ran, Run, World, assert_sandboxed, fields,
    relay::{Act, Relay},
    sha256, wheel,
};

#[test]
fn a_script_sees_the_whole_sandbox() {
    assert_sandboxed(&World::with("X"), |command| command);
}

#[test]
fn a_result_reads_at_a_glance_and_names_nothing_of_the_host() {
    let world = World::with("X");
    let ran = world
        .probe(&format!("run tiny@1.0 --script p.py {}", world.marked()))
        .exits(0)
        .never_says("\x1b");
    let volatile = vec![
        (r"3\.12\.\d+, linux/\w+, local base \w+", "[base]"),
        (r"-\w{12}\.json", "-[id].json"),
    ];
    insta::with_settings!({filters => volatile}, {
        insta::assert_snapshot!(ran.stdout, @r#"
        ● reproduced: tiny 1.0, p
          Tiny is wrong
          matched      {"bug":true,"ok":true,"safe":true}
          runs         3 of 3 identical, exit code 0
            sha256:e935d86c50f664bc1921690713caf8fbb6b786ff9f44d53901c517f633c187b9
          symptoms     bug: seen in 3 of 3 runs
          control      holds
          workaround   works: be careful
          environment  Python [base], 1 package
          record       evidence/tiny/p/1.0-py3.12-[id].json
        "#);
    });
    let record = std::fs::read_to_string(&world.record_paths()[0]).unwrap();
    for private in [
        "127.0.0.1",
        "://",
        "probe-test",
        env!("CARGO_TARGET_TMPDIR"),
    ] {
        assert!(!record.contains(private), "{private}");
    }
    assert_eq!(world.containers(""), [""; 0]);
}

#[test]
fn every_byte_is_hashed_as_written() {
    let record = World::with("X")
        .script(
            "import sys; sys.stdout.buffer.write(bytes(range(256)) * 4096)",
            "--json",
        )
        .exits(0)
        .record();
    let expected = sha256(Vec::from_iter((0..=255).cycle().take(1 << 20)));
    assert_eq!(
        expected,
        "fbbab289f7f94b25736c58be46a994c441fd02552cc6022352e3d86d2fab7c83"
    );
    assert_eq!(
        fields(&record["runs"], &["stdout_sha256"]),
        json!([[expected], [expected], [expected]])
    );
}

#[test]
fn runs_that_differ_are_inconclusive_and_show_where() {
    let ran = World::with("X")
        .script(
            "import time; print('same'); print('now', time.time_ns(), '\\x1b[2J')",
            "",
        )
        .exits(3);
    ran.says("NOT IDENTICAL")
        .says("first differs at line 2")
        .says("--vary")
        .says(r"\x1b[2J")
        .never_says("\x1b");
}

const MISBEHAVES: &str = r#"
import os, signal, time
mode = os.environ["MODE"]
if mode == "crash": raise ValueError("boom")
if mode == "hang": signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)
if mode == "hog": hoard = [bytearray(b"x" * 2**24) for _ in range(1000)]
if mode == "suicide": os.kill(os.getpid(), signal.SIGKILL)
while mode == "printer": print("x" * 4096)
if mode == "json": print('{"calls": null}')
"#;

/// Misbehaving in this way gives no verdict, leaves no container, and keeps the record small.
#[track_caller]
fn blocked(mode: &str, flags: &str, reason: &str) -> Ran {
    let world = World::with("X");
    let flags = format!("--env MODE={mode} --runs 2 {flags} {}", world.marked());
    let ran = world
        .script(MISBEHAVES, &flags)
        .exits(3)
        .says(&format!("blocked ({reason})"))
        .never_says("reproduced");
    assert_eq!(world.containers(""), [""; 0]);
    for path in world.record_paths() {
        assert!(path.metadata().unwrap().len() < 200_000);
    }
    ran
}

#[test]
fn an_exception_is_a_crash() {
    blocked("crash", "--bug 'calls == null'", "crashed").says("ValueError: boom");
}

#[test]
fn a_script_that_kills_itself_is_a_crash() {
    blocked("suicide", "", "crashed").says("exit code 137");
}

#[test]
fn a_hang_that_ignores_sigterm_is_a_timeout() {
    blocked("hang", "--bug 'run.exit_code != 0' --timeout 2", "timeout").says("--timeout");
}

#[test]
fn a_memory_hog_is_out_of_memory() {
    blocked(
        "hog",
        "--bug 'run.exit_code != 0' --memory 64m",
        "out_of_memory",
    )
    .says("--memory");
}

#[test]
fn endless_printing_meets_the_output_limit() {
    blocked("printer", "--bug 'run.exit_code != 0'", "output_limit").says("printing less");
}

#[test]
fn a_silent_script_has_no_observation() {
    blocked("silent", "--bug 'calls == null'", "no_observation").says("json.dumps");
}

#[test]
fn a_misspelt_name_in_a_claim_gets_a_suggestion() {
    blocked("json", "--bug 'cals == null'", "claim_error").says("did you mean `calls`");
}

#[test]
fn a_failed_control_blocks_the_verdict() {
    blocked(
        "json",
        "--bug 'calls == null' --control false",
        "control_failed",
    )
    .says("`false` is false");
}

#[test]
fn the_expected_exception_reproduces() {
    let flags = "--env MODE=crash --runs 1 --fails-with 'ValueError: boom' --expect reproduced";
    World::with("X")
        .script(MISBEHAVES, flags)
        .exits(0)
        .never_says("control");
}

#[test]
fn another_exception_than_the_expected_one_is_a_crash() {
    let flags = "--env MODE=crash --runs 1 --fails-with KeyError --expect reproduced";
    World::with("X")
        .script(MISBEHAVES, flags)
        .exits(1)
        .says("blocked (crashed)");
}

#[test]
fn spawners_hoarders_and_lingering_children_end_within_their_limits() {
    let script = r#"
import errno, json, os, time
seen = {"children": 0}
try:
    with open("/tmp/fill", "wb", buffering=0) as file:
        while True: file.write(bytes(2**20))
except OSError as error:
    seen["tmp"] = [errno.errorcode[error.errno], os.path.getsize("/tmp/fill") >> 20]
try:
    while True:
        if os.fork() == 0:
            os.setsid(); time.sleep(600)
        seen["children"] += 1
except BlockingIOError:
    print(json.dumps(seen))
"#;
    let record = World::with("X")
        .script(script, "--runs 1 --pids 20 --tmp 8m --json")
        .exits(0)
        .record();
    assert_eq!(
        record["observation"],
        json!({"children": 18, "tmp": ["ENOSPC", 8]})
    );
}

#[test]
fn pythons_own_json_reaches_the_claims_and_the_record() {
    let script = "import json; print('noise'); \
        print(json.dumps({'nan': float('nan'), 'big': 10**30, 'f': 0.1 + 0.2}, indent=2))";
    let record = World::with("X")
        .script(script, "--runs 1 --bug 'nan != nan && big > 1e29' --json")
        .exits(0)
        .record();
    assert_eq!(record["outcome"], "reproduced");
    assert_eq!(
        record["observation"],
        json!({"nan": "$float:NaN", "big": format!("$int:1{:030}", 0), "f": 0.1 + 0.2})
    );
}

fn run_through(world: &World, relay: Relay) -> Ran {
    world
        .command("run tiny@1.0 --script p.py --runs 1 --json")
        .env("DOCKER_HOST", relay.host())
        .ran()
}

#[test]
fn a_dropped_limit_is_recorded() {
    let world = World::with("X");
    let record = run_through(&world, Relay::dropping(&["PidsLimit", "CpuQuota"]))
        .exits(0)
        .says("did not apply")
        .record();
    assert_eq!(
        (
            &record["sandbox"]["not_applied"],
            &record["sandbox"]["pids"]
        ),
        (&json!(["cpus", "pids"]), &json!(null))
    );
    assert_eq!(world.record_paths().len(), 1);
}

#[test]
fn missing_isolation_stops_the_run() {
    let world = World::with("X");
    run_through(&world, Relay::dropping(&["ReadonlyRootfs", "CapDrop"]))
        .exits(4)
        .says("no capabilities, a read-only root, so nothing was run");
    assert!(world.record_paths().is_empty());
}

#[test]
fn a_timeout_under_load_is_repeated_alone() {
    let world = World::with("X");
    // The first containers are given a script that outlasts the limit, as load would.
    let slowed = std::sync::atomic::AtomicU32::new(0);
    let relay = Relay::start(move |bytes| {
        if let Some(at) = memchr::memmem::find(bytes, b"NAP=0")
            .filter(|_| slowed.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < 2)
        {
            bytes[at + 4] = b'9';
        }
        Act::Pass
    });
    world.write(
        "s.py",
        "import os, time; time.sleep(int(os.environ['NAP']) * 100)",
    );
    let ran = world
        .command("run tiny@1.0 --script s.py --env NAP=0 --timeout 5 --runs 2 --jobs 2 --json")
        .env("DOCKER_HOST", relay.host())
        .ran();
    let record = ran.exits(0).record();
    assert_eq!(
        (&record["outcome"], &record["runs_repeated_alone"]),
        (&json!("observed"), &json!(2))
    );
}

#[test]
fn a_wheel_cannot_write_outside_its_folder() {
    let world = World::with("X");
    world
        .probe("run tiny@1.0 --script p.py --runs 1 --no-save")
        .exits(0);
    world.index.add(wheel(
        "tiny",
        "2.0",
        "BUG = True",
        &[],
        &[("../../../../../fixture/probe.py", b"print(1)")],
    ));
    let record = world
        .probe("run tiny@2.0 --script p.py --json")
        .exits(3)
        .says("would land outside its folder")
        .record();
    assert_eq!(
        (
            &record["blocked"]["reason"],
            &record["image"],
            &record["runs"]
        ),
        (&json!("build_failed"), &json!(null), &json!([]))
    );
}

#[test]
fn shell_opens_the_same_sandbox_and_passes_on_input_and_exit_code() {
    let world = World::with("X");
    let command = "shell tiny@1.0 -- sh -c 'id -u; \
        cat /opt/probe/lib/*/site-packages/tiny.py -; touch /x; exit 7'";
    let ran = world
        .command(command)
        .stdin(std::fs::File::open(world.path("p.py")).unwrap())
        .ran()
        .exits(7)
        .says("Read-only");
    assert!(ran.stdout.starts_with("65532\nBUG = True# /// script"));
    assert!(world.record_paths().is_empty());
}

fn sweep_on_a_terminal(variables: &[(&str, &str)]) -> Ran {
    let world = World::with("X.");
    let line = format!(
        "--quiet --return --command 'stty cols 100; \
         {} sweep tiny --script p.py --runs 1' /dev/null",
        env!("CARGO_BIN_EXE_probe")
    );

    world
        .command_of("script", &line)
        .env("TERM", "xterm")
        .env_remove("NO_COLOR")
        .envs(variables.iter().copied())
        .ran()
        .exits(0)
}

#[test]
fn a_terminal_gets_bars_and_colour() {
    sweep_on_a_terminal(&[])
        .says("0/2")
        .says("1.0 ·")
        .says("\x1b[31m")
        .never_says("[1/2]");
}

#[test]
fn no_color_keeps_colour_off_a_terminal() {
    sweep_on_a_terminal(&[("NO_COLOR", "1")])
        .says("● reproduced")
        .never_says("\x1b[31m");
}

#[test]
fn shell_on_a_terminal_is_interactive() {
    let world = World::with("X");
    let line = format!(
        "--quiet --return --command '{} shell tiny' /dev/null",
        Engine::current().binary().display()
    );
    let mut script = world
        .command_of("script", &line)
        .stdin(std::process::Stdio::piped())
        .background();
    // Held open: an end of input would reach the shell before the command does.
    let mut keyboard = script.stdin.take().unwrap();
    std::io::Write::write_all(&mut keyboard, b"tty; echo $((6 * 7)); exit 5\n").unwrap();
    Ran::from(script.wait_with_output().unwrap())
        .exits(5)
        .says(if Engine::current() == Engine::Docker {
            "/dev/pts/0"
        } else {
            "/dev/console"
        })
        .says("42");
}

#[test]
fn namespaces_and_other_personalities_are_refused() {
    let script = r#"
import ctypes, json, os
libc, new_user = ctypes.CDLL(None, use_errno=True), 0x10000000
clone = {"x86_64": 56, "aarch64": 220}[os.uname().machine]
print(json.dumps({
    "clone": [libc.syscall(clone, new_user | 17, 0, 0, 0, 0), ctypes.get_errno()],
    "clone3": libc.syscall(435, (ctypes.c_uint64 * 8)(new_user), 64),
    "unshare": [libc.unshare(new_user), ctypes.get_errno()],
    "personality": libc.personality(0x40000),
}))
"#;
    let record = World::with("X")
        .script(script, "--runs 1 --json")
        .exits(0)
        .record();
    assert_eq!(
        record["observation"],
        json!({"clone": [-1, 1], "clone3": -1, "unshare": [-1, 1], "personality": -1})
    );
}

#[test]
fn no_open_file_of_the_host_reaches_a_script() {
    let world = World::with("X");
    world.write(
        "s.py",
        "import os; print('seven', os.path.exists('/proc/self/fd/7'))",
    );
    let line = format!(
        "{} run tiny --script s.py --runs 1 7<p.py",
        Engine::current().binary().display()
    );
    world
        .command_of("sh", "-c")
        .arg(line)
        .ran()
        .exits(0)
        .says("seven False");
}

#[test]
fn loopback_pools_and_named_streams_work() {
    let script = "import multiprocessing, socket\n\
        server = socket.create_server(('localhost', 80)); socket.create_connection(('localhost', 80))\n\
        print('sum', sum(multiprocessing.Pool(2).map(abs, [-1, -2])), file=open('/dev/stdout', 'w'), flush=True)";
    World::with("X")
        .script(script, "--runs 1")
        .exits(0)
        .says("sum 3");
}

#[test]
fn nothing_in_tmp_can_be_run() {
    let script = "import os; print('noexec', bool(os.statvfs('/tmp').f_flag & os.ST_NOEXEC))";
    World::with("X")
        .script(script, "--runs 1")
        .exits(0)
        .says("noexec True");
}

#[test]
fn of_two_wheels_that_write_one_path_the_later_wins() {
    let world = World::with("");
    world.index.add(wheel(
        "tiny",
        "1.0",
        "",
        &["aaa"],
        &[("shared.py", b"BY = 'tiny'")],
    ));
    world.index.add(wheel(
        "aaa",
        "1.0",
        "",
        &[],
        &[("shared.py", b"BY = 'aaa'")],
    ));
    world
        .script("import shared; print('by', shared.BY)", "--runs 1")
        .exits(0)
        .says("by tiny");
}

crate::also_on_native!(
    a_script_sees_the_whole_sandbox,
    every_byte_is_hashed_as_written,
    an_exception_is_a_crash,
    a_script_that_kills_itself_is_a_crash,
    a_hang_that_ignores_sigterm_is_a_timeout,
    a_memory_hog_is_out_of_memory,
    endless_printing_meets_the_output_limit,
    spawners_hoarders_and_lingering_children_end_within_their_limits,
    a_wheel_cannot_write_outside_its_folder,
    shell_opens_the_same_sandbox_and_passes_on_input_and_exit_code,
    shell_on_a_terminal_is_interactive,
    namespaces_and_other_personalities_are_refused,
    no_open_file_of_the_host_reaches_a_script,
    loopback_pools_and_named_streams_work,
    nothing_in_tmp_can_be_run,
    of_two_wheels_that_write_one_path_the_later_wins,
);
