//! The signals to stop that this process has received.

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::error::{Doing, Error, Result};

#[derive(Clone)]
pub struct Signals(watch::Receiver<Vec<i32>>);

impl Signals {
    pub fn listen() -> Result<Self> {
        let (sender, receiver) = watch::channel(Vec::new());
        let hang_up = Some(Signal::HUP).filter(|_| !ignores_hang_up());
        for number in [Signal::INT, Signal::TERM].into_iter().chain(hang_up).map(Signal::as_raw) {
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

    /// Gives way to a signal.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            signal = self.nth(0) => Err(Error::cancelled(signal)),
            outcome = work => outcome,
        }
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

/// As under `nohup`, which a handler would undo.
fn ignores_hang_up() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals & 1 == 1)
}
