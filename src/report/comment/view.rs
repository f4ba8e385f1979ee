//! The fields that templates see. Users write against them: add, never rename or remove.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::report::{Change, HostStatus, Note, Origin, Playbook, Report, Source, Status, Whose};
use crate::report::summary::{self, Tone};
use crate::report::{foresight, markdown, noise, overview, sorting};
use crate::text::{self, count, ranges};

/// The most items in one list. Nobody reads more in a comment, and each costs kilobytes here.
const MAX_ITEMS: usize = 1000;
const MAX_DIFF_LINES: usize = 200;
const MAX_DIFF_BYTES: usize = 12_000;
/// A longer diff starts folded, so that the list of changes can still be taken in.
const OPEN_DIFF_LINES: usize = 30;
const OPEN_DIFFS: usize = 8;

/// The lists into which `changes` is divided.
const PARTS: [&str; 4] = ["open_changes", "other_changes", "drift_changes", "noise_changes"];
/// The lists that may be shortened, in the order in which they give way, after the diffs.
const LISTS: &[(&str, &str)] = &[
    ("checked", "task that was only checked"),
    ("changes", "change"),
    ("answers", "answer"),
    ("memberships", "inventory change"),
    ("handlers", "handler"),
    ("waves", "wave"),
    ("rows", "recap row"),
    ("ran_for_real", "task that ran for real"),
    ("not_previewed", "task that was not previewed"),
    ("unknown_until_apply", "task that is unknown until apply"),
    ("rehearsals", "note from a rehearsal"),
    ("findings", "difference from the plan"),
    ("differences", "difference from the previous plan"),
    ("overview", "line of the overview"),
    ("targets", "playbook"),
    ("skipped", "skipped playbook"),
    ("warnings", "warning"),
    ("violations", "broken rule"),
    ("errors", "error"),
    ("failures", "failure"),
];

pub struct View {
    fixed: Value,
    lists: BTreeMap<&'static str, Vec<Value>>,
    /// How many items each list had past `MAX_ITEMS`.
    surplus: BTreeMap<&'static str, usize>,
    /// The changes that have a diff, largest diff first.
    diffs: Vec<usize>,
}

impl View {
    pub fn of(report: &Report) -> Self {
        let mut lists: BTreeMap<_, _> = LISTS.iter().map(|(list, _)| (*list, Vec::new())).collect();
        let (mut surplus, mut taken) = (BTreeMap::new(), BTreeMap::new());
        let mut add = |list: &'static str, item: Value| {
            // Old drift is counted apart, so that it cannot crowd out the request's own changes.
            let taken: &mut usize =
                taken.entry((list, item["old"] == true || item["noise"] == true)).or_default();
            *taken += 1;
            match *taken <= MAX_ITEMS {
                true => lists.entry(list).or_default().push(item),
                false => *surplus.entry(list).or_default() += 1,
            }
        };
        let open = sorting::open_diffs(report);
        for playbook in &report.playbooks {
            add_playbook(report, playbook, &open, &mut add);
        }
        overview::lines(report).into_iter().for_each(|line| add("overview", line_fields(line)));
        let (since, differences) = overview::since_the_previous_plan(report).unzip();
        differences
            .iter()
            .flatten()
            .for_each(|text| add("differences", json!({"text": shorten(text, 1500)})));
        report.warnings.iter().for_each(|text| add("warnings", json!({"text": shorten(text, 1000)})));
        report.violations.iter().for_each(|broken| add("violations", json!(broken)));
        for (title, findings) in summary::comparisons(report) {
            for (at, finding) in findings.iter().enumerate() {
                add("findings", json!({"title": title, "first": at == 0, "text": summary::finding(finding)}));
            }
        }
        if let Some(preview) = &report.preview {
            for target in &preview.playbooks {
                add(
                    "targets",
                    with_hosts(
                        json!({"playbook": target.id, "checked": target.checked, "syntax_error": target.syntax_error}),
                        &target.hosts,
                    ),
                );
            }
            for change in preview.inventory.iter().flatten() {
                let (added, removed) = (ranges::summary(&change.added), ranges::summary(&change.removed));
                add(
                    "memberships",
                    json!({"group": change.group, "all": change.group == "all", "added": added, "removed": removed}),
                );
            }
        }
        let changes = lists.entry("changes").or_default();
        // Stable, so tasks stay in order; a reviewer reads the request's own changes first.
        changes.sort_by_key(part);
        let together = |pair: &[Value]| {
            pair.iter().all(|change| change["listed"] == true)
                && part(&pair[0]) == part(&pair[1])
                && ["playbook", "task", "file", "hosts", "origin"]
                    .iter()
                    .all(|key| pair[0][key] == pair[1][key])
        };
        for at in 0..changes.len() {
            changes[at]["continues"] = (at > 0 && together(&changes[at - 1..=at])).into();
            changes[at]["goes_on"] = changes.get(at..at + 2).is_some_and(together).into();
        }
        let mut diffs: Vec<usize> =
            (0..changes.len()).filter(|&at| changes[at]["diff"].is_string()).collect();
        diffs.iter().skip(OPEN_DIFFS).for_each(|&at| changes[at]["folded"] = true.into());
        diffs.sort_by_key(|&at| std::cmp::Reverse((changes[at]["diff"].as_str().map(str::len), at)));
        let mut fixed = fixed(report);
        fixed["since"] = since.into();
        Self { fixed, lists, surplus, diffs }
    }

    pub fn blocks(&self) -> usize {
        self.diffs.len() + self.lists.values().map(Vec::len).sum::<usize>()
    }

    /// The fields, less the `n` blocks that matter least.
    pub fn without(&self, n: usize) -> Value {
        let diffs = n.min(self.diffs.len());
        let (mut fields, mut rest) = (self.fixed.clone(), n - diffs);
        let mut left_out = Vec::from_iter((diffs > 0).then(|| count(diffs, "diff")));
        for (list, noun) in LISTS {
            let items = &self.lists[list];
            let dropped = rest.min(items.len());
            rest -= dropped;
            fields[list] = items[..items.len() - dropped].into();
            let dropped = dropped + self.surplus.get(list).unwrap_or(&0);
            let (noun, rest_of_it) = noun.split_at(
                [" that", " from", " of"].iter().find_map(|word| noun.find(word)).unwrap_or(noun.len()),
            );
            left_out.extend((dropped > 0).then(|| format!("{}{rest_of_it}", count(dropped, noun))));
        }
        for change in &self.diffs[..diffs] {
            if let Some(change) = fields["changes"].get_mut(change) {
                (change["diff"], change["note"]) = (Value::Null, "diff left out".into());
            }
        }
        let changes = fields["changes"].as_array().cloned().unwrap_or_default();
        for (at, name) in PARTS.iter().enumerate() {
            fields[name] = changes.iter().filter(|change| part(change) == at).cloned().collect();
        }
        fields["left_out"] = left_out.join(", ").into();
        fields
    }
}

/// Its place in `PARTS`.
fn part(change: &Value) -> usize {
    ["open", "", "old", "noise"].iter().rposition(|flag| change[flag] == true).unwrap_or(1)
}

fn fits_a_line(text: &str) -> bool {
    !text.contains('\n') && text.len() <= 160
}

fn line_fields(line: overview::Line) -> Value {
    let (hosts, text) = (count(line.hosts, "host"), shorten(&line.text, 4000));
    json!({"icon": line.icon, "title": line.title, "hosts": hosts, "count": line.hosts, "text": text})
}

fn fixed(report: &Report) -> Value {
    let icon = match summary::tone(report) {
        Tone::Good => "✅",
        Tone::Blind => "❔",
        Tone::Changes => "🟡",
        Tone::Doubtful => "⚠️",
        Tone::Bad => "❌",
        Tone::Skipped => "⏭️",
        Tone::UnderWay => "⏳",
    };
    let explanation = summary::explanation(report).map(|text| shorten(text, 6000));
    let (reason, detail) =
        explanation.as_deref().map_or(("", ""), |text| text.split_once('\n').unwrap_or((text, "")));
    // A sentence starts with a capital, but a file's name does not.
    let sentence =
        reason.split(' ').next().is_some_and(|word| word.chars().all(|c| c.is_ascii_lowercase() || c == ':'));
    let reason = if sentence && !reason.is_empty() {
        reason[..1].to_uppercase() + &reason[1..]
    } else {
        reason.into()
    };
    let changes = || report.playbooks.iter().flat_map(|playbook| &playbook.changes);
    let own = changes().filter(|change| change.origin == Some(Origin::Request)).count();
    let old =
        changes().filter(|change| matches!(change.origin, Some(Origin::Existing | Origin::Both))).count();
    json!({
        "icon": icon,
        "headline": shorten(&summary::headline(report), 1000),
        "reason": reason,
        "detail": detail,
        "status": report.status,
        "mode": report.mode,
        "planning": report.is_plan(),
        "environment": report.environment,
        "totals": report.totals,
        "several_playbooks": report.playbooks.len() > 1,
        "origins": (own + old > 0).then(|| format!("{} from this request, {old} from old drift", count(own, "change"))),
        "old_drift": old > 0,
        "compared": report.compared_with().is_some(),
        "drift": overview::drift(report).map(line_fields),
        "noise": count(changes().filter(|change| change.noise).count(), "change"),
        "noise_to_accept": noise::to_paste(report),
        "blind_spots": overview::blind_spots(report),
        "verified": report.not_idempotent.as_ref().is_some_and(Vec::is_empty),
        "inventory_unchanged": report.preview.as_ref().is_some_and(|preview| preview.inventory.as_ref().is_some_and(Vec::is_empty)),
        "scope": report.run.scope.as_ref().map(|scope| shorten(scope, 500)),
        "coverage": summary::coverage(report).iter().map(|text| shorten(text, 1000)).collect::<Vec<_>>(),
        "rerun": report.rerun.as_ref().filter(|command| command.len() < 4000),
        "commit": report.run.commit.as_deref().map(text::short_commit),
        "duration": text::seconds(report.run.seconds),
        "actor": report.run.actor,
        "version": report.run.release.as_ref().map(|release| &release.version),
        "job_url": report.run.job_url.as_deref().and_then(markdown::url),
        "report_url": report.run.report_url.as_deref().and_then(markdown::url),
    })
}

fn add_playbook(
    report: &Report,
    playbook: &Playbook,
    open: &[&Change],
    add: &mut impl FnMut(&'static str, Value),
) {
    let located = |source: &Source, hosts: &[String], mut item: Value| {
        let line = |prefix: &str| source.line.map_or(String::new(), |line| format!("{prefix}{line}"));
        let url = report.run.source_url.as_ref().zip(source.file.as_ref());
        item["playbook"] = playbook.id.as_str().into();
        item["task"] = source.task.as_str().into();
        item["file"] = source.file.as_ref().map(|file| format!("{file}{}", line(":"))).into();
        item["url"] =
            url.map(|(base, file)| format!("{base}/{}{}", markdown::url_path(file), line("#L"))).into();
        with_hosts(item, hosts)
    };
    for row in summary::rows(playbook) {
        let icon = match row.status {
            HostStatus::Failed | HostStatus::Unreachable => "❌",
            HostStatus::Interrupted | HostStatus::NotReached => "⛔",
            HostStatus::Changed if report.is_plan() => "🟡",
            HostStatus::Changed | HostStatus::Ok => "✅",
        };
        let mut item = json!(row.counters);
        item["playbook"] = playbook.title().into();
        (item["icon"], item["result"]) = (icon.into(), summary::result(row.status, report.is_plan()).into());
        item["attempts"] = (row.attempts > 1).then_some(row.attempts).into();
        add("rows", with_hosts(item, &row.hosts));
    }
    for (at, wave) in playbook.waves.iter().enumerate() {
        let result = summary::wave_result(wave, report);
        let item = json!({"playbook": playbook.id, "number": at + 1, "name": wave.name, "batches": wave.batches, "result": result});
        add("waves", with_hosts(item, &wave.hosts));
    }
    match (&playbook.reason, playbook.status) {
        (Some(reason), Status::Skipped) => add("skipped", json!({"playbook": playbook.id, "reason": reason})),
        (Some(reason), _) => {
            add("errors", json!({"playbook": playbook.id, "reason": reason, "output": playbook.error}))
        }
        (None, _) => {}
    }
    for failure in &playbook.failures {
        let short = fits_a_line(&failure.message);
        let item = json!({"message": failure.message, "short": short, "hint": failure.hint, "origin": failure.origin.map(summary::origin)});
        add("failures", located(&failure.source, &failure.hosts, item));
    }
    for change in foresight::telling_changes(playbook) {
        let mut item = change_fields(change);
        item["open"] = open.iter().any(|one| std::ptr::eq(*one, change)).into();
        add("changes", located(&change.source, &change.hosts, item));
    }
    for said in &playbook.answers {
        let short = fits_a_line(&said.text);
        add("answers", located(&said.source, &said.hosts, json!({"text": said.text, "short": short})));
    }
    for task in playbook.unknown_until_apply.tasks() {
        let item = json!({"because": task.because, "likely": task.likely, "cause": foresight::cause(task)});
        add("unknown_until_apply", located(&task.source, &task.hosts, item));
    }
    foresight::rehearsal(playbook).iter().for_each(|text| add("rehearsals", json!({"text": text})));
    let notes: [(_, &[Note]); 4] = [
        ("checked", playbook.rehearsal.as_ref().map_or(&[], |rehearsal| &rehearsal.checked)),
        ("not_previewed", &playbook.not_previewed),
        ("ran_for_real", &playbook.ran_for_real),
        ("handlers", &playbook.handlers),
    ];
    for (list, notes) in notes {
        notes.iter().for_each(|note| add(list, located(&note.source, &note.hosts, json!({}))));
    }
}

fn change_fields(change: &Change) -> Value {
    let lines: Vec<&str> = change.diff.iter().flat_map(|diff| diff.lines()).collect();
    let mut bytes = 0;
    let within = |line: &&&str| {
        bytes += line.len() + 1;
        bytes <= MAX_DIFF_BYTES
    };
    let shown = lines.iter().take(MAX_DIFF_LINES).take_while(within).count();
    let more = (shown < lines.len())
        .then(|| format!("{} more in the full report", count(lines.len() - shown, "line")));
    json!({
        "path": change.path,
        "item": change.item.as_ref().filter(|item| !change.path.iter().any(|path| path.ends_with(*item))),
        "wanted": change.wanted,
        "observed": change.observed,
        "listed": (change.item.is_some() || change.observed) && change.diff.is_none() && change.note.is_none(),
        "diff": (shown > 0).then(|| lines[..shown].join("\n")),
        "lines": count(shown, "line"),
        "folded": shown > OPEN_DIFF_LINES,
        "note": more.or_else(|| change.note.clone()),
        "origin": change.origin.map(summary::origin),
        "old": change.whose() == Whose::Drift,
        "mixed": change.origin == Some(Origin::Both),
        "noise": change.whose() == Whose::Noise,
        "for_real": change.for_real,
    })
}

fn with_hosts<T: AsRef<str>>(mut item: Value, hosts: &[T]) -> Value {
    item["hosts"] = ranges::summary(hosts).into();
    item["count"] = hosts.len().into();
    item["many"] = (hosts.len() > 1).into();
    item
}

fn shorten(text: &str, chars: usize) -> String {
    text.char_indices().nth(chars).map_or_else(|| text.into(), |(at, _)| format!("{}…", &text[..at]))
}
