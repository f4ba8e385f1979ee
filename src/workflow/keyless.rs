//! What a merge request can show without the key.

use super::invocation::Invocation;
use crate::ansible::{InspectMode, Session};
use crate::engine::{self, base::History};
use crate::error::{Result, exit};
use crate::model::report::Preview;
use crate::results::preview;
use crate::select::{Base, Purpose, Schedule, Surveyed};

/// Checks syntax and targets. If Ansible or a secret is missing, the job still skips, with no preview.
pub async fn preview(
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
