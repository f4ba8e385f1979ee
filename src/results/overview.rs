//! Gathers the hosts of each thing that changes.

use super::fold::{Folder, Subject};
use crate::model::report::{Gist, Host, Sort};

pub struct Overview(Folder<Sort>);

impl Default for Overview {
    fn default() -> Self {
        Self(Folder::new(str::to_owned))
    }
}

impl Overview {
    pub fn add(&mut self, sort: Sort, name: String, host: usize) {
        self.0.add(sort, Subject { path: Some(name), ..Subject::default() }, String::new(), host);
    }

    pub fn finish(self, hosts: &[Host]) -> Vec<Gist> {
        let gists = self.0.finish(hosts).into_iter().map(|item| {
            let mut names = Vec::from_iter(item.hosts.iter().map(|&at| hosts[at].name.clone()));
            names.sort();
            Gist { sort: item.key, name: item.subject.path.unwrap_or_default(), hosts: names }
        });
        gists.collect()
    }
}
