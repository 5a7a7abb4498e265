//! Failures that the sandbox causes, known by the system's words for them.

use crate::model::setting::Setting;
use crate::model::trial::failure_text::{passages, plain};
use crate::model::trial::run::Captured;
use crate::model::trial::traceback;

pub struct Refusal {
    /// Completes "the sandbox, which …".
    pub rule: &'static str,
    pub sign: &'static str,
    /// Where it is a limit that the user can raise.
    pub limit: Option<Setting>,
}

/// The audit derives cautions from these, so a change here must leave stored records intact.
const RULES: [(&str, Option<Setting>, &[&str]); 7] = [
    (
        "has no network",
        None,
        &[
            "Network is unreachable",
            "Temporary failure in name resolution",
            "Name or service not known",
            "Name does not resolve",
            "[Errno -3] Try again",
            "Could not resolve host",
            "Could not contact DNS servers",
        ],
    ),
    ("has a read-only root", None, &["Read-only file system"]),
    (
        "limits the size of /tmp",
        Some(Setting::Tmp),
        &["No space left on device", "database or disk is full"],
    ),
    (
        "limits processes and threads",
        Some(Setting::Pids),
        &[
            "can't start new thread",
            "Resource temporarily unavailable",
            "Cannot fork",
            "pthread_create failed",
        ],
    ),
    ("limits open files", None, &["Too many open files"]),
    (
        "runs no file from /tmp and gives no privileges",
        None,
        &[
            "Permission denied",
            "failed to map segment from shared object",
        ],
    ),
    ("gives no privileges", None, &["Operation not permitted"]),
];

pub fn is_of_the_network(text: &str) -> bool {
    RULES[0].2.iter().any(|sign| text.contains(sign))
}

/// The limit that this text shows to have been met.
pub fn limit_in(text: &str) -> Option<Setting> {
    let mut rules = RULES.into_iter();
    rules.find_map(|(_, limit, signs)| {
        limit.filter(|_| signs.iter().any(|sign| text.contains(sign)))
    })
}

/// `has_symptom` widens the search to the output of a run that reports its error and goes on.
pub fn find(run: &Captured, has_symptom: bool) -> Option<Refusal> {
    let mut texts = passages(run);
    if let Some(facts) = &run.facts {
        // A library often puts its own error in place of the system's.
        for exception in facts.exception.iter().chain(&facts.thread_exceptions) {
            texts.extend(exception.context.iter().cloned());
        }
    }
    if has_symptom && run.exception().is_none() {
        for output in [&run.stdout, &run.stderr] {
            texts.push(traceback::parse(&plain(output)).all_words());
        }
    }
    for (rule, limit, signs) in RULES {
        for sign in signs {
            if texts.iter().any(|text| text.contains(sign)) {
                return Some(Refusal { rule, sign, limit });
            }
        }
    }
    None
}
