//! Timing, and running programs.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let began = Instant::now();
    let value = work();
    (began.elapsed().as_secs_f64(), value)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn stdout(command: &mut Command) -> String {
    let output = command.output().expect("the program starts");
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn docker(arguments: &str) -> String {
    stdout(
        Command::new("docker")
            .args(arguments.split_whitespace())
            .env("DOCKER_BUILDKIT", "0"),
    )
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

pub fn three_at_once(run: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(&run);
        }
    });
}

/// Runs a command, and gives the peak memory of its own process in MiB.
pub fn peak_memory(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut peak = 0.0;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        for line in status.lines() {
            if let ["VmHWM:", kib, _] = line.split_whitespace().collect::<Vec<_>>()[..] {
                peak = kib.parse::<f64>().unwrap() / 1024.0;
            }
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(child.wait().unwrap().success());
    peak
}
