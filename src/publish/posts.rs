//! Puts a report on the forge: as a request's comment, or as the issue about drift.

use super::{ForgeClient, Publisher};
use crate::forge::sticky::{self, Posted};
use crate::forge::{self, Answer, Api, Place, setup};
use crate::model::report::{Forge, Mode, PreviousPlan, Report, Status};
use crate::report::comment;
use crate::report::comment_marker::{self, CommentMarker};

#[derive(Clone, Copy, PartialEq)]
enum Destination {
    Request(u64),
    /// Each request that this job's push brought.
    MergedRequests,
    DriftIssue,
}

impl Destination {
    fn of(report: &Report, forge: &ForgeClient) -> Option<Self> {
        let run = &report.run;
        match (report.mode, forge.ci.request()) {
            _ if run.trial.is_some() => run.trial.as_ref().map(|trial| Self::Request(trial.request)),
            // A narrowed check says too little about the fleet to open or close its issue.
            (_, request) if run.drift => {
                let whole = report.totals.total > 0 && run.scope.is_none() && run.overrides.is_empty();
                (whole && request.is_none()).then_some(Self::DriftIssue)
            }
            (Some(Mode::Plan), Some(request)) if !request.fork => request.number.map(Self::Request),
            (Some(Mode::Apply), None) if run.kind().deploys() => {
                forge.ci.branch_and_commit().map(|_| Self::MergedRequests)
            }
            _ => None,
        }
    }

    async fn places<'a>(
        self,
        api: &dyn Api,
        forge: &ForgeClient<'_>,
        title: &'a str,
    ) -> Answer<Vec<Place<'a>>> {
        Ok(match self {
            Self::Request(number) => vec![Place::Request(number)],
            Self::MergedRequests => forge
                .pushed_requests(api)
                .await?
                .requests
                .iter()
                .map(|merged| Place::Request(merged.number))
                .collect(),
            Self::DriftIssue => vec![Place::Issues { title }],
        })
    }
}

fn drift_title(report: &Report) -> String {
    format!(
        "Configuration drift{}",
        report.environment.as_ref().map_or(String::new(), |name| format!(" in {name}"))
    )
}

impl Publisher {
    pub async fn tell_the_forge(&self, report: &Report, forge: &ForgeClient<'_>) {
        let Some(destination) = Destination::of(report, forge) else { return };
        let title = drift_title(report);
        let tell = async |api: &dyn Api| {
            let mut done = Ok("none, because this commit came from no merged request");
            for place in destination.places(api, forge, &title).await? {
                // One request that is locked must not cost the others their comment.
                done = done.and(match place {
                    Place::Issues { .. } if report.totals.changed == 0 => {
                        self.settle_drift(api, report, forge).await
                    }
                    _ => self.post(api, place, report, forge).await,
                });
            }
            done
        };
        self.say_how(forge.ask(tell).await, destination, forge);
    }

    /// Edits the comment of a report that has been posted, and has since got a better link.
    pub async fn amend(&self, report: &Report, forge: &ForgeClient<'_>) {
        let Some(destination) = Destination::of(report, forge) else { return };
        let (title, body) = (drift_title(report), self.body(report, forge));
        let amend = async |api: &dyn Api| {
            let mut linked = false;
            for place in destination.places(api, forge, &title).await? {
                linked |= sticky::amend(api, place, &CommentMarker::of(report), &body).await?;
            }
            Ok(if linked { "linked" } else { "this run has none" })
        };
        self.say_how(forge.ask(amend).await, destination, forge);
    }

    fn body(&self, report: &Report, forge: &ForgeClient) -> String {
        self.templates.render(report, comment::limit(Some(forge.ci.forge)))
    }

    fn say_how(&self, done: Answer<&str>, destination: Destination, forge: &ForgeClient) {
        let (what, place) = match destination {
            Destination::DriftIssue => ("drift issue", Place::Issues { title: "" }),
            _ => ("comment", Place::Request(0)),
        };
        match done {
            Ok(outcome) => self.console.say(&format!("{what}: {outcome}"), None),
            Err(fault) => {
                let advice = match fault.is_refusal() {
                    true => forge::token_advice(forge.ci.forge, forge.env, place),
                    false => format!("Its text is in {}.", self.out.join("comment.md").display()),
                };
                self.console.warn(&format!("could not post the {what}: {}. {advice}", forge.explain(&fault)));
            }
        }
    }

    async fn post(
        &self,
        api: &dyn Api,
        place: Place<'_>,
        report: &Report,
        forge: &ForgeClient<'_>,
    ) -> Answer<&'static str> {
        let (mine, mut compared) = (CommentMarker::of(report), None);
        let render = |earlier: Option<(&CommentMarker, &str)>| {
            let previous_plan = earlier.and_then(|(theirs, body)| compare(report, &mine, theirs, body));
            if previous_plan.is_some() {
                compared = Some(Report { previous_plan, ..report.clone() });
            }
            self.body(compared.as_ref().unwrap_or(report), forge)
        };
        let posted = sticky::upsert(api, place, &mine, render).await?;
        if let (Some(report), false) = (&compared, matches!(posted, Posted::Superseded)) {
            self.write_files(report);
        }
        Ok(match posted {
            Posted::Created => {
                self.warn_of_a_strong_token(api, forge).await;
                "created"
            }
            Posted::Updated => "updated",
            Posted::Unchanged => "already up to date",
            Posted::Superseded => "left alone, because it is about a newer commit",
        })
    }

    async fn warn_of_a_strong_token(&self, api: &dyn Api, forge: &ForgeClient<'_>) {
        if forge.ci.forge == Forge::Gitlab
            && forge.ci.request().is_some()
            && let Ok(token) = setup::token(api, Forge::Gitlab).await
            && !token.excess.is_empty()
        {
            self.console.warn(&setup::too_strong(&token));
        }
    }

    async fn settle_drift(
        &self,
        api: &dyn Api,
        report: &Report,
        forge: &ForgeClient<'_>,
    ) -> Answer<&'static str> {
        // A host that could not be checked is unknown, not clean.
        let all_checked = report.totals.converged == report.totals.total
            && report.playbooks.iter().all(|playbook| {
                playbook.status != Status::Failed && !playbook.unknown_until_apply.is_whole()
            });
        let (clean, body) = (report.status == Status::Passed && all_checked, self.body(report, forge));
        let (title, mine) = (drift_title(report), CommentMarker::of(report));
        Ok(match sticky::update_issue(api, &title, &mine, &body, clean).await? {
            true if clean => "closed",
            true => "kept open, because not every host could be checked",
            false => "none is open",
        })
    }
}

/// Compares the plan with the one whose comment it replaces, if both are whole and of different commits.
fn compare(
    report: &Report,
    mine: &CommentMarker,
    theirs: &CommentMarker,
    body: &str,
) -> Option<PreviousPlan> {
    let is_whole =
        comment_marker::is_reviewable(report) && report.playbooks.iter().all(|one| one.fault().is_none());
    let earlier = comment_marker::digest(body).filter(|_| is_whole && theirs.commit != mine.commit)?;
    Some(earlier.compare(&theirs.commit, &report.playbooks))
}
