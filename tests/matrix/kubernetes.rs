//! Sweeps on a real cluster, by a user who has only the manual's Role.

use std::collections::BTreeSet;
use std::fs;
use std::process::Child;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::machines::{Cluster, Tenant};
use crate::support::{PROBE, Ran, Run, read_json, wait_until, wheel};

/// Two tests share the node's two CPUs.
const SMALL: &str = "--worker-cpus 0.05";
const PASSWORD: &str = "open-sesame";

/// Prints what it can see of the pod. No file of the pod's has to hold the login for it to be found.
const LOOK_AROUND: &str = r#"
import glob, os, socket, time
time.sleep(0.3)
seen = [str(os.environ)]
for path in glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline"):
    try:
        seen.append(open(path).read())
    except OSError:
        pass
print(json.dumps({
    "ok": True, "bug": tiny.BUG, "safe": True,
    "interfaces": [name for _, name in socket.if_nameindex()],
    "login": any("open-" + "sesame" in text for text in seen),
    "settings": [name for name in os.environ if name.startswith(("KUBE", "UV_", "PROBE_", "HTTPS_"))],
    "folders": [path for path in ["/secrets", "/cache", "/var/run/secrets", "/run/secrets"] if os.path.exists(path)],
}))
"#;

/// Its `p.py` ends with [`LOOK_AROUND`].
fn tenant_who_looks_around(history: &str) -> Tenant {
    let tenant = Cluster::get().tenant(history);
    let start = &PROBE[..PROBE.rfind("print(").unwrap()];
    tenant.world.write("p.py", format!("{start}{LOOK_AROUND}"));
    tenant
}

fn values_at(object: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| object[key].clone()).collect()
}

fn finish(sweep: Child) -> Ran {
    sweep.wait_with_output().unwrap().into()
}

fn wait_for_records(tenant: &Tenant, sweep: &mut Child, count: usize) {
    wait_until("records have come", || {
        tenant.world.record_paths().len() >= count || sweep.try_wait().unwrap().is_some()
    });
}

#[track_caller]
fn assert_nothing_is_left(tenant: &Tenant) {
    assert_eq!(tenant.objects("jobs,pods,secrets"), [] as [Value; 0]);
}

/// What must be the same wherever a sweep ran.
fn results(swept: &Value) -> Value {
    let of_record = |record: &Value| {
        let runs = Vec::from_iter(
            record["runs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|run| &run["stdout_sha256"]),
        );
        json!([
            values_at(record, "version outcome experiment lock base"),
            runs
        ])
    };
    json!([
        swept["findings"],
        Vec::from_iter(swept["records"].as_array().unwrap().iter().map(of_record))
    ])
}

#[test]
fn sixty_releases_on_three_workers_give_the_local_findings_though_one_is_deleted() {
    let history = [
        ".".repeat(15),
        "X".repeat(20),
        "!".into(),
        "X".repeat(9),
        ".".repeat(15),
    ]
    .concat();
    let tenant = tenant_who_looks_around(&history);
    let world = &tenant.world;
    world.index.state().login = Some(format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("me:{PASSWORD}"))
    ));
    let index = format!(
        "--index-url {}",
        world
            .index
            .url()
            .replace("//", &format!("//me:{PASSWORD}@"))
    );
    let sweep = format!("tiny --script p.py --json {index}");

    let mut running = tenant.sweep(&format!("{sweep} --workers 3")).background();
    let is_of_first_worker = |path: &std::path::PathBuf| {
        path.file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .starts_with("1.1-")
    };
    wait_until("the first worker is under way", || {
        world.record_paths().iter().any(is_of_first_worker) || running.try_wait().unwrap().is_some()
    });
    let [job] = &tenant.objects("jobs")[..] else {
        panic!("{}", finish(running).stderr);
    };
    assert_eq!(
        tenant.objects("secrets")[0]["metadata"]["ownerReferences"][0]["uid"],
        job["metadata"]["uid"]
    );
    let first = "--selector batch.kubernetes.io/job-completion-index=0";
    let pod = tenant.objects(&format!("pods {first}")).remove(0);
    let name = pod["metadata"]["name"].as_str().unwrap();
    tenant.admin(&format!("exec {name} -- test ! -e /var/run/secrets"));
    assert_eq!(tenant.admin(&format!("logs {name}")).stdout, "");
    tenant
        .admin("get jobs,pods,events --output json")
        .never_says(PASSWORD);
    tenant.admin(&format!("delete pod {name} --wait=false"));
    let on_cluster = finish(running)
        .exits(0)
        .says(&format!("{name} is gone"))
        .never_says(PASSWORD)
        .json();
    assert_nothing_is_left(&tenant);

    let paths = world.record_paths();
    assert_eq!(paths.len(), 60, "no finished trial is made again");
    let here = tenant
        .command(&format!("sweep {sweep} --store here"))
        .ran()
        .exits(0)
        .json();
    assert_eq!(results(&on_cluster), results(&here));
    let range = &on_cluster["findings"][0]["affected"][0];
    assert_eq!(
        values_at(range, "introduced fixed"),
        json!(["1.15", "1.45"])
    );
    for path in &paths {
        assert!(!fs::read_to_string(path).unwrap().contains(PASSWORD));
    }
    let record = &on_cluster["records"][20];
    assert_eq!(
        values_at(&record["observation"], "interfaces login settings folders"),
        json!([["lo"], false, [], []])
    );
    let sandbox = &record["sandbox"];
    assert_eq!(
        sandbox["held_by"],
        json!({"memory": "polling", "pids": "rlimit"})
    );
    assert!(
        sandbox["not_applied"]
            .as_array()
            .unwrap()
            .contains(&json!("cpus"))
    );
    let path = on_cluster["paths"][20].as_str().unwrap();
    let repeated = tenant
        .command(&format!("verify {path} --json {index}"))
        .ran()
        .exits(0)
        .record();
    assert_eq!(repeated["outputs"], record["outputs"]);
}

#[test]
fn the_real_click_bug_has_its_range() {
    let tenant = Cluster::get().tenant("");
    let sweep = format!(
        "click@8.2.1..8.3.2 --probe optional-flag-value --as-of 2026-12-01 --json --workers 2 {SMALL}"
    );
    let swept = tenant
        .sweep(&sweep)
        .env_remove("PROBE_INDEX_URL")
        .ran()
        .exits(0)
        .json();
    assert_eq!(
        values_at(&swept["findings"][0]["affected"][0], "introduced fixed"),
        json!(["8.3.0", "8.3.2"])
    );
    assert_nothing_is_left(&tenant);
}

#[test]
fn ctrl_c_removes_the_job_and_keeps_the_records() {
    let tenant = tenant_who_looks_around(&"X".repeat(40));
    let mut running = tenant
        .sweep(&format!("tiny --script p.py --workers 1 {SMALL}"))
        .background();
    wait_for_records(&tenant, &mut running, 1);
    kill_process(Pid::from_child(&running), Signal::INT).unwrap();
    finish(running).exits(130);
    assert_nothing_is_left(&tenant);
    assert!((1..40).contains(&tenant.world.record_paths().len()));
}

#[test]
fn an_evicted_worker_is_replaced() {
    let tenant = tenant_who_looks_around("XXXXXX......");
    let sweep = format!("tiny --script p.py --json --workers 1 {SMALL}");
    let mut running = tenant.sweep(&sweep).background();
    wait_for_records(&tenant, &mut running, 1);
    let pod = tenant.objects("pods").remove(0);
    let name = pod["metadata"]["name"].as_str().unwrap();
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    tenant.admin(&format!(
        "create --raw /api/v1/namespaces/{}/pods/{name}/eviction --filename - <<'END'\n{eviction}\nEND",
        tenant.namespace
    ));
    let swept = finish(running)
        .exits(0)
        .says(&format!("{name} is gone"))
        .json();
    assert_eq!(swept["findings"][0]["affected"][0]["fixed"], "1.6");
    assert_eq!(tenant.world.record_paths().len(), 12);
    assert_nothing_is_left(&tenant);
}

#[test]
fn a_job_whose_client_died_ends_and_the_same_command_carries_on() {
    let tenant = tenant_who_looks_around("XXXXXXXXXX..........");
    let sweep = format!("tiny --script p.py --json --workers 1 {SMALL}");
    let mut running = tenant.sweep(&sweep).background();
    wait_for_records(&tenant, &mut running, 3);
    running.kill().unwrap();
    running.wait().unwrap();
    let kept = tenant.world.record_paths().len();
    assert_eq!(tenant.objects("jobs").len(), 1);

    let swept = tenant.sweep(&sweep).ran().exits(0).json();
    assert!((3..20).contains(&kept));
    assert_eq!(
        (&swept["reused"], tenant.world.record_paths().len()),
        (&json!(kept), 20)
    );
    wait_until("the first Job has gone", || {
        tenant.objects("jobs,pods,secrets").is_empty()
    });
}

#[test]
fn workers_take_turns_under_a_quota_and_the_last_crosses_the_bound() {
    let tenant = Cluster::get().tenant("");
    for (version, has_bug) in [("1.0", "False"), ("1.1", "True")] {
        let needs = format!("helper=={version}");
        tenant
            .world
            .index
            .add(wheel("helper", version, "", &[], &[]));
        tenant.world.index.add(wheel(
            "tiny",
            version,
            &format!("BUG = {has_bug}"),
            &[&needs],
            &[],
        ));
    }
    tenant.admin("create quota few --hard pods=1");
    tenant.admin("wait quota/few --for 'jsonpath={.status.hard.pods}=1'");
    let sweep = format!("tiny --script p.py --json --workers 2 {SMALL}");
    let swept = tenant
        .sweep(&sweep)
        .ran()
        .exits(0)
        .says("exceeded quota")
        .json();
    assert_eq!(swept["findings"][0]["affected"][0]["introduced"], "1.1");
    let records = tenant
        .world
        .record_paths()
        .into_iter()
        .map(|path| read_json(&path));
    let purposes = BTreeSet::from_iter(records.map(|record| record["study"]["kind"].to_string()));
    assert_eq!(Vec::from_iter(purposes), ["\"cross\"", "null"]);
}

#[test]
fn privileged_workers_give_a_script_no_more_than_others_do() {
    let tenant = tenant_who_looks_around("X");
    let sweep = format!("tiny --script p.py --json --privileged-workers {SMALL}");
    let record = tenant.sweep(&sweep).ran().exits(0).record();
    assert_eq!(record["outcome"], "reproduced");
    assert_eq!(
        values_at(&record["observation"], "interfaces settings folders"),
        json!([["lo"], [], []])
    );
    assert_eq!(
        values_at(&record["sandbox"], "user capabilities"),
        json!(["65532:65532", []])
    );
}

#[test]
fn a_script_that_the_pods_own_limit_kills_leaves_no_record() {
    let tenant = Cluster::get().tenant("X");
    tenant.world.write("s.py", "hoard = b'x' * 2**30");
    let sweep = format!("tiny --script s.py --memory 2g --worker-memory 700m {SMALL}");
    tenant
        .sweep(&sweep)
        .ran()
        .exits(4)
        .says("raise --worker-memory");
    assert!(tenant.world.record_paths().is_empty());
}

#[test]
fn each_obstacle_is_named_with_its_remedy_and_leaves_nothing() {
    let cluster = Cluster::get();
    let obstacles = [
        (
            "delete rolebinding sweep",
            "",
            "you may not create jobs",
            "the Role",
        ),
        (
            "create quota none --hard pods=0",
            "",
            "quota: none",
            "larger quota",
        ),
        (
            "create quota none --hard secrets=0",
            "",
            "make the Secret",
            "larger quota",
        ),
        (
            "label namespace NAME pod-security.kubernetes.io/enforce=baseline",
            "",
            "violates PodSecurity",
            "enforce=privileged",
        ),
        (
            "version",
            "--worker-image localhost:1/absent:1",
            "cannot pull the image",
            "--worker-image",
        ),
        (
            "version",
            "--worker-image localhost/sleeper:test",
            "no worker starts in the image",
            "--worker-image",
        ),
        (
            "version",
            "--worker-cpus 1000 --worker-wait 8",
            "Insufficient cpu",
            "--worker-cpus",
        ),
        (
            "version",
            "--worker-proxy none",
            "on a worker: cannot get",
            "--worker-proxy",
        ),
    ];
    for (set_up, flags, cause, remedy) in obstacles {
        let tenant = cluster.tenant("X");
        tenant.admin(&set_up.replace("NAME", &tenant.namespace));
        let cpus = if flags.contains("--worker-cpus") {
            ""
        } else {
            SMALL
        };
        let ran = tenant
            .sweep(&format!("tiny --script p.py --json {flags} {cpus}"))
            .ran()
            .exits(4);
        let error = &ran.json()["errors"][0];
        assert!(
            error["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
        assert!(error["hint"].as_str().unwrap().contains(remedy), "{error}");
        assert_nothing_is_left(&tenant);
    }
}

#[test]
fn a_worker_that_cannot_make_the_whole_sandbox_runs_nothing() {
    let cluster = Cluster::get();
    for (path, value) in [
        ("seccompProfile/type", "RuntimeDefault"),
        ("procMount", "Default"),
    ] {
        let tenant = cluster.tenant("X");
        tenant.override_security(path, value);
        tenant
            .sweep(&format!("tiny --script p.py {SMALL}"))
            .ran()
            .exits(4)
            .says("--privileged-workers");
        assert!(tenant.world.record_paths().is_empty());
        assert_nothing_is_left(&tenant);
    }
}

#[test]
fn the_cluster_takes_the_job_that_plan_prints() {
    let tenant = Cluster::get().tenant("X.");
    let printed = tenant
        .sweep("tiny --script p.py --plan")
        .ran()
        .exits(0)
        .stdout;
    tenant
        .admin(&format!(
            "create --dry-run=server --validate=strict --filename - <<'END'\n{printed}END"
        ))
        .says("job.batch/probe-")
        .says("secret/probe-");
    assert_nothing_is_left(&tenant);
}
