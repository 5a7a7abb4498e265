//! `probe triage` of a folder, a list or a repository of reports.

use std::fs;

use serde_json::{Value, json};
use tiny_http::{Header, Response};

use crate::support::{Run, World, fields, tool, wait_until, wheel};
use crate::triage::{RAISES, world_of};

const PROSE: &str = "# It is slow\n\nCan tiny be faster?";

fn with_reports(history: &str) -> World {
    let world = world_of(history);
    world.write("open/a.md", PROSE);
    world.write("open/b.md", RAISES);
    world.write(
        "open/c.md",
        RAISES.replace("tiny.half(3)", "n = 3\ntiny.half(n)"),
    );
    world
}

fn statuses(found: &Value) -> Value {
    fields(&found["backlog"], &["report", "status"])
}

#[test]
fn a_folder_gets_a_table_comments_and_a_page_and_one_bad_report_stops_nothing() {
    let world = with_reports(".X.");
    world.write("open/shot.png", b"\x89PNG");
    world.write("open/bad.md", b"caf\xe9");
    let ran = world
        .probe("triage open --package tiny")
        .exits(3)
        .says("error: bad: ");
    let lines = Vec::from_iter(
        ran.stdout
            .lines()
            .map(|line| Vec::from_iter(line.split_whitespace()).join(" ")),
    );
    assert_eq!(
        lines[1..4],
        [
            "b fixed since 1.1, fixed in 1.2 Halving fails in tiny 1.1",
            "c fixed since 1.1, fixed in 1.2 (like b) Halving fails in tiny 1.1",
            "a needs_info It is slow",
        ]
    );
    assert_eq!(lines[5], "4 reports: 2 fixed, 1 needs_info, 1 error.");
    let read =
        |name: &str| fs::read_to_string(world.path("evidence/backlogs/open").join(name)).unwrap();
    assert_eq!(
        read("comments/b.md"),
        world
            .probe("triage open/b.md --package tiny --name b")
            .exits(0)
            .stdout
    );
    assert!(read("index.html").contains("<details><summary>How this was checked</summary>"));
    world.probe("list tiny").exits(0).never_says("skipped");
}

#[test]
fn a_later_run_tests_and_tells_only_what_is_new() {
    let world = with_reports(".X");
    world
        .probe("triage open --package tiny")
        .exits(0)
        .says("2 confirmed");
    let again = world.probe("triage open --package tiny").exits(0);
    again.says("Nothing has changed").never_says("testing");
    let before = world.record_paths();
    let fixed = wheel("tiny", "1.2", "def half(n):\n    return 1", &[], &[]);
    world.index.add(fixed.on("2025-06-01"));
    let later = world.probe("triage open --package tiny").exits(0);
    later
        .says("fixed in 1.2 (was confirmed since 1.1)")
        .never_says("It is slow");
    for path in world
        .record_paths()
        .iter()
        .filter(|path| !before.contains(path))
    {
        assert_eq!(crate::support::read_json(path)["version"], "1.2");
    }
}

#[test]
fn it_goes_on_after_a_signal_and_shards_share_one_page() {
    let world = with_reports(".X");
    let child = world
        .command("triage open --package tiny --quick --json")
        .background();
    wait_until("a report is answered", || {
        world.path("evidence/backlogs/open/comments/a.md").exists()
    });
    tool("/", &format!("sh -c 'kill -INT {}'", child.id()));
    let ran = crate::support::Ran::from(child.wait_with_output().unwrap()).exits(130);
    assert_eq!(statuses(&ran.json()), json!([["a", "needs_info"]]));
    let shard = |number| {
        world
            .probe(&format!(
                "triage open --package tiny --quick --json --shard {number}/3"
            ))
            .exits(0)
    };
    assert_eq!(
        shard(1).never_says("testing").json()["backlog"][0]["is_news"],
        true
    );
    assert_eq!(statuses(&shard(3).json()), json!([["c", "as_described"]]));
    let page = fs::read_to_string(world.path("evidence/backlogs/open/index.html")).unwrap();
    assert!(page.contains("all (2)"), "{page}");
}

fn issue(number: u32, kind: &str) -> Value {
    json!({"number": number, "title": "It is slow", "body": "", "url": format!("https://example.org/o/tiny/{kind}/{number}")})
}

#[test]
fn a_list_is_answered_by_number_and_nothing_of_the_users_is_overwritten() {
    let world = world_of("X");
    world.write(
        "list.json",
        json!([issue(10, "issues"), issue(3, "pull"), issue(9, "issues")]).to_string(),
    );
    let found = world
        .probe("triage list.json --json --no-save")
        .exits(0)
        .json();
    assert_eq!(
        statuses(&found),
        json!([["issue-9", "needs_info"], ["issue-10", "needs_info"]])
    );
    assert!(!world.path("evidence").exists());
    world
        .probe("triage list.json --output .")
        .exits(2)
        .says("holds something else");
    world.write(
        "list.json",
        r#"[{"title": "a", "body": ""}, {"number": 5}, {"title": "b", "body": ""}]"#,
    );
    let found = world.probe("triage list.json --json").exits(3).json();
    assert_eq!(
        fields(&found["backlog"], &["title", "status"]),
        json!([["a", "needs_info"], ["b", "needs_info"], [null, null]])
    );
    world.write("list.json", r#"[{"title": "a"}]"#);
    world
        .probe("triage list.json")
        .exits(2)
        .says("have no text");
}

#[test]
fn a_repositorys_pages_and_rate_limits_are_honoured_and_nothing_is_posted() {
    let (world, server) = (
        world_of(".X"),
        tiny_http::Server::http("127.0.0.1:0").unwrap(),
    );
    let origin = format!("http://{}", server.server_addr());
    let mut commented = issue(1, "issues");
    commented["comments"] = json!(1);
    let pull = json!({"number": 2, "title": "", "body": RAISES, "pull_request": {}});
    let next = "Link: <http://elsewhere.invalid/issues?after=x>; rel=\"next\"";
    let replies = [
        (
            403,
            vec!["x-ratelimit-remaining: 0", "x-ratelimit-reset: 0"],
            json!({}),
        ),
        (200, vec![next], json!([issue(3, "issues"), pull])),
        (200, vec![], json!([commented])),
        (429, vec!["retry-after: 1"], json!({})),
        (200, vec![], json!([{"body": RAISES}])),
    ];
    let serving = std::thread::spawn(move || {
        replies.map(|(status, headers, body)| {
            let (request, mut response) = (
                server.recv().unwrap(),
                Response::from_string(body.to_string()),
            );
            headers
                .iter()
                .for_each(|it| response.add_header(it.parse::<Header>().unwrap()));
            let seen = format!("{} {}", request.method(), request.url());
            request.respond(response.with_status_code(status)).unwrap();
            seen.replace("GET /api/v3/repos/o/tiny/issues", "")
        })
    });
    let ran = world
        .probe(&format!("triage {origin}/o/tiny --json"))
        .exits(0)
        .says("limits the rate of requests");
    assert_eq!(
        statuses(&ran.json()),
        json!([["issue-1", "confirmed"], ["issue-3", "needs_info"]])
    );
    let (first, comments) = (
        "?state=open&per_page=100",
        "/1/comments?per_page=100&page=1",
    );
    assert_eq!(
        serving.join().unwrap(),
        [first, first, "?after=x", comments, comments]
    );
}
