//! What a provider's error means: wait and try again, or tell the user what to mend.

use std::time::Duration;

use genai::adapter::AdapterKind;
use genai::{Error, webc};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::host::http::shown;
use crate::host::language_model::provider::Provider;
use crate::model::failure::Failure;

const LONGEST_MESSAGE: usize = 400;

pub struct Refusal {
    pub failure: Failure,
    pub remedy: Remedy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remedy {
    /// A rate limit, with the pause that the server asks for.
    Wait(Option<Duration>),
    TryAgain,
    None,
}

/// Gemini gives it in the body.
fn pause_asked_for(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
    let in_body = || {
        let mut details = error["details"].as_array()?.iter();
        let delay = details.find_map(|detail| detail["retryDelay"].as_str())?;
        delay.trim_end_matches('s').parse().ok()
    };
    let seconds = number("retry-after-ms").map(|milliseconds| milliseconds / 1000.0);
    Duration::try_from_secs_f64(seconds.or(number("retry-after")).or_else(in_body)?).ok()
}

fn of_status(
    provider: &Provider,
    model: &str,
    (status, headers, body): (StatusCode, &HeaderMap, &str),
) -> (String, String, Remedy) {
    let error = serde_json::from_str::<Value>(body).unwrap_or_default()["error"].take();
    let said = error["message"].as_str().or(error.as_str()).unwrap_or(body);
    let said = String::from_iter(said.trim().chars().take(LONGEST_MESSAGE));
    let (variable, mut remedy) = (provider.key_variable, Remedy::None);
    let (what, hint) = match status.as_u16() {
        code if [401, 403].contains(&code) || body.contains("API_KEY_INVALID") => {
            match provider.key {
                Some(_) => (
                    format!("refused the key in {variable}"),
                    "check the key, and that it may use this model".into(),
                ),
                None => ("wants a key".into(), format!("set {variable}")),
            }
        }
        404 if error.is_null() && provider.is_named => (
            "has no chat completions at that path".into(),
            "check the address, which mostly ends with /v1".into(),
        ),
        404 => (
            format!("has no model `{model}`"),
            match provider.kind {
                AdapterKind::Ollama => format!("check the name, or run `ollama pull {model}`"),
                _ if provider.is_named => {
                    "check the name, and the address, which mostly ends with /v1".into()
                }
                _ => "check the name in the provider's list of models".into(),
            },
        ),
        code if code == 402 || body.contains("insufficient_quota") => (
            "says that the account has no credit left".into(),
            "add some, or name another model".into(),
        ),
        429 => {
            remedy = Remedy::Wait(pause_asked_for(headers, &error));
            (
                "limits the rate for longer than the budget allows".into(),
                "try again later, or raise --budget".into(),
            )
        }
        408 | 500.. => {
            remedy = Remedy::TryAgain;
            ("keeps failing".into(), "try again later".into())
        }
        _ => (
            "refused the request".into(),
            "check the model's name and address, and that its context holds 16,000 tokens".into(),
        ),
    };
    (format!("{what} ({status}: {said})"), hint, remedy)
}

impl Refusal {
    /// Never from the error's own text, which holds the whole request.
    pub fn of(error: Error, provider: &Provider, model: &str) -> Self {
        let cause = match error {
            Error::WebModelCall { webc_error, .. } => Some(webc_error),
            _ => None,
        };
        let (what, hint, remedy) = match cause {
            Some(webc::Error::ResponseFailedStatus {
                status,
                body,
                headers,
            }) => of_status(provider, model, (status, &headers, &body)),
            Some(webc::Error::Reqwest(error)) => {
                let why = anyhow::Error::from(error.without_url());
                let hint = match provider.kind {
                    AdapterKind::Ollama => {
                        "a name that is no provider's goes to Ollama: start that, or give --model-url"
                    }
                    _ => "check the address, the network and any proxy",
                };
                let what = format!("gave no whole answer: {}", why.root_cause());
                (what, hint.into(), Remedy::TryAgain)
            }
            _ => (
                "sent something that is not a model's reply".into(),
                "check that the address is that of a model's API".into(),
                Remedy::None,
            ),
        };
        Self {
            failure: Failure::outside(format!("{} {what}", shown(&provider.url)), hint),
            remedy,
        }
    }
}
