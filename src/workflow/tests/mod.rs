//! Every way to take fewer hosts, in every combination, through the real workflow and engine.

mod fleet;

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::subsequence;

use super::{apply, plan};
use crate::config::Config;
use crate::model::intent::RunKind;
use crate::model::report::{Mode, Report, Status};
use crate::policy::pipeline::{Options, Pipeline};
use crate::policy::verdict::Rules;
use crate::report::build::{self, Heading};
use crate::report::merge;
use crate::results::outcome::Outcomes;
use crate::select::{Base, CliFilter, Schedule};
use fleet::{Fate, Fleet, HOSTS, LOCALHOST};

#[derive(Debug, Clone)]
struct Case {
    mode: Mode,
    fates: Vec<Fate>,
    limit: Option<Vec<&'static str>>,
    shards: Option<usize>,
    sample: bool,
    waves: bool,
    retries: u32,
    base: bool,
    /// The second playbook takes the outputs of the first.
    chained: bool,
    /// The first playbook begins with a play on the control node.
    prepares: bool,
    max_failed: usize,
}

prop_compose! {
    fn cases()(
        fates in prop::collection::vec(prop_oneof![6 => Just(Fate::Same), 6 => Just(Fate::Changes), 2 => Just(Fate::DropsOnce), 1 => Just(Fate::Fails), 1 => Just(Fate::Down)], HOSTS.len()),
        limit in prop::option::of(subsequence([&HOSTS[..], &[LOCALHOST]].concat(), 1..6)),
        shards in prop::option::weighted(0.4, 1..4usize),
        [applies, sample, base, chained, prepares] in any::<[bool; 5]>(),
        waves in prop::bool::weighted(0.3),
        (retries, max_failed) in (0..3u32, 0..2usize),
    ) -> Case {
        let mode = if applies { Mode::Apply } else { Mode::Plan };
        Case { mode, fates, limit, shards, sample, waves, retries, base, chained, prepares, max_failed }
    }
}

impl Case {
    /// Nothing if the combination is refused.
    async fn job(&self, fleet: &mut Fleet, shard: Option<(usize, usize)>) -> Option<Report> {
        let Self { retries, max_failed, .. } = self;
        let rollout = if self.waves { "rollout: {waves: [1, 50%], max_unavailable: 2}" } else { "" };
        let chain = if self.chained { "vars_from: first" } else { "" };
        let config = format!(
            "gate: {{max_failed: {max_failed}}}\nplaybooks:\n  first: {{path: a.yml, converge: true, retries: {retries}, {rollout}}}\n  \
             second: {{path: b.yml, converge: true, {chain}}}"
        );
        let project = Config::parse("playgate.yml", "/project".into(), config.as_bytes())
            .unwrap()
            .select(None)
            .unwrap();
        let filter =
            CliFilter::new(self.limit.as_ref().map(|hosts| hosts.join(",")).as_deref(), &[], &[]).unwrap();
        let base = Some(Base::Reference("main".into()));
        let options =
            Options { shard, base, against_base: self.base, sample: self.sample, ..Options::default() };
        let pipeline =
            Pipeline::build(Schedule::converge(self.mode, &project, filter).unwrap(), &options).ok()?;
        let mut outcomes =
            Outcomes { intent: Some(RunKind::Converge.in_mode(self.mode)), ..Outcomes::default() };
        match self.mode {
            Mode::Plan => plan::run(fleet, &pipeline, &mut outcomes).await.unwrap(),
            Mode::Apply => apply::run(fleet, &pipeline, None, &(), &mut outcomes).await.unwrap(),
        }
        Some(build::report(
            Heading::default(),
            &Rules { gate: project.gate, ..Rules::default() },
            outcomes,
            None,
        ))
    }

    async fn run(&self, fleet: &mut Fleet) -> Option<Report> {
        let Some(total) = self.shards else { return self.job(fleet, None).await };
        let mut shards = Vec::new();
        for index in 1..=total {
            shards.push((index.to_string(), self.job(fleet, Some((index, total))).await?));
        }
        Some(merge::merge(shards, Heading::default(), None).unwrap())
    }

    fn within_limit(&self, host: &str) -> bool {
        self.limit.as_ref().is_none_or(|limit| limit.contains(&host))
    }
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn no_combination_leaves_the_limit_or_loses_a_host(case in cases()) {
        let mut fleet = Fleet::new(&case.fates, case.prepares);
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let Some(report) = runtime.block_on(case.run(&mut fleet)) else {
            prop_assert!(case.waves && case.shards.is_some() && fleet.contacted.is_empty());
            return Ok(());
        };
        prop_assert!(fleet.contacted.iter().all(|host| case.within_limit(host)), "{:?}", fleet.contacted);

        for playbook in &report.playbooks {
            let control = (case.prepares && playbook.id == "first").then_some(LOCALHOST);
            let targeted = BTreeSet::from_iter(HOSTS.into_iter().chain(control).filter(|host| case.within_limit(host)));
            let listed = Vec::from_iter(playbook.hosts.iter().map(|host| &*host.name));
            if report.run.sample.is_some() && !case.chained {
                // One host of each kind.
                let kinds = |hosts: Vec<&str>| Vec::from_iter(hosts.into_iter().map(fleet::kind));
                let mut all = kinds(Vec::from_iter(targeted));
                all.dedup();
                prop_assert_eq!(kinds(listed), all);
            } else {
                prop_assert_eq!(listed, Vec::from_iter(targeted));
            }
            for host in playbook.hosts.iter().filter(|host| host.status.converged()) {
                prop_assert!(fleet.finished.contains(&(playbook.id.clone(), host.name.clone())), "{}", host.name);
            }
        }
        let totals = &report.totals;
        let accounted = totals.converged + totals.failed.min(case.max_failed) == totals.total;
        prop_assert!(report.exit_code != 0 || (report.status == Status::Passed && accounted), "{report:?}");
        let is_healthy = |fate: &Fate| matches!(fate, Fate::Same | Fate::Changes) || (*fate == Fate::DropsOnce && case.retries > 0);
        prop_assert!(report.exit_code == 0 || !case.fates.iter().all(is_healthy), "{report:?}");
    }
}
