//! The one loop behind every search of releases. What to test next is the model's choice.

use anyhow::Result;

use crate::model::search::bisection::Seen;

/// Releases in a line, any of which can be tested.
pub trait Searchable {
    type Answer;

    fn seen(&self) -> Vec<Seen<Self::Answer>>;

    async fn test(&mut self, position: usize) -> Result<()>;

    /// Called when nothing is left to choose. Gives whether it learnt anything.
    async fn confirm(&mut self) -> Result<bool> {
        Ok(false)
    }
}

pub async fn search<S: Searchable>(
    line: &mut S,
    choose: impl Fn(&[Seen<S::Answer>]) -> Option<usize>,
) -> Result<()> {
    loop {
        match choose(&line.seen()) {
            Some(position) => line.test(position).await?,
            // Confirming a bound can move it, and then the search goes on.
            None if line.confirm().await? => {}
            None => return Ok(()),
        }
    }
}
