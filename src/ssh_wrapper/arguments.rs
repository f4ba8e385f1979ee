//! ssh's command line, as ssh reads it.

use std::ffi::OsString;

const TAKE_A_VALUE: &str = "BDEFIJLOPQRSWbceilmopw";

#[derive(Clone, Default)]
pub struct Arguments {
    /// Each letter, with its value if it takes one.
    pub flags: Vec<(char, Option<String>)>,
    pub destination: Option<String>,
    command: Vec<OsString>,
}

impl Arguments {
    pub fn parse(args: &[OsString]) -> Self {
        let (mut parsed, mut rest) = (Self::default(), args.iter());
        let mut flags_ended = false;
        while let Some(arg) = rest.next() {
            let text = arg.to_string_lossy();
            match text.strip_prefix('-').filter(|_| !flags_ended) {
                Some("-") => flags_ended = true,
                Some(letters) => {
                    let at = letters.find(|letter| TAKE_A_VALUE.contains(letter)).unwrap_or(letters.len());
                    parsed.flags.extend(letters[..at].chars().map(|letter| (letter, None)));
                    if let Some(letter) = letters[at..].chars().next() {
                        let attached = Some(letters[at + 1..].to_owned()).filter(|value| !value.is_empty());
                        let value =
                            attached.or_else(|| rest.next().map(|next| next.to_string_lossy().into()));
                        parsed.flags.push((letter, value));
                    }
                }
                None if parsed.destination.is_none() => parsed.destination = Some(text.into()),
                None => parsed.command = [arg].into_iter().chain(rest.by_ref()).cloned().collect(),
            }
        }
        parsed
    }

    /// Whether git started this ssh, to reach a repository.
    pub fn is_of_git(&self) -> bool {
        self.command.first().is_some_and(|command| command.to_string_lossy().starts_with("git-"))
    }

    pub fn values(&self, letter: char) -> impl Iterator<Item = &str> {
        self.flags.iter().filter(move |flag| flag.0 == letter).filter_map(|flag| flag.1.as_deref())
    }

    /// The values of `-o Name=value`, in any of its spellings. For most options ssh keeps the first.
    pub fn options(&self, name: &str) -> impl Iterator<Item = &str> {
        self.values('o').filter_map(move |setting| {
            let (key, value) = setting.trim().split_once(['=', ' '])?;
            key.eq_ignore_ascii_case(name).then(|| value.trim_matches([' ', '=', '"']))
        })
    }

    /// With these options before all others.
    pub fn after(&self, options: &[String]) -> Self {
        let first = options.iter().map(|option| ('o', Some(option.clone())));
        Self { flags: first.chain(self.flags.clone()).collect(), ..self.clone() }
    }

    pub fn without(&self, letters: &str) -> Self {
        Self {
            flags: self.flags.iter().filter(|flag| !letters.contains(flag.0)).cloned().collect(),
            ..self.clone()
        }
    }

    pub fn without_key_files(&self) -> Self {
        let names_one = |value: &String| value.trim().to_lowercase().starts_with("identityfile");
        let mut rest = self.without("i");
        rest.flags.retain(|(letter, value)| *letter != 'o' || !value.as_ref().is_some_and(names_one));
        rest
    }

    pub fn words(&self) -> Vec<OsString> {
        let flags = self.flags.iter().flat_map(|(letter, value)| [Some(format!("-{letter}")), value.clone()]);
        let like_a_flag = |word: &str| word.starts_with('-');
        let ambiguous = self.destination.as_deref().is_some_and(like_a_flag)
            || self.command.first().is_some_and(|word| like_a_flag(&word.to_string_lossy()));
        let words = flags.chain([ambiguous.then(|| "--".into()), self.destination.clone()]);
        words.flatten().map(Into::into).chain(self.command.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Arguments {
        Arguments::parse(&Vec::from_iter(line.split('|').map(OsString::from)))
    }

    #[test]
    fn a_remote_command_is_never_read_as_options() {
        let arguments = parsed("-Ctt|-oPort 2|-o|ControlPath=\"/a b\"|host|-S/x|ls|-o|ControlPath=none");
        assert_eq!(Vec::from_iter(arguments.options("controlpath")), ["/a b"]);
        assert_eq!(arguments.options("Port").next(), Some("2"));
        assert_eq!(
            arguments.without("S").words().join("|".as_ref()),
            "-C|-t|-t|-o|Port 2|-o|ControlPath=\"/a b\"|host|ls|-o|ControlPath=none"
        );
    }

    #[test]
    fn a_name_like_a_flag_stays_a_name() {
        assert_eq!(parsed("-s|--|-oX|sftp").words().join("|".as_ref()), "-s|--|-oX|sftp");
    }
}
