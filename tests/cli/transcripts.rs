//! Transcripts of a Python prompt, as people paste them.

use serde_json::json;

use crate::support::{FIXED, World, assert_repeats_on_docker_and_in_a_kit, fields};

const RAISES: &str = ">>> import tiny\n>>> tiny.half(4)\n2\n>>> tiny.half(3)\n\
                      Traceback (most recent call last):\n  ...\nValueError: 3 is odd\n";

fn with(transcript: impl AsRef<[u8]>) -> World {
    let world = World::with_a_command();
    world.write("t.txt", transcript);
    world
}

fn outcomes(transcript: &str) -> Vec<String> {
    with(transcript).outcomes("--script t.txt")
}

#[test]
fn the_exception_that_it_ends_with_is_the_bug() {
    assert_eq!(outcomes(RAISES), FIXED);
}

#[test]
fn replaying_adds_no_caution_of_its_own() {
    let world = with(format!("$ python -c 1\n{RAISES}"));
    let record = world
        .probe("run tiny@1.1 --script t.txt --json")
        .exits(0)
        .record();
    assert_eq!(record["cautions"], json!([]));
}

#[test]
fn an_earlier_step_that_differs_is_a_caution() {
    let world = with(">>> import tiny\n>>> tiny.half(8)\n5\n>>> tiny.half(4)\n2");
    world
        .probe("run tiny --script t.txt")
        .exits(0)
        .says("transcript_differs")
        .says("`tiny.half(8)`");
}

#[test]
fn saving_habits_change_nothing() {
    let indented = String::from_iter(RAISES.lines().map(|line| format!("    {line}\r\n")));
    assert_eq!(outcomes(&format!("\u{feff}{indented}")), FIXED);
}

#[test]
fn a_different_exception_is_never_clean() {
    assert_eq!(
        outcomes(&RAISES.replace("3 is odd", "3 is wrong")),
        ["crashed", "not_reproduced"]
    );
}

#[test]
fn a_failure_on_the_way_blocks() {
    assert_eq!(
        outcomes(&format!(">>> import absent\n{RAISES}")),
        ["crashed", "crashed"]
    );
}

#[test]
fn a_value_that_it_ends_with_is_the_bug() {
    let transcript = ">>> import tiny\n>>> def tried(n):\n...     try:\n...         return tiny.half(n)\n\
                      ...     except ValueError:\n...         return 10\n...\n>>> tried(3)\n10\n>>> tiny.__version__\n'1.0'";
    assert_eq!(outcomes(transcript), FIXED);
}

#[test]
fn ipython_is_read_with_its_labels_and_tracebacks() {
    let transcript = "In [1]: from tiny import half\n\nIn [2]: half(\n   ...:     4)\nOut[2]: 2\n\nIn [3]: half(_ + 1)\n\
        ---------------------------------------------------------------------------\n\
        ValueError                                Traceback (most recent call last)\n\
        Cell In[3], line 1\n----> 1 half(_ + 1)\n\nValueError: 3 is odd\n";
    assert_eq!(outcomes(transcript), FIXED);
}

#[test]
fn addresses_and_temporary_paths_neither_differ_nor_vary() {
    let transcript = ">>> import tiny, tempfile\n>>> object(), tempfile.mkdtemp()\n\
                      (<object object at 0x104f3c2a0>, '/var/folders/x1/ab_c/T/tmpk2j_9xq1')";
    assert_eq!(outcomes(transcript), ["reproduced", "reproduced"]);
}

#[test]
fn a_claim_of_ones_own_replaces_the_transcripts() {
    let world = with(">>> import tiny\n>>> tiny.half(3)\n>>> 'is odd'");
    assert_eq!(
        world.outcomes("--script t.txt --fails-with 'is odd'"),
        FIXED
    );
}

#[test]
fn a_step_that_does_not_compile_blocks() {
    let world = with(">>> import tiny\n>>> tiny.half(3 4)");
    world
        .probe("run tiny --script t.txt --fails-with SyntaxError")
        .exits(3)
        .says("does not compile");
}

#[test]
fn new_keeps_it_as_a_probe_and_recheck_follows_it() {
    let world = with(RAISES);
    world
        .probe("new tiny odd --from t.txt")
        .exits(0)
        .says("odd.txt");
    world
        .probe("run tiny@1.0 --probe odd")
        .exits(0)
        .says("ValueError: 3 is odd");
    let changes = world.probe("recheck --json").exits(1).json()["changes"].take();
    assert_eq!(
        fields(&changes, &["kind", "version"]),
        json!([["fixed", "1.1"]])
    );
}

#[test]
fn the_post_has_the_transcript() {
    let world = with(RAISES);
    world.outcomes("--script t.txt");
    world
        .probe("report --format post")
        .exits(0)
        .says("Fixed in: 1.1")
        .says("```pycon\n>>> import tiny");
}

mod slow {
    use super::*;

    #[test]
    fn its_record_verifies_on_docker_and_runs_from_a_kit() {
        let world = with(RAISES);
        let trial = world.probe("run tiny@1.0 --script t.txt --json").exits(0);
        assert_repeats_on_docker_and_in_a_kit(&world, &trial);
    }
}
