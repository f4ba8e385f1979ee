//! Ending what was started: the polite signal, the grace and the kill.

use std::collections::HashMap;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions};
use tokio::time::Instant;

use super::{Supervisor, container_note, reap, tree};
use crate::system::console;

/// Between the polite signal and the kill. CI runners allow under 10 s for everything.
const GRACE: Duration = Duration::from_secs(3);
/// `GRACE` runs out inside a container first, and then its files must travel back.
const CONTAINER_GRACE: Duration = Duration::from_secs(7);

impl Supervisor {
    /// Returns when those still there get killed, which a second call does not put off.
    pub(super) fn begin_stop(&mut self, processes: &[Pid]) -> Instant {
        self.signal(Signal::TERM, processes);
        let grace = if self.relays.is_empty() { GRACE } else { CONTAINER_GRACE };
        *self.kill_at.get_or_insert(Instant::now() + grace)
    }

    /// Returns whether there was anyone to signal.
    fn signal(&self, signal: Signal, processes: &[Pid]) -> bool {
        // An engine may die of a signal that it is passing on, and cut off the files. Its relay asks instead.
        let mut spared = if signal == Signal::KILL { Vec::new() } else { tree::below(&self.relays) };
        let lasts = |pid: &Pid| self.lasting.iter().any(|text| tree::says(*pid, text));
        let lasting = Vec::from_iter(processes.iter().copied().filter(lasts));
        spared.extend(tree::below(&lasting));
        spared.extend(self.services.iter().chain(&lasting).chain([&self.keeper.0]));
        let victims: Vec<&Pid> = processes.iter().filter(|pid| !spared.contains(pid)).collect();
        victims.iter().for_each(|pid| _ = rustix::process::kill_process(**pid, signal));
        !victims.is_empty()
    }

    /// Sees through the stop that a time-out or signal began.
    pub async fn settle(&mut self) {
        if let Some(kill_at) = self.kill_at.take() {
            self.wait_out(kill_at, Signal::CONT, tree::descendants).await;
        }
    }

    /// Sends `nudge` again and again until then.
    async fn wait_out(&mut self, kill_at: Instant, nudge: Signal, find: impl Fn() -> Vec<Pid>) {
        // A process in uninterruptible sleep outlasts even SIGKILL.
        let give_up_at = kill_at.max(Instant::now()) + Duration::from_secs(1);
        let mut anyone = true;
        while anyone && Instant::now() < give_up_at {
            let hurry = Instant::now() >= kill_at || self.signals.count() > 1;
            reap(&mut HashMap::new());
            anyone = self.signal(if hurry { Signal::KILL } else { nudge }, &find());
            // Nobody wants them any more, but a full channel would hold up its writer.
            self.relay_events(&mut Vec::new());
            if anyone {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
        if self.relays.drain(..).any(|relay| container_note(&self.dir, relay).exists()) {
            console::eprint(
                "warning: a container was ended by force, so files that Ansible wrote in it may not have come back.\n",
            );
        }
        self.children.clear();
        self.tell_keeper();
    }

    /// Ends the agent and the SSH masters. After a stop, nothing else is left either; otherwise a
    /// daemon that a local task started on purpose stays, as it would with bare Ansible.
    pub async fn finish(mut self) {
        let stopping = self.signals.first().is_some() || self.kill_at.is_some();
        let dir = self.dir.clone();
        let ours = || if stopping { tree::descendants() } else { tree::naming(&dir) };
        self.services.clear();
        self.lasting = &[];
        let kill_at = self.begin_stop(&ours());
        // An ssh that is just closing a session can miss the first signal.
        self.wait_out(kill_at, if stopping { Signal::CONT } else { Signal::TERM }, ours).await;
        let (keeper, input) = self.keeper;
        drop(input);
        let _ = rustix::process::waitpid(Some(keeper), WaitOptions::empty());
        let _ = std::fs::remove_dir_all(&self.dir);
    }
}
