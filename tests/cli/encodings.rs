//! Files as editors save them.

use std::fs;

use crate::support::{ROOT, Run, World, tool};

const CP1252: &[u8] = b"# one\r\n# caf\xe9\r\n";
const REPORT: &str = "```python\nimport tiny\ntiny.f('é')\n```\n\nValueError: café is closed\n";

fn utf16(text: &str) -> Vec<u8> {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn with_a_record() -> World {
    let world = World::with("X");
    let record = fs::read(format!("{ROOT}/tests/fixtures/schema-1/reproduced.json"));
    world.write("record.json", record.unwrap());
    world
}

#[test]
fn any_file_that_is_not_utf8_is_refused_with_its_line_and_byte() {
    let world = with_a_record();
    world.write("uses.py", "import module");
    for (file, command) in [
        ("report.md", "triage report.md --package tiny --plan"),
        ("s.py", "run tiny@1.0 --script s.py"),
        ("module.py", "run tiny@1.0 --script uses.py"),
        ("r.txt", "run tiny@1.0 --script p.py --requirements r.txt"),
        (
            "uv.lock",
            "run tiny@1.0 --script p.py --requirements uv.lock",
        ),
        (
            "notes.md",
            "report record.json --format post --notes notes.md",
        ),
        ("key.pem", "sign record.json --key key.pem"),
    ] {
        world.write(file, CP1252);
        world
            .probe(command)
            .exits(2)
            .says(&format!(
                "{file}: line 2 has the byte 0xE9, which is not UTF-8"
            ))
            .says("save it as UTF-8");
    }
    world.write("other.json", CP1252);
    let refused = world.probe("verify --no-run other.json").exits(2);
    refused.says("line 2 has the byte 0xE9").says("fresh copy");
}

#[test]
fn a_shell_probe_that_is_not_utf8_is_still_found() {
    let world = World::with("X");
    let header = b"# /// script\n# [tool.probe]\n# ///\necho caf\xe9\n";
    world.write("probes/tiny/a.sh", header);
    let refused = world.probe("run tiny@1.0 --probe a").exits(2);
    refused.says("a.sh: line 4 has the byte 0xE9");
}

#[test]
fn pips_settings_are_not_passed_over_for_a_bad_byte() {
    let world = World::with("X");
    world.write("pip.conf", CP1252);
    let mut command = world.command("run tiny@1.0 --script p.py");
    let refused = command.env("PIP_CONFIG_FILE", "pip.conf").ran().exits(2);
    refused.says("pip.conf: line 2 has the byte 0xE9");
}

#[test]
fn a_report_is_not_read_by_a_coding_line_inside_it() {
    let world = World::with("X");
    let report = REPORT.replace("import", "# coding: latin-1\nimport");
    world.write("report.md", report);
    let plan = world.probe("triage report.md --package tiny --plan");
    plan.exits(0).says("café is closed").never_says("Ã");
}

#[test]
fn a_record_its_notes_and_a_key_may_be_utf16() {
    let world = with_a_record();
    tool(
        world.path(""),
        "openssl genpkey -algorithm ed25519 -out key.pem",
    );
    world.write("notes.md", "Seen at the café.");
    for name in ["record.json", "key.pem", "notes.md"] {
        world.write(name, utf16(&fs::read_to_string(world.path(name)).unwrap()));
    }
    world.probe("sign record.json --key key.pem").exits(0);
    let post = world.probe("report record.json --format post --notes notes.md");
    post.exits(0).says("Seen at the café.");
}
