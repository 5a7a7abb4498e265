//! Runs calls side by side, each in a session of its own that is closed however the call ends.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use futures_util::stream::FuturesUnordered;
use rmcp::ServiceExt;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::unbounded_channel;

use crate::host::notices::Notices;
use crate::host::store::{Storage, Store};
use crate::mcp::arguments::Wait;
use crate::mcp::bounds::Bounds;
use crate::mcp::calls::{LongCalls, Work};
use crate::mcp::protocol::{Call, Handler, Reply};
use crate::mcp::tools;
use crate::model::event::{Event, Events};
use crate::model::failure::{Failure, usage};
use crate::model::hint::Reader;
use crate::ops::session::{Session, SessionSettings};
use crate::report::terminal::events::{describe_stage, describe_trial};

/// Further calls wait their turn.
const CALLS_AT_ONCE: usize = 4;

pub struct Server {
    settings: SessionSettings,
    bounds: Bounds,
    storage: Rc<dyn Storage>,
    /// Where nothing is saved, all calls share the records that are held in memory.
    unsaved: Option<Rc<Store>>,
    turns: Semaphore,
    long_calls: LongCalls,
    open: RefCell<Vec<Rc<Session>>>,
}

/// Progress goes to the client as it comes, and notes go into the result.
fn listener(work: Rc<Work>, notes: Rc<RefCell<Vec<String>>>) -> Events {
    Events::to(move |event| {
        let note = |text: String| {
            if !text.is_empty() && !notes.borrow().contains(&text) {
                notes.borrow_mut().push(text);
            }
        };
        let message = match event {
            Event::Preparing(what) => what,
            Event::Reached(trial, stage) => {
                format!("{}: {}", describe_trial(&trial), describe_stage(stage))
            }
            Event::Finished { trial, summary, .. } => format!(
                "{}: {}",
                describe_trial(&trial),
                summary.outcome_with_reason()
            ),
            Event::Note(text) | Event::Warning(text) => return note(text),
            Event::Advice(hint) => return note(hint.words(Reader::Agent)),
            Event::Risk(what, hint) => {
                return note(format!("{what}; {}", hint.words(Reader::Agent)));
            }
            _ => return,
        };
        work.tell(message);
    })
}

impl Server {
    pub fn new(
        settings: SessionSettings,
        bounds: Bounds,
        storage: Rc<dyn Storage>,
        saves: bool,
    ) -> Self {
        Self {
            unsaved: (!saves)
                .then(|| Rc::new(Store::new(storage.clone(), false, Events::to(drop)))),
            settings,
            bounds,
            storage,
            turns: Semaphore::new(CALLS_AT_ONCE),
            long_calls: LongCalls::default(),
            open: RefCell::default(),
        }
    }

    /// `None` if it was cancelled.
    async fn work(&self, call: &Rc<Work>) -> Result<Option<Value>> {
        let Some(_turn) = call
            .cancelled
            .run_until_cancelled(self.turns.acquire())
            .await
        else {
            return Ok(None);
        };
        let notes = Rc::default();
        let events = listener(call.clone(), Rc::clone(&notes));
        let fresh = || Rc::new(Store::new(self.storage.clone(), true, events.clone()));
        let store = self.unsaved.clone().unwrap_or_else(fresh);
        let (notices, mut heard) = Notices::channel();
        let settings = SessionSettings {
            notices,
            ..self.settings.clone()
        };
        let session = Rc::new(Session::open(settings, store, events.clone())?);
        self.open.borrow_mut().push(session.clone());
        let calling = Box::pin(tools::call(
            &call.tool,
            call.arguments.clone(),
            &session,
            &self.bounds,
        ));
        let mut result = call
            .cancelled
            .run_until_cancelled(heard.during(&events, calling))
            .await;
        session.close().await;
        self.open
            .borrow_mut()
            .retain(|other| !Rc::ptr_eq(other, &session));
        // A record is given exactly as its id covers it.
        if let Some(Ok(value)) = &mut result
            && !notes.borrow().is_empty()
            && call.tool != "record"
        {
            value["notes"] = json!(notes.take());
        }
        result.transpose()
    }

    async fn finish(&self, work: Rc<Work>) {
        let stopped = || usage("the call was stopped", "its finished records are kept");
        let result = self.work(&work).await.and_then(|it| it.ok_or_else(stopped));
        work.result
            .send_replace(Some(result.map_err(|error| Failure::of(&error))));
    }

    /// The work that a call is about, and whether that is still to be started.
    fn work_for(&self, call: &Call) -> Result<(Rc<Work>, bool)> {
        if call.tool != "wait" {
            let repeated = self.long_calls.repeated_by(call);
            return Ok(repeated.map_or_else(|| (Work::of(call), true), |work| (work, false)));
        }
        let asked: Wait = tools::read(call.arguments.clone())?;
        let work = self.long_calls.find(&asked.call)?;
        if asked.stop {
            work.cancelled.cancel();
        }
        Ok((work, false))
    }

    async fn answer(&self, call: Call) {
        match self.work_for(&call) {
            Ok((work, is_new)) => {
                let attending = self
                    .long_calls
                    .attend(call, work.clone(), self.bounds.patience);
                let finishing = OptionFuture::from(is_new.then(|| self.finish(work)));
                tokio::join!(attending, finishing);
            }
            Err(error) => drop(call.replies.send(Reply::Done(Err(Failure::of(&error))))),
        }
    }

    /// On standard input and output, until the client goes.
    pub async fn serve(&self) -> Result<()> {
        let (calls, mut arriving) = unbounded_channel();
        let service = Handler { calls }
            .serve(rmcp::transport::stdio())
            .await
            .map_err(|why| {
                usage(
                    format!("no MCP client began a session: {why}"),
                    "`probe mcp` is for a client to start; name it in that client's settings",
                )
            })?;
        let mut ended = Box::pin(service.waiting());
        let mut running = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(call) = arriving.recv() => running.push(self.answer(call)),
                Some(()) = running.next() => {}
                _ = &mut ended => return Ok(()),
            }
        }
    }

    /// Ends whatever the calls that were cut off have left running.
    pub async fn close(&self) {
        for session in self.open.take() {
            session.close().await;
        }
    }
}
