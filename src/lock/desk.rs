//! Answers the tasks of one playbook, each of which asks for its host's lock before it goes there.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::time::{Instant, sleep, timeout};

use super::ledger::{Excuse, Ledger};
use super::line::{Failure, State, Verb};
use super::session::Session;
use super::{Locks, Route, gather, gave_up, got_in, waiting};
use crate::model::event::{Event, LockLogin, LockRequest};
use crate::text::fingerprint;

/// So soon after it has answered, a host cannot have gone to another run.
const TRUSTED: Duration = Duration::from_secs(1);
/// After this, the task tries its own login, which may know better whether the host is there.
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
/// Ansible's `ControlPersist`.
const LOGIN_LASTS: Duration = Duration::from_secs(60);
/// logind keeps an account's `systemd --user` for 10 s after its last session.
const LOGOUT_TAKES: Duration = Duration::from_secs(15);

const SILENT: &str = "The session that holds the host's lock did not answer.";

#[derive(Serialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
enum Verdict {
    /// With the handlers that the host is owed, if it has a session.
    Go {
        owed: Option<Vec<String>>,
    },
    /// Ask again with a login.
    LogIn,
    Wait {
        text: String,
    },
    Stop {
        text: String,
    },
    Unreachable {
        text: String,
    },
}

/// `None` if the job has no ssh.
type Router = Box<dyn Fn(LockLogin) -> Option<Route> + Send + Sync>;

pub struct Desk {
    ledger: Arc<Ledger>,
    playbook: String,
    answers: PathBuf,
    route: Router,
}

impl Locks {
    /// `answers` is the folder in which the tasks look for theirs.
    pub fn desk(&self, playbook: &str, answers: PathBuf, route: Router) -> Arc<Desk> {
        Arc::new(Desk { ledger: self.ledger.clone(), playbook: playbook.into(), answers, route })
    }
}

impl Desk {
    /// Hosts store it, so it never changes.
    fn key(&self, host: &str) -> String {
        fingerprint([self.playbook.as_str(), host])
    }

    /// By each host that has answered.
    pub fn owed(&self) -> BTreeMap<String, Vec<String>> {
        let names = Vec::from_iter(self.ledger.entries().hosts.keys().cloned());
        names.into_iter().filter_map(|name| self.owed_by(&name).map(|owed| (name, owed))).collect()
    }

    fn owed_by(&self, name: &str) -> Option<Vec<String>> {
        let (mut entries, key) = (self.ledger.entries(), self.key(name));
        let host = entries.host(name);
        Some(host.owes.get(&key).or(host.owed.as_ref()?.get(&key)).cloned().unwrap_or_default())
    }

    /// Returns whether the host has yet to be told.
    fn owe(&self, name: &str, digests: Vec<String>) -> bool {
        let is_new = self.owed_by(name).is_some_and(|owed| owed != digests);
        self.ledger.entries().host(name).owes.extend(is_new.then(|| (self.key(name), digests)));
        is_new
    }

    pub fn hear(self: &Arc<Self>, event: &Event) {
        match event {
            Event::Play(play) => self.ledger.entries().in_play = play.hosts.iter().cloned().collect(),
            Event::WantsLock(request) => self.ledger.spawn(self.clone().answer(request.as_ref().clone())),
            Event::Owes { host, digests } if self.owe(host, digests.clone()) => {
                let sessions = Vec::from_iter(self.ledger.entries().host(host).sessions.values().cloned());
                for (session, ledger) in sessions.into_iter().map(|session| (session, self.ledger.clone())) {
                    self.ledger.spawn(async move { drop(session.ask(None, None, &ledger).await) });
                }
            }
            Event::LoggedOut { identities } => {
                for host in self.ledger.entries().hosts.values() {
                    let ended = identities.iter().filter_map(|identity| host.sessions.get(identity));
                    ended.for_each(|session| session.status().is_logged_out = true);
                }
            }
            _ => {}
        }
    }

    async fn answer(self: Arc<Self>, request: LockRequest) {
        let ticket = request.ticket.replace(|letter: char| !letter.is_ascii_digit(), "-");
        let has_login = request.login.is_some();
        let verdict = match self.judge(request).await {
            Verdict::LogIn if has_login => Verdict::Unreachable { text: SILENT.into() },
            verdict => verdict,
        };
        let verdict = serde_json::json!(verdict).to_string();
        let draft = self.answers.join(format!(".{ticket}"));
        let _ =
            std::fs::write(&draft, verdict).and_then(|()| std::fs::rename(draft, self.answers.join(ticket)));
    }

    async fn judge(&self, mut request: LockRequest) -> Verdict {
        let name = &request.host.clone();
        self.ledger.greeted(name).await;
        if let Some(verdict) = self.lost(name) {
            return verdict;
        }
        let session = match request.login.take() {
            Some(login) => self.open(&request, login).await,
            None => self.find(&request),
        };
        let session = match session {
            Ok(session) => session,
            Err(verdict) => return verdict,
        };
        let is_fresh = session.status().held_at.is_some_and(|at| at.elapsed() < TRUSTED);
        if !is_fresh && let Err(verdict) = self.take(&session, &request).await {
            return verdict;
        }
        let owed = self.owed_by(name);
        if self.ledger.patience.is_some() {
            let mut at_most = [owed.clone(), request.owes].map(Option::unwrap_or_default).concat();
            at_most.sort();
            at_most.dedup();
            if self.owe(name, at_most) && session.ask(None, None, &self.ledger).await.is_err() {
                self.owe(name, owed.unwrap_or_default());
                return Verdict::LogIn;
            }
            self.leave_old_logins(&session).await;
        }
        self.lost(name).unwrap_or(Verdict::Go { owed })
    }

    fn lost(&self, name: &str) -> Option<Verdict> {
        let other = self.ledger.entries().host(name).lost_to.clone()?;
        Some(Verdict::Stop { text: got_in(&gather([(name.into(), other)])) })
    }

    fn find(&self, request: &LockRequest) -> Result<Arc<Session>, Verdict> {
        let mut entries = self.ledger.entries();
        let host = entries.host(&request.host);
        // A host that had no Python may have got one by now.
        let is_excused =
            host.refused.get(&request.identity).is_some_and(|had_python| *had_python || !request.has_python);
        let session = host.sessions.get(&request.identity).cloned();
        session.ok_or(if is_excused { Verdict::Go { owed: None } } else { Verdict::LogIn })
    }

    async fn open(&self, request: &LockRequest, login: LockLogin) -> Result<Arc<Session>, Verdict> {
        let (name, is_proven) = (&request.host, login.is_proven);
        let opened = match (self.route)(login).map(|route| Session::new(name, route)) {
            Some(session) => {
                let mut opened = session.open(&self.ledger).await;
                // The host is there. If it stays silent, it is no Unix, as a switch is not.
                for _ in 0..2 {
                    if is_proven && !session.route.has_password && opened == Err(Failure::Silent) {
                        opened = session.open(&self.ledger).await;
                    }
                }
                opened.map(|()| session)
            }
            None => Err(Failure::Refused("only the image has an OpenSSH client, and not the job".into())),
        };
        let mut entries = self.ledger.entries();
        let host = entries.host(name);
        match opened {
            Ok(session) => {
                host.sessions
                    .insert(request.identity.clone(), session.clone())
                    .inspect(|old| old.status().is_over = true);
                Ok(session)
            }
            // Ansible's own client will say what is wrong.
            Err(Failure::Silent) if !is_proven => Err(Verdict::Go { owed: None }),
            Err(Failure::Silent) if host.is_held => Err(Verdict::Unreachable { text: SILENT.into() }),
            Err(failure) => {
                if let Failure::Refused(reason) = failure {
                    host.excuse = Some(Excuse { reason, is_by_design: false });
                }
                host.refused.insert(request.identity.clone(), request.has_python);
                Err(Verdict::Go { owed: None })
            }
        }
    }

    async fn take(&self, session: &Arc<Session>, request: &LockRequest) -> Result<(), Verdict> {
        let verb = self.ledger.patience.map(|_| Verb::Take);
        let (own, ledger) = (session.clone(), self.ledger.clone());
        // Apart, so that a slow answer does not cost the session.
        let asking = tokio::spawn(async move { own.ask(verb, None, &ledger).await });
        let is_new = session.status().used_at.is_none();
        let reply = match timeout(if is_new { Duration::MAX } else { ANSWER_WITHIN }, asking).await {
            Ok(Ok(Ok(reply))) => reply,
            _ => return Err(Verdict::LogIn),
        };
        let Some(patience) = self.ledger.patience else { return Ok(()) };
        self.lost(&request.host).map_or(Ok(()), Err)?;
        let mut entries = self.ledger.entries();
        let host = entries.host(&request.host);
        if reply.state == State::Held {
            (host.was_secured, host.waits_since) = (true, None);
            return Ok(());
        }
        let others = gather([(request.host.clone(), reply.holder())]);
        Err(match reply.state {
            State::Lost => {
                host.lost_to = Some(reply.holder());
                Verdict::Stop { text: got_in(&others) }
            }
            _ if host.waits_since.get_or_insert_with(Instant::now).elapsed() < patience => {
                Verdict::Wait { text: waiting(patience, &others) }
            }
            _ => Verdict::Stop { text: gave_up(patience, &others) },
        })
    }

    /// `userdel` and `usermod` refuse an account that has a process. Where only a lock keeps another account logged
    /// in on this machine, the task's own session takes over.
    async fn leave_old_logins(&self, session: &Arc<Session>) {
        let place = {
            let mut status = session.status();
            (status.used_at, status.is_logged_out) = (Some(Instant::now()), false);
            status.place.clone()
        };
        let mut old = Vec::new();
        {
            let entries = &mut *self.ledger.entries();
            for name in entries.machines.get(&place.machine).cloned().unwrap_or_default() {
                let is_awaited = name != session.name && entries.in_play.contains(&name);
                let is_left = |other: &Session| {
                    let status = other.status();
                    let is_idle = status.used_at.map_or(!is_awaited, |at| at.elapsed() > LOGIN_LASTS);
                    let is_beside =
                        status.place.machine == place.machine && ![0, place.uid].contains(&status.place.uid);
                    is_beside && (is_idle || status.is_logged_out)
                };
                let sessions = &mut entries.host(&name).sessions;
                let (left, kept): (BTreeMap<_, _>, _) =
                    std::mem::take(sessions).into_iter().partition(|(_, other)| is_left(other));
                old.extend(left.into_values());
                *sessions = kept;
            }
        }
        for other in old {
            let uid = other.status().place.uid;
            other.status().is_over = true;
            let _ = other.ask(Some(Verb::Drop), None, &self.ledger).await;
            other.close().await;
            let (_stopping, began) = (other.route.stop().converse(), Instant::now());
            while session.ask(None, Some(uid), &self.ledger).await.is_ok_and(|reply| reply.lingers)
                && began.elapsed() < LOGOUT_TAKES
            {
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
