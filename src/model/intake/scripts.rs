//! Makes whole scripts and transcripts of a report's fragments of Python.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::triaged::Doubt;
use crate::model::intake::attempt::{Attempt, ReportedSymptom};
use crate::model::intake::blocks::{Block, Content};
use crate::model::intake::names::Names;
use crate::model::intake::outputs::Outputs;
use crate::model::intake::python_text::is_program;
use crate::model::intake::rewrite::calling_last;
use crate::model::intake::roles::Role;
use crate::model::intake::steps::{TypedStep, as_script, as_transcript, python_steps};
use crate::model::probe::outline::{Outline, is_valid_python};
use crate::model::probe::prompts::Prompt;
use crate::model::probe::workload::Form;

static INLINE_CALL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"`([^`\n]+\([^`\n]+)`").unwrap());

/// A script, and the position of the block that it ends with.
pub struct Example {
    pub block: usize,
    pub attempt: Attempt,
}

/// What later blocks may build on.
fn groundwork(block: &Block) -> Option<String> {
    let code = match block.content {
        _ if block.role == Role::Expected || block.file.is_some() => return None,
        Content::Python => block.text.clone(),
        Content::Transcript => {
            let mut steps = python_steps(&block.text)?;
            steps.retain(|step| !step.shows_an_exception());
            as_script(&steps)
        }
        _ => return None,
    };
    is_valid_python(&code).then_some(code)
}

/// `code` after those of the earlier blocks that define what it uses.
fn with_definitions(code: &str, earlier: &[Block]) -> String {
    let mut whole = code.to_owned();
    for before in earlier.iter().rev().filter_map(groundwork) {
        let (free, given) = (Names::of(&whole).free, Names::of(&before));
        let may_define = |name: &String| given.bound.contains(name) || !given.starred.is_empty();
        if free.iter().any(may_define) {
            whole = format!("{before}\n\n{whole}");
        }
    }
    whole
}

fn script(code: String) -> Attempt {
    if Outline::of(&code).is_only_tests {
        return Attempt::new(Form::Tests, code);
    }
    let plain = Attempt::new(Form::Script, code);

    plain
        .rewritten(calling_last(&plain.code), Assumption::FunctionIsCalled)
        .unwrap_or(plain)
}

/// The least that it needs first, and then with everything before it.
fn scripts_ending_with(code: &str, earlier: &[Block]) -> Vec<Attempt> {
    let least = with_definitions(code, earlier);
    let mut parts = Vec::from_iter(earlier.iter().filter_map(groundwork));
    parts.push(code.to_owned());
    let mut codes = vec![least, parts.join("\n\n")];
    codes.dedup();
    let mut scripts = Vec::new();
    for whole in codes.into_iter().filter(|whole| is_valid_python(whole)) {
        scripts.push(match whole == code {
            true => script(whole),
            false => script(whole).assuming(Assumption::EarlierCodeRunsFirst),
        });
    }
    scripts
}

/// One script for each step that raised, or else one of all the steps.
fn scripts_of_transcript(steps: &[TypedStep], role: Role, earlier: &[Block]) -> Vec<Attempt> {
    let mut scripts = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        if step.shows_an_exception() {
            // What goes on to show values may be showing a wanted error first.
            let mut later = steps[position + 1..].iter();
            let goes_on = later.any(|step| !step.shown.is_empty() && !step.shows_an_exception());
            for mut attempt in scripts_ending_with(&as_script(&steps[..=position]), earlier) {
                attempt.doubt = (goes_on && role != Role::Wrong).then_some(Doubt::ErrorMayBeWanted);
                scripts.push(attempt);
            }
        }
    }
    if scripts.is_empty() {
        return scripts_ending_with(&as_script(steps), earlier);
    }
    scripts
}

fn is_imported_by_another(block: &Block, blocks: &[Block]) -> bool {
    let Some(path) = &block.file else {
        return false;
    };
    let stem = path
        .trim_end_matches(".py")
        .rsplit('/')
        .next()
        .unwrap_or_default();
    let mut imports = blocks
        .iter()
        .flat_map(|other| Outline::of(&other.text).imports);
    ["conftest", "__init__", "setup"].contains(&stem)
        || imports.any(|import| import.split('.').any(|part| part == stem))
}

fn inline_examples(blocks: &[Block]) -> Vec<Example> {
    let mut examples = Vec::new();
    for (position, block) in blocks.iter().enumerate() {
        let spans = INLINE_CALL.captures_iter(&block.text);
        for found in spans.filter(|_| block.content == Content::Prose) {
            if is_program(&found[1]) && !found[1].ends_with("()") {
                examples.push(Example {
                    block: position,
                    attempt: Attempt::new(Form::Script, found[1].to_owned())
                        .assuming(Assumption::QuotedCallIsTheExample),
                });
            }
        }
    }
    examples
}

/// Every script that the report's Python makes. Those that it says work come last.
pub fn examples(blocks: &[Block]) -> Vec<Example> {
    let mut examples = Vec::new();
    for (position, block) in blocks.iter().enumerate() {
        let earlier = &blocks[..position];
        let attempts = match block.content {
            Content::Python if is_imported_by_another(block, blocks) => continue,
            Content::Python => scripts_ending_with(&block.text, earlier),
            Content::Transcript if let Some(steps) = python_steps(&block.text) => {
                scripts_of_transcript(&steps, block.role, earlier)
            }
            _ => continue,
        };
        for attempt in attempts {
            examples.push(Example {
                block: position,
                attempt,
            });
        }
    }
    if examples.is_empty() {
        return inline_examples(blocks);
    }
    examples.sort_by_key(|example| match blocks[example.block].role {
        Role::Wrong => 0,
        Role::Unsaid => 1,
        Role::Control | Role::Expected => 2,
    });
    examples
}

fn silent_step(code: String) -> TypedStep {
    TypedStep {
        prompt: Prompt::Ipython,
        // IPython shows nothing for a cell that ends so.
        code: code + ";",
        shown: String::new(),
    }
}

/// What a block under "Expected" shows for the same step.
fn expected_of(step: &TypedStep, blocks: &[Block]) -> Option<String> {
    let wished = blocks.iter().filter(|block| block.role == Role::Expected);
    let mut steps = wished
        .filter_map(|block| python_steps(&block.text))
        .flatten();
    let same = steps.find(|other| other.code == step.code && other.shown != step.shown)?;
    (!same.shown.is_empty() && !same.shows_an_exception()).then_some(same.shown)
}

/// The report's transcripts as one, which ends with the output that is likeliest to be the bug.
pub fn shown_value(blocks: &[Block]) -> Option<Attempt> {
    let (mut steps, mut suspects) = (Vec::new(), Vec::new());
    for (position, block) in blocks.iter().enumerate() {
        if block.content == Content::Transcript && block.role != Role::Expected {
            for step in python_steps(&block.text)? {
                if block.role.may_be_the_bug() && !step.shown.is_empty() {
                    suspects.push((steps.len(), position));
                }
                steps.push(step);
            }
        }
    }
    let remarked = suspects.iter().find(|(at, _)| steps[*at].is_called_wrong());
    let &(ending, position) = remarked.or(suspects.last())?;
    if steps[ending].shows_an_exception() {
        return None;
    }
    let expected = expected_of(&steps[ending], blocks);
    let is_sure = remarked.is_some() || suspects.len() == 1 || expected.is_some();
    let right_output = expected.or(Outputs::of(blocks, position).right);
    steps.truncate(ending + 1);
    if is_sure {
        // The other steps then only set up.
        let last = steps.pop()?;
        steps.retain(|step| !step.shows_an_exception());
        steps.iter_mut().for_each(|step| step.shown.clear());
        steps.push(last);
    }
    let (typed, mut scripts) = (as_script(&steps), blocks[..position].to_vec());
    scripts.retain(|block| block.content == Content::Python);
    let whole = with_definitions(&typed, &scripts);
    if let Some(before) = whole
        .strip_suffix(&typed)
        .filter(|before| !before.is_empty())
    {
        steps.insert(0, silent_step(before.trim_end().to_owned()));
    }
    let mut attempt = Attempt::new(Form::Transcript, as_transcript(&steps));
    attempt.symptom = ReportedSymptom::Ending {
        is_called_wrong: remarked.is_some() || (is_sure && right_output.is_some()),
    };
    attempt.right_output = right_output;
    if !is_sure {
        attempt.doubt = Some(Doubt::SeveralOutputs);
        attempt = attempt.assuming(Assumption::LastOutputIsWrong);
    }
    Some(attempt)
}
