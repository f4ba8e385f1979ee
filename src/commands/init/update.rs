//! Brings a CI file that `init` once wrote up to date, and keeps what its user has put into it.

use regex::Regex;

use super::outline::Node;

/// Values that an earlier release wrote, and so are not the user's choice. `None` stands for any value.
const SUPERSEDED: [(&str, Option<&str>); 7] = [
    ("default", Some("python:3.12")),
    ("pull_request_target", None),
    ("cron", Some("\"43 */3 * * *\"")),
    (
        "if",
        Some(
            "github.event_name != 'issue_comment' || (github.event.issue.pull_request && startsWith(github.event.comment.body, '/playgate'))",
        ),
    ),
    // Enterprise Server may not have these commits.
    ("uses", Some("actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1")),
    ("uses", Some("actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9")),
    ("uses", Some("actions/upload-artifact@c6a366c94c3e0affe28c06c8df20a878f24da3cf")),
];
/// Keys whose values repeat what the config says.
const OF_THE_CONFIG: [&str; 2] = ["options", "branches"];
/// Keys that are not added back, because the user has taken them out if they are missing.
const OPTIONAL: [&str; 10] = [
    "deployment",
    "plan",
    "drift",
    "concurrency",
    "requirements",
    "binary",
    "ansible-version",
    "working-directory",
    "fetch-depth",
    "if",
];

/// A job that writes the record of the hosts trusts no cache.
fn is_own_cache(step: &Node) -> bool {
    step.at(&["uses"]).starts_with("actions/cache") && step.at(&["with", "key"]).starts_with("playgate-")
}

fn is_superseded(node: &Node) -> bool {
    SUPERSEDED
        .iter()
        .any(|(key, value)| node.key() == *key && value.is_none_or(|value| node.value() == value))
}

/// A GitLab template is playgate's own, but for the defaults of its inputs.
pub fn template(own: &str, fresh: &str) -> String {
    let (own, mut fresh) = (Node::parse(own), Node::parse(fresh));
    let inputs =
        fresh.children.iter_mut().filter(|spec| spec.key() == "spec").flat_map(|spec| &mut spec.children);
    for input in inputs.flat_map(|inputs| &mut inputs.children) {
        let chosen =
            ["spec", "inputs", input.key(), "default"].iter().try_fold(&own, |node, key| node.child(key));
        let default = input.children.iter_mut().find(|field| field.key() == "default");
        if let Some((default, chosen)) = default.zip(chosen.filter(|chosen| !is_superseded(chosen))) {
            default.become_like(chosen);
        }
    }
    fresh.text()
}

/// A GitHub workflow is the user's, with what `fresh` has added or corrected.
pub fn workflow(own: &str, fresh: &str) -> String {
    let (before, fresh) = (Node::parse(own), Node::parse(fresh));
    if before.under("jobs").iter().all(|job| own_step(job).is_none()) {
        return own.into();
    }
    let mut file = before.clone();
    merge(&mut file, &fresh, &before);
    for old in before.under("jobs") {
        if let Some(successor) = successor(old, fresh.under("jobs"), &before) {
            rename_needs(&mut file, old.key(), successor.key());
        }
    }
    file.text()
}

/// The first step of a job that runs playgate's action.
pub fn own_step(job: &Node) -> Option<&Node> {
    job.under("steps").iter().find(|step| step.at(&["uses"]).contains("playgate"))
}

/// What tells an entry from the others of its mapping or list.
fn identity(node: &Node) -> String {
    let action = node.at(&["uses"]).split('@').next().unwrap_or_default();
    match (node.key(), node.at(&["with", "command"])) {
        ("-", command) if action.contains("playgate") => format!("playgate {}", command == "link"),
        ("-", _) if action.is_empty() => node.children.first().map_or("", Node::key).into(),
        ("-", _) => format!("{action} {}", node.at(&["with", "archive"])),
        (key, _) => key.into(),
    }
}

/// `before` is the user's whole file, as it was.
fn merge(own: &mut Node, fresh: &Node, before: &Node) {
    let has = |node: &Node, name: &str| node.children.iter().position(|child| identity(child) == name);
    // With a second environment, `apply` makes way for a job for each.
    let is_divided =
        |job: &Node| fresh.key() == "jobs" && fresh.children.iter().any(|new| is_one_of(new, job));
    own.children.retain(|child| {
        has(fresh, &identity(child)).is_some()
            || !(is_superseded(child) || is_divided(child) || is_own_cache(child))
    });
    let mut next = 0;
    for new in &fresh.children {
        let Some(at) = has(own, &identity(new)) else {
            let is_drift = |job: &Node| job.key().split('-').next() == Some("drift");
            let was_removed =
                fresh.key() == "jobs" && is_drift(new) && !before.under("jobs").iter().any(is_drift);
            if fresh.key() != "on" && new.key() != "-" && !OPTIONAL.contains(&new.key()) && !was_removed {
                own.insert(
                    next,
                    if fresh.key() == "jobs" { modelled(new, &fresh.children, before) } else { new.clone() },
                );
                next += 1;
            }
            continue;
        };
        let (old, is_permission) = (&mut own.children[at], fresh.key() == "permissions");
        next = at + 1;
        if old.value().is_empty() && new.value().is_empty() && !OF_THE_CONFIG.contains(&new.key()) {
            merge(old, new, before);
        } else if new.key() == "environment" && new.child("name").is_some() && old.children.is_empty() {
            let name = format!("name: {}", old.value());
            old.become_like(new);
            old.children[0].line = name;
        } else if is_superseded(old)
            || differs_by_the_config(old, new)
            || (is_permission
                && (old.value() == "none" || new.value() == "write")
                && old.value() != new.value())
        {
            old.become_like(new);
        }
    }
}

fn differs_by_the_config(old: &Node, new: &Node) -> bool {
    let data = |node: &Node| {
        let mut file = Node::default();
        file.insert(0, node.clone());
        serde_saphyr::from_str::<serde_json::Value>(&file.text()).ok()
    };
    let before_the_branch = |node: &Node| {
        node.value()
            .rsplit_once("'refs/heads/")
            .filter(|(_, rest)| !rest.contains(' '))
            .map(|(start, _)| start.to_owned())
    };
    let is_of_it = OF_THE_CONFIG.contains(&old.key())
        || (before_the_branch(old).is_some() && before_the_branch(old) == before_the_branch(new));
    is_of_it && data(old) != data(new)
}

/// Whether `job` is `whole` for one environment, as `apply-staging` is.
fn is_one_of(job: &Node, whole: &Node) -> bool {
    job.key().strip_prefix(whole.key()).is_some_and(|rest| rest.starts_with('-'))
}

/// Of the jobs that `whole` is divided into, the one for the same environment or branch.
fn successor<'a>(whole: &Node, fresh: &'a [Node], before: &Node) -> Option<&'a Node> {
    let on_push = before.child("on").and_then(|on| on.child("push")).map(Node::text).unwrap_or_default();
    let had_branch = |job: &&Node| {
        let branch = job.at(&["if"]).split_once("refs/heads/").and_then(|(_, rest)| rest.split('\'').next());
        on_push.split(['[', ']', ',', '"', '\'', ' ', '\n', '\r']).any(|word| Some(word) == branch)
    };
    let parts = || fresh.iter().filter(|job| is_one_of(job, whole));
    let by_name = parts().find(|job| job.at(&["environment"]) == whole.at(&["environment"]));
    by_name.or(parts().find(had_branch))
}

/// Renames a job in each `needs:`, and in expressions such as `needs.plan.outputs`.
fn rename_needs(file: &mut Node, old: &str, new: &str) {
    fn rename(node: &mut Node, is_within: bool, patterns: &[Regex; 2], replacement: &str) {
        let is_within = is_within || node.key() == "needs";
        node.line = patterns[usize::from(is_within)].replace_all(&node.line, replacement).into();
        node.children.iter_mut().for_each(|child| rename(child, is_within, patterns, replacement));
    }
    let after = |before| Regex::new(&format!(r"({before}){}([^\w-]|$)", regex::escape(old)));
    if let (Ok(in_expression), Ok(in_list)) = (after(r"needs\."), after(r"^|[\s\[,'\x22]")) {
        rename(file, false, &[in_expression, in_list], &format!("${{1}}{new}$2"));
    }
}

/// A new job gets what the user has given to its like: the runners, the inputs, and a step that joins a VPN.
/// The successor of a divided job keeps its environment and its key too.
fn modelled(new: &Node, fresh: &[Node], before: &Node) -> Node {
    let (mut new, kind) = (new.clone(), new.key().split('-').next());
    let mut jobs = before.under("jobs").iter();
    let Some(like) = jobs.find(|job| job.key().split('-').next() == kind) else { return new };
    let is_successor = successor(like, fresh, before).is_some_and(|successor| successor.key() == new.key());
    take_over(&mut new, like, |key| {
        !["if", "environment", "concurrency", "permissions", "steps"].contains(&key)
    });
    if let Some((own, chosen)) =
        new.children.iter_mut().find(|own| own.key() == "environment").zip(like.child("environment"))
    {
        match (is_successor, chosen.children.is_empty(), own.children.first_mut()) {
            (true, true, Some(name)) => name.line = format!("name: {}", chosen.value()),
            (true, ..) => own.become_like(chosen),
            (false, false, _) => own.children.retain(|field| chosen.child(field.key()).is_some()),
            (false, true, _) => {}
        }
    }
    for (own, granted) in
        new.children.iter_mut().filter(|own| own.key() == "permissions").zip(like.child("permissions"))
    {
        let needed = own.clone();
        take_over(own, granted, |key| needed.child(key).is_none());
    }
    let Some(steps) = new.children.iter_mut().find(|field| field.key() == "steps") else { return new };
    let mut next = 0;
    for step in like.under("steps") {
        let at = steps.children.iter().skip(next).position(|new| identity(new) == identity(step));
        let Some(at) = at.map(|at| next + at) else {
            steps.insert(next, step.clone());
            next += 1;
            continue;
        };
        next = at + 1;
        for part in &mut steps.children[at].children {
            if let Some(chosen) = step.child(part.key()) {
                take_over(part, chosen, |key| {
                    !["environment", "name"].contains(&key) && (is_successor || !key.contains("_SSH_KEY"))
                });
            }
        }
    }
    new
}

/// Gives `new` those entries of `like` that do not belong to one environment.
fn take_over(new: &mut Node, like: &Node, is_shared: impl Fn(&str) -> bool) {
    let mut next = 0;
    for entry in &like.children {
        match new.children.iter().position(|own| own.key() == entry.key()) {
            Some(at) if is_shared(entry.key()) => new.children[at].become_like(entry),
            None if is_shared(entry.key()) => new.insert(next, entry.clone()),
            _ => {}
        }
        next = new.children.iter().position(|own| own.key() == entry.key()).map_or(next, |at| at + 1);
    }
}
