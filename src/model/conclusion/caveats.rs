//! What the reader of an answer has to know, beyond its status.

use pep440_rs::Version;

use crate::model::conclusion::lifetime::Lifetime;
use crate::model::conclusion::obstacle::Obstacle;
use crate::model::conclusion::status::Status;
use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::triaged::Triaged;
use crate::model::trial::caution::{Caution, CautionKind};

#[derive(Clone, Debug, PartialEq)]
pub enum Caveat {
    Caution(Caution),
    /// On these releases the output is another, which may be wrong too.
    OutputOnlyChanged(Vec<Version>),
    /// The example's own check makes the symptom, and no release passes it.
    OwnCheck,
    /// Nothing was seen, on a release that is not the reporter's.
    StandIn(Assumption),
    RanOutOfTime,
}

fn matters(caution: &Caution, status: Status, obstacle: Option<Obstacle>) -> bool {
    match caution.kind {
        CautionKind::SandboxRefused | CautionKind::PackageNotLoaded => {
            !matches!(obstacle, Some(Obstacle::Doubt(_)))
        }
        CautionKind::WarningsSilenced => status == Status::NotReproduced,
        // It is added to every old environment, and the example seldom meets it.
        CautionKind::DependencySubstituted => caution.package.as_deref() != Some("setuptools"),
        _ => true,
    }
}

pub fn caveats(
    status: Status,
    obstacle: Option<Obstacle>,
    subject: &Summary,
    lifetime: Option<&Lifetime>,
    triaged: Option<&Triaged>,
) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    for caution in &subject.cautions {
        if matters(caution, status, obstacle) {
            caveats.push(Caveat::Caution(caution.clone()));
        }
    }
    if let Some(lifetime) = lifetime.filter(|_| status.is_seen()) {
        let before = lifetime.range.start.as_ref().map(|start| &start.unaffected);
        let others = Vec::from_iter(
            before
                .into_iter()
                .chain(lifetime.first_unaffected())
                .cloned(),
        );
        if others.is_empty() {
            caveats.extend(subject.course.is_its_own_judge.then_some(Caveat::OwnCheck));
        } else if subject.course.knows_only_the_wrong_output {
            caveats.push(Caveat::OutputOnlyChanged(others));
        }
    }
    if let Some(triaged) = triaged {
        let stand_in = triaged.stand_in.clone().filter(|_| lifetime.is_none());
        caveats.extend(stand_in.map(Caveat::StandIn));
        caveats.extend(triaged.ran_out_of_time.then_some(Caveat::RanOutOfTime));
    }
    caveats
}
