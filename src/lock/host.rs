//! One host's lock, as one run knows it.

use std::collections::BTreeSet;

use tokio::sync::Semaphore;

use super::line::{Answer, Line};
use crate::model::report::Holder;

pub struct Host {
    line: Line,
    /// The run holds it, and takes it again if the connection breaks.
    wanted: bool,
    pub answer: Answer,
    /// Each other run that was seen to hold it.
    pub met: BTreeSet<Holder>,
    /// One that took it while our connection was down.
    pub lost_to: Option<Holder>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Take,
    Look,
    Drop,
    /// Whichever of the first two keeps things as they are.
    Keep,
}

impl Host {
    pub fn new(line: Line) -> Self {
        Self { line, wanted: false, answer: Answer::Silent, met: BTreeSet::new(), lost_to: None }
    }

    pub fn is_open(&self) -> bool {
        self.line.is_open()
    }

    pub fn was_held(&self) -> bool {
        self.wanted
    }

    pub async fn ask(&mut self, verb: Verb, own: &Holder, turns: &Semaphore) {
        let order = match verb {
            Verb::Look => "look".into(),
            Verb::Keep if !self.wanted => "look".into(),
            Verb::Drop => "drop".into(),
            Verb::Take | Verb::Keep => format!("take {}", serde_json::json!(own)),
        };
        let was_open = self.line.is_open();
        let mut answer = self.line.ask(&order, turns).await;
        // The connection may have ended long ago, with the host up again since.
        if answer == Answer::Silent && was_open && verb != Verb::Drop {
            answer = self.line.ask(&order, turns).await;
        }
        self.answer = match answer {
            // Another of our names for the same machine has it.
            Answer::Other(holder) if holder.run == own.run => Answer::Held,
            other => other,
        };
        if let Answer::Other(holder) = &self.answer {
            self.met.extend((!holder.run.is_empty()).then(|| holder.clone()));
            if verb == Verb::Keep && self.wanted && !holder.run.is_empty() {
                self.lost_to = Some(holder.clone());
            }
        }
        match verb {
            Verb::Take => {
                self.wanted = self.answer == Answer::Held || (self.wanted && self.answer == Answer::Silent)
            }
            Verb::Drop => self.wanted = false,
            Verb::Look | Verb::Keep => {}
        }
    }
}
