//! Whether a smaller reproduction still shows what the first did.

use crate::model::evidence::course::kind_of;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::triaged::Doubt;
use crate::model::masks::without_addresses;
use crate::model::trial::facts::Owner;
use crate::model::trial::origin::Origin;
use crate::model::trial::outcome::Outcome;

/// The example's own line may change only where a clean release shows that it still tells the two apart.
fn is_same_origin(first: &Origin, now: &Origin, has_a_clean_side: bool) -> bool {
    let (one, other) = (&first.source, &now.source);
    let [error, other_error] =
        [first, now].map(|it| without_addresses(it.error.as_deref().unwrap_or_default()));
    let is_own_check = one.owner == Owner::Example && kind_of(&error) == "AssertionError";
    let is_same_error =
        error == other_error || (is_own_check && kind_of(&other_error) == kind_of(&error));
    let is_same_place = match one.owner {
        Owner::Example => has_a_clean_side || one.code == other.code,
        _ => one.line == other.line,
    };
    is_same_error
        && is_same_place
        && (one.owner, one.through_package, &one.path)
            == (other.owner, other.through_package, &other.path)
}

pub fn fails_alike(first: &Summary, now: &Summary, has_a_clean_side: bool) -> bool {
    let is_same_origin = match (&first.course.origin, &now.course.origin) {
        (Some(first), Some(now)) => is_same_origin(first, now, has_a_clean_side),
        (first, now) => first.is_none() && now.is_none(),
    };
    now.outcome == Outcome::Reproduced
        && is_same_origin
        && (first.inputs.claims.has_a_symptom_for_each_test()
            || first.symptoms().eq(now.symptoms()))
        && Doubt::of_cautions(&first.cautions) == Doubt::of_cautions(&now.cautions)
}
