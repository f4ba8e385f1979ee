//! One host's lock, as one run knows it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::line::{Answer, Line};
use crate::model::report::Holder;

/// How long a run that has rebooted its host is given to take the lock again.
const COMEBACK: Duration = Duration::from_secs(15);

pub struct Host {
    line: Line,
    /// The run holds it, and takes it again if the connection breaks.
    wanted: bool,
    pub answer: Answer,
    /// When it last failed to answer, if it has named no holder since.
    silent_at: Option<Instant>,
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
        Self {
            line,
            wanted: false,
            answer: Answer::Silent,
            silent_at: None,
            met: BTreeSet::new(),
            lost_to: None,
        }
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
        if answer == Answer::Silent {
            self.silent_at = Some(Instant::now());
        }
        // The connection may have ended long ago, with the host up again since.
        if answer == Answer::Silent && was_open && verb != Verb::Drop {
            answer = self.line.ask(&order, turns).await;
        }
        self.silent_at =
            self.silent_at.filter(|at| at.elapsed() < COMEBACK && !matches!(answer, Answer::Other(_)));
        let may_come_back = order == "look" && matches!(self.answer, Answer::Other(_));
        self.answer = match answer {
            Answer::Silent if may_come_back => return,
            Answer::Free if may_come_back && self.silent_at.is_some() => return,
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
