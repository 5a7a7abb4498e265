//! Runs that ask whether the package had a part in a symptom: the example without its patches, and
//! with an inert stand-in for the package. They are made only where the facts leave that open.

use serde::{Deserialize, Serialize};

use crate::model::probe::claims::Claims;
use crate::model::probe::script;
use crate::model::probe::statements::Statements;
use crate::model::probe::symptom::ReadyMade;
use crate::model::trial::facts::{Owner, Trace};
use crate::model::trial::failure_text::passages;
use crate::model::trial::matching::sign_of;
use crate::model::trial::origin::Origin;
use crate::model::trial::outcome::{Blocked, Outcome, Reason};
use crate::model::trial::refusal;
use crate::model::trial::run::{Captured, Outputs, Run};
use crate::model::trial::verdict::Verdict;

/// The witness reads the control from this variable.
pub const CONTROL_VARIABLE: &str = "PROBE_CONTROL";
/// What an example meets when it reaches for something that only a mock gave it.
const OF_THE_OUTSIDE: [&str; 9] = [
    "connect",
    "no such file",
    "filenotfound",
    "api key",
    "api_key",
    "credential",
    "timeout",
    "timed out",
    "token",
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Control {
    Unpatched,
    /// The stand-in is true, and equal to everything.
    Inert,
    InertFalse,
}

crate::model::json_name::display_as_json!(Control);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ControlRun {
    pub control: Control,
    #[serde(flatten)]
    pub run: Run,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MadeBy {
    /// It shows just the same with nothing of the package.
    TheExample,
    ItsPatch,
    /// Without its patch the example fails in some other way, which settles nothing.
    PerhapsItsPatch,
}

/// A trial that showed its symptom.
pub struct Controlled<'a> {
    claims: &'a Claims,
    script: &'a str,
    controls: &'a [ControlRun],
    outputs: &'a Outputs,
    shown: Captured,
    origin: Option<Origin>,
    is_in_every_run: bool,
}

impl<'a> Controlled<'a> {
    /// `None` if no run shows a symptom, or it has no trace.
    pub fn of(
        claims: &'a Claims,
        script: &'a str,
        runs: &[Run],
        controls: &'a [ControlRun],
        outputs: &'a Outputs,
    ) -> Option<Self> {
        runs.first()?.facts.as_ref()?.trace.as_ref()?;
        let shows = |run: &&Run| {
            Verdict::of(claims, script, std::slice::from_ref(run), outputs).outcome
                == Outcome::Reproduced
        };
        let showing = Vec::from_iter(runs.iter().filter(shows));
        let shown = showing.first()?.restored(outputs);
        shown.facts.as_ref()?.trace.as_ref()?;
        Some(Self {
            origin: Origin::of(claims, &shown),
            is_in_every_run: showing.len() == runs.len(),
            claims,
            script,
            controls,
            outputs,
            shown,
        })
    }

    fn trace(&self) -> &Trace {
        let facts = self.shown.facts.as_ref();
        facts
            .and_then(|facts| facts.trace.as_ref())
            .expect("`of` has checked it")
    }

    pub fn replaced(&self) -> &[String] {
        &self.trace().replaced
    }

    fn run_of(&self, control: Control) -> Option<&Run> {
        Some(
            &self
                .controls
                .iter()
                .find(|made| made.control == control)?
                .run,
        )
    }

    fn outcome_of(&self, run: &Run) -> Outcome {
        Verdict::of(
            self.claims,
            self.script,
            std::slice::from_ref(run),
            self.outputs,
        )
        .outcome
    }

    /// A stand-in makes errors of its own, so the words have to be the very same.
    fn shows_the_same(&self, control: Control) -> bool {
        let error = |origin: Option<&Origin>| origin.and_then(|origin| origin.error.clone());
        self.run_of(control).is_some_and(|run| {
            self.outcome_of(run) == Outcome::Reproduced
                && error(Origin::of(self.claims, &run.restored(self.outputs)).as_ref())
                    == error(self.origin.as_ref())
        })
    }

    /// The script's own checks fail on a stand-in too, and that would show nothing. So it is tried
    /// only where the package never ran, or where nothing that it returns can steer the script.
    fn calls_for_a_stand_in(&self) -> bool {
        let never_ran = self.trace().package_ran == Some(false);
        let is_straight =
            || Statements::of(self.script).is_some_and(|statements| !statements.has_branches);
        let Some(Origin { source, error }) = &self.origin else {
            let mut signs = self
                .claims
                .ready_made()
                .filter_map(|symptom| match symptom {
                    ReadyMade::Prints { .. } | ReadyMade::Transcript { .. } => {
                        sign_of(symptom, &self.shown)
                    }
                    _ => None,
                });
            return match signs.next() {
                Some(printed) if ["True", "False"].contains(&printed.as_str()) => false,
                Some(printed) if !never_ran => {
                    printed.len() > 5
                        && script::code(self.script).contains(&printed)
                        && is_straight()
                }
                Some(_) => true,
                // A stand-in lacks any output that is expected.
                None => never_ran && self.claims.right_lines().is_none(),
            };
        };
        let is_a_check = error
            .as_ref()
            .is_some_and(|error| error.starts_with("Failed"))
            || source
                .code
                .as_ref()
                .is_some_and(|code| code.contains("assert"));
        match source.owner {
            _ if source.through_package => false,
            _ if never_ran => true,
            Owner::Example if !is_a_check => !source.is_raise || is_straight(),
            _ => false,
        }
    }

    /// The control that is still to be run, if any.
    pub fn next(&self) -> Option<Control> {
        let is_loaded = self
            .shown
            .facts
            .as_ref()
            .is_some_and(|facts| facts.package_loaded != Some(false));
        let wanted = [
            (Control::Unpatched, !self.replaced().is_empty()),
            (
                Control::Inert,
                is_loaded
                    && self.made_by() != Some(MadeBy::ItsPatch)
                    && self.calls_for_a_stand_in(),
            ),
            (Control::InertFalse, self.shows_the_same(Control::Inert)),
        ];
        let next = wanted
            .into_iter()
            .find(|(control, is_wanted)| *is_wanted && self.run_of(*control).is_none());
        next.map(|(control, _)| control)
    }

    fn made_by_a_patch(&self) -> Option<MadeBy> {
        let run = self.run_of(Control::Unpatched)?;
        let unpatched = run.restored(self.outputs);
        let is_raised_by_it = self.origin.as_ref().is_some_and(|Origin { source, .. }| {
            source.owner == Owner::Example && (source.through_package || source.in_standard_library)
        });
        let said = passages(&unpatched).join("\n").to_lowercase();
        let reaches_outside = unpatched.stopped.is_some()
            || refusal::find(&unpatched, true).is_some()
            || OF_THE_OUTSIDE.iter().any(|sign| said.contains(sign));
        match self.outcome_of(run) {
            Outcome::Reproduced => None,
            _ if is_raised_by_it => Some(MadeBy::ItsPatch),
            // The mock only feeds the package what the outside would.
            _ if reaches_outside => None,
            Outcome::Blocked if self.claims.control.is_some() => None,
            _ if self.is_in_every_run && unpatched.exit_code == 0 => Some(MadeBy::ItsPatch),
            _ => Some(MadeBy::PerhapsItsPatch),
        }
    }

    /// `None` where the package had its part, as far as the controls can tell.
    pub fn made_by(&self) -> Option<MadeBy> {
        let needs_no_package =
            self.shows_the_same(Control::Inert) && self.shows_the_same(Control::InertFalse);
        match self.made_by_a_patch() {
            Some(MadeBy::ItsPatch) => Some(MadeBy::ItsPatch),
            _ if needs_no_package => Some(MadeBy::TheExample),
            other => other,
        }
    }

    /// An accident in the script's own lines, whose message happens to hold the claim's words.
    pub fn own_mistake(&self) -> Option<Blocked> {
        let (text, Origin { error, source }) = (self.claims.failure_text()?, self.origin.as_ref()?);
        let error = error.as_ref()?;
        let kind = error.split(':').next()?.rsplit('.').next()?;
        let is_an_accident =
            !source.is_raise && !source.in_standard_library && !text.contains(kind);
        (is_an_accident && self.made_by() == Some(MadeBy::TheExample)).then(|| {
            Reason::Crashed.because(format!(
                "the text is only in the script's own mistake: {error}"
            ))
        })
    }
}

/// The verdict on a trial's runs, with what its controls add.
pub fn verdict(
    claims: &Claims,
    script: &str,
    runs: &[Run],
    controls: &[ControlRun],
    outputs: &Outputs,
) -> Verdict {
    let verdict = Verdict::of(claims, script, runs, outputs);
    let controlled =
        (!controls.is_empty()).then(|| Controlled::of(claims, script, runs, controls, outputs));
    match controlled
        .flatten()
        .and_then(|controlled| controlled.own_mistake())
    {
        Some(blocked) => Verdict {
            observation: verdict.observation,
            identical: verdict.identical,
            ..Verdict::blocked(blocked)
        },
        None => verdict,
    }
}
