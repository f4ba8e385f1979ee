//! Applies one playbook: at once or batch by batch, with its check, its markers and its way back.

use serde_json::json;

use super::playbook::{self, Ran};
use super::release_markers::{self, Verb};
use super::{Progress, Runner, idle};
use crate::ansible::PlaybookRun;
use crate::error::Result;
use crate::model::report::{Host, HostStatus, Playbook, Status, Wave};
use crate::policy::gate;
use crate::results::join;
use crate::results::outcome::Outcome;
use crate::select::{self, Part, Surveyed, Targets, Unit, waves};
use crate::system::colour::BOLD;
use crate::text::{names, ranges, seconds};

pub struct Rollout<'a> {
    pub runner: &'a mut dyn Runner,
    pub run: PlaybookRun<'a>,
    /// The playbook's units, with its check and its undo.
    pub family: Vec<(&'a Unit, &'a Surveyed)>,
    /// The playbooks before it.
    pub earlier: &'a Outcome,
    /// How many hosts the whole run is about.
    pub targeted: usize,
    pub progress: &'a dyn Progress,
    pub state: State,
}

/// A rollout so far.
#[derive(Default)]
pub struct State {
    waves: Vec<Wave>,
    /// The result of each batch.
    runs: Vec<Playbook>,
    checks: Vec<Playbook>,
    /// The tags, outputs and stop of all batches.
    ran: Ran,
}

enum Ending {
    Finished,
    /// The failed hosts say why.
    HaltedByGate,
    /// No host of this batch came through.
    HaltedAt(Vec<String>),
}

impl<'a> Rollout<'a> {
    pub async fn apply(mut self, targets: &Targets) -> Result<Ran> {
        let PlaybookRun { unit, surveyed, .. } = self.run;
        let hosts = waves::members(surveyed, targets);
        self.runner.note_applied(unit);
        self.state.waves = waves::of(unit, surveyed, targets);
        if !unit.playbook.rolls_out() {
            return self.at_once(targets, &hosts).await;
        }
        if let Some(idle) = self.unmatched(targets, &hosts) {
            return Ok(idle.into());
        }
        let ending = self.waves(hosts.len()).await;
        for wave in self.state.waves.iter_mut().filter(|wave| wave.status.is_none()) {
            wave.status = Some(Status::Skipped);
        }
        let (mut playbook, mut check_and_undo) = self.so_far();
        if !matches!(ending, Ok(Ending::Finished)) {
            let begun = among(&playbook, &hosts, |_| true);
            let waiting = hosts.iter().filter(|host| begun.binary_search(host).is_err());
            self.state.runs.push(idle::not_started(waiting.collect(), "the rollout halted"));
            (playbook, check_and_undo) = self.so_far();
            playbook.reason = playbook.reason.filter(|_| playbook.status != Status::Skipped);
            let cancelled = ending.as_ref().is_err_and(|error| error.is_cancel());
            playbook.status = if cancelled { Status::Cancelled } else { Status::Failed };
        }
        if let Ok(Ending::HaltedAt(batch)) = &ending {
            playbook
                .reason
                .get_or_insert(format!("no host of the batch `{}` came through.", ranges::summary(batch)));
        }
        if let Ok(Ending::HaltedAt(_) | Ending::HaltedByGate) = ending {
            match self.undo(&playbook, &hosts).await {
                Ok(undone) => check_and_undo.extend(undone),
                Err(error) => self.state.ran.stop = Some(error),
            }
        }
        Ok(Ran { playbook, check_and_undo, stop: ending.err().or(self.state.ran.stop), ..self.state.ran })
    }

    async fn at_once(mut self, targets: &Targets, hosts: &[String]) -> Result<Ran> {
        let unit = self.run.unit;
        self.mark(Verb::Begin, hosts).await?;
        let mut ran = playbook::run(self.runner, self.run, targets).await?;
        let surveyed = targets.hosts();
        let added = ran.playbook.hosts.iter().map(|host| &host.name).filter(|host| !surveyed.contains(host));
        if let added @ [_, ..] = &Vec::from_iter(added.filter(|_| unit.playbook.has_release_marker()))[..] {
            self.runner.log().warn(format!(
                "`{}` got no release marker, because only the run of `{}` finds them. `status` and `rollback` need them in the inventory.",
                ranges::summary(added),
                unit.id
            ));
        }
        if ran.stop.is_none() {
            ran.stop = self.mark(Verb::Finish, &through(&ran.playbook, hosts)).await.err();
        }
        Ok(ran)
    }

    /// Looks for plays that match no host. A batch cannot tell those from plays for other batches.
    fn unmatched(&mut self, targets: &Targets, hosts: &[String]) -> Option<Playbook> {
        let PlaybookRun { schedule, unit, surveyed, .. } = self.run;
        // Were it run all the same, whatever hosts it then found would get it at once.
        if self.state.waves.is_empty() {
            return Some(match &surveyed.outline.error {
                Some(error) => idle::refused(&format!("it does not load.\n{error}")),
                None => idle::empty(unit, "no host matched its plays"),
            });
        }
        let empty = surveyed.outline.plays.iter().zip(&targets.plays).filter(|(_, hosts)| hosts.is_empty());
        let patterns: Vec<&String> = empty.map(|(play, _)| &play.pattern).collect();
        if patterns.is_empty() || unit.playbook.allow_empty || schedule.filter.limit.is_some() {
            return None;
        }
        if hosts.iter().all(|host| surveyed.is_control_node(host)) {
            return Some(idle::empty(unit, &format!("no host matched {}", names(patterns))));
        }
        self.runner.log().warn(format!(
            "in `{}`, the play for {} matched no host before the rollout began.",
            unit.id,
            names(patterns)
        ));
        None
    }

    async fn waves(&mut self, hosts: usize) -> Result<Ending> {
        let settings = self.run.unit.playbook.rollout.as_deref().cloned().unwrap_or_default();
        let last = self.state.waves.len();
        for at in 0..last {
            if let Some(pause) = settings.pause.filter(|_| at > 0) {
                self.runner.log().write(&format!("Pausing for {}.", seconds(pause.0.as_secs_f64())), None);
                self.runner.pause(pause.0).await?;
            }
            self.state.waves[at].status = Some(Status::Failed);
            for batch in self.state.waves[at].hosts.clone().chunks(waves::batch_size(&settings, hosts)) {
                self.runner
                    .log()
                    .write(&format!("Wave {} of {last}: {}", at + 1, ranges::summary(batch)), Some(BOLD));
                let good = self.batch(at, batch).await?;
                // Whatever excuses the playbook's failure, it does not excuse going on.
                let all = self.with_earlier(|one| Playbook { excused_by: None, ..one }).playbooks;
                if gate::objection(&all, &self.run.schedule.project.gate, self.targeted).is_some() {
                    return Ok(Ending::HaltedByGate);
                }
                // However many failures the gate allows, a failed canary is no sign to go on.
                if good.is_empty() {
                    return Ok(Ending::HaltedAt(batch.to_vec()));
                }
            }
            self.state.waves[at].status = Some(Status::Passed);
            if at + 1 < last {
                let so_far = self.with_earlier(|one| one);
                self.progress.tell(self.runner.log(), so_far).await;
            }
        }
        Ok(Ending::Finished)
    }

    /// Returns the hosts that came through both the playbook and its check.
    async fn batch(&mut self, wave: usize, batch: &[String]) -> Result<Vec<String>> {
        self.mark(Verb::Begin, batch).await?;
        let ran = self.on((self.run.unit, self.run.surveyed), wave, batch).await?.unwrap_or_default();
        // Tags may select nothing that these hosts have.
        let mut good = if ran.playbook.status == Status::Skipped {
            batch.to_vec()
        } else {
            through(&ran.playbook, batch)
        };
        self.state.runs.push(ran.playbook);
        self.state.ran.tags.extend(ran.tags);
        self.state.ran.outputs.extend(ran.outputs);
        ran.stop.map_or(Ok(()), Err)?;
        if let Some(check) = self.part(Part::Check).filter(|_| !good.is_empty()) {
            let mut ran = self.on(check, wave, &good).await?.unwrap_or_default();
            good = self.checked(&mut ran.playbook, good);
            self.state.checks.extend(Some(ran.playbook).filter(|check| !check.hosts.is_empty()));
            ran.stop.map_or(Ok(()), Err)?;
        }
        self.mark(Verb::Finish, &good).await?;
        Ok(good)
    }

    /// Those of `hosts` that pass the check. A failure on the control node fails them all.
    fn checked(&mut self, check: &mut Playbook, mut hosts: Vec<String>) -> Vec<String> {
        let (seen, failed) =
            (among(check, &hosts, |_| true), among(check, &hosts, |host| !host.status.converged()));
        let unseen: Vec<&String> = hosts.iter().filter(|host| seen.binary_search(host).is_err()).collect();
        let mut others = check.hosts.iter().filter(|host| seen.binary_search(&host.name).is_err());
        if others.clone().next().is_none() && !unseen.is_empty() && check.reason.is_none() {
            let (id, unseen) = (&self.run.unit.id, ranges::summary(&unseen));
            self.runner.log().warn(format!("the check of `{id}` has no play for `{unseen}`."));
        }
        if check.reason.is_none() && others.all(|host| host.status.converged()) {
            hosts.retain(|host| failed.binary_search(host).is_err());
            return hosts;
        }
        // They count as unfinished, so that a rerun checks them again.
        check.hosts.extend(unseen.iter().map(|name| Host { name: name.to_string(), ..Host::default() }));
        let passed =
            check.hosts.iter_mut().filter(|host| host.status.converged() && seen.contains(&host.name));
        passed.for_each(|host| host.status = HostStatus::NotReached);
        Vec::new()
    }

    /// Runs the unit on these hosts. `None` if it has no play for them, or for the control node.
    async fn on(
        &mut self,
        (unit, surveyed): (&Unit, &Surveyed),
        wave: usize,
        hosts: &[String],
    ) -> Result<Option<Ran>> {
        let mut unit = Unit { hosts: unit.hosts.keep(hosts), ..unit.clone() };
        unit.data
            .extend([("playgate_wave".into(), json!(wave + 1)), ("playgate_batch".into(), json!(hosts))]);
        let targets = select::targets(self.run.schedule, &unit, surveyed);
        if targets.emptied.is_some() {
            return Ok(None);
        }
        playbook::run(self.runner, PlaybookRun { unit: &unit, surveyed, ..self.run }, &targets)
            .await
            .map(Some)
    }

    async fn undo(&mut self, failed: &Playbook, hosts: &[String]) -> Result<Option<Playbook>> {
        let touched = among(failed, hosts, |host| {
            host.counters.ok + host.counters.failed > 0 || host.status == HostStatus::Interrupted
        });
        // Undoing a rollback would bring back the release that it is fleeing.
        let wanted = !touched.is_empty() && !self.run.schedule.release.rollback;
        let Some(undo) = self.part(Part::Undo).filter(|_| wanted) else { return Ok(None) };
        let wave = failed.waves.iter().position(|wave| wave.status == Some(Status::Failed)).unwrap_or(0);
        let ran = self.on(undo, wave, &touched).await?.unwrap_or_else(|| {
            idle::refused("it has no play for the hosts that were touched. Correct its `hosts`.").into()
        });
        // A cancel is noticed again by whatever starts next.
        let _ = self.mark(Verb::Revert, &through(&ran.playbook, &touched)).await;
        let undone = playbook::labelled(self.run.schedule, undo.0, undo.1, ran.playbook);
        Ok(Some(gate::as_hook(undone, "rollback_playbook")))
    }

    /// The playbook, and its check if that has run.
    fn so_far(&self) -> (Playbook, Vec<Playbook>) {
        let State { waves, runs, checks, .. } = &self.state;
        let joined = |(unit, surveyed), parts: &[Playbook]| {
            playbook::labelled(self.run.schedule, unit, surveyed, join::in_turn(parts))
        };
        let playbook = if runs.is_empty() {
            Playbook::default()
        } else {
            joined((self.run.unit, self.run.surveyed), runs)
        };
        let check = self.part(Part::Check).filter(|_| !checks.is_empty());
        (
            Playbook { waves: waves.clone(), ..playbook },
            Vec::from_iter(check.map(|check| joined(check, checks))),
        )
    }

    fn with_earlier(&self, edit: impl Fn(Playbook) -> Playbook) -> Outcome {
        let (mut all, (playbook, checks)) = (self.earlier.clone(), self.so_far());
        all.playbooks.extend([playbook].into_iter().chain(checks).map(edit));
        all
    }

    fn part(&self, part: Part) -> Option<(&'a Unit, &'a Surveyed)> {
        self.family.iter().copied().find(|(unit, _)| unit.part == part)
    }

    async fn mark(&mut self, verb: Verb, hosts: &[String]) -> Result<()> {
        release_markers::write(self.runner, self.run, verb, hosts).await
    }
}

/// Those of `hosts` that the playbook ran on to its end.
fn through(playbook: &Playbook, hosts: &[String]) -> Vec<String> {
    among(playbook, hosts, |host| playbook.reason.is_none() && host.status.converged())
}

/// Those of `hosts` whose result is `wanted`. `hosts` must be sorted, as those of a wave are.
fn among(playbook: &Playbook, hosts: &[String], wanted: impl Fn(&Host) -> bool) -> Vec<String> {
    let own = playbook.hosts.iter().filter(|host| wanted(host) && hosts.binary_search(&host.name).is_ok());
    own.map(|host| host.name.clone()).collect()
}
