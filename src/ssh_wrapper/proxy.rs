//! Holds a `ProxyCommand` to playgate's host keys, even where it names ssh by its path.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::regex;

static SSH: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?:^|[\s"'(;|&])((?:[^\s"'(;|&=]*/)?ssh)["']?\s"#));

/// The command with `wrapper` in place of its ssh, and that ssh's path. Only the first is ours to
/// replace, since a later one runs on the gateway. One without a path finds the wrapper by itself.
pub fn through<'a>(command: &'a str, wrapper: &Path) -> Option<(String, &'a str)> {
    let ssh = SSH.captures(command)?.get(1).filter(|ssh| ssh.as_str().contains('/'))?;
    Some((format!("{}{}{}", &command[..ssh.start()], wrapper.display(), &command[ssh.end()..]), ssh.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_local_ssh_is_replaced() {
        let through = |command| through(command, Path::new("/w/ssh")).map(|(command, _)| command);
        assert_eq!(through("exec /usr/bin/ssh -W a:22 gw").unwrap(), "exec /w/ssh -W a:22 gw");
        assert_eq!(
            through("exec sh -c '/bin/ssh gw /bin/ssh in'").unwrap(),
            "exec sh -c '/w/ssh gw /bin/ssh in'"
        );
        assert_eq!(through("exec sshpass -e \"/bin/ssh\" gw").unwrap(), "exec sshpass -e \"/w/ssh\" gw");
        assert_eq!(through("exec ssh gw /usr/bin/ssh -W a:22 in"), None);
        assert_eq!(through("exec nc a 22"), None);
    }
}
