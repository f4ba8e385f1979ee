//! The record of the hosts, as a request's job would find it.

use super::checklist::Checklist;
use crate::config::Project;
use crate::policy::keys::plans_from_the_record;
use crate::publish::ForgeClient;
use crate::record::Record;
use crate::report::record::age;
use crate::secrets::RECORD_KEY;
use crate::text::count;
use crate::workflow::invocation::Invocation;
use crate::workflow::records;

const TOPIC: &str = "Record";
/// GitLab's templates keep an artifact for 30 days.
const STALE: jiff::SignedDuration = jiff::SignedDuration::from_hours(14 * 24);

pub async fn check(
    invocation: &Invocation,
    forge: &ForgeClient<'_>,
    projects: &[Project],
    checks: &mut Checklist,
) {
    let default_branch = forge.ci.default_branch.as_deref();
    let needs_one = |one: &&Project| plans_from_the_record(one) && one.branch(default_branch).is_some();
    for project in projects.iter().filter(needs_one) {
        let of = project.environment.as_ref().map_or(String::new(), |name| format!(" of `{name}`"));
        match records::fetch(invocation, project, forge).await {
            Ok(Some(record)) => describe(&record, &of, checks),
            Ok(None) if !invocation.env.has(RECORD_KEY) && is_public(forge).await => checks.fail(
                TOPIC,
                &format!("There is none{of}, and none is kept in the clear, since {}", records::IN_PUBLIC),
            ),
            Ok(None) => checks.warn(
                TOPIC,
                &format!("There is none{of} yet, so requests are not planned. The next apply or drift check makes one."),
            ),
            Err(error) if invocation.ci.is_some() => {
                checks.fail(TOPIC, &format!("Requests are not planned from the record{of}, since {error}"))
            }
            Err(error) => checks.unknown(TOPIC, &format!("The record{of} was not read, since {error}")),
        }
    }
}

async fn is_public(forge: &ForgeClient<'_>) -> bool {
    let repository = forge.ask(async |api| api.read("").await).await.unwrap_or_default();
    repository["private"] == false || repository["visibility"] == "public"
}

fn describe(record: &Record, of: &str, checks: &mut Checklist) {
    let (now, taken) = (jiff::Timestamp::now(), record.taken().unwrap_or_default());
    let text = format!(
        "Requests are planned from a record{of} with {}, taken {} ago.",
        count(record.hosts.len(), "host"),
        age(&taken.to_string(), &now.to_string()).unwrap_or_default()
    );
    match now.duration_since(taken) > STALE {
        true => {
            checks.warn(TOPIC, &format!("{text} Schedule a drift check, which renews it before it expires."))
        }
        false => checks.ok(TOPIC, &text),
    }
}
