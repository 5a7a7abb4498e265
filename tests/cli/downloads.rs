//! Files that the host fetches, and that the sandbox serves.

use crate::support::{Engine, World, assert_kit_matches, sha256};
use crate::triage::world_of;

const CONTENT: &[u8] = b"\xff\x00 words";

/// Gives the address of a server that answers so many requests, and then is gone.
fn serve(times: usize) -> String {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let address = format!("http://{}/data.bin", server.server_addr());
    std::thread::spawn(move || {
        for request in server.incoming_requests().take(times) {
            request
                .respond(tiny_http::Response::from_data(CONTENT))
                .unwrap();
        }
    });
    address
}

fn reading(address: &str) -> String {
    format!("import tiny, urllib.request\nprint(urllib.request.urlopen('{address}').read())")
}

#[test]
fn a_file_is_pinned_served_under_its_address_and_put_in_the_folder() {
    let (world, address) = (World::with("."), serve(1));
    let code = reading(&address) + "\nprint(len(open('in/a.bin', 'rb').read()))";
    let trial = world
        .script(
            &code,
            &format!("--download {address}=in/a.bin --prints 8 --json"),
        )
        .exits(0);
    let record = trial.record();
    assert_eq!(record["outcome"], "reproduced");
    assert!(record["outputs"].to_string().contains(" words"));
    assert_eq!(
        record["experiment"]["downloads"][0]["sha256"],
        sha256(CONTENT)
    );
    world
        .probe("report --format comment")
        .says(&format!("#sha256={}=in/a.bin", sha256(CONTENT)));

    let (path, flag) = (&trial.json()["paths"][0], format!("--download {address}"));
    world.probe(&format!("verify {path}")).exits(2).says(&flag);
    world
        .probe(&format!("verify {path} {flag}"))
        .exits(0)
        .says("same bytes");
    assert_kit_matches(&world, &trial, &flag);
}

#[test]
fn a_saved_probe_keeps_the_hash_and_other_content_is_refused() {
    Engine::Native.choose();
    let (world, address) = (World::with("."), serve(20));
    world.write("s.py", reading(&address));
    world
        .probe(&format!(
            "new tiny fetches --from s.py --download {address}"
        ))
        .exits(0);
    world.probe("run tiny@1.0 --probe fetches").says(" words");
    let pinned = format!("--download {address}#sha256={}", "0".repeat(64));
    world
        .script(&reading(&address), &pinned)
        .exits(4)
        .says(&sha256(CONTENT));
}

#[test]
fn a_report_is_answered_with_the_users_download() {
    Engine::Native.choose();
    let (world, address) = (world_of("X"), serve(1));
    let code = reading(&address) + "\ntiny.half(3)";
    world.write(
        "report.md",
        format!("tiny 1.0 fails\n\n```\n{code}\n```\nValueError: 3 is odd"),
    );
    world
        .probe(&format!("triage report.md --download {address}"))
        .exits(0)
        .says("I see what you describe");
}

#[test]
fn an_unanswered_request_gets_the_flag_and_a_report_cannot_set_it() {
    Engine::Native.choose();
    let (world, address) = (World::with("."), "https://files.example.org/words.txt");
    let flag = format!("--download {address}");
    world.script(&reading(address), "").says(&flag);
    let header = format!(
        "# /// script\n# [tool.probe]\n# downloads = [{{ url = '{address}', sha256 = '{}' }}]\n# ///",
        sha256("")
    );
    world.write(
        "report.md",
        format!(
            "tiny 1.0 fails\n\n```\n{header}\n{}\n```\nValueError: no words",
            reading(address)
        ),
    );
    world
        .probe("triage report.md")
        .exits(3)
        .says(&flag)
        .never_says("downloads =");
}
