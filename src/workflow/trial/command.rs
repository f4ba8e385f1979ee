//! What a job of `playgate try` is asked to do. A comment's text is only ever matched against these few words.

use crate::ci::Context;
use crate::cli::TryOptions;
use crate::config::Config;
use crate::system::env::Env;
use crate::text::is_digest;

const COMMAND: &str = "/playgate";
pub const VARIABLE: &str = "PLAYGATE_TRY";

#[derive(Debug, Default, PartialEq)]
pub struct TryCommand {
    pub verb: Verb,
    /// The request to try, or the one that the comment is on.
    pub request: Option<u64>,
    pub environment: Option<String>,
    pub commit: Option<String>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Verb {
    Try,
    Free,
    /// Nobody asked for anything, so the job frees an environment whose hold has run out.
    #[default]
    Sweep,
    /// A comment that is not for playgate.
    Nothing,
    Unreadable,
}

impl TryCommand {
    pub fn of(options: &TryOptions, ci: Option<&Context>, env: &Env, config: &Config) -> Self {
        let is_environment = |word: &str| config.select(Some(word)).is_ok();
        match (ci, env.get(VARIABLE)) {
            _ if options.free => bare(Verb::Free),
            _ if options.request.is_some() => {
                Self { request: options.request, commit: options.commit.clone(), ..bare(Verb::Try) }
            }
            (Some(Context { comment: Some(comment), .. }), _) => {
                Self { request: Some(comment.request), ..of_comment(&comment.text, is_environment) }
            }
            (Some(ci), _) if ci.event == "issue_comment" => bare(Verb::Nothing),
            (_, Some(text)) => of_variable(text, is_environment),
            (Some(ci), None) if !ci.manual => bare(Verb::Sweep),
            _ => bare(Verb::Unreadable),
        }
    }
}

fn bare(verb: Verb) -> TryCommand {
    TryCommand { verb, ..TryCommand::default() }
}

/// `/playgate try [ENVIRONMENT] [COMMIT]` or `/playgate free [ENVIRONMENT]`, as its first line.
fn of_comment(text: &str, is_environment: impl Fn(&str) -> bool) -> TryCommand {
    let mut words = text.trim_start().lines().next().unwrap_or_default().split_whitespace();
    let [first, second] = [words.next(), words.next()].map(|word| word.map(str::to_lowercase));
    let verb = match (first.as_deref(), second.as_deref()) {
        (Some(COMMAND), Some("try")) => Verb::Try,
        (Some(COMMAND), Some("free")) => Verb::Free,
        (Some(COMMAND), _) => return bare(Verb::Unreadable),
        _ => return bare(Verb::Nothing),
    };
    with_details(bare(verb), words, is_environment)
}

/// `NUMBER [ENVIRONMENT] [COMMIT]` or `free [ENVIRONMENT]`.
fn of_variable(text: &str, is_environment: impl Fn(&str) -> bool) -> TryCommand {
    let mut words = text.split_whitespace();
    let first = words.next().unwrap_or_default();
    let command = match first.trim_start_matches(['!', '#']).parse() {
        Ok(number) => TryCommand { request: Some(number), ..bare(Verb::Try) },
        Err(_) if first.eq_ignore_ascii_case("free") => bare(Verb::Free),
        Err(_) => bare(Verb::Unreadable),
    };
    with_details(command, words, is_environment)
}

fn with_details<'a>(
    mut command: TryCommand,
    words: impl Iterator<Item = &'a str>,
    is_environment: impl Fn(&str) -> bool,
) -> TryCommand {
    for word in words.map(|word| word.trim_matches('`')) {
        if command.environment.is_none() && is_environment(word) {
            command.environment = Some(word.into());
        } else if command.commit.is_none() && command.verb == Verb::Try && is_digest(word) {
            command.commit = Some(word.to_lowercase());
        } else {
            command.verb = Verb::Unreadable;
        }
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_first_line_of_known_words_is_a_command() {
        let read = |text| {
            let command = of_comment(text, |word| word == "staging");
            (command.verb, command.environment.zip(command.commit).map(|(name, commit)| name + " " + &commit))
        };
        assert_eq!(
            read(" /Playgate try `staging` ABCDEF1\r\nplease"),
            (Verb::Try, Some("staging abcdef1".into()))
        );
        assert_eq!(read("/playgate free").0, Verb::Free);
        for idle in ["", "> /playgate try", "do\n/playgate try", "/playgates try"] {
            assert_eq!(read(idle).0, Verb::Nothing, "{idle}");
        }
        for odd in [
            "/playgate",
            "/playgate apply",
            "/playgate try $(id)",
            "/playgate try --env=live",
            "/playgate try abc",
            "/playgate free abcdef1",
        ] {
            assert_eq!(read(odd).0, Verb::Unreadable, "{odd}");
        }
        assert_eq!(of_variable("!7 staging", |word| word == "staging").request, Some(7));
    }
}
