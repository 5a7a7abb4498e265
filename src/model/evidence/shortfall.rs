//! Whether a trial without the symptom ran the example properly, as seen from one that has it.

use serde::{Deserialize, Serialize};

use crate::model::evidence::course::{Course, Survived, kind_of};
use crate::model::evidence::summary::Summary;
use crate::model::trial::caution::CautionKind;
use crate::model::trial::facts::Owner;

/// Why the lack of the symptom is not known to be right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortfall {
    /// The example makes the symptom itself, where it shows.
    NotThePackage,
    /// The symptom is an output, and this is just another; or the one that is expected does not come.
    OtherOutput,
    /// The line where the symptom arose was not run.
    NotReached,
    Skipped,
    Swallowed,
    /// The script has branches, and nothing shows which it took.
    NotTraced,
}

fn is_swallowed(error: &Survived, affected: &Course) -> bool {
    let origin = affected.origin.as_deref();
    let is_alike = |other: &str| kind_of(other) == kind_of(&error.error);
    let is_at_the_symptom = error.place.is_some()
        && origin.is_some_and(|origin| origin.place() == error.place.as_ref());
    if is_at_the_symptom {
        return !error.was_expected
            || origin
                .and_then(|origin| origin.error.as_deref())
                .is_some_and(is_alike);
    }
    let mut there_too = affected
        .survived
        .iter()
        .filter(|other| other.place == error.place);
    let is_on_the_way = error
        .place
        .as_ref()
        .and_then(|place| affected.has_reached(place))
        != Some(false);
    match () {
        () if !is_on_the_way || there_too.clone().any(|other| other.error == error.error) => false,
        // Where the symptom has a place of its own, an error elsewhere that was only reworded is beside the point.
        () if there_too.any(|other| is_alike(&other.error)) => origin.is_none(),
        () => !error.was_expected,
    }
}

/// The example complains that the package gives no error, and here it gives the one that it names.
fn has_the_wanted_error(course: &Course, affected: &Course) -> bool {
    let is_a_complaint = affected
        .origin
        .as_ref()
        .is_some_and(|origin| origin.source.is_raise && !origin.source.through_package);
    let is_wanted = |error: &Survived| {
        let was_passed = error
            .place
            .as_ref()
            .is_some_and(|place| affected.has_reached(place) == Some(true))
            && affected
                .survived
                .iter()
                .all(|other| other.place != error.place);
        error.was_expected && error.is_the_packages && was_passed
    };
    is_a_complaint && course.survived.iter().any(is_wanted)
}

fn is_raised_by_a_mock(affected: &Course) -> bool {
    let mut sources = affected.origin.iter().map(|origin| &origin.source);
    sources.any(|it| it.owner == Owner::Example && it.through_package && it.in_standard_library)
}

impl Shortfall {
    pub fn of(affected: &Summary, clean: &Summary) -> Option<Self> {
        let (shown, course) = (&affected.course, &clean.course);
        let place = shown.origin.as_ref().and_then(|origin| origin.place());
        let place = place.filter(|_| !has_the_wanted_error(course, shown));
        let has_no_part = affected.cautions.iter().any(|caution| match caution.kind {
            CautionKind::MadeByTheExample | CautionKind::MadeByAPatch => true,
            CautionKind::PackageNotLoaded => !shown.may_inspect,
            _ => false,
        });
        let inputs = &clean.inputs;
        let has_to_print = shown.symptom_is_an_output
            || (inputs.workload.form.is_script() && inputs.claims.right_output.is_some());
        Some(match () {
            () if has_no_part => Self::NotThePackage,
            // Such a probe has said for itself what a proper run is.
            () if clean.inputs.claims.control.is_some() => return None,
            () if has_to_print && !course.has_the_right_output => Self::OtherOutput,
            () if shown
                .failed_tests
                .iter()
                .any(|test| course.tests_without_a_pass.contains(test)) =>
            {
                Self::Skipped
            }
            () if place.is_some_and(|place| course.has_reached(place) == Some(false)) => {
                Self::NotReached
            }
            () if course.was_cut_short => Self::NotReached,
            () if course.idle_mock && is_raised_by_a_mock(shown) => Self::NotReached,
            () if course.prints_the_error && !course.has_the_right_output => Self::Swallowed,
            () if course
                .survived
                .iter()
                .any(|error| is_swallowed(error, shown)) =>
            {
                Self::Swallowed
            }
            () if course.lines.is_none() && !course.is_straight && !course.has_the_right_output => {
                Self::NotTraced
            }
            () => return None,
        })
    }
}
