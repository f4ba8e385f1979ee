//! One start of `ansible-playbook`.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::Session;
use super::orders::{self, Orders};
use super::runtime::inventory_files;
use super::stream::Stream;
use crate::container::FileSync;
use crate::error::{Doing, Result};
use crate::model::report::{Mode, Tuned};
use crate::process::{self, Exit, Spec};
use crate::python::{self, CONTROLLER};
use crate::results::tally::Tally;
use crate::select::{Builtin, Limit, RecordUse, Schedule, Surveyed, Unit};
use crate::ssh_wrapper;
use crate::text::fingerprint;

const ORDERS: &str = "orders.json";

/// A unit of a schedule, as it is to be run.
#[derive(Clone, Copy)]
pub struct PlaybookRun<'a> {
    pub schedule: &'a Schedule,
    pub unit: &'a Unit,
    pub surveyed: &'a Surveyed,
    pub tuning: &'a [Tuned],
}

pub struct Attempt {
    pub exit: Exit,
    /// Ansible's last error, redacted.
    pub last_words: String,
    pub broken: Option<String>,
    /// The tunings and other patches that did not take effect.
    pub dropped: Vec<String>,
}

/// What the plugin does once Ansible has read the inventory.
#[derive(Default)]
pub(super) struct PluginConfig {
    /// Tells apart the processes that run side by side.
    pub number: usize,
    pub survey: Value,
    /// The files that the survey reads.
    pub reads: Vec<PathBuf>,
    /// It then waits for orders; otherwise it ends.
    pub waits: bool,
}

impl Session {
    pub(super) fn playbook_file(&self, unit: &Unit) -> String {
        let builtin = |name| {
            self.supervisor.dir().join(CONTROLLER).join("playbooks").join(name).to_string_lossy().into()
        };
        match unit.builtin {
            Some(Builtin::Wait) => builtin("wait.yml"),
            Some(Builtin::ReleaseMarker) => builtin("marker.yml"),
            Some(Builtin::Doctor) => builtin("doctor.yml"),
            None => unit.playbook.path.value.clone(),
        }
    }

    /// `files` are those of its extra variables.
    pub(super) fn playbook_spec(
        &self,
        schedule: &Schedule,
        unit: &Unit,
        files: &[String],
        plugin: PluginConfig,
    ) -> Result<Spec> {
        let (playbook, workspace, private) = (&unit.playbook, &unit.workspace, self.supervisor.dir());
        // The plugin lifts this limit. Should it fail to load, no host matches and nothing runs.
        let mut args = vec!["--limit=playgate-plugin-is-missing".to_owned(), "--diff".into()];
        args.extend(workspace.inventory.iter().map(|source| format!("--inventory={source}")));
        args.extend(self.passwords.vault_ids().map(|id| format!("--vault-id={id}")));
        let become_file = self.passwords.become_file.as_ref();
        args.extend(become_file.map(|file| format!("--become-password-file={}", file.display())));
        args.extend(std::iter::repeat_n("-v".into(), self.verbosity.into()));
        args.extend((schedule.mode == Mode::Plan).then(|| "--check".into()));
        args.extend((playbook.escalate == Some(true)).then(|| "--become".into()));
        args.extend(playbook.forks.map(|forks| format!("--forks={forks}")));
        args.extend(self.access.user.as_ref().map(|user| format!("--user={user}")));
        args.extend(unit.tags(&schedule.filter).tag_arguments());
        args.extend(files.iter().map(|file| format!("--extra-vars=@{file}")));
        args.extend(["--".into(), self.playbook_file(unit)]);
        let mut spec = self.spec_at(&schedule.project, workspace, "ansible-playbook", args);
        if playbook.escalate == Some(false) {
            spec.env.set("ANSIBLE_BECOME", "false");
        }
        for name in schedule.project.needs([playbook].into_iter()) {
            self.job.get(&name).into_iter().for_each(|value| spec.env.set(&name, value));
        }
        self.access.impose(&mut spec.env, schedule, unit.accepts_new_host_keys);

        let orders =
            plugin.waits.then(|| private.join(ORDERS)).inspect(|file| drop(std::fs::remove_file(file)));
        let hook = [
            ("ANSIBLE_INVENTORY_PLUGINS", private.join(CONTROLLER).join("plugins/inventory")),
            ("ANSIBLE_INVENTORY_ENABLED", "playgate_hook".into()),
        ];
        let displaced: Map<_, _> = hook
            .iter()
            .filter_map(|(name, _)| Some((name.to_string(), spec.env.get(name)?.into())))
            .collect();
        let folder = unit.playbook_folder();
        let beside = folder.as_ref().filter(|_| unit.builtin.is_some());
        let isolated = schedule.replay().map(|replay| self.isolate(&mut spec, replay, unit));
        let (replay, password) = isolated.transpose()?.unzip();
        let job = json!({
            "listens": matches!(schedule.record, RecordUse::Listens),
            "replay": replay,
            "foreseen": private.join("foreseen").join(fingerprint([&unit.id])).to_string_lossy(),
            "channel": process::channel(private).to_string_lossy(),
            "orders": orders.as_ref().map(|file| file.to_string_lossy()),
            "wrappers": ssh_wrapper::folder(private).to_string_lossy(),
            "sockets": process::sockets(private).to_string_lossy(),
            "stated_limit": unit.stated_limit(&schedule.filter),
            "libraries": Vec::from_iter(workspace.libraries.iter().map(|folder| folder.to_string_lossy())),
            "beside": beside.map(|folder| folder.to_string_lossy()),
            "own_inventory": workspace.inventory.iter().any(|source| workspace.root.join(source).starts_with(private.join("targets"))),
            "diff_mark": self.log.diff_mark,
            "displaced": displaced,
            "survey": plugin.survey,
        });
        let job = self.supervisor.write_private(format!("job-{}.json", plugin.number), job.to_string())?;
        spec.env.set("PLAYGATE_JOB", &job);
        hook.into_iter().for_each(|(name, value)| spec.env.set(name, value));

        let mut sent = [vec![job, private.join(python::ROOT), private.join("home")], plugin.reads].concat();
        sent.extend(
            files.iter().map(PathBuf::from).chain(self.passwords.vaults.iter().map(|(_, file)| file.clone())),
        );
        sent.extend(become_file.cloned().into_iter().chain(password));
        sent.extend(folder);
        sent.extend(
            schedule.filter.limit.iter().filter_map(|limit| limit.strip_prefix('@')).map(PathBuf::from),
        );
        // A step may write the inventory of the next.
        let steps = schedule.units.iter().filter(|other| other.owner == unit.owner && other.is_step());
        let mut returned = Vec::from_iter(steps.flat_map(|step| inventory_files(&step.workspace)));
        if let Some(replay) = schedule.replay() {
            let before = replay.changed.iter().flat_map(|file| file.strip_prefix(&replay.work_tree));
            sent.extend(before.map(|file| replay.base_tree.join(file)));
            returned.push(replay.folder.clone());
        }
        self.place(spec, workspace, FileSync { sent, returned, orders, ..FileSync::default() })
    }

    /// Null tells the plugin to run nothing. Renamed into place, because the plugin is watching for it.
    pub(super) fn give_orders(&self, orders: &Value) -> Result<()> {
        let draft = self.supervisor.write_private("orders.draft", orders.to_string())?;
        std::fs::rename(draft, self.supervisor.dir().join(ORDERS)).doing("start the playbook")
    }

    /// `shown`: its output goes to the log.
    pub async fn play(
        &mut self,
        turn: PlaybookRun<'_>,
        limit: &Limit,
        shown: bool,
        tally: &mut Tally,
    ) -> Result<Attempt> {
        let PlaybookRun { schedule, unit, tuning, .. } = turn;
        let desk = self.desk(schedule, unit).await?;
        let (mut child, earlier) = match self.waiting.take_if(|waiting| waiting.is_for(unit)) {
            Some(waiting) => (waiting.child, waiting.said),
            None => {
                self.dismiss().await;
                let files = self.variable_files(schedule, unit, true)?;
                let spec = self.playbook_spec(
                    schedule,
                    unit,
                    &files,
                    PluginConfig { waits: true, ..PluginConfig::default() },
                )?;
                (self.supervisor.launch(&spec).await?, Vec::new())
            }
        };
        let mut orders = Orders::new(schedule, unit, limit, tuning);
        (orders.held, orders.forecast) = (std::mem::take(&mut tally.retry_state), self.forecast.clone());
        let answers = process::answers(self.supervisor.dir());
        orders.locks = desk.as_ref().map(|desk| orders::Locks { answers, owed: desk.owed() });
        self.give_orders(&json!(orders))?;

        let timeout =
            schedule.project.timeout(&unit.playbook).map(|limit| limit.saturating_sub(tally.clock.elapsed()));
        let mut stream = Stream::new(&mut self.log, Some(tally), shown);
        stream.desk = desk;
        earlier.into_iter().for_each(|line| stream.line(line));
        let exit = self.supervisor.watch(&mut child, timeout, &mut stream).await;
        let exit = exit.ok_or("it sent a survey").doing("follow Ansible")?;
        let last_words = stream.finish();
        self.forecast.append(&mut stream.forecast);
        self.told.extend(stream.told.drain(..).map(|told| (unit.id.clone(), told)));
        stream
            .unguarded
            .map_or(Ok(Attempt { exit, last_words, broken: stream.broken, dropped: stream.dropped }), Err)
    }
}
