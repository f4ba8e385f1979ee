//! `report.html`: the report as data, and a script that shows it. It loads nothing.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::summary;
use crate::model::report::Report;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const BODY: &str = include_str!("page.html");

#[derive(serde::Serialize)]
struct Data<'a> {
    report: &'a Report,
    headline: String,
    explanation: Option<&'a str>,
    coverage: Vec<String>,
    comparisons: Vec<(String, Vec<String>)>,
}

pub fn render(report: &Report) -> String {
    let comparisons = summary::comparisons(report)
        .into_iter()
        .map(|(title, all)| (title.into(), all.iter().map(summary::finding).collect()));
    let data = Data {
        report,
        headline: summary::headline(report),
        explanation: summary::explanation(report),
        coverage: summary::coverage(report),
        comparisons: comparisons.chain(summary::particulars(report)).collect(),
    };
    // With no `<` in it, nothing in the data can end its element.
    let data = serde_json::to_string(&data).unwrap_or_default().replace('<', r"\u003c");
    let allow = |source: &str| format!("'sha256-{}'", STANDARD.encode(Sha256::digest(source)));
    let policy = format!("default-src 'none'; style-src {}; script-src {}", allow(STYLE), allow(SCRIPT));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>playgate</title>
<style>{STYLE}</style>
</head>
<body>
{BODY}<script id="data" type="application/json">{data}</script>
<script>{SCRIPT}</script>
</body>
</html>
"#
    )
}
