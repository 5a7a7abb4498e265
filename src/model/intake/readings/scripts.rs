//! Makes whole scripts and transcripts of a report's fragments of Python.

use std::collections::HashSet;

use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::triaged::Doubt;
use crate::model::intake::pieces::blocks::{Block, Content};
use crate::model::intake::pieces::names::Names;
use crate::model::intake::pieces::outputs::Outputs;
use crate::model::intake::pieces::roles::Role;
use crate::model::intake::pieces::steps::{TypedStep, as_script, as_transcript, python_steps};
use crate::model::intake::readings::reading::{Reading, ReportedSymptom};
use crate::model::probe::outline::{Outline, is_valid_python};
use crate::model::probe::prompts::Prompt;
use crate::model::probe::workload::Form;

/// Later blocks of code are passed over, which bounds the work.
const MOST_BLOCKS: usize = 40;

/// The code that later blocks may build on, by the position of its block.
pub struct Groundwork(Vec<(usize, String, Names)>);

/// A transcript that repeats an earlier one is passed over. A script may be repeated with another output.
fn python_blocks(blocks: &[Block]) -> impl Iterator<Item = (usize, &Block)> {
    let mut seen = HashSet::new();
    let is_new_python = move |(_, block): &(usize, &Block)| match block.content {
        Content::Transcript => seen.insert((block.text.clone(), block.role.may_be_the_bug())),
        content => content == Content::Python,
    };
    blocks
        .iter()
        .enumerate()
        .filter(is_new_python)
        .take(MOST_BLOCKS)
}

impl Groundwork {
    pub fn of(blocks: &[Block]) -> Self {
        let mut all = Vec::new();
        for (position, block) in python_blocks(blocks) {
            let code = match python_steps(&block.text) {
                _ if block.file.is_some() => continue,
                Some(mut steps) if block.content == Content::Transcript => {
                    steps.retain(|step| !step.shows_an_exception());
                    as_script(&steps)
                }
                _ => block.text.clone(),
            };
            if is_valid_python(&code) {
                let names = Names::of(&code);
                all.push((position, code, names));
            }
        }
        Self(all)
    }

    fn of_scripts(&self, blocks: &[Block]) -> Self {
        let scripts = self
            .0
            .iter()
            .filter(|(own, ..)| blocks[*own].content == Content::Python);
        Self(scripts.cloned().collect())
    }

    fn before(&self, position: usize) -> impl DoubleEndedIterator<Item = &(usize, String, Names)> {
        self.0.iter().filter(move |(own, ..)| *own < position)
    }

    /// `code` after those of the blocks before `position` that define what it uses.
    pub fn with_definitions(&self, code: &str, position: usize) -> String {
        let (mut whole, mut free) = (code.to_owned(), Names::of(code).free);
        for (_, before, given) in self.before(position).rev() {
            let may_define =
                |name: &String| given.bound.contains(name) || !given.starred.is_empty();
            if free.iter().any(may_define) {
                whole = format!("{before}\n\n{whole}");
                free.retain(|name| !given.bound.contains(name));
                free.extend(given.free.iter().cloned());
            }
        }
        whole
    }

    /// The least that it needs first, and then with everything before it.
    fn scripts_ending_with(&self, code: &str, position: usize, blocks: &[Block]) -> Vec<Reading> {
        let real = self
            .before(position)
            .filter(|(own, ..)| blocks[*own].role != Role::Expected);
        let parts = real.map(|(_, before, _)| before.as_str()).chain([code]);
        let mut codes = vec![
            self.with_definitions(code, position),
            Vec::from_iter(parts).join("\n\n"),
        ];
        codes.dedup();
        let mut scripts = Vec::new();
        for whole in codes.into_iter().filter(|whole| is_valid_python(whole)) {
            let form = if Outline::of(&whole).is_only_tests {
                Form::Tests
            } else {
                Form::Script
            };
            let assumed =
                Vec::from_iter((whole != code).then_some(Assumption::EarlierCodeRunsFirst));
            scripts.push(Reading {
                assumed,
                ..Reading::new(form, whole, position)
            });
        }
        scripts
    }

    /// One script for each step that raised, and one of all the others.
    fn scripts_of_transcript(
        &self,
        steps: &[TypedStep],
        position: usize,
        blocks: &[Block],
    ) -> Vec<Reading> {
        let mut scripts = Vec::new();
        let raising = steps
            .iter()
            .enumerate()
            .filter(|(_, step)| step.shows_an_exception());
        for (at, _) in raising.take(MOST_BLOCKS) {
            // What goes on to show values may be showing a wanted error first.
            let mut later = steps[at + 1..].iter();
            let goes_on = later.any(|step| !step.shown.is_empty() && !step.shows_an_exception());
            for mut reading in self.scripts_ending_with(&as_script(&steps[..=at]), position, blocks)
            {
                reading.doubt = (goes_on && blocks[position].role != Role::Wrong)
                    .then_some(Doubt::ErrorMayBeWanted);
                scripts.push(reading);
            }
        }
        if steps.last().is_some_and(|last| !last.shows_an_exception()) {
            // A step that does not parse is a slip, or output that looks like a prompt.
            let mut steps = steps.to_vec();
            steps.retain(|step| is_valid_python(&step.code));
            scripts.extend(self.scripts_ending_with(&as_script(&steps), position, blocks));
        }
        scripts
    }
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
    let mut imports = python_blocks(blocks).flat_map(|(_, other)| Outline::of(&other.text).imports);
    ["conftest", "__init__", "setup"].contains(&stem)
        || imports.any(|import| import.split('.').any(|part| part == stem))
}

/// Every script that the report's Python makes. Those that it says work come last.
pub fn scripts(blocks: &[Block], groundwork: &Groundwork) -> Vec<Reading> {
    let mut scripts = Vec::new();
    for (position, block) in python_blocks(blocks) {
        match block.content {
            Content::Python if is_imported_by_another(block, blocks) => {}
            Content::Python => {
                scripts.extend(groundwork.scripts_ending_with(&block.text, position, blocks))
            }
            _ if let Some(steps) = python_steps(&block.text) => {
                scripts.extend(groundwork.scripts_of_transcript(&steps, position, blocks));
            }
            _ => {}
        }
    }
    scripts.sort_by_key(|script| match blocks[script.block].role {
        Role::Wrong => 0,
        Role::Unsaid => 1,
        Role::Control | Role::Expected => 2,
    });
    scripts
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

/// For a transcript that does not say which output is wrong: the bug is there wherever they all are as shown.
pub fn with_its_outputs_as_one(ending: &Reading) -> Option<Reading> {
    let is_unclear = ending.doubt == Some(Doubt::SeveralOutputs) && ending.right_output.is_none();
    let mut steps = python_steps(&ending.code)
        .filter(|steps| is_unclear && !steps.iter().any(TypedStep::shows_an_exception))?;
    let showing = steps.split_off(steps.iter().position(|step| !step.shown.is_empty())?);
    let outputs = showing
        .iter()
        .map(|step| step.shown.as_str())
        .filter(|shown| !shown.is_empty());
    steps.push(TypedStep {
        prompt: Prompt::Python,
        code: as_script(&showing),
        shown: Vec::from_iter(outputs).join("\n"),
    });
    Some(Reading {
        code: as_transcript(&steps),
        doubt: None,
        assumed: vec![Assumption::AnyOutputMayBeWrong],
        ..ending.clone()
    })
}

/// The report's transcripts as one, which ends with the output that is likeliest to be the bug.
pub fn shown_value(blocks: &[Block], groundwork: &Groundwork) -> Option<Reading> {
    let (mut steps, mut suspects) = (Vec::new(), Vec::new());
    let transcripts =
        python_blocks(blocks).filter(|(_, block)| block.content == Content::Transcript);
    let post = transcripts.map(|(_, block)| block.post).next()?;
    for (position, block) in python_blocks(blocks) {
        if block.content == Content::Transcript
            && block.role != Role::Expected
            && block.post == post
        {
            for mut step in python_steps(&block.text)? {
                // What works, or what an older release showed, only sets up.
                if block.role == Role::Control && !step.shows_an_exception() {
                    step.shown.clear();
                }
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
    let typed = as_script(&steps);
    let whole = groundwork
        .of_scripts(blocks)
        .with_definitions(&typed, position);
    if let Some(before) = whole
        .strip_suffix(&typed)
        .filter(|before| !before.is_empty())
    {
        steps.insert(0, silent_step(before.trim_end().to_owned()));
    }
    let mut reading = Reading::new(Form::Transcript, as_transcript(&steps), position);
    reading.symptom = ReportedSymptom::Ending {
        is_called_wrong: remarked.is_some() || (is_sure && right_output.is_some()),
    };
    reading.right_output = right_output;
    if !is_sure {
        reading.doubt = Some(Doubt::SeveralOutputs);
        reading = reading.assuming(Assumption::LastOutputIsWrong);
    }
    Some(reading)
}
