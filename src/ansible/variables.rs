//! A playbook's extra variables. Values never travel in arguments.

use std::path::PathBuf;

use secrecy::ExposeSecret;
use serde_json::json;

use super::{Session, replay};
use crate::bundle;
use crate::config::data::{self, Variables};
use crate::error::{Doing, Error, Result};
use crate::model::report::Mode;
use crate::secrets;
use crate::select::{Schedule, Unit};

/// One `-e`.
pub struct ExtraVars {
    /// The file, for `-e @FILE`.
    pub file: Option<PathBuf>,
    pub values: Variables,
}

impl Session {
    pub fn add_extra_vars(&mut self, all: Vec<ExtraVars>) -> Result<()> {
        for (n, ExtraVars { file, values }) in all.into_iter().enumerate() {
            secrets::learn_by_name(&mut self.log.redactor, &values);
            let written =
                || self.supervisor.write_private(format!("extra-{n}.json"), json!(values).to_string());
            self.extra_vars.push(file.map_or_else(written, Ok)?);
        }
        Ok(())
    }

    /// The files of the unit's extra variables, weakest first.
    pub fn variable_files(
        &mut self,
        schedule: &Schedule,
        unit: &Unit,
        with_secrets: bool,
    ) -> Result<Vec<String>> {
        let (project, release) = (&schedule.project, &schedule.release);
        let mut given = unit.data.clone();
        for (name, secret) in project.secret_vars(&unit.playbook).filter(|_| with_secrets) {
            let read =
                secrets::read(secret, &format!("the secret variable `{name}`"), &project.root, &self.job);
            let value = match read {
                Err(_) if schedule.replay().is_some() => replay::stand_in(name).into(),
                read => read?,
            };
            self.log.redactor.learn(value.expose_secret());
            given.insert(name.into(), value.expose_secret().into());
        }
        for input in &unit.inputs {
            if input.secret {
                self.log.redactor.learn(&input.text);
                secrets::learn_whole(&mut self.log.redactor, &input.value);
            }
            given.insert(input.name.clone(), input.value.clone());
        }
        let about_the_run = [
            ("playgate_mode", schedule.replay().map_or(schedule.mode, |_| Mode::Apply).name()),
            ("playgate_environment", project.environment.as_deref().unwrap_or_default()),
            ("playgate_commit", release.commit.as_deref().unwrap_or_default()),
            ("playgate_version", &release.version),
            ("playgate_run_id", &release.run),
        ];
        given.extend(about_the_run.map(|(name, text)| (name.into(), json!(text))));

        let declared = project.settings.vars().chain(&unit.playbook.vars);
        let mut variables: Variables =
            declared.map(|(name, value)| (name.0.clone(), value.clone())).collect();
        for (name, value) in &given {
            variables.insert(name.clone(), data::literal(value).map_err(Error::usage)?);
        }
        let content = serde_json::to_vec(&variables).doing("write variables")?;
        let own = self
            .supervisor
            .write_private(format!("vars/{}.json", crate::text::fingerprint([&unit.id])), content)?;
        let declared = unit.playbook.vars_files.iter().flat_map(|files| files.iter());
        let files = declared.chain(&unit.vars_files).map(|file| bundle::find(project, &unit.workspace, file));
        // They may be vaulted, and a look may lack the password.
        let typed = self.extra_vars.iter().filter(|_| with_secrets).cloned();
        Ok(files.chain([own]).chain(typed).map(|file| file.to_string_lossy().into()).collect())
    }
}
