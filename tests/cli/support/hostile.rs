//! A report of a probe whose every text is markup.

use super::process::Ran;
use super::world::{PROBE, World};

pub const HOSTILE: &str = "=1+1 `a` <script>document.title='owned'</script> & \"q\" | \\u001b[2J";

pub fn hostile_report(format: &str) -> Ran {
    let world = World::with("X.");
    let header = PROBE.replace(
        "\"Tiny is wrong\"",
        &format!("\"{}\"", HOSTILE.replace('"', "\\\"")),
    );
    world.write(
        "p.py",
        format!("{header}print('```\\n</pre><img src=x onerror=alert(1)>\\x1b[31m\\x00')"),
    );
    world.probe("sweep tiny --script p.py --runs 1").exits(0);
    world
        .probe(&format!("report --format {format}"))
        .exits(0)
        .never_says("\x1b")
        .never_says("\0")
}
