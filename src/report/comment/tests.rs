use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::json;

use super::*;

/// A report with `text` in every place that a host or a playbook can reach.
fn report(text: &str, changes: usize, failures: usize) -> Report {
    let item = |n: usize| {
        json!({"task": text, "file": text, "line": 1, "path": text, "diff": format!("+{text}\n").repeat(1 + n % 40), "note": text,
               "message": text, "hint": text, "status": "failed", "hosts": [text, format!("h{n}")]})
    };
    let items = |n| (0..n).map(item).collect::<Vec<_>>();
    let playbook = json!({"id": text, "status": "failed", "reason": text, "error": text, "hosts": [{"name": text, "status": "failed"}],
        "overview": [{"kind": "files", "role": text, "name": text, "hosts": [text]}],
        "changes": items(changes), "failures": items(failures), "not_previewed": items(1), "ran_for_real": items(1), "handlers": items(1)});
    let finding = json!({"task": text, "path": text, "hosts": [text]});
    serde_json::from_value(json!({
        "schema": 1, "mode": "plan", "status": "error", "reason": text, "totals": {}, "playbooks": [playbook, {"id": text, "reason": text}],
        "environment": text, "warnings": [text], "rerun": text, "violations": [{"rule": text, "message": text}], "review": {"unplanned": [finding]},
        "previous_plan": {"commit": text, "added": [finding], "dropped": [finding]},
        "preview": {"playbooks": [{"id": text, "syntax_error": text, "hosts": [text]}], "inventory": [{"group": text, "added": [text]}]},
        "run": {"scope": text, "commit": text, "comment_key": text, "source_url": "https://ours.test", "job_url": text},
    }))
    .unwrap()
}

fn assert_inert(body: &str) {
    assert!(!body.contains('\r') && !body.lines().any(|line| line.starts_with('/')), "{body}");
    let (mut in_code, mut prose, mut headings, mut rows, mut footer) = (false, String::new(), 0, 0, false);
    for event in
        Parser::new_ext(body, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH)
    {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(text) if !in_code => prose += &text,
            Event::Code(_) | Event::End(_) => prose.push(' '),
            Event::Start(Tag::Heading { .. }) => headings += 1,
            Event::Start(Tag::TableRow) => rows += 1,
            Event::Start(Tag::Link { dest_url, .. }) => {
                assert!(dest_url.starts_with("https://ours.test/"), "{body}")
            }
            Event::Start(Tag::Image { .. } | Tag::Strikethrough) | Event::InlineMath(_) | Event::Rule => {
                panic!("{body}")
            }
            Event::Html(html) | Event::InlineHtml(html) => {
                let ours = ["<!-- playgate:", "<details><summary>", "</details>", "<sub>", "</sub>"];
                assert!(
                    ours.iter().any(|tag| html.starts_with(tag)) && !html.contains("<img"),
                    "{html} in {body}"
                );
                footer |= &*html == "</sub>";
            }
            _ => {}
        }
    }
    assert!(headings == 1 && rows <= 2 && footer, "{body}");
    assert!(!["@all", "#1", "!1", "http://", "www."].iter().any(|live| prose.contains(live)), "{prose}");
}

fn hostile() -> impl Strategy<Value = String> {
    let pieces = [
        "`",
        "```",
        "~~~",
        "\n",
        "\n\n",
        "\r",
        "/close",
        "@all",
        "#1",
        "!1",
        "|",
        "\\",
        "<img src=x>",
        "</details>",
        "-->",
        "<!--",
        "[a](http://x)",
        "![a](b)",
        "www.x.test",
        "# ",
        "---",
        "- ",
        "> ",
        "    ",
        " ",
        "*",
        "~~",
        "$",
        "&#64;all",
        "é",
        "\u{202e}",
        "\x1b[2J",
        "x",
        "]",
        ")",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn any_text_stays_inert(text in hostile()) {
        assert_inert(&Templates::default().render(&report(&text, 2, 1), 65_536));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 25, ..crate::seeded() })]
    #[test]
    fn any_text_stays_inert_within_any_limit(text in hostile(), repeat in 1..60usize, changes in 0..40usize, limit in 20_000..65_536usize) {
        let body = Templates::default().render(&report(&text.repeat(repeat), changes, 5), limit);
        prop_assert!(body.len() <= limit);
        assert_inert(&body);
    }
}

#[test]
fn diffs_give_way_first_and_failures_last() {
    let render =
        |changes, failures| Templates::default().render(&report(&"x".repeat(100), changes, failures), 65_536);
    let body = render(60, 3);
    assert!(
        body.contains(" diffs.") && body.contains("```diff") && body.matches("** changes").count() == 60,
        "{body}"
    );
    let body = render(500, 3);
    assert!(
        body.contains("500 diffs, ") && body.contains(" changes.") && body.matches(", at `").count() == 3,
        "{body}"
    );
    let body = render(5, 500);
    assert!(body.contains(" failures.") && !body.contains("** changes") && body.len() > 60_000, "{body}");
}

#[test]
fn the_built_in_parts_pass_the_check_that_users_templates_must() {
    for (name, source) in PARTS {
        assert_eq!(Templates::default().replace(name, source), Ok(()));
    }
}
