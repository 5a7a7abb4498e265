//! What a worker and a trial cost on Kubernetes, beside the same sweeps with no cluster.
//! docs/kubernetes.md gives the method.

#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../tests/matrix/cargo.rs"]
mod cargo;
#[allow(dead_code, unused_imports, reason = "the tests use more of it")]
#[path = "../tests/matrix/machines/mod.rs"]
mod machines;
#[allow(dead_code, reason = "the other benchmark uses more of it")]
#[path = "speed/measure.rs"]
mod measure;
#[allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "the tests use more of it"
)]
#[path = "../tests/cli/support/mod.rs"]
mod support;

use std::fs;
use std::process::Command;

use self::machines::{Cluster, Tenant};
use self::measure::{median, timed};
use self::support::Run;

const ROUNDS: usize = 3;

struct Case {
    name: &'static str,
    /// Sweeps of one release, and of `further` more.
    targets: [&'static str; 2],
    further: f64,
    flags: &'static str,
}

const CASES: [Case; 2] = [
    Case {
        name: "tiny",
        targets: ["tiny@1.0", "tiny@1.0..1.200"],
        further: 200.0,
        flags: "--script p.py",
    },
    Case {
        name: "smolagents",
        targets: ["smolagents@1.26.0", "smolagents@1.18.0..1.26.0"],
        further: 11.0,
        flags: "--probe dropped-tool-call --as-of 2026-12-01",
    },
];

/// Seconds.
struct Cost {
    wall: f64,
    /// Of the command and its own processes, so not of workers.
    cpu: f64,
}

fn cpu_of_ended_children() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let after_name = stat.rsplit(") ").next().unwrap().split(' ');
    let ticks = after_name
        .skip(13)
        .take(2)
        .map(|field| field.parse::<f64>().unwrap());
    ticks.sum::<f64>() / 100.0
}

/// With an empty cache and store each time, as a worker has.
fn cost_of(tenant: &Tenant, case: &Case, make: impl Fn() -> Command) -> Cost {
    let (mut walls, mut cpus) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let (mut command, fresh) = (make(), tempfile::tempdir_in(tenant.world.path("")).unwrap());
        command.env("PROBE_CACHE", fresh.path().join("cache"));
        command.env("PROBE_STORE", fresh.path().join("store"));
        if case.name != "tiny" {
            command.env_remove("PROBE_INDEX_URL");
        }
        let before = cpu_of_ended_children();
        walls.push(timed(|| command.ran().exits(0)).0);
        cpus.push(cpu_of_ended_children() - before);
    }
    Cost {
        wall: median(walls),
        cpu: median(cpus),
    }
}

fn main() {
    let tenant = Cluster::get().tenant(&"X".repeat(201));
    for case in &CASES {
        let sweeps = case
            .targets
            .map(|target| format!("{target} {} --jobs 2", case.flags));
        let [one, many] = sweeps.each_ref().map(|sweep| {
            cost_of(&tenant, case, || {
                tenant.sweep(&format!("{sweep} --workers 1"))
            })
        });
        let [one_here, many_here] = sweeps.each_ref().map(|sweep| {
            cost_of(&tenant, case, || {
                tenant.command(&format!("sweep {sweep} --engine native"))
            })
        });
        let each = (many.wall - one.wall) / case.further;
        let each_here = (many_here.wall - one_here.wall) / case.further;
        println!(
            "{}: a worker and its first trial {:.1} s, against {:.1} s, ratio {:.2}; \
             each further trial {each:.3} s, against {each_here:.3} s, ratio {:.2}; \
             the client's CPU for each {:.1} ms",
            case.name,
            one.wall,
            one_here.wall,
            one.wall / one_here.wall,
            each / each_here,
            1000.0 * (many.cpu - one.cpu) / case.further,
        );
    }
}
