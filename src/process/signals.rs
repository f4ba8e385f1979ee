//! The SIGINTs and SIGTERMs that this process has received.

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::error::{Doing, Result};

#[derive(Clone)]
pub struct Signals(watch::Receiver<Vec<i32>>);

impl Signals {
    pub fn listen() -> Result<Self> {
        let (sender, receiver) = watch::channel(Vec::new());
        for number in [Signal::INT, Signal::TERM].map(Signal::as_raw) {
            let mut stream = signal(SignalKind::from_raw(number)).doing("listen for signals")?;
            let sender = sender.clone();
            tokio::spawn(async move {
                while stream.recv().await.is_some() {
                    sender.send_modify(|received| received.push(number));
                }
            });
        }
        // Handled, so that a file-size limit is a failed write like any full disk, and not our death.
        drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).doing("listen for signals")?);
        Ok(Self(receiver))
    }

    pub fn first(&self) -> Option<i32> {
        self.0.borrow().first().copied()
    }

    pub fn count(&self) -> usize {
        self.0.borrow().len()
    }

    /// Waits until more than `n` have arrived.
    pub async fn nth(&self, n: usize) -> i32 {
        let mut receiver = self.0.clone();
        let signal = receiver.wait_for(|received| received.len() > n).await.map(|received| received[n]);
        match signal {
            Ok(signal) => signal,
            Err(_) => std::future::pending().await,
        }
    }
}
