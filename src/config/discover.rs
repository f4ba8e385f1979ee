//! Runbooks that are written once and hold for every folder of a kind.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::feed::Feed;
use super::playbook::Playbook;
use super::targets::TargetsFrom;
use super::values::{At, Id, List, Variable};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "`glob:`, `markers:` and `runbooks:`")]
pub struct Discover {
    /// The folders, such as `services/*`.
    pub glob: String,
    /// The files that a folder must all have. `list ID` shows the first.
    #[serde(default)]
    pub markers: List,
    /// `{name}` stands for a folder's name and `{dir}` for its path, in the keys and in the settings.
    pub runbooks: IndexMap<String, Playbook>,
}

/// What the search for folders found, besides playbooks.
#[derive(Debug, Clone, Default)]
pub struct Discovered {
    /// For each runbook, its folder's first marker file.
    pub marker_files: IndexMap<String, String>,
    /// Why a folder that the glob matches has no runbooks.
    pub passed_over: Vec<String>,
}

struct Folder<'a> {
    name: &'a str,
    dir: &'a str,
}

impl Discover {
    /// Fails for a folder whose path could be read as anything but a name.
    pub fn runbooks_of(&self, dir: &str) -> Result<Vec<(Id, Playbook)>, String> {
        let own = dir.split('/').zip(self.glob.split('/')).filter(|(part, pattern)| part != pattern);
        own.map(|(part, _)| Id::try_from(part.to_owned())).collect::<Result<Vec<_>, _>>()?;
        let folder = Folder { name: dir.rsplit('/').next().unwrap_or(dir), dir };
        let runbook = |(id, playbook): (&String, &Playbook)| {
            let (mut id, mut playbook) = (id.clone(), playbook.clone());
            folder.text(&mut id);
            folder.playbook(&mut playbook);
            Ok((Id::try_from(id)?, playbook))
        };
        self.runbooks.iter().map(runbook).collect()
    }
}

impl Folder<'_> {
    fn text(&self, text: &mut String) {
        // `{{name}}` is Jinja.
        let fill = |plain: &str| plain.replace("{name}", self.name).replace("{dir}", self.dir);
        let around_dir = |part: &str| part.split("{{dir}}").map(fill).collect::<Vec<_>>().join("{{dir}}");
        *text = text.split("{{name}}").map(around_dir).collect::<Vec<_>>().join("{{name}}");
    }

    fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|item| self.value(item)),
            _ => {}
        }
    }

    /// Fills in the settings that a playbook and a step have in common.
    fn common(
        &self,
        lists: [&mut Option<At<List>>; 3],
        tags: [&mut Option<List>; 2],
        targets_from: &mut Option<At<TargetsFrom>>,
        vars: &mut IndexMap<Variable, Value>,
    ) {
        let lists = lists.into_iter().flatten().map(|list| &mut list.value).chain(tags.into_iter().flatten());
        lists.flat_map(|list| &mut *list.0).for_each(|text| self.text(text));
        if let Some(At { value: TargetsFrom { file, key }, .. }) = targets_from {
            key.iter_mut().chain([file]).for_each(|text| self.text(text));
        }
        vars.values_mut().for_each(|value| self.value(value));
    }

    fn playbook(&self, playbook: &mut Playbook) {
        let Playbook { inventory, vars_files, groups, tags, skip_tags, targets_from, vars, .. } = playbook;
        self.common([inventory, vars_files, groups], [tags, skip_tags], targets_from, vars);
        let mut texts = vec![&mut playbook.path.value];
        texts.extend(&mut playbook.description);
        let inputs = playbook.inputs.values_mut().flat_map(|input| &mut input.value);
        texts.extend(inputs.flat_map(|input| {
            input.default.iter_mut().chain(&mut input.choices).chain(&mut input.description)
        }));
        texts.extend(playbook.on.iter_mut().flat_map(|events| &mut *events.value.0));
        let mut targets = Vec::from_iter(&mut playbook.targets);
        texts.extend(&mut playbook.release_marker_dir);
        texts.extend(playbook.rollback_playbook.iter_mut().map(|path| &mut path.value));
        texts.extend(
            playbook.rollout.iter_mut().flat_map(|own| &mut own.value.check).map(|path| &mut path.value),
        );
        texts.extend(playbook.bundle.iter_mut().flat_map(|bundle| &mut bundle.value.path));
        let feeds = playbook.vars_from.iter_mut().flat_map(|feeds| &mut *feeds.value.0);
        texts.extend(feeds.map(|(Feed::Playbook(text) | Feed::Report(text) | Feed::File(text))| text));
        let mut secrets = Vec::from_iter(playbook.secret_vars.values_mut());
        for At { value: step, .. } in playbook.steps.iter_mut().flat_map(|steps| &mut steps.value) {
            let lists = [&mut step.inventory, &mut step.vars_files, &mut step.groups];
            self.common(lists, [&mut step.tags, &mut step.skip_tags], &mut step.targets_from, &mut step.vars);
            texts.extend(step.path.iter_mut().map(|path| &mut path.value));
            let awaited = step.wait_for_ssh.iter_mut().flat_map(|wait| &mut wait.inventory);
            texts.extend(awaited.flat_map(|list| &mut *list.value.0));
            secrets.extend(step.secret_vars.values_mut());
            targets.extend(&mut step.targets);
        }
        for target in targets.into_iter().flat_map(|all| &mut *all.value) {
            texts.extend(
                target
                    .name
                    .iter_mut()
                    .chain(&mut target.user)
                    .chain(target.labels.values_mut())
                    .chain([&mut target.host]),
            );
        }
        texts.extend(secrets.into_iter().filter_map(|secret| secret.file_mut()));
        texts.into_iter().for_each(|text| self.text(text));
    }
}
