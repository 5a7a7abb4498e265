//! What a triage knew of its report that the records do not say. The store keeps it as a note.

use jiff::Timestamp;
use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::author::{AskedInVain, Author};
use crate::model::trial::caution::{Caution, CautionKind};

/// Why something that looks like the report's symptom may be none. The gravest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// A test fails, and the report does not say that this is what it is about.
    NoSymptomGiven,
    /// An author's example shows something of which the report is not known to tell.
    NotTiedToTheReport,
    PackageNotUsed,
    /// The code prints the wrong output whatever the package does.
    AlwaysPrinted,
    /// The same words, from another exception or function than the report shows.
    OtherPlace,
    /// A transcript's last output was seen, and an earlier one was not.
    OtherOutputsDiffer,
    /// The controls show that the package has no part in it.
    MadeByTheExample,
    PatchMayMatter,
    /// The example's own check fails, and may be one that holds where the bug is.
    MayAssertTheBug,
    /// The example's own check passes, and may be one that holds where the bug is.
    CheckPasses,
    /// It goes away when the scripted model says something else.
    CausedByTheStandIn,
    SandboxRefused,
    // A release on which the symptom is absent lifts these.
    OnlyRightOutputGiven,
    /// An author's own check fails, and may expect what was never so.
    OnlyACheck,
    MayBeWaiting,
    /// The report is about another system, and gives an output.
    MayBeRightOnLinux,
    FailsOtherwise,
    /// It came after the scripted model had replied.
    MayBeTheStandIn,
    /// An assertion or a common error, in code whose names had to be looked up.
    MayBeOurRepairs,
    /// Others of the example's lines print the wrong output too, or print after it.
    PrintedElsewhere,
    /// The exception is one that a missing file, module or server raises.
    MayBeTheMachine,
    OnlyTypeNamed,
    RaisedByTheExample,
    /// The transcript goes on after its error, or the words before it do not call it a fault. Only
    /// a later release lifts this, since a wanted error also began somewhere.
    ErrorMayBeWanted,
    /// The report says that the example fails, and does not show this error.
    ErrorIsNotQuoted,
    /// The report quotes the output, and does not clearly call it wrong.
    OutputMayBeRight,
    /// It is lifted for as long as all the outputs but the last stay as they are shown.
    SeveralOutputs,
}

/// What to ask the reporter for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Missing {
    Package,
    Reproduction,
    Version,
    WorkingVersion,
    /// The whole error, or the wrong and the right output.
    Symptom,
    /// For a report that tells its symptom in a way that no run can check.
    Check,
    /// For an example that fails, in a report that shows no error.
    Error,
    Definitions {
        names: Vec<String>,
    },
    Files,
    OfflineReproduction,
    Environment,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Triaged {
    pub at: Timestamp,
    /// The id of the record of the reporter's environment, or of the one taken for it.
    pub record: String,
    /// Whether the report names that record's release.
    pub is_named: bool,
    /// Why that release stands in for the reporter's, if it does. It is among `assumed` too.
    pub stand_in: Option<Assumption>,
    /// The newest release at the time.
    pub newest: Version,
    pub doubt: Option<Doubt>,
    /// Whether that record shows what the report expects, where nothing else can explain it.
    pub is_as_expected: bool,
    /// Whether the report says that the bug is one of another kind of machine.
    pub is_of_another_system: bool,
    pub assumed: Vec<Assumption>,
    pub missing: Vec<Missing>,
    /// Releases on which one run, of which no record is kept, did not show the symptom either.
    pub also_tried: Vec<Version>,
    pub ran_out_of_time: bool,
    #[serde(default, skip_serializing_if = "Author::is_the_reporter")]
    pub author: Author,
    /// The report's sentence from which the author stated the symptom.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked_in_vain: Option<AskedInVain>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub smaller: Option<SmallerExample>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SmallerExample {
    pub code: String,
    /// Where it fails as the whole example does.
    pub affected: Version,
    pub works_on: Vec<Version>,
}

crate::model::json_name::display_as_json!(Doubt);

impl Doubt {
    /// The one that it takes most to lift.
    pub fn hardest(doubts: impl IntoIterator<Item = Self>) -> Option<Self> {
        let doubts = doubts.into_iter();
        doubts.min_by_key(|doubt| (doubt.can_be_lifted(), !doubt.needs_a_later_release()))
    }

    pub fn of_cautions(cautions: &[Caution]) -> Option<Self> {
        cautions.iter().find_map(|caution| match caution.kind {
            CautionKind::SandboxRefused => Some(Self::SandboxRefused),
            CautionKind::PackageNotLoaded => Some(Self::PackageNotUsed),
            CautionKind::MadeByTheExample | CautionKind::MadeByAPatch => {
                Some(Self::MadeByTheExample)
            }
            CautionKind::PatchMayMatter => Some(Self::PatchMayMatter),
            _ => None,
        })
    }

    /// Whether it is not enough that the symptom began somewhere.
    pub fn needs_a_later_release(self) -> bool {
        matches!(
            self,
            Self::ErrorMayBeWanted | Self::ErrorIsNotQuoted | Self::OutputMayBeRight
        )
    }

    pub fn can_be_lifted(self) -> bool {
        self > Self::SandboxRefused
    }
}
