//! Names a failure for what it is, with its remedy.

/// Hints for ssh's errors. The first whose words are in the message applies.
const SSH: &[(&[&str], &str)] = &[
    (
        &["REMOTE HOST IDENTIFICATION HAS CHANGED", "has changed and you have requested strict"],
        "The host key has changed. If the host was rebuilt, verify the new key and replace its line in `known_hosts`; if not, treat it as an attack.",
    ),
    (
        &["host key is known", "Host key verification failed"],
        "The host key is unknown. Get it with `ssh-keyscan`, verify it, and add it to the file that `ssh.known_hosts` names.",
    ),
    (
        &["Permission denied", "Too many authentication failures"],
        "The host refused the key. Add its public half to that user's `authorized_keys`, or correct the login in `ansible_user` or `ssh.user`.",
    ),
    (
        &["Could not resolve hostname"],
        "The name does not resolve from this runner. Correct `ansible_host`, or use a runner that sees that DNS zone.",
    ),
    (
        &["timed out"],
        "The connection timed out. Check that the host is up and that a firewall lets this runner in; `retries` covers brief outages.",
    ),
    (
        &["by UNKNOWN port 65535"],
        "The jump host or `ProxyCommand` ended the connection. Check that its host key is in `known_hosts`, that it takes the key, and that it can reach the host.",
    ),
    (&["Connection refused"], "Nothing listens on that port. Check that sshd runs, and `ansible_port`."),
    (
        &["No route to host", "Network is unreachable"],
        "This runner has no route to the host. Use a runner inside that network, or a jump host.",
    ),
];

pub fn unreachable(message: &str, delegate: Option<&str>) -> Option<String> {
    let cause = SSH
        .iter()
        .find(|(words, _)| words.iter().any(|word| message.contains(word)))
        .map(|(_, hint)| hint.to_string());
    let delegated =
        delegate.map(|host| format!("The task is delegated to `{host}`, so that is the host to look at."));
    [delegated, cause].into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}

/// OpenSSH's notes on a server's key exchange come first, and say nothing of why it failed.
pub fn without_preamble(message: &str) -> String {
    const NOTES: [&str; 3] = [
        "** WARNING: connection is not using a post-quantum",
        "** This session may be vulnerable",
        "** The server may need to be upgraded",
    ];
    let kept = |line: &str| match NOTES.iter().find_map(|note| line.find(note)) {
        Some(at) => line[..at].to_owned(),
        None => format!("{line}\n"),
    };
    message.lines().map(kept).collect::<String>().trim_end_matches('\n').into()
}

/// `may_be_simulation`: check mode simulated or skipped an earlier task on the host, and this one is not wrong in itself.
pub fn failed(message: &str, planning: bool, may_be_simulation: bool) -> Option<String> {
    let says = |words: &[&str]| words.iter().any(|words| message.contains(words));
    let hint = if says(&["must have a tty", "no tty present"]) {
        "sudo wants a terminal. Remove `requiretty` from sudoers, or switch off the project's own `pipelining`."
    } else if planning && says(&["check mode and async", "could not find job"]) {
        "Check mode cannot run an async task. Give it `when: not ansible_check_mode`."
    } else if may_be_simulation {
        "No earlier task names what this one lacks, so expect the apply to fail here too. If it fails only because check mode simulated an earlier task, a plan with `--rehearse` will pass."
    } else {
        return None;
    };
    Some(hint.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_key_is_what_the_message_opens_with() {
        let message = "Failed to connect: ** WARNING: connection is not using a post-quantum key exchange algorithm.\n\
            ** This session may be vulnerable to \"store now, decrypt later\" attacks.\n\
            ** The server may need to be upgraded. See https://openssh.com/pq.html\n\
            a@h: Permission denied (publickey).";
        assert_eq!(without_preamble(message), "Failed to connect: a@h: Permission denied (publickey).");
    }
}
