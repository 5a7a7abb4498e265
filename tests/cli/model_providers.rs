//! Each provider's requests, replies and errors, as its documents give them.

use serde_json::{Value, json};

use crate::examples::{HALVES, SHOWS_AN_ERROR};
use crate::support::model_server::{Answer, ModelServer, writes};
use crate::support::servers::closed_port;
use crate::support::{Ran, Run, picked};
use crate::triage::world_of;

const KEY: &str = "a-key-of-some-length";

/// A model, the variables of its address and its key, and what the address ends with.
type Provider = [&'static str; 4];
const OPENAI: Provider = ["gpt-4.1", "OPENAI_BASE_URL", "OPENAI_API_KEY", "/v1"];
const NEWER_OPENAI: Provider = ["gpt-5", "OPENAI_BASE_URL", "OPENAI_API_KEY", "/v1"];
const ANTHROPIC: Provider = [
    "claude-sonnet-4-5",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_API_KEY",
    "",
];
const GEMINI: Provider = [
    "gemini-2.5-pro",
    "GOOGLE_GEMINI_BASE_URL",
    "GEMINI_API_KEY",
    "",
];
const OLLAMA: Provider = ["qwen3:8b", "OLLAMA_HOST", "PROBE_MODEL_KEY", ""];

fn triage(provider: Provider, url: &str, key: &str) -> Ran {
    let ([model, address, variable, path], world) = (provider, world_of(".X"));
    world.write("report.md", SHOWS_AN_ERROR);
    world
        .command("triage report.md --json --quick --ask-again")
        .envs([("PROBE_MODEL", model), (variable, key)])
        .env(address, format!("{url}{path}"))
        .ran()
        .never_says(KEY)
}

fn refuses(status: u16, error: Value) -> Answer {
    Answer::Refuses(status, "a: b", json!({"error": error}))
}

#[test]
fn each_provider_is_asked_in_its_own_way() {
    for (provider, path, header) in [
        (
            OPENAI,
            "/v1/chat/completions",
            "authorization: Bearer a-key",
        ),
        (NEWER_OPENAI, "/v1/responses", "authorization: Bearer a-key"),
        (ANTHROPIC, "/v1/messages", "x-api-key: a-key"),
        (
            GEMINI,
            "/v1beta/models/gemini-2.5-pro:generateContent",
            "x-goog-api-key: a-key",
        ),
        (OLLAMA, "/api/chat", "content-type: application/json"),
    ] {
        let server = ModelServer::with(&[writes(HALVES)]);
        let found = triage(provider, &server.url(), KEY).exits(0).json();
        assert_eq!(
            picked(&found["triage"]["model"], "name input_tokens output_tokens"),
            json!([provider[0], 100, 10])
        );
        let asked = &server.asked()[0];
        assert_eq!(asked.path, path);
        assert!(asked.headers.contains(header), "{}", asked.headers);
        assert!(asked.body.to_string().contains("A good probe"));
    }
}

#[test]
fn rate_limits_and_a_passing_fault_are_waited_out() {
    let in_the_body = json!({"status": "RESOURCE_EXHAUSTED", "details": [{"retryDelay": "1s"}]});
    let server = ModelServer::with(&[
        Answer::Refuses(429, "Retry-After: 1", json!({})),
        refuses(429, in_the_body),
        refuses(529, json!({"type": "overloaded_error"})),
        writes(HALVES),
    ]);
    triage(ANTHROPIC, &server.url(), KEY).exits(0);
    assert_eq!(server.asked().len(), 4);
}

#[test]
fn a_refusal_names_its_cause_and_is_not_repeated() {
    let echo = format!("Incorrect API key provided: {KEY}");
    let gemini =
        json!({"message": "API key not valid.", "details": [{"reason": "API_KEY_INVALID"}]});
    for (provider, answer, words) in [
        (
            OPENAI,
            refuses(401, json!({"message": echo})),
            "refused the key in OPENAI_API_KEY",
        ),
        (
            GEMINI,
            refuses(400, gemini),
            "refused the key in GEMINI_API_KEY",
        ),
        (
            ANTHROPIC,
            refuses(404, json!({"type": "not_found_error"})),
            "has no model",
        ),
        (
            OLLAMA,
            refuses(404, json!("model not found")),
            "ollama pull qwen3:8b",
        ),
        (
            OPENAI,
            refuses(429, json!({"code": "insufficient_quota"})),
            "no credit left",
        ),
        (
            OPENAI,
            Answer::Refuses(429, "Retry-After: 9999", json!({})),
            "raise --budget",
        ),
        (
            OPENAI,
            Answer::Refuses(307, "Location: /other", json!({})),
            "refused the request",
        ),
        (
            OPENAI,
            Answer::Refuses(200, "a: b", json!("a page")),
            "replied with no text",
        ),
    ] {
        let server = ModelServer::with(&[answer]);
        triage(provider, &server.url(), KEY).exits(3).says(words);
        assert_eq!(server.asked().len(), 1, "{words}");
    }
}

#[test]
fn a_reply_that_was_cut_off_is_not_run() {
    for provider in [OPENAI, NEWER_OPENAI, ANTHROPIC, GEMINI, OLLAMA] {
        let server = ModelServer::with(&[Answer::CutOff(format!("```python\n{HALVES}"))]);
        triage(provider, &server.url(), KEY)
            .exits(3)
            .says("was cut off");
    }
}

#[test]
fn a_missing_key_or_server_is_named() {
    let nowhere = format!("http://127.0.0.1:{}", closed_port());
    triage(ANTHROPIC, &nowhere, "")
        .exits(3)
        .says("set ANTHROPIC_API_KEY");
    triage(OLLAMA, &nowhere, "").exits(3).says("start that");
}
