//! One start of `ansible-playbook`.

use secrecy::ExposeSecret;
use serde_json::{Map, Value, json};

use super::Session;
use super::stream::Stream;
use crate::analysis::preflight::Limit;
use crate::analysis::tally::Tally;
use crate::config::Project;
use crate::error::{Doing, Result};
use crate::model::report::{Mode, Tuned};
use crate::process::{Exit, Spec};
use crate::schedule::{Schedule, Unit};
use crate::{secrets, shim};

const ORDERS: &str = "orders.json";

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

    /// `ansible-playbook` with the plugin, which makes the `survey` if there is one to make, and
    /// then waits for its orders.
    pub(super) fn playbook_spec(
        &self,
        schedule: &Schedule,
        unit: &Unit,
        files: &[String],
        survey: Value,
    ) -> Result<Spec> {
        let (project, playbook) = (&schedule.project, &unit.playbook);
        // The plugin lifts this limit. Should it fail to load, no host matches and nothing runs.
        let mut args = vec!["--limit=playgate-plugin-is-missing".to_owned(), "--diff".into()];
        args.extend(project.inventory(playbook).iter().map(|source| format!("--inventory={source}")));
        args.extend(self.vault_arguments.clone());
        args.extend((schedule.mode == Mode::Plan).then(|| "--check".into()));
        args.extend((playbook.escalate == Some(true)).then(|| "--become".into()));
        args.extend(playbook.forks.map(|forks| format!("--forks={forks}")));
        args.extend(self.user.as_ref().map(|user| format!("--user={user}")));
        args.extend(unit.tags(&schedule.narrowing).tag_arguments());
        args.extend(files.iter().map(|file| format!("--extra-vars=@{file}")));
        args.extend(["--".into(), playbook.path.value.clone()]);
        let mut spec = self.spec("ansible-playbook", args, &project.root);
        if playbook.escalate == Some(false) {
            spec.env.set("ANSIBLE_BECOME", "false");
        }

        let private = self.supervisor.dir();
        let _ = std::fs::remove_file(private.join(ORDERS));
        let hook = [
            ("ANSIBLE_INVENTORY_PLUGINS", private.join("plugin/inventory")),
            ("ANSIBLE_INVENTORY_ENABLED", "playgate_hook".into()),
        ];
        let displaced: Map<_, _> = hook
            .iter()
            .filter_map(|(name, _)| Some((name.to_string(), spec.env.get(name)?.into())))
            .collect();
        let job = json!({
            "channel": self.supervisor.channel().to_string_lossy(),
            "orders": private.join(ORDERS).to_string_lossy(),
            "shims": shim::folder(private).to_string_lossy(),
            "requirements": self.requirements.as_ref().map(|folder| folder.to_string_lossy()),
            "diff_mark": self.log.diff_mark(),
            "displaced": displaced,
            "survey": survey,
        });
        spec.env.set("PLAYGATE_JOB", self.supervisor.write_private("job.json", job.to_string())?);
        hook.into_iter().for_each(|(name, value)| spec.env.set(name, value));
        Ok(spec)
    }

    /// Null tells the plugin to run nothing. Renamed into place, because the plugin is watching for it.
    pub(super) fn give_orders(&self, orders: &Value) -> Result<()> {
        let draft = self.supervisor.write_private("orders.draft", orders.to_string())?;
        std::fs::rename(draft, self.supervisor.dir().join(ORDERS)).doing("start the playbook")
    }

    pub async fn play(
        &mut self,
        schedule: &Schedule,
        unit: &Unit,
        limit: &Limit,
        tuning: &[Tuned],
        tally: &mut Tally,
    ) -> Result<Attempt> {
        let (mut child, earlier) = match self.waiting.take_if(|waiting| waiting.unit == unit.id) {
            Some(waiting) => (waiting.child, waiting.said),
            None => {
                self.dismiss().await;
                let files = self.variable_files(&schedule.project, unit, true)?;
                (
                    self.supervisor.launch(&self.playbook_spec(schedule, unit, &files, Value::Null)?).await?,
                    Vec::new(),
                )
            }
        };
        let limit = match limit {
            Limit::None => None,
            Limit::Pattern(pattern) => Some(pattern.clone()),
            Limit::Hosts(hosts) => {
                Some(format!("@{}", self.supervisor.write_private("limit", hosts.join("\n"))?.display()))
            }
        };
        let tuning: Map<_, _> =
            tuning.iter().filter_map(|one| Some((one.setting.clone(), one.value.clone()?.into()))).collect();
        self.give_orders(&json!({"limit": limit, "tuning": tuning}))?;

        let timeout =
            schedule.project.timeout(&unit.playbook).map(|limit| limit.saturating_sub(tally.began.elapsed()));
        let mut stream = Stream::new(&mut self.log, Some(tally), true);
        earlier.into_iter().for_each(|line| stream.line(line));
        let exit = self.supervisor.watch(&mut child, timeout, &mut stream).await;
        let exit = exit.ok_or("it sent a survey").doing("follow Ansible")?;
        Ok(Attempt { exit, last_words: stream.finish(), broken: stream.broken })
    }
}
