//! What has to hold on every engine and base.

use std::process::Command;

use serde_json::{Value, json};

use super::{
    engine::Engine,
    process::{Ran, Run},
    world::World,
};

/// Runs a script on tiny 1.0 that reports what it can see and do.
pub fn assert_sandboxed(world: &World, adjust: impl FnOnce(&mut Command) -> &mut Command) {
    world.write("inside.py", include_str!("inside.py"));
    let mut command = world.command("run tiny@1.0 --script inside.py --env OWN=1 --json");
    let record = adjust(
        command
            .env("SECRET", "host-secret")
            .env("ftp_proxy", "host-secret"),
    )
    .ran()
    .exits(0)
    .record();
    let mut expected = json!({
        "interfaces": ["lo"], "user": [65532, 65532], "capabilities": [0, 0, 0],
        "no_new_privileges": "1",
        "read_only_root": true, "writable": ["/tmp"], "tmp": ["0o1777", 64 << 20],
        "memory": "1073741824", "pids": "128", "cpu": "100000", "core": [0, 0],
        "env": ["HOME", "LANG", "OWN", "PATH"], "leaked": false, "shell": "/tmp\n",
    });
    let mut not_applied = json!([]);
    if Engine::current() != Engine::Docker {
        // The one more is bubblewrap's.
        expected["pids"] = "129".into();
    }
    if Engine::current().changes_user() || record["sandbox"]["held_by"].is_object() {
        assert_eq!(
            record["sandbox"]["held_by"],
            json!({"memory": "polling", "pids": "rlimit"})
        );
        not_applied = json!(["cpus"]);
        for limit in ["memory", "pids", "cpu"] {
            expected[limit] = Value::Null;
        }
    }
    assert_eq!(record["observation"], expected);
    // Each run could create /tmp/written, so none saw another's container.
    assert_eq!(
        (&record["identical"], &record["sandbox"]["not_applied"]),
        (&json!(true), &not_applied)
    );
}

/// Varies the time zone and the locale of a script on tiny 1.0.
pub fn assert_factors_take_effect(world: &World, probe: impl Fn(&str) -> Ran) {
    let script = "import json, locale, time\n\
        print(json.dumps({'seen': [time.localtime(0).tm_gmtoff // 60, \
        locale.getpreferredencoding().lower()]}))";
    world.write("vary.py", script);
    let run = "run tiny@1.0 --script vary.py --runs 1 --bug 'seen[0] > 0'";
    let varied = probe(&format!("{run} --vary timezone,locale --json"))
        .exits(0)
        .json();
    let records = varied["records"].as_array().unwrap();
    let seen = |records: &[Value], at: usize| -> Value {
        records
            .iter()
            .map(|record| record["observation"]["seen"][at].clone())
            .collect()
    };
    assert_eq!(seen(&records[1..6], 0), json!([0, -300, 345, 840, -720]));
    assert_eq!(
        seen(&records[6..], 1),
        json!(["utf-8", "utf-8", "ansi_x3.4-1968"])
    );
    assert_eq!(varied["factors"], json!(["timezone"]));
}
