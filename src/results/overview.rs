//! Gathers the hosts of each thing that changes.

use super::fold::{Folder, Subject, host_names};
use crate::model::report::{Gist, Host, Sort};

#[derive(Default)]
pub struct Overview(Folder<Sort>);

impl Overview {
    pub fn add(&mut self, sort: Sort, name: String, host: usize) {
        self.0.add(sort, Subject { path: Some(name), ..Subject::default() }, String::new(), host);
    }

    pub fn finish(&mut self, hosts: &[Host]) -> Vec<Gist> {
        let gists = self.0.finish(hosts).into_iter().map(|item| Gist {
            sort: item.key,
            name: item.subject.path.unwrap_or_default(),
            hosts: host_names(hosts, &item.hosts),
        });
        gists.collect()
    }
}
