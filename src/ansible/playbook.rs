//! One start of `ansible-playbook`.

use secrecy::ExposeSecret;
use serde_json::{Map, Value, json};

use super::Session;
use super::stream::Stream;
use crate::analysis::preflight::Limit;
use crate::analysis::tally::Tally;
use crate::config::Project;
use crate::error::{Doing, Result};
use crate::model::report::Mode;
use crate::process::Exit;
use crate::schedule::{Schedule, Unit};
use crate::secrets;

pub struct Attempt {
    pub exit: Exit,
    /// Ansible's last error, redacted.
    pub last_words: String,
    pub broken: Option<String>,
}

impl Session {
    /// The files of a playbook's extra variables, weakest first. Values never travel in arguments.
    pub(super) fn variable_files(
        &mut self,
        project: &Project,
        unit: &Unit,
        with_secrets: bool,
    ) -> Result<Vec<String>> {
        let mut variables = Map::new();
        // Marked unsafe, so that Ansible never reads them as Jinja.
        let literal =
            |value: Value| if value.is_string() { json!({"__ansible_unsafe": value}) } else { value };
        for (name, value) in project.settings.vars.iter().chain(&unit.playbook.vars) {
            variables.insert(name.0.clone(), value.clone());
        }
        for (name, secret) in project.secret_vars(&unit.playbook).filter(|_| with_secrets) {
            let value =
                secrets::read(secret, &format!("the secret variable `{name}`"), &project.root, &self.job)?;
            self.log.redactor.learn(value.expose_secret());
            variables.insert(name.into(), literal(value.expose_secret().into()));
        }
        for input in &unit.inputs {
            if input.secret {
                self.log.redactor.learn(&input.text);
            }
            variables.insert(input.name.clone(), literal(input.value.clone()));
        }
        let content = serde_json::to_vec(&variables).doing("write variables")?;
        let own = self.supervisor.write_private(&format!("vars/{}.json", unit.id), content)?;
        let declared = unit.playbook.vars_files.iter().flat_map(|files| files.iter());
        let files = declared.chain(&unit.vars_files).map(|file| project.resolve(file));
        Ok(files.chain([own]).map(|file| file.to_string_lossy().into()).collect())
    }

    pub async fn play(
        &mut self,
        schedule: &Schedule,
        unit: &Unit,
        limit: &Limit,
        tally: &mut Tally,
    ) -> Result<Attempt> {
        let (project, playbook) = (&schedule.project, &unit.playbook);
        let mut args = vec!["--diff".to_owned()];
        args.extend((schedule.mode == Mode::Plan).then(|| "--check".into()));
        args.extend((playbook.escalate == Some(true)).then(|| "--become".into()));
        args.extend(playbook.forks.map(|forks| format!("--forks={forks}")));
        args.extend(self.user.as_ref().map(|user| format!("--user={user}")));
        args.extend(unit.tags(&schedule.narrowing).tag_arguments());
        args.extend(
            self.variable_files(project, unit, true)?.iter().map(|file| format!("--extra-vars=@{file}")),
        );
        args.extend(match limit {
            Limit::None => None,
            Limit::Pattern(pattern) => Some(format!("--limit={pattern}")),
            Limit::Hosts(hosts) => Some(format!(
                "--limit=@{}",
                self.supervisor.write_private("limit", hosts.join("\n"))?.display()
            )),
        });
        args.extend(["--".into(), playbook.path.value.clone()]);

        let mut spec = self.playbook_spec(project, project.inventory(playbook), Value::Null)?;
        spec.args.extend(args.into_iter().map(Into::into));
        if playbook.escalate == Some(false) {
            spec.env.set("ANSIBLE_BECOME", "false");
        }
        spec.timeout = project.timeout(playbook).map(|limit| limit.saturating_sub(tally.began.elapsed()));
        let mut stream = Stream::new(&mut self.log, Some(tally), true);
        let exit = self.supervisor.run(spec, &mut stream).await?;
        Ok(Attempt { exit, last_words: stream.finish(), broken: stream.broken })
    }
}
