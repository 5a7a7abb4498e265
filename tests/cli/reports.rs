//! Posts, and the other formats.

use serde_json::json;

use crate::support::{PROBE, ROOT, Run, World, tool};

const HOSTILE: &str = "=1+1 `a` <script>document.title='owned'</script> & \"q\" | \\u001b[2J";

#[test]
fn a_post_claims_a_fix_only_where_it_was_measured() {
    let world = World::with("X..");
    let run = |target: &str, flags: &str| {
        world
            .probe(&format!("run {target} --script p.py {flags}"))
            .exits(0)
    };
    run("tiny@1.0,1.2", "");
    world
        .probe("report --format post")
        .exits(0)
        .says("\nFixed in: not established\n")
        .says("one after 1.0, and no later than 1.2");
    // Another experiment's evidence does not close the gap.
    run("tiny@1.1", "--runs 1 --env DRAFT=1");
    run("tiny@1.2", "--runs 1");
    world
        .probe("report --format post")
        .exits(0)
        .says("\nFixed in: not established\n");
    run("tiny@1.1", "");
    world.write("notes.md", "The upstream issue is **open**.\r\n");
    let post = world
        .probe("report tiny --format post --notes notes.md")
        .exits(0)
        .stdout;
    let volatile = vec![
        (r"`[0-9a-f]{12}`|base [0-9a-f]{12}", "[id]"),
        (
            r"(Checked|CPU|Runtime|Package manager): .*",
            "$1: [machine]",
        ),
        (r"docker \S+ container|with probe \S+", "[version]"),
    ];
    insta::with_settings!({filters => volatile}, { insta::assert_snapshot!(post) });
    world
        .probe("report --format post --brief")
        .exits(0)
        .never_says("```");

    let json = world
        .probe("report --format post-json --notes notes.md")
        .exits(0)
        .json();
    assert_eq!(
        (&json["body"], &json["evidence_level"], &json["outcome"]),
        (
            &json!(post),
            &json!("independently_tested"),
            &json!("reproduced")
        )
    );
    let keys = |name: &str| {
        Vec::from_iter(json[name].as_object().unwrap().keys().map(String::as_str)).join(" ")
    };
    assert_eq!(
        keys("evidence_record"),
        "confirmed label level next_verification not_yet_confirmed outcome recheck_trigger"
    );
    assert_eq!(
        keys("external_metadata"),
        "actual_behavior environment expected_behavior from_version issue_number known_limits package question source_type to_version topics trigger_condition"
    );
    world.write("notes.md", "long ".repeat(2000));
    world
        .probe("report --format post --notes notes.md")
        .exits(0)
        .says("over the aim of 10,000");
}

#[test]
fn each_outcome_has_its_first_line_and_an_observation_has_no_post() {
    let world = World::with("");
    let post = |name: &str| {
        world.probe(&format!(
            "report {ROOT}/tests/fixtures/schema-1/{name}.json --format post"
        ))
    };
    let lines = [
        ("reproduced", "reproduced"),
        ("conditional", "conditionally reproduced"),
        (
            "not-reproduced",
            "not reproduced under the tested conditions",
        ),
        (
            "unresolvable",
            "blocked before the behavior could be tested",
        ),
    ];
    for (fixture, words) in lines {
        assert!(post(fixture).exits(0).stdout.starts_with(&format!(
            "Evidence: Independently tested; Outcome: {words}.\nStatus: "
        )));
    }
    post("observed").exits(2).says("add a claim");
}

#[test]
fn hostile_text_stays_text_in_every_format() {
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
    let report = |format: &str| {
        world
            .probe(&format!("report --format {format}"))
            .exits(0)
            .never_says("\x1b")
            .never_says("\0")
    };
    report("text").says(r"\x1b[2J");
    report("markdown")
        .says(r"\`a\` &lt;script>")
        .never_says("<script>");
    report("post").says("````text\n");
    let rows: Vec<_> = csv::Reader::from_reader(report("csv").stdout.as_bytes())
        .into_records()
        .map(Result::unwrap)
        .collect();
    assert!(rows.len() == 2 && rows[0][2].starts_with("'=1+1 `a`"));
    world.write("junit.xml", report("junit").stdout);
    let failure = tool(
        world.path(""),
        r#"python3 -c "import xml.etree.ElementTree as T; print(T.parse('junit.xml').find('.//failure').text)""#,
    );
    assert_eq!(failure, HOSTILE.replace("u001b", "x1b"));

    let page = report("html")
        .says("bug: true → false")
        .says("tiny 1.0 → 1.1")
        .stdout;
    // What a browser makes of it: a cell's link shows that cell's detail, and nothing was injected.
    let check = "<script>document.querySelector('.matrix a').click(); \
        const shown = [...document.querySelectorAll('.detail')].map(it => getComputedStyle(it).display); \
        document.body.innerText = [document.title, shown, document.images.length, document.documentElement.scrollWidth <= innerWidth].join(' ')</script>";
    world.write(
        "page.html",
        page.replace("default-src 'none';", "")
            .replace("</body>", check),
    );
    let chromium = "--headless --no-sandbox --disable-gpu --disable-background-networking --no-first-run --user-data-dir=profile \
        '--host-resolver-rules=MAP * ~NOTFOUND' --window-size=500,800 --dump-dom page.html";
    world
        .command_of("chromium", chromium)
        .ran()
        .exits(0)
        .says("Evidence: tiny p block,none 0 true");
}
