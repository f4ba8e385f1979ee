//! What a job of `playgate try` is asked to do. A comment's text is only ever matched against these few words.

use crate::ci::Context;
use crate::cli::TryOptions;
use crate::config::Config;
use crate::system::env::Env;

const COMMAND: &str = "/playgate";
pub const VARIABLE: &str = "PLAYGATE_TRY";

#[derive(Debug, Default, PartialEq)]
pub struct Order {
    pub wish: Wish,
    /// The request to try, or the one that the comment is on.
    pub request: Option<u64>,
    pub environment: Option<String>,
    pub commit: Option<String>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Wish {
    Try,
    Free,
    /// Nobody asked for anything, so the job frees an environment whose hold has run out.
    #[default]
    Sweep,
    /// A comment that is not for playgate.
    Nothing,
    Unreadable,
}

impl Order {
    pub fn of(options: &TryOptions, ci: Option<&Context>, env: &Env, config: &Config) -> Self {
        let is_environment = |word: &str| config.select(Some(word)).is_ok();
        let bare = |wish| Self { wish, ..Self::default() };
        match (ci, env.get(VARIABLE)) {
            _ if options.free => bare(Wish::Free),
            _ if options.request.is_some() => {
                Self { request: options.request, commit: options.commit.clone(), ..bare(Wish::Try) }
            }
            (Some(Context { comment: Some(comment), .. }), _) => {
                Self { request: Some(comment.request), ..of_comment(&comment.text, is_environment) }
            }
            (Some(ci), _) if ci.event == "issue_comment" => bare(Wish::Nothing),
            (_, Some(text)) => of_variable(text, is_environment),
            (Some(ci), None) if !ci.manual => bare(Wish::Sweep),
            _ => bare(Wish::Unreadable),
        }
    }
}

/// `/playgate try [ENVIRONMENT] [COMMIT]` or `/playgate free [ENVIRONMENT]`, as its first line.
fn of_comment(text: &str, is_environment: impl Fn(&str) -> bool) -> Order {
    let mut words = text.trim_start().lines().next().unwrap_or_default().split_whitespace();
    let wish = match (
        words.next().map(str::to_lowercase).as_deref(),
        words.next().map(str::to_lowercase).as_deref(),
    ) {
        (Some(COMMAND), Some("try")) => Wish::Try,
        (Some(COMMAND), Some("free")) => Wish::Free,
        (Some(COMMAND), _) => return Order { wish: Wish::Unreadable, ..Order::default() },
        _ => return Order { wish: Wish::Nothing, ..Order::default() },
    };
    with_details(Order { wish, ..Order::default() }, words, is_environment)
}

/// `NUMBER [ENVIRONMENT] [COMMIT]` or `free [ENVIRONMENT]`.
fn of_variable(text: &str, is_environment: impl Fn(&str) -> bool) -> Order {
    let mut words = text.split_whitespace();
    let first = words.next().unwrap_or_default();
    let order = match first.trim_start_matches(['!', '#']).parse() {
        Ok(number) => Order { wish: Wish::Try, request: Some(number), ..Order::default() },
        Err(_) if first.eq_ignore_ascii_case("free") => Order { wish: Wish::Free, ..Order::default() },
        Err(_) => Order { wish: Wish::Unreadable, ..Order::default() },
    };
    with_details(order, words, is_environment)
}

fn with_details<'a>(
    mut order: Order,
    words: impl Iterator<Item = &'a str>,
    is_environment: impl Fn(&str) -> bool,
) -> Order {
    for word in words.map(|word| word.trim_matches('`')) {
        if order.environment.is_none() && is_environment(word) {
            order.environment = Some(word.into());
        } else if order.commit.is_none() && order.wish == Wish::Try && is_commit(word) {
            order.commit = Some(word.to_lowercase());
        } else {
            order.wish = Wish::Unreadable;
        }
    }
    order
}

pub fn is_commit(word: &str) -> bool {
    (7..=64).contains(&word.len()) && word.chars().all(|c| c.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_first_line_of_known_words_is_a_command() {
        let read = |text| {
            let order = of_comment(text, |word| word == "staging");
            (order.wish, order.environment.zip(order.commit).map(|(name, commit)| name + " " + &commit))
        };
        assert_eq!(
            read(" /Playgate try `staging` ABCDEF1\r\nplease"),
            (Wish::Try, Some("staging abcdef1".into()))
        );
        assert_eq!(read("/playgate free").0, Wish::Free);
        for idle in ["", "> /playgate try", "do\n/playgate try", "/playgates try"] {
            assert_eq!(read(idle).0, Wish::Nothing, "{idle}");
        }
        for odd in [
            "/playgate",
            "/playgate apply",
            "/playgate try $(id)",
            "/playgate try --env=live",
            "/playgate try abc",
            "/playgate free abcdef1",
        ] {
            assert_eq!(read(odd).0, Wish::Unreadable, "{odd}");
        }
        assert_eq!(of_variable("!7 staging", |word| word == "staging").request, Some(7));
    }
}
