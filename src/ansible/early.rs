//! Starts an Ansible before its turn, so that it loads its code while another works.
//! Until then it reads nothing of its job, and says nothing.

use std::io::Write;
use std::process::ChildStdin;
use std::time::Duration;

use super::Session;
use crate::error::Result;
use crate::process::{Child, Spec};

pub struct Early {
    spec: Spec,
    child: Child,
    /// A line here lets it go on, and the end lets it go.
    input: Option<ChildStdin>,
}

impl Session {
    pub(super) async fn launch_early(&mut self, spec: Spec) -> Result<()> {
        // A container takes its files as it starts.
        if !spec.is_relay && self.early.iter().all(|one| one.spec != spec) {
            let mut held = spec.clone();
            held.env.set("PLAYGATE_EARLY", "1");
            let (child, input) = self.supervisor.launch_with_its_input(&held).await?;
            self.early.push(Early { spec, child, input });
        }
        Ok(())
    }

    /// Takes one that was started in the very same way, if there is one.
    pub(super) async fn launch(&mut self, spec: &Spec) -> Result<Child> {
        let is_ready = |one: &Early| one.spec == *spec && self.supervisor.is_running(&one.child);
        if let Some(at) = self.early.iter().position(is_ready) {
            let Early { child, input, .. } = self.early.remove(at);
            if input.is_some_and(|mut input| input.write_all(b"\n").is_ok()) {
                return Ok(child);
            }
        }
        self.supervisor.launch(spec).await
    }

    /// Ends those whose turn has not come.
    pub async fn dismiss_early(&mut self) {
        for Early { mut child, input, .. } in std::mem::take(&mut self.early) {
            drop(input);
            if self.supervisor.is_running(&child) {
                self.supervisor.watch(&mut child, Some(Duration::from_secs(10)), &mut Vec::new()).await;
            }
        }
    }
}
