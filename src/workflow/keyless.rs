//! What a merge request can show without the key.

use super::environment::Environment;
use super::invocation::Invocation;
use super::recorded_plan::{self, Planned};
use super::{records, release};
use crate::ansible::{InspectMode, Session};
use crate::engine::{self, base::History};
use crate::error::{Result, exit};
use crate::model::intent::RunKind;
use crate::model::report::{Mode, Preview, Release};
use crate::policy::pipeline::{Options, Pipeline};
use crate::record::Record;
use crate::results::outcome::{Foreseen, Outcomes};
use crate::results::{noise, preview};
use crate::select::{Base, Purpose, Schedule, Surveyed};

const HOW_TO_GET_ONE: &str = "Requests are planned from a record of the hosts, and there is none yet. The next apply or drift check makes one.";

/// Plans from the forge's record. Where that cannot be done, the skip stands and says why.
pub async fn request(
    environment: &Environment<'_>,
    mut session: Result<&mut Session>,
    schedule: Schedule,
    options: &Options,
    outcomes: &mut Outcomes,
) -> Result<()> {
    let planned = async {
        let Some((record, base)) = on_the_forge(environment, &schedule).await?.zip(options.base.as_ref())
        else {
            return Ok(false);
        };
        let pipeline = Pipeline::build(schedule.clone(), options)?;
        let session = session.as_deref_mut().map_err(|error| error.clone())?;
        from_a_record(environment, session, pipeline, &record, base, outcomes).await.map(|()| true)
    };
    let lack = match planned.await {
        Ok(true) => return Ok(()),
        Ok(false) if !uses_a_record(&schedule) => None,
        Ok(false) => Some(records::exposure(environment.invocation).map_or(HOW_TO_GET_ONE.into(), |why| {
            format!("No record of the hosts is kept to plan from, since {why}")
        })),
        Err(error) if error.is_cancel() => return Err(error),
        Err(error) => Some(format!("It could not be planned from the record of the hosts, since {error}")),
    };
    outcomes.skip.iter_mut().zip(lack).for_each(|(skip, lack)| skip.why = format!("{} {lack}", skip.why));
    outcomes.preview = preview(environment.invocation, session, &schedule, options.base.clone()).await?;
    Ok(())
}

fn uses_a_record(schedule: &Schedule) -> bool {
    schedule.project.keeps_a_record() && schedule.kind == RunKind::Converge
}

async fn on_the_forge(environment: &Environment<'_>, schedule: &Schedule) -> Result<Option<Record>> {
    let Environment { invocation, project, .. } = *environment;
    // A record is of no use without the base, which only git has.
    let has_git = super::invocation::repository(&project.root).join(".git").exists();
    match invocation.forge(Some(project)).filter(|_| uses_a_record(schedule) && has_git) {
        Some(forge) => records::fetch(invocation, project, &forge).await,
        None => Ok(None),
    }
}

pub async fn from_a_record(
    environment: &Environment<'_>,
    session: &mut Session,
    mut pipeline: Pipeline,
    record: &Record,
    base: &Base,
    outcomes: &mut Outcomes,
) -> Result<()> {
    let Environment { invocation, project, baseline, heading, .. } = environment;
    invocation.prepare_keyless(session, project).await?;
    pipeline.schedule.release = release::identify(session, &heading.run).await?;
    let Planned { mut outcome, record, unmanaged, .. } =
        recorded_plan::plan(session, &pipeline, record, base, Purpose::Main).await?;
    noise::label(&mut outcome.playbooks, project, true);
    session.log.warnings.extend(baseline.check(invocation, Mode::Plan)?);
    outcomes.source.commit = pipeline.schedule.release.commit.clone();
    outcomes.source.release = Some(Release::from(&pipeline.schedule.release));
    (outcomes.runs.main, outcomes.record, outcomes.unmanaged) = (Some(outcome), Some(record), unmanaged);
    outcomes.skip = None;
    Ok(())
}

/// The record tells what the request reaches, changes and no longer manages. A live plan is true without that.
pub async fn before_a_live_plan(
    environment: &Environment<'_>,
    session: &mut Session,
    pipeline: &Pipeline,
    base: &Base,
    outcomes: &mut Outcomes,
) -> Result<()> {
    let found = async {
        let Some(record) = on_the_forge(environment, &pipeline.schedule).await? else { return Ok(None) };
        recorded_plan::plan(session, pipeline, &record, base, Purpose::Base).await.map(Some)
    };
    match found.await {
        Err(error) if error.is_cancel() => return Err(error),
        Err(error) => {
            let why = format!("The record of the hosts cannot say what this request changes: {error}");
            environment.invocation.console.say(&why, None)
        }
        Ok(Some(Planned { outcome, unmanaged, reach, .. })) if outcome.stop.is_none() => {
            outcomes.unmanaged = unmanaged;
            outcomes.runs.foreseen = Some(Foreseen { playbooks: outcome.playbooks, reach });
        }
        Ok(_) => {}
    }
    Ok(())
}

/// Checks syntax and targets. If Ansible or a secret is missing, the job still skips, with no preview.
async fn preview(
    invocation: &Invocation,
    session: Result<&mut Session>,
    schedule: &Schedule,
    base: Option<Base>,
) -> Result<Option<Preview>> {
    let previewed = async {
        let session = session?;
        invocation.prepare_keyless(session, &schedule.project).await?;
        let (ready, surveyed) = look(session, schedule).await?;
        let before = match &base {
            Some(base) => at_base(session, schedule, base).await?,
            None => Vec::new(),
        };
        let inventory = (!before.is_empty()).then(|| preview::memberships(&before, &surveyed));
        Result::Ok(Preview { playbooks: preview::playbooks(&ready, &surveyed), inventory })
    };
    let is_gated = schedule.project.gate.keyless_syntax == Some(true);
    match previewed.await {
        Err(error) if !(error.is_cancel() || (error.code == exit::USAGE && is_gated)) => {
            invocation.console.say(&format!("No syntax check without the key: {error}"), None);
            Ok(None)
        }
        other => other.map(Some),
    }
}

async fn look(session: &mut Session, schedule: &Schedule) -> Result<(Schedule, Vec<Surveyed>)> {
    engine::look(session, &schedule.as_plan(Purpose::Look), InspectMode::Look).await
}

/// The survey of the base; empty if that cannot be read.
async fn at_base(session: &mut Session, schedule: &Schedule, base: &Base) -> Result<Vec<Surveyed>> {
    let looked = match session.at_base(schedule, base).await {
        Ok(old) => look(session, &old).await,
        Err(error) => Err(error),
    };
    match looked {
        Err(error) if !error.is_cancel() => Ok(Vec::new()),
        other => other.map(|(_, surveyed)| surveyed),
    }
}
