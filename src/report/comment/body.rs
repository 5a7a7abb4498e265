//! Puts a comment together.

use anyhow::Result;

use crate::model::conclusion::caveats::Caveat;
use crate::model::conclusion::conclude::{Conclusion, Workaround};
use crate::model::evidence::triaged::SmallerExample;
use crate::ops::triage::operation::TriageResult;
use crate::report::comment::asking::{request, with_nothing_run};
use crate::report::comment::authorship::{asked_in_vain, who_wrote_it};
use crate::report::comment::opening::opening;
use crate::report::comment::{proof, table};
use crate::report::escape::{code, fenced, markdown, shortened, visible, with_code};
use crate::report::load::Load;
use crate::report::wording::assumption_words::assumption;
use crate::report::wording::words::list;

/// GitHub refuses a longer comment.
pub const LONGEST_COMMENT: usize = 65_536;
const LONGEST_NOTE: usize = 400;
const LONGEST_EXAMPLE: usize = 4000;
const MOST_NOTES: usize = 6;

fn workaround(workaround: &Workaround) -> String {
    match workaround {
        Workaround::Install(pins) => {
            let pins = Vec::from_iter(pins.iter().map(|pin| code(pin)));
            format!("**Workaround:** install {}.", pins.join(" and "))
        }
        Workaround::Described(note) => format!(
            "**Workaround:** {}",
            markdown(&shortened(note, LONGEST_NOTE))
        ),
    }
}

fn note(caveat: &Caveat) -> String {
    let sentence = match caveat {
        Caveat::Caution(caution) => caution.detail.clone(),
        Caveat::NotTheReportersExample => {
            "The example that I ran is not the reporter's own. It is folded away below.".into()
        }
        Caveat::AskedInVain(asked) => return asked_in_vain(asked),
        Caveat::StandIn(why) => assumption(why),
        Caveat::RanOutOfTime => {
            "The time ran out before every release that matters had been tried.".into()
        }
    };
    format!(
        "**Note:** {}",
        with_code(&shortened(&sentence, LONGEST_NOTE))
    )
}

/// `None` too for one that could not be shown whole.
fn smaller_example(conclusion: &Conclusion) -> Option<String> {
    let SmallerExample {
        code,
        affected,
        works_on,
    } = conclusion.triaged()?.smaller.as_ref()?;
    let works = match works_on.is_empty() {
        true => String::new(),
        false => format!(", and works on {}", list(works_on)),
    };
    let is_python = conclusion.subject.inputs.workload.form.extension() == "py";
    let block = fenced(if is_python { "python" } else { "text" }, code);
    (block.len() <= LONGEST_EXAMPLE && visible(code) == *code)
        .then(|| format!("This smaller example does the same on {affected}{works}:\n\n{block}"))
}

pub fn comment(conclusion: &Conclusion, load: Load) -> Result<String> {
    let mut lines = Vec::from_iter(opening(conclusion).lines().map(String::from));
    if let Some(who) = conclusion.triaged().and_then(who_wrote_it) {
        lines.insert(lines.len().min(2), who);
    }
    let mut parts = vec![lines.join("\n")];
    parts.extend(conclusion.workaround.iter().map(workaround));
    parts.extend(conclusion.caveats.iter().take(MOST_NOTES).map(note));
    parts.push(table::of(conclusion, load)?);
    parts.extend(smaller_example(conclusion));
    parts.push(request(
        &conclusion.missing,
        Some(&conclusion.subject.package),
    ));
    parts.retain(|part| !part.is_empty());
    let answer = Vec::from_iter(parts.iter().map(|part| part.trim_end())).join("\n\n") + "\n\n";
    let room = LONGEST_COMMENT.saturating_sub(answer.chars().count());
    Ok(answer + &proof::folded(conclusion, &load(&conclusion.subject)?, room))
}

pub fn of_triage(result: &TriageResult, load: Load) -> Result<String> {
    if let Some(conclusion) = &result.conclusion {
        return comment(conclusion, load);
    }
    let package = result.package.as_deref();
    let mut text = with_nothing_run(&result.missing, package, result.ran_out_of_time);
    if let Some(asked) = result.asked_in_vain() {
        text += &format!("\n{}\n", asked_in_vain(&asked));
    }
    Ok(text)
}
