use std::path::PathBuf;
use std::process::Command;

use super::{Project, Run, output, source};

pub const IMAGE: &str = "localhost/ansible:2.19";

/// Real podman, with all of its storage in a project's scratch folder.
pub struct Podman(PathBuf);

impl Podman {
    pub fn of(project: &Project) -> Self {
        let dir = project.outside("podman");
        let home = dir.display();
        let engine = format!(
            "[engine]\nruntime = \"runc\"\ntmp_dir = \"{home}/tmp\"\nevents_logger = \"none\"\nlock_type = \"file\"\n\
             cgroup_manager = \"cgroupfs\"\n[network]\nnetwork_config_dir = \"{home}/net\"\n\
             [containers]\ndefault_ulimits = [\"nofile=1024:1024\", \"nproc=4096:4096\"]\n"
        );
        let storage = format!(
            "[storage]\ndriver = \"overlay\"\ngraphroot = \"{home}/store\"\nrunroot = \"{home}/run\"\n"
        );
        project.write("../podman/containers.conf", engine).write("../podman/storage.conf", storage);
        Self(dir)
    }

    fn variables(&self) -> [(&'static str, PathBuf); 2] {
        [
            ("CONTAINERS_CONF", self.0.join("containers.conf")),
            ("CONTAINERS_STORAGE_CONF", self.0.join("storage.conf")),
        ]
    }

    /// The arguments that make `IMAGE`, whose user is not root.
    pub fn importing() -> [String; 6] {
        let tar = source(".cache/image.tar");
        assert!(tar.exists(), "there is no {tar:?}; run scripts/test");
        let words = [
            "import",
            "--quiet",
            "-c=ENV PATH=/opt/ansible:/usr/bin",
            "-c=USER 1000",
            tar.to_str().unwrap(),
            IMAGE,
        ];
        words.map(Into::into)
    }

    pub fn ask<T: AsRef<std::ffi::OsStr>>(&self, args: impl IntoIterator<Item = T>) -> String {
        output(Command::new("podman").args(args).envs(self.variables())).trim().into()
    }

    pub fn containers(&self) -> String {
        self.ask(["ps", "--all", "--quiet"])
    }

    /// A job that has podman and no Ansible.
    pub fn job(&self, run: Run) -> Run {
        let run = run.env("PATH", "/usr/bin:/bin:/usr/sbin").env("PLAYGATE_CONTAINER_ENGINE", "podman");
        self.variables().iter().fold(run, |run, (name, value)| run.env(name, value))
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        let _ = Command::new("podman").args(["rm", "--all", "--force"]).envs(self.variables()).output();
        // The storage mounts its own folder.
        let _ = Command::new("umount").arg(self.0.join("store/overlay")).output();
    }
}
