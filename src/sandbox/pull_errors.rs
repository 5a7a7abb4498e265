//! Whether a failed pull means that there is no registry, which engines say only in words.

use crate::sandbox::bases::Pulled;

/// Of a registry that answered. A certificate that is not trusted is an answer too: falling back
/// would hide a proxy or a missing CA.
const ANSWERS: [&str; 13] = [
    "credentials",
    "manifest unknown",
    "manifest for",
    "no matching manifest",
    "not found",
    "unauthorized",
    "denied",
    "forbidden",
    "authentication",
    "authorization",
    "does not exist",
    "no space",
    "certificate",
];
const RATE_LIMITS: [&str; 3] = ["toomanyrequests", "too many requests", "rate limit"];
const SILENCES: [&str; 9] = [
    "dial tcp",
    "no such host",
    "timeout",
    "deadline exceeded",
    "connection re",
    "unreachable",
    "proxyconnect",
    "server misbehaving",
    "eof",
];

pub fn failed_pull(why: String) -> Pulled {
    // containerd quotes the address, whose path and token server hold some of the same words.
    let words = why.split_whitespace().filter(|word| !word.contains("://"));
    let lowered = Vec::from_iter(words).join(" ").to_lowercase();
    let says_any = |phrases: &[&str]| phrases.iter().any(|phrase| lowered.contains(phrase));
    if says_any(&RATE_LIMITS) || (says_any(&ANSWERS) && !says_any(&SILENCES)) {
        Pulled::Refused(why)
    } else {
        Pulled::Unreachable(why)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refusal(why: &str) -> bool {
        matches!(failed_pull(why.into()), Pulled::Refused(_))
    }

    #[test]
    fn no_answer_is_silence_whatever_address_it_quotes() {
        let request = "failed to resolve reference: failed to do request: \
                       Head \"https://auth.registry.test/v2/library/python/manifests/3.12\":";
        for cause in [
            "EOF",
            "context deadline exceeded",
            "Service Unavailable",
            "dial tcp: no such host",
        ] {
            assert!(!is_refusal(&format!("{request} {cause}")), "{cause}");
        }
    }

    #[test]
    fn an_untrusted_certificate_is_an_answer() {
        assert!(is_refusal(
            "tls: failed to verify certificate: x509: certificate signed by unknown authority"
        ));
        assert!(is_refusal("invalid peer certificate: UnknownIssuer"));
    }

    #[test]
    fn a_rate_limit_is_an_answer_in_either_wording() {
        assert!(is_refusal(
            "toomanyrequests: You have reached your pull rate limit"
        ));
        assert!(is_refusal(
            "unexpected status from HEAD request to https://r.test/v2/: 429 Too Many Requests"
        ));
    }

    #[test]
    fn a_missing_image_or_login_is_an_answer() {
        for why in [
            "manifest unknown",
            "r.test/python:3: not found",
            "no basic auth credentials",
            "403 Forbidden",
        ] {
            assert!(is_refusal(why), "{why}");
        }
    }
}
