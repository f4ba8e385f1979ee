//! Applies one playbook: at once or batch by batch, with its check, its markers and its way back.

use serde_json::json;

use super::markers::{self, Verb};
use super::playbook::{self, Ran};
use super::{Progress, hooks, workspace};
use crate::ansible::{PlaybookRun, Session};
use crate::error::Result;
use crate::model::report::{Host, HostStatus, Playbook, Report, Status, Totals, Wave};
use crate::policy::gate;
use crate::results::join;
use crate::select::preflight::{self, Surveyed, Targets};
use crate::select::waves;
use crate::select::{Part, Unit};
use crate::system::colour::BOLD;
use crate::text::ranges;
use crate::text::{names, seconds};

pub struct Stage<'a> {
    pub turn: PlaybookRun<'a>,
    pub surveyed: &'a Surveyed,
    pub companions: Vec<(&'a Unit, &'a Surveyed)>,
    /// How many hosts the whole run is about.
    pub targeted: usize,
    pub progress: &'a dyn Progress,
}

/// A rollout so far.
#[derive(Default)]
struct State {
    waves: Vec<Wave>,
    /// The control node, if the playbook has a play on it.
    control: Vec<String>,
    /// One for each batch.
    runs: Vec<Playbook>,
    checks: Vec<Playbook>,
    /// All but the playbooks.
    ran: Ran,
}

impl Stage<'_> {
    pub async fn apply(&self, session: &mut Session, targets: &Targets, report: &mut Report) -> Result<Ran> {
        let (unit, hosts) = (self.turn.unit, waves::members(self.surveyed, targets));
        unit.workspace
            .bundle
            .iter()
            .for_each(|bundle| workspace::bundles(session).note_applied(&unit.owner, &bundle.sha256));
        let waves = waves::of(unit, self.surveyed, targets);
        // Were it run all the same, whatever hosts it then found would get it at once.
        if waves.is_empty() && unit.playbook.rolls_out() {
            return Ok(match &self.surveyed.outline.error {
                Some(error) => playbook::refused(&format!("it does not load.\n{error}")),
                None => playbook::empty(unit, "no host matched its plays"),
            }
            .into());
        }
        if waves.is_empty() {
            self.mark(session, Verb::Begin, &hosts, report).await?;
            let mut ran = playbook::run(session, self.turn, targets, report).await?;
            let surveyed = targets.hosts();
            let added =
                ran.playbook.hosts.iter().map(|host| &host.name).filter(|host| !surveyed.contains(host));
            if let added @ [_, ..] = &Vec::from_iter(added.filter(|_| unit.playbook.is_marked()))[..] {
                report.warn(format!(
                    "`{}` got no release marker, because only the run of `{}` finds them. `status` and `rollback` need them in the inventory.",
                    ranges::summary(added),
                    unit.id
                ));
            }
            if ran.stop.is_none() {
                ran.stop =
                    self.mark(session, Verb::Finish, &through(&ran.playbook, &hosts), report).await.err();
            }
            return Ok(ran);
        }
        if let Some(idle) = self.unmatched(targets, &hosts, report) {
            return Ok(idle.into());
        }
        let control =
            targets.hosts().into_iter().filter(|host| hosts.binary_search(host).is_err()).cloned().collect();
        let mut state = State { waves, control, ..State::default() };
        let outcome = self.waves(session, &mut state, hosts.len(), report).await;
        let halted = !matches!(outcome, Ok(None));
        for wave in state.waves.iter_mut().filter(|wave| wave.status.is_none()) {
            wave.status = Some(Status::Skipped);
        }
        let (mut playbook, mut companions) = self.so_far(&state);
        if halted {
            let begun = among(&playbook, &hosts, |_| true);
            let waiting = hosts.iter().filter(|host| begun.binary_search(host).is_err());
            state.runs.push(playbook::not_started(waiting.collect(), "the rollout halted"));
            (playbook, companions) = self.so_far(&state);
            playbook.reason = playbook.reason.filter(|_| playbook.status != Status::Skipped);
            playbook.status = if outcome.as_ref().is_err_and(|error| error.is_cancel()) {
                Status::Cancelled
            } else {
                Status::Failed
            };
        }
        if let Ok(Some(reason)) = &outcome {
            playbook.reason = playbook.reason.or(reason.clone());
            match self.undo(session, &playbook, &hosts, report).await {
                Ok(undone) => companions.extend(undone),
                Err(error) => state.ran.stop = Some(error),
            }
        }
        Ok(Ran { playbook, companions, stop: outcome.err().or(state.ran.stop), ..state.ran })
    }

    /// A batch cannot tell a play that is for other batches from one that is for nobody.
    fn unmatched(&self, targets: &Targets, hosts: &[String], report: &mut Report) -> Option<Playbook> {
        let PlaybookRun { schedule, unit, .. } = self.turn;
        let idle =
            self.surveyed.outline.plays.iter().zip(&targets.plays).filter(|(_, hosts)| hosts.is_empty());
        let patterns: Vec<&String> = idle.map(|(play, _)| &play.pattern).collect();
        if patterns.is_empty() || unit.playbook.allow_empty || schedule.filter.limit.is_some() {
            return None;
        }
        if hosts.iter().all(|host| self.surveyed.is_control_node(host)) {
            return Some(playbook::empty(unit, &format!("no host matched {}", names(patterns))));
        }
        report.warn(format!(
            "in `{}`, the play for {} matched no host before the rollout began.",
            unit.id,
            names(patterns)
        ));
        None
    }

    /// `Some` if it halted, with a reason where the failed hosts are not reason enough.
    async fn waves(
        &self,
        session: &mut Session,
        state: &mut State,
        hosts: usize,
        report: &mut Report,
    ) -> Result<Option<Option<String>>> {
        let rollout = self.turn.unit.playbook.rollout.as_deref().cloned().unwrap_or_default();
        for at in 0..state.waves.len() {
            if let Some(pause) = rollout.pause.filter(|_| at > 0) {
                session.log.write(&format!("Pausing for {}.", seconds(pause.0.as_secs_f64())), None);
                session.supervisor.pause(pause.0).await?;
            }
            state.waves[at].status = Some(Status::Failed);
            for batch in state.waves[at].hosts.clone().chunks(waves::batch_size(&rollout, hosts)) {
                let title = format!("Wave {} of {}: {}", at + 1, state.waves.len(), ranges::summary(batch));
                session.log.write(&title, Some(BOLD));
                let good = self.batch(session, state, (at, batch), report).await?;
                let (playbook, checks) = self.so_far(state);
                let own =
                    [playbook].into_iter().chain(checks).map(|one| Playbook { excused_by: None, ..one });
                let all: Vec<Playbook> = report.playbooks.iter().cloned().chain(own).collect();
                if gate::objection(&all, &self.turn.schedule.project.gate, self.targeted).is_some() {
                    return Ok(Some(None));
                }
                // However many failures the gate allows, a failed canary is no sign to go on.
                if good.is_empty() {
                    return Ok(Some(Some(format!(
                        "no host of the batch `{}` came through.",
                        ranges::summary(batch)
                    ))));
                }
            }
            state.waves[at].status = Some(Status::Passed);
            if at + 1 < state.waves.len() {
                let (mut so_far, (playbook, checks)) = (report.clone(), self.so_far(state));
                so_far.playbooks.extend([playbook].into_iter().chain(checks));
                (so_far.totals, so_far.status, so_far.under_way) =
                    (Totals::of(&so_far.playbooks), Status::Passed, true);
                self.progress.tell(session, so_far).await;
            }
        }
        Ok(None)
    }

    /// Returns the hosts that came through both the playbook and its check.
    async fn batch(
        &self,
        session: &mut Session,
        state: &mut State,
        (wave, batch): (usize, &[String]),
        report: &mut Report,
    ) -> Result<Vec<String>> {
        self.mark(session, Verb::Begin, batch, report).await?;
        let whole = (self.turn.unit, self.surveyed);
        let ran = self.on(session, whole, (wave, batch), &state.control, report).await?.unwrap_or_default();
        // Tags may select nothing that these hosts have.
        let mut good = if ran.playbook.status == Status::Skipped {
            batch.to_vec()
        } else {
            through(&ran.playbook, batch)
        };
        state.runs.push(ran.playbook);
        state.ran.tags.extend(ran.tags);
        state.ran.outputs.extend(ran.outputs);
        ran.stop.map_or(Ok(()), Err)?;
        if let Some(check) = self.companion(Part::Check).filter(|_| !good.is_empty()) {
            let mut ran = self.on(session, check, (wave, &good), &[], report).await?.unwrap_or_default();
            good = self.checked(&mut ran.playbook, good, report);
            state.checks.extend(Some(ran.playbook).filter(|check| !check.hosts.is_empty()));
            ran.stop.map_or(Ok(()), Err)?;
        }
        self.mark(session, Verb::Finish, &good, report).await?;
        Ok(good)
    }

    /// Those of `hosts` that the check lets through. One from the control node speaks of them all.
    fn checked(&self, check: &mut Playbook, mut hosts: Vec<String>, report: &mut Report) -> Vec<String> {
        let (seen, failed) =
            (among(check, &hosts, |_| true), among(check, &hosts, |host| !host.status.converged()));
        let unseen: Vec<&String> = hosts.iter().filter(|host| seen.binary_search(host).is_err()).collect();
        let mut others = check.hosts.iter().filter(|host| seen.binary_search(&host.name).is_err());
        if others.clone().next().is_none() && !unseen.is_empty() && check.reason.is_none() {
            report.warn(format!(
                "the check of `{}` has no play for `{}`.",
                self.turn.unit.id,
                ranges::summary(&unseen)
            ));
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

    /// Nothing if the unit has no play for these hosts.
    async fn on(
        &self,
        session: &mut Session,
        (unit, surveyed): (&Unit, &Surveyed),
        (wave, hosts): (usize, &[String]),
        also: &[String],
        report: &mut Report,
    ) -> Result<Option<Ran>> {
        let mut unit = Unit { only: Some([hosts, also].concat()), ..unit.clone() };
        unit.data
            .extend([("playgate_wave".into(), json!(wave + 1)), ("playgate_batch".into(), json!(hosts))]);
        let targets = preflight::targets(self.turn.schedule, &unit, surveyed);
        if targets.emptied.is_some() {
            return Ok(None);
        }
        playbook::run(session, PlaybookRun { unit: &unit, ..self.turn }, &targets, report).await.map(Some)
    }

    async fn undo(
        &self,
        session: &mut Session,
        failed: &Playbook,
        hosts: &[String],
        report: &mut Report,
    ) -> Result<Option<Playbook>> {
        let touched = among(failed, hosts, |host| {
            host.counters.ok + host.counters.failed > 0 || host.status == HostStatus::Interrupted
        });
        // Undoing a rollback would bring back the release that it is fleeing.
        let wanted = !touched.is_empty() && !self.turn.schedule.release.rollback;
        let Some(undo) = self.companion(Part::Undo).filter(|_| wanted) else { return Ok(None) };
        let wave = failed.waves.iter().position(|wave| wave.status == Some(Status::Failed)).unwrap_or(0);
        let ran = self.on(session, undo, (wave, &touched), &[], report).await?;
        let ran = ran.unwrap_or_else(|| {
            playbook::refused("it has no play for the hosts that were touched. Correct its `hosts`.").into()
        });
        // A cancel is noticed again by whatever starts next.
        let _ = self.mark(session, Verb::Revert, &through(&ran.playbook, &touched), report).await;
        Ok(Some(hooks::as_hook(
            playbook::labelled(self.turn.schedule, undo.0, ran.playbook),
            "rollback_playbook",
        )))
    }

    /// The playbook, and its check if that has run.
    fn so_far(&self, state: &State) -> (Playbook, Vec<Playbook>) {
        let joined =
            |unit, parts: &[Playbook]| playbook::labelled(self.turn.schedule, unit, join::in_turn(parts));
        let playbook =
            if state.runs.is_empty() { Playbook::default() } else { joined(self.turn.unit, &state.runs) };
        let check = self.companion(Part::Check).filter(|_| !state.checks.is_empty());
        (
            Playbook { waves: state.waves.clone(), ..playbook },
            Vec::from_iter(check.map(|(unit, _)| joined(unit, &state.checks))),
        )
    }

    fn companion(&self, part: Part) -> Option<(&Unit, &Surveyed)> {
        self.companions.iter().copied().find(|(unit, _)| unit.part == part)
    }

    async fn mark(
        &self,
        session: &mut Session,
        verb: Verb,
        hosts: &[String],
        report: &mut Report,
    ) -> Result<()> {
        markers::write(session, self.turn, self.surveyed, verb, hosts, report).await
    }
}

/// Those of `hosts` that it ran on to the end.
fn through(playbook: &Playbook, hosts: &[String]) -> Vec<String> {
    among(playbook, hosts, |host| playbook.reason.is_none() && host.status.converged())
}

/// `hosts` are in the order of their names, as those of a wave are.
fn among(playbook: &Playbook, hosts: &[String], wanted: impl Fn(&Host) -> bool) -> Vec<String> {
    let own = playbook.hosts.iter().filter(|host| wanted(host) && hosts.binary_search(&host.name).is_ok());
    own.map(|host| host.name.clone()).collect()
}
