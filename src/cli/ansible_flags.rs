//! What takes the place of those `ansible-playbook` flags that playgate does not have.

use clap::error::{ContextKind, ErrorKind};

const INSTEAD: [(&[&str], &str); 9] = [
    (&["--check", "--diff", "-D"], "`playgate plan` always checks, and diffs are always shown."),
    (&["-u", "--user"], "Set `ssh.user` in playgate.yml, or pass `-e ansible_user=NAME`."),
    (&["-b", "--become"], "Give the playbook `become: true` in playgate.yml."),
    (&["-f", "--forks"], "Give the playbook `forks` in playgate.yml."),
    (&["--private-key", "--key-file"], "Set `ssh.key` in playgate.yml, or pass `--local-ssh`."),
    (&["--vault-password-file", "--vault-id"], "Set `vault_password` in playgate.yml, or pass `-J`."),
    (&["--become-password-file"], "Set `become_password` in playgate.yml, or pass `-K`."),
    (&["--syntax-check"], "Run `playgate validate`."),
    (&["--list-hosts", "--list-tags"], "Run `playgate list`."),
];

pub fn advice(error: &clap::Error) -> Option<String> {
    let flag = error
        .get(ContextKind::InvalidArg)
        .filter(|_| error.kind() == ErrorKind::UnknownArgument)?
        .to_string();
    let (_, instead) = INSTEAD.iter().find(|(flags, _)| flags.contains(&&*flag))?;
    Some(format!("playgate has no `{flag}`. {instead}"))
}
