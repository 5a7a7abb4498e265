//! Whose code an error comes from, which often decides a report at a glance.

use crate::model::evidence::summary::Summary;
use crate::model::trial::facts::Owner;
use crate::model::trial::origin::Origin;
use crate::report::escape::{code, markdown, one_line, shortened};

const LONGEST_STATEMENT: usize = 160;

/// `None` for a symptom that is an output.
pub fn where_it_comes_from(affected: &Summary) -> Option<String> {
    let Origin { error, source } = affected.course.origin.as_deref()?;
    let package = markdown(&affected.package);
    let statement = code(&shortened(
        &one_line(source.code.as_ref()?),
        LONGEST_STATEMENT,
    ));
    let place = code(&shortened(
        &format!("{}:{}", source.path.as_ref()?, source.line?),
        LONGEST_STATEMENT,
    ));
    let whose = match source.owner {
        Owner::Package => package,
        Owner::Dependency => "a dependency".into(),
        Owner::Example if source.through_package && source.is_raise => {
            return Some(format!(
                "The example raises it itself, in code that {package} calls: {statement}"
            ));
        }
        Owner::Example if source.through_package && source.in_standard_library => {
            return Some(format!(
                "It comes from something that the example hands to {package}, such as a mock."
            ));
        }
        Owner::Example if source.is_raise => {
            return Some(format!(
                "It is the example's own check that fails: {statement}"
            ));
        }
        Owner::Example => return Some(format!("It arises in the example's own line {statement}")),
        Owner::Unknown => return None,
    };
    Some(match error {
        None => format!("It is then in {whose}'s code, at {place}: {statement}"),
        Some(_) if source.is_raise || source.code.as_ref()?.starts_with("raise ") => {
            format!("The error comes from a `raise` in {whose}, at {place}: {statement}")
        }
        Some(_) if source.in_standard_library => {
            format!(
                "The error comes from the standard library, which {whose} calls at {place}: {statement}"
            )
        }
        Some(_) => format!(
            "The error arises inside {whose}, with no `raise` there, at {place}: {statement}"
        ),
    })
}
