//! When to speak of workers that do not start, and when to give up on them.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::host::cluster::interface::{Wait, WorkerState};
use crate::model::event::Events;
use crate::model::failure::Failure;
use crate::model::hint::Reader;

/// Trouble that passes within this is not worth a word.
const MOMENT: Duration = Duration::from_secs(5);
const SLOW_START: Duration = Duration::from_secs(30);
/// For a large image, a new node, or the pause before a replacement.
const LONGEST_START: Duration = Duration::from_secs(600);

pub struct Patience {
    for_room: Duration,
    /// What each worker is waiting for, and since when.
    waits: BTreeMap<usize, (Wait, Instant)>,
    /// When a worker with work left was last seen running.
    last_running: Option<Instant>,
}

impl Patience {
    pub fn new(for_room: Duration) -> Self {
        Self {
            for_room,
            waits: BTreeMap::new(),
            last_running: None,
        }
    }

    fn limit(&self, wait: Wait) -> Duration {
        match wait {
            Wait::Starting => LONGEST_START.max(self.for_room),
            // A quota that has let others through lets this one in when they have gone.
            Wait::Refused if self.last_running.is_none() => MOMENT,
            Wait::Refused | Wait::NoRoom => self.for_room,
        }
    }

    /// Takes the states of the workers that are still needed. While any runs, the others may be
    /// waiting for its place, so that is no error.
    pub fn check(
        &mut self,
        needed: &[(usize, WorkerState)],
        events: &Events,
    ) -> Result<(), Failure> {
        let now = Instant::now();
        let mut overdue = Vec::new();
        for (worker, state) in needed {
            let WorkerState::Waiting(wait, why) = state else {
                self.waits.remove(worker);
                self.last_running = Some(now);
                continue;
            };
            let since = match self.waits.get(worker) {
                Some((same, since)) if same == wait => *since,
                _ => now,
            };
            self.waits.insert(*worker, (*wait, since));
            let stalled = now - since.max(self.last_running.unwrap_or(since));
            if stalled >= self.limit(*wait) {
                overdue.push(why);
            } else if *wait == Wait::Starting && now - since >= SLOW_START {
                events.warn(format!("{}; still waiting", why.message));
            } else if *wait != Wait::Starting && now - since > MOMENT {
                events.warn(format!(
                    "{}; still waiting. If that lasts, {}",
                    why.message,
                    why.hint_for(Reader::Terminal)
                ));
            }
        }
        match overdue.first() {
            Some(why) if overdue.len() == needed.len() => Err((*why).clone()),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOR_ROOM: Duration = Duration::from_secs(30);

    fn waiting(wait: Wait) -> WorkerState {
        WorkerState::Waiting(wait, Failure::outside("why", "remedy"))
    }

    /// After how many seconds in these states it gives up, if it does within an hour.
    async fn gives_up_after(patience: &mut Patience, states: &[WorkerState]) -> Option<u64> {
        let needed = Vec::from_iter(states.iter().cloned().enumerate());
        for second in 0..3600 {
            if patience.check(&needed, &Events::to(drop)).is_err() {
                return Some(second);
            }
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        None
    }

    #[tokio::test(start_paused = true)]
    async fn each_kind_of_wait_has_its_own_limit() {
        for (wait, seconds) in [
            (Wait::Refused, 5),
            (Wait::NoRoom, 30),
            (Wait::Starting, 600),
        ] {
            let patience = &mut Patience::new(FOR_ROOM);
            assert_eq!(
                gives_up_after(patience, &[waiting(wait)]).await,
                Some(seconds)
            );
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_worker_waits_for_as_long_as_another_has_its_place() {
        let patience = &mut Patience::new(FOR_ROOM);
        let both = [waiting(Wait::Refused), WorkerState::Running("pod".into())];
        assert_eq!(gives_up_after(patience, &both).await, None);
        assert_eq!(gives_up_after(patience, &both[..1]).await, Some(29));
    }
}
