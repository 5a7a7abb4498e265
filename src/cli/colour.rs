//! The colour of each outcome.

use console::Style;

use crate::model::trial::outcome::Outcome;

pub fn outcome_style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Reproduced => Style::new().red().bold(),
        Outcome::NotReproduced => Style::new().green(),
        Outcome::Conditional | Outcome::Blocked => Style::new().yellow(),
        Outcome::Observed => Style::new().cyan(),
    }
}
