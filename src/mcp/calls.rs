//! Calls that outlast a client's patience. Each goes on by itself, and can be taken up again.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::host::system::random_token;
use crate::mcp::protocol::{Call, Reply};
use crate::model::digest::short;
use crate::model::failure::{Failure, usage};

/// Of those that have ended, the oldest are then forgotten.
const MOST_KEPT: usize = 64;

/// The work behind a call, and behind any `wait` for it.
pub struct Work {
    id: String,
    pub tool: String,
    pub arguments: Value,
    pub cancelled: CancellationToken,
    pub result: watch::Sender<Option<Result<Value, Failure>>>,
    /// The call that is waiting for it, if any is.
    listener: RefCell<Option<UnboundedSender<Reply>>>,
    latest: RefCell<Option<String>>,
    was_answered: Cell<bool>,
}

/// The work of the calls that were told to wait.
#[derive(Default)]
pub struct LongCalls(RefCell<VecDeque<Rc<Work>>>);

impl Work {
    pub fn of(call: &Call) -> Rc<Self> {
        Rc::new(Self {
            id: short(&random_token()).into(),
            tool: call.tool.clone(),
            arguments: call.arguments.clone(),
            cancelled: CancellationToken::new(),
            result: watch::Sender::new(None),
            listener: RefCell::default(),
            latest: RefCell::default(),
            was_answered: Cell::new(false),
        })
    }

    pub fn tell(&self, progress: String) {
        if let Some(listener) = &*self.listener.borrow() {
            let _ = listener.send(Reply::Progress(progress.clone()));
        }
        self.latest.replace(Some(progress));
    }
}

impl LongCalls {
    pub fn find(&self, id: &str) -> Result<Rc<Work>> {
        let found = self.0.borrow().iter().find(|work| work.id == id).cloned();
        found.ok_or_else(|| {
            usage(
                "this server knows of no such call",
                "make the first call again; its finished trials are kept",
            )
        })
    }

    /// A client that repeats a call, in place of waiting for it, does not start it twice.
    pub fn repeated_by(&self, call: &Call) -> Option<Rc<Work>> {
        let is_it = |work: &&Rc<Work>| {
            let is_open = !work.was_answered.get() && !work.cancelled.is_cancelled();
            is_open && work.tool == call.tool && work.arguments == call.arguments
        };
        self.0.borrow().iter().find(is_it).cloned()
    }

    fn keep(&self, work: &Rc<Work>) {
        let mut kept = self.0.borrow_mut();
        if !kept.iter().any(|other| Rc::ptr_eq(other, work)) {
            kept.push_back(work.clone());
        }
        let oldest_ended = kept.iter().position(|work| work.result.borrow().is_some());
        if let Some(position) = oldest_ended.filter(|_| kept.len() > MOST_KEPT) {
            kept.remove(position);
        }
    }

    /// Answers `call` with the result, or after `patience` with the way to get it.
    pub async fn attend(&self, call: Call, work: Rc<Work>, patience: Duration) {
        work.listener.replace(Some(call.replies.clone()));
        let mut results = work.result.subscribe();
        let answer = tokio::select! {
            Ok(result) = results.wait_for(Option::is_some) => {
                work.was_answered.set(true);
                result.clone()
            }
            () = call.cancelled.cancelled() => {
                work.cancelled.cancel();
                None
            }
            () = tokio::time::sleep(patience) => {
                self.keep(&work);
                Some(Ok(json!({
                    "running": true,
                    "call": work.id,
                    "progress": *work.latest.borrow(),
                    "hint": "it goes on; give this `call` to the tool `wait` for its result",
                })))
            }
        };
        work.listener.take();
        if let Some(answer) = answer {
            let _ = call.replies.send(Reply::Done(answer));
        }
    }
}
