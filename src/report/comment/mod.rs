//! The Markdown comment: Handlebars parts, fitted to a size by leaving out whole blocks.

mod view;

use std::sync::LazyLock;

use handlebars::{Context, Handlebars, Helper, HelperResult, Output, RenderContext, RenderErrorReason};

use super::{comment_marker, markdown};
use crate::model::report::{Forge, Report};
use crate::text::suggestion;
use view::View;

macro_rules! parts {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("parts/", $name, ".hbs")))),+] };
}

const PARTS: &[(&str, &str)] = parts![
    "comment",
    "headline",
    "policy",
    "overview",
    "context",
    "answers",
    "review",
    "recap",
    "waves",
    "failures",
    "changes",
    "blind_spots",
    "preview",
    "warnings",
    "footer"
];
/// Reports that between them use every part and field, so that a template is tried before it is needed.
const SAMPLE: &str = include_str!("sample.json");

/// The longest comment, in bytes, which are never fewer than the characters that the forges count.
pub fn limit(forge: Option<Forge>) -> usize {
    if forge == Some(Forge::Gitlab) { 1_000_000 } else { 65_536 }
}

#[derive(Clone)]
pub struct Templates(Handlebars<'static>);

static BUILT_IN: LazyLock<Templates> = LazyLock::new(Templates::built_in);

impl Default for Templates {
    fn default() -> Self {
        BUILT_IN.clone()
    }
}

impl Templates {
    fn built_in() -> Self {
        let mut registry = Handlebars::new();
        registry.set_strict_mode(true);
        registry.set_prevent_indent(true);
        registry.register_escape_fn(markdown::prose);
        registry.register_helper("code", helper(|text, _| markdown::code(text)));
        registry.register_helper("cell", helper(|text, _| markdown::cell(text)));
        registry.register_helper("fence", helper(markdown::fence));
        registry.register_helper(
            "link",
            helper(|text, url| match markdown::url(url) {
                Some(url) => format!("[{}]({url})", markdown::cell(text)),
                None => markdown::cell(text),
            }),
        );
        registry.register_helper("url", helper(|url, _| markdown::url(url).unwrap_or_default()));
        // A part that did not compile would fail every test that renders a comment.
        PARTS.iter().for_each(|(name, source)| drop(registry.register_partial(name, source)));
        Self(registry)
    }

    /// Replaces a part; `comment` is the whole. The error says what is wrong with it.
    pub fn replace(&mut self, part: &str, source: &str) -> Result<(), String> {
        let known = || PARTS.iter().map(|(name, _)| *name);
        if !known().any(|name| name == part) {
            return Err(format!("the comment has no part `{part}`. {}", suggestion(part, known())));
        }
        // Handlebars would recurse until the stack is gone.
        let included =
            source.split("{{").filter_map(|tag| tag.trim_start_matches(['~', '#', ' ']).strip_prefix('>'));
        let mut included =
            included.map(|rest| rest.trim_start().split([' ', '}', '~']).next().unwrap_or_default());
        if let Some(name) = included
            .find(|name| part != "comment" || *name == "comment" || !known().any(|known| known == *name))
        {
            return Err(format!(
                "it cannot include `{name}`. Only `report.template` includes, and only the named parts."
            ));
        }
        let broken = |cause: String| {
            format!("{}. Correct it; docs/comments.md lists the fields.", cause.trim().trim_end_matches('.'))
        };
        self.0
            .register_partial(part, source.trim_start_matches('\u{feff}'))
            .map_err(|cause| broken(cause.to_string()))?;
        let samples: Vec<Report> = serde_json::from_str(SAMPLE).map_err(|cause| cause.to_string())?;
        samples.iter().try_for_each(|sample| self.body(&View::of(sample), 0).map(drop)).map_err(broken)
    }

    fn body(&self, view: &View, left_out: usize) -> Result<String, String> {
        let body = self.0.render("comment", &view.without(left_out)).map_err(|cause| cause.to_string())?;
        Ok(markdown::without_quick_actions(body.trim()))
    }

    /// The body that leaves out the fewest blocks, if any fits.
    fn fitted(&self, view: &View, room: usize) -> Option<String> {
        let fitting = |left_out| self.body(view, left_out).ok().filter(|body| body.len() <= room);
        if let Some(whole) = fitting(0) {
            return Some(whole);
        }
        let (mut too_few, mut enough, mut best) = (0, view.blocks(), fitting(view.blocks())?);
        while too_few + 1 < enough {
            let middle = too_few.midpoint(enough);
            match fitting(middle) {
                Some(body) => (enough, best) = (middle, body),
                None => too_few = middle,
            }
        }
        Some(best)
    }

    pub fn render(&self, report: &Report, limit: usize) -> String {
        // Outside the templates, which the same change could edit.
        let loosened =
            super::summary::loosened(report).map(|text| format!("🔓 {}\n\n", markdown::prose(&text)));
        let (marker, view) =
            (comment_marker::lines(report) + &loosened.unwrap_or_default(), View::of(report));
        let (note, room) = (
            "\n\nThe project's template failed or was too long, so this is the built-in one.",
            limit.saturating_sub(marker.len() + 1),
        );
        let built_in = || Some(Self::default().fitted(&view, room.saturating_sub(note.len()))? + note);
        let body = self.fitted(&view, room).or_else(built_in).unwrap_or_else(|| report.status.name().into());
        format!("{marker}{body}\n")
    }
}

/// A helper of one or two texts, whose result is Markdown and is not escaped again.
fn helper(format: fn(&str, &str) -> String) -> Box<dyn handlebars::HelperDef + Send + Sync> {
    Box::new(
        move |helper: &Helper,
              _: &Handlebars,
              _: &Context,
              _: &mut RenderContext,
              out: &mut dyn Output|
              -> HelperResult {
            if let Some(missing) = helper.params().iter().find(|param| param.is_value_missing()) {
                return Err(RenderErrorReason::MissingVariable(missing.relative_path().cloned()).into());
            }
            let text = |at| {
                helper.param(at).map_or(String::new(), |param| handlebars::JsonRender::render(param.value()))
            };
            Ok(out.write(&format(&text(0), &text(1)))?)
        },
    )
}

#[cfg(test)]
mod tests;
