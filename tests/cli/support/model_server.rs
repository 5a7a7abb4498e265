//! A language model's server with scripted replies, in the shape that each provider documents.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

#[derive(Clone)]
pub enum Answer {
    Says(String),
    CutOff(String),
    /// The status, a header, and the body.
    Refuses(u16, &'static str, Value),
}

#[derive(Clone)]
pub struct Asked {
    pub path: String,
    /// One on each line, with its name in lower case.
    pub headers: String,
    pub body: Value,
}

pub struct ModelServer {
    server: Arc<Server>,
    asked: Arc<Mutex<Vec<Asked>>>,
}

pub fn says(text: &str) -> Answer {
    Answer::Says(text.into())
}

pub fn writes(code: &str) -> Answer {
    says(&format!("Here it is:\n```python\n{code}\n```"))
}

fn reply_at(path: &str, text: &str, is_whole: bool) -> Value {
    let reason = |whole: &'static str, cut: &'static str| if is_whole { whole } else { cut };
    match path {
        _ if path.ends_with("/messages") => json!({
            "type": "message", "role": "assistant", "model": "m",
            "content": [{"type": "text", "text": text}],
            "stop_reason": reason("end_turn", "max_tokens"),
            "usage": {"input_tokens": 100, "output_tokens": 10},
        }),
        _ if path.contains(":generateContent") => json!({
            "candidates": [{
                "content": {"role": "model", "parts": [{"text": text}]},
                "finishReason": reason("STOP", "MAX_TOKENS"),
            }],
            "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110},
        }),
        _ if path.ends_with("/api/chat") => json!({
            "model": "m", "message": {"role": "assistant", "content": text},
            "done": true, "done_reason": reason("stop", "length"),
            "prompt_eval_count": 100, "eval_count": 10,
        }),
        _ if path.ends_with("/responses") => json!({
            "id": "resp_1", "object": "response", "model": "m",
            "status": reason("completed", "incomplete"),
            "incomplete_details": (!is_whole).then(|| json!({"reason": "max_output_tokens"})),
            "output": [{
                "type": "message", "role": "assistant",
                "content": [{"type": "output_text", "text": text}],
            }],
            "usage": {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110},
        }),
        _ => json!({
            "object": "chat.completion", "model": "m",
            "choices": [{
                "index": 0, "message": {"role": "assistant", "content": text},
                "finish_reason": reason("stop", "length"),
            }],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
        }),
    }
}

impl ModelServer {
    /// The last answer is repeated.
    pub fn with(answers: &[Answer]) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let asked = Arc::new(Mutex::new(Vec::new()));
        let (listening, log, answers) = (server.clone(), asked.clone(), answers.to_vec());
        std::thread::spawn(move || {
            for (turn, mut request) in listening.incoming_requests().enumerate() {
                let path = request.url().to_owned();
                let headers = request.headers().iter().map(|header| {
                    let name = header.field.to_string().to_lowercase();
                    format!("{name}: {}\n", header.value)
                });
                let (status, header, body) = match &answers[turn.min(answers.len() - 1)] {
                    Answer::Says(text) => (200, "a: b", reply_at(&path, text, true)),
                    Answer::CutOff(text) => (200, "a: b", reply_at(&path, text, false)),
                    Answer::Refuses(status, header, body) => (*status, *header, body.clone()),
                };
                log.lock().unwrap().push(Asked {
                    path,
                    headers: headers.collect(),
                    body: serde_json::from_reader(request.as_reader()).unwrap(),
                });
                let mut response = Response::from_string(body.to_string()).with_status_code(status);
                for header in [header, "Content-Type: application/json"] {
                    response.add_header(header.parse::<Header>().unwrap());
                }
                let _ = request.respond(response);
            }
        });
        Self { server, asked }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    pub fn flags(&self) -> String {
        format!("--model scripted --model-url {}/v1", self.url())
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    /// The newest message of a chat completion's request.
    pub fn told(&self, turn: usize) -> String {
        let messages = self.asked()[turn].body["messages"].take();
        let last = messages.as_array().unwrap().last().unwrap();
        last["content"].as_str().unwrap().into()
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
