//! Warnings from work on other threads, which cannot reach an operation's listener themselves.

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::model::event::Events;

/// The default one is heard by nobody.
#[derive(Clone, Default)]
pub struct Notices(Option<UnboundedSender<String>>);

pub struct NoticeListener(UnboundedReceiver<String>);

impl Notices {
    pub fn channel() -> (Self, NoticeListener) {
        let (sender, receiver) = unbounded_channel();
        (Self(Some(sender)), NoticeListener(receiver))
    }

    pub fn warn(&self, text: String) {
        if let Some(sender) = &self.0 {
            let _ = sender.send(text);
        }
    }
}

impl NoticeListener {
    /// Passes on the warnings that come while `work` is done.
    pub async fn during<T>(&mut self, events: &Events, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        let result = loop {
            tokio::select! {
                biased;
                Some(text) = self.0.recv() => events.warn(text),
                result = &mut work => break result,
            }
        };
        while let Ok(text) = self.0.try_recv() {
            events.warn(text);
        }
        result
    }
}
