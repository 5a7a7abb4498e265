//! Where a model's name leads, and which key goes there.

use anyhow::Result;
use genai::adapter::AdapterKind;
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use url::Url;

use crate::host::http::is_loopback;
use crate::host::system::variable;
use crate::model::failure::usage;

/// It is used for any provider, in place of that provider's own variable.
pub const KEY_VARIABLE: &str = "PROBE_MODEL_KEY";

pub struct Provider {
    pub kind: AdapterKind,
    pub url: Url,
    /// The variable that holds the key, or would.
    pub key_variable: &'static str,
    pub key: Option<String>,
    /// Whether the user named the server, which may then need no key.
    pub is_named: bool,
}

/// The address below which a server has `chat/completions`.
pub fn parse_url(text: &str) -> Result<Url, String> {
    let mut url = Url::parse(text.trim())
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or("write an address such as http://localhost:8080/v1")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(format!(
            "put its key in {KEY_VARIABLE}, and not in the address"
        ));
    }
    let path = url.path().trim_end_matches('/');
    url.set_path(&format!("{}/", path.trim_end_matches("/chat/completions")));
    Ok(url)
}

/// The variable by which the provider's own client is sent elsewhere, and the path that it leaves out.
fn address_variable(kind: AdapterKind) -> Option<(&'static str, &'static str)> {
    match kind {
        AdapterKind::OpenAI | AdapterKind::OpenAIResp => Some(("OPENAI_BASE_URL", "")),
        AdapterKind::Anthropic => Some(("ANTHROPIC_BASE_URL", "v1/")),
        AdapterKind::Gemini => Some(("GOOGLE_GEMINI_BASE_URL", "v1beta/")),
        AdapterKind::Ollama => Some(("OLLAMA_HOST", "")),
        _ => None,
    }
}

/// Ollama's variable is often just a host.
fn with_a_scheme(address: &str) -> String {
    match address {
        _ if address.contains("://") => address.into(),
        _ if address.contains(':') => format!("http://{address}"),
        _ => format!("http://{address}:11434"),
    }
}

async fn usual_url(client: &Client, kind: AdapterKind) -> Result<Url> {
    let target = client.resolve_service_target(ModelIden::new(kind, ""));
    Ok(target.await?.endpoint.base_url().parse()?)
}

async fn url_of(client: &Client, kind: AdapterKind) -> Result<Url> {
    let set = address_variable(kind).and_then(|(name, path)| Some((name, variable(name)?, path)));
    let Some((name, address, path)) = set else {
        return usual_url(client, kind).await;
    };
    let url = parse_url(&with_a_scheme(&address))
        .map_err(|why| usage(format!("{name} cannot be used"), why))?;
    Ok(url.join(path)?)
}

/// That of the provider whose host it is, and for any other server OpenAI's, as OpenAI's clients have it.
async fn key_variable_for(client: &Client, url: &Url) -> Option<&'static str> {
    for kind in AdapterKind::all().iter().filter(|_| !is_loopback(url)) {
        let usual = usual_url(client, *kind).await;
        if usual.is_ok_and(|usual| usual.origin() == url.origin()) {
            return kind.default_key_env_name();
        }
    }
    // A key that was set for OpenAI is not sent across a network in the clear.
    let is_private = url.scheme() == "https" || is_loopback(url);
    AdapterKind::OpenAI
        .default_key_env_name()
        .filter(|_| is_private)
}

impl Provider {
    pub async fn of(client: &Client, model: &str, named: Option<&Url>) -> Result<Self> {
        let (kind, url, usual) = match named {
            Some(url) => (
                AdapterKind::OpenAI,
                url.clone(),
                key_variable_for(client, url).await,
            ),
            None => {
                let kind = AdapterKind::from_model(model)?;
                (
                    kind,
                    url_of(client, kind).await?,
                    kind.default_key_env_name(),
                )
            }
        };
        let mut names = vec![KEY_VARIABLE];
        names.extend(usual);
        names.extend((usual == Some("GEMINI_API_KEY")).then_some("GOOGLE_API_KEY"));
        let key_variable = names.into_iter().find(|name| variable(name).is_some());
        Ok(Self {
            key: key_variable.and_then(variable).map(|key| key.trim().into()),
            key_variable: key_variable.or(usual).unwrap_or(KEY_VARIABLE),
            is_named: named.is_some(),
            kind,
            url,
        })
    }

    pub fn lacks_a_key(&self) -> bool {
        self.key.is_none() && !self.is_named && self.kind.default_key_env_name().is_some()
    }

    pub fn target(&self, model: &str) -> ServiceTarget {
        ServiceTarget {
            endpoint: Endpoint::from_owned(self.url.as_str()),
            // The client wants one, even for a server that does not.
            auth: AuthData::from_single(self.key.as_deref().unwrap_or("none")),
            model: ModelIden::new(self.kind, model.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::http::use_ring_for_tls;

    #[test]
    fn an_address_is_taken_as_servers_print_it() {
        for text in ["/v1", "/v1/", "/v1/chat/completions"] {
            let url = parse_url(&format!("http://localhost:8080{text}")).unwrap();
            assert_eq!(url.as_str(), "http://localhost:8080/v1/");
        }
        assert!(parse_url("localhost:8080").is_err());
        assert!(parse_url("https://me:secret@example.org").is_err());
    }

    #[tokio::test]
    async fn a_key_goes_to_its_own_provider_and_never_across_a_network_in_the_clear() {
        use_ring_for_tls();
        let client = Client::new().unwrap();
        for (address, wanted) in [
            ("https://api.anthropic.com/v1", Some("ANTHROPIC_API_KEY")),
            ("https://api.groq.com/openai/v1", Some("GROQ_API_KEY")),
            ("https://models.example.org/v1", Some("OPENAI_API_KEY")),
            ("http://127.0.0.1:8080/v1", Some("OPENAI_API_KEY")),
            ("http://models.example.org/v1", None),
        ] {
            let url = parse_url(address).unwrap();
            assert_eq!(key_variable_for(&client, &url).await, wanted, "{address}");
        }
    }
}
