//! What each fuzz target does with its bytes: it reads them as a command would, and must not panic.

use std::path::{Path, PathBuf};

use url::Url;

use crate::host::requirement_files::requirements_in;
use crate::model::event::Events;
use crate::model::evidence::summary::Summary;
use crate::model::intake::pieces::report::BugReport;
use crate::model::intake::readings::list::readings;
use crate::model::intake::readings::package_guess::guess_packages;
use crate::model::intake::sources::thread::Thread;
use crate::model::intake::trying::draft::{Draft, Heading};
use crate::model::intake::trying::imports::{Answers, Questions};
use crate::model::probe::outline::Outline;
use crate::model::probe::transcript::Transcript;
use crate::model::probe::{form, header, script};
use crate::model::text;
use crate::model::trial::audit;
use crate::model::trial::document::Document;
use crate::model::trial::envelope::Envelope;
use crate::model::trial::failure_text;
use crate::model::trial::run::Captured;
use crate::model::trial::traceback;
use crate::model::trial::transcript_match;
use crate::python::index::page;
use crate::report::terminal::trial;

fn failed_run(printed: &[u8]) -> Captured {
    Captured {
        exit_code: 1,
        stdout: printed.into(),
        stderr: printed.into(),
        seconds: 0.0,
        stopped: None,
        facts: None,
    }
}

pub fn headers(bytes: &[u8]) {
    if let Ok(mut file) = header::parse("p", "p.py", bytes)
        && form::settle(&mut file).is_ok()
    {
        for code in form::python_code(&file) {
            Outline::of(&code);
        }
    }
}

pub fn tracebacks(bytes: &[u8]) {
    let text = failure_text::plain(bytes);
    let printed = traceback::parse(&text);
    printed.own_words();
    printed.all_words();
    printed.last_at_script_top();
    traceback::exception_in(&text);
    traceback::frames_in(&text).count();
    let run = failed_run(bytes);
    failure_text::compile_error(&run);
    failure_text::thread_deaths(&run);
    failure_text::task_deaths(&run);
    failure_text::passages(&run);
    failure_text::failure_passed_over(&run);
}

pub fn transcripts(bytes: &[u8]) {
    let Ok(text) = script::decode(bytes) else {
        return;
    };
    let transcript = Transcript::of(&text);
    for shown in &transcript.shown {
        assert!(shown.step < transcript.steps.len());
    }
    let _ = transcript_match::judge_transcript(&transcript.shown, &failed_run(bytes));
}

pub fn reports(bytes: &[u8]) {
    let Ok(text) = text::decode(bytes) else {
        return;
    };
    let Ok(thread) = Thread::read(&text) else {
        return;
    };
    let (mut report, package) = (BugReport::of(&thread), "click");
    guess_packages(&report, None);
    report.settle_roles(package);
    report.versions.installed_beside(package);
    let heading = Heading {
        package: package.into(),
        title: report.title.clone(),
        source_url: None,
        downloads: Vec::new(),
    };
    let readings = readings(&report, package);
    Questions::of(&readings, package);
    for reading in &readings {
        let draft = Draft::of(reading, package, &Answers::default());
        if let Ok(mut file) = draft.file(&heading, "p") {
            let _ = form::settle(&mut file);
        }
    }
}

/// Every file that it includes is empty.
pub fn requirement_files(bytes: &[u8]) {
    let first = Path::new("requirements.txt");
    let read = |path: &Path| Ok(if path == first { bytes.into() } else { vec![] });
    for requirement in requirements_in(first, read, &Events::to(drop)).unwrap_or_default() {
        // Each becomes one line of the resolver's input.
        assert!(!requirement.to_string().contains(['\n', '\r']));
    }
}

/// It goes on past a wrong id, since anyone can give an altered record a right one.
pub fn records(bytes: &[u8]) {
    let Ok(json) = serde_json::from_slice(bytes) else {
        return;
    };
    let json = match Envelope::in_json(&json) {
        Ok(Some(envelope)) => envelope.record().unwrap_or_default(),
        _ => json,
    };
    if let Ok(document) = Document::from_json(json) {
        audit::contradictions(&document);
        Summary::of(&document.record, PathBuf::new());
        trial::render(&document.record, None);
    }
}

pub fn index_pages(bytes: &[u8]) {
    let url = Url::parse("https://index.test/simple/tiny/").expect("it is an address");
    let _ = page::parse(&url, bytes);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::files::children;

    /// An input that once broke a target is kept among its seeds.
    fn assert_survives_its_seeds(name: &str, target: fn(&[u8])) {
        let seeds = children(
            &Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("fuzz/seeds")
                .join(name),
        );
        assert!(!seeds.is_empty());
        for seed in seeds {
            let bytes = std::fs::read(&seed).unwrap();
            let survived = std::panic::catch_unwind(|| target(&bytes)).is_ok();
            assert!(survived, "{}", seed.display());
        }
    }

    macro_rules! survive_their_seeds {
        ($($target:ident),+) => {
            $(#[test]
            fn $target() {
                assert_survives_its_seeds(stringify!($target), super::$target);
            })+
        };
    }

    survive_their_seeds!(
        headers,
        tracebacks,
        transcripts,
        reports,
        requirement_files,
        records,
        index_pages
    );
}
