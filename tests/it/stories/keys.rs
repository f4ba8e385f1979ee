//! Keys as people really paste them.

use crate::support::*;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// Its one task prints the fingerprints of the keys that the agent holds.
fn project() -> Project {
    let project = Project::with(&play("a", "", "- debug: {msg: \"{{ lookup('pipe', 'ssh-add -l') }}\"}"));
    project.config("ssh: {credentials: FLEET, plan_credentials: FLEET_PLAN}");
    project
}

/// A private key and its fingerprint.
fn key(project: &Project, name: &str, options: &[&str]) -> (String, String) {
    let private = keygen(&project.outside(name), options);
    let listed = output(project.tool("ssh-keygen").arg("-lf").arg(format!("../{name}.pub")));
    (private, listed.split(' ').nth(1).unwrap().into())
}

#[test]
fn every_spelling_of_a_key_loads() {
    let project = project();
    let (key, public) = key(&project, "id", &[]);
    let encoded = STANDARD.encode(&key);
    let wrapped: Vec<_> = encoded.as_bytes().chunks(76).map(String::from_utf8_lossy).collect();
    project.write("../variable", key.trim().replace('\n', "\r\n"));
    let spellings = [
        ("FLEET_SSH_KEY", key.trim().replace('\n', "\r\n")),
        ("FLEET_SSH_KEY", format!("\"{}\"", key.replace('\n', r"\n"))),
        ("FLEET_SSH_KEY", format!("  '{}' \n\n", key.replace('\n', " "))),
        ("FLEET_SSH_KEY", project.outside("variable").to_str().unwrap().into()),
        ("FLEET_SSH_KEY", encoded.clone()),
        ("FLEET_SSH_KEY_B64", wrapped.join("\r\n")),
        ("FLEET_SSH_KEY_B64", key.clone()),
    ];
    for (variable, value) in spellings {
        project.playgate("apply").env(variable, value).exits(0).says(&public);
    }
}

#[test]
fn every_kind_of_key_loads() {
    let project = project();
    let kinds: [&[&str]; 4] = [
        &["-t", "rsa", "-b", "2048", "-m", "PEM", "-N", "open sesame"],
        &["-t", "ecdsa", "-m", "PKCS8"],
        &["-t", "rsa", "-b", "2048"],
        &["-N", "open sesame"],
    ];
    for (at, options) in kinds.iter().enumerate() {
        let (key, public) = key(&project, &format!("id{at}"), options);
        project
            .playgate("apply")
            .env("FLEET_SSH_KEY", key)
            .env("FLEET_SSH_KEY_PASSPHRASE", "open sesame\n")
            .exits(0)
            .says(&public);
    }
}

#[test]
fn an_unusable_key_is_exit_3_with_its_own_message() {
    let project = project();
    let ((locked, public), (other, _)) =
        (key(&project, "locked", &["-N", "open sesame"]), key(&project, "other", &[]));
    let lines: Vec<&str> = other.lines().collect();
    let cases = [
        (format!("ssh-ed25519 {public} me"), "", "holds a public key"),
        ("PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none".into(), "", "puttygen"),
        (locked.clone(), "", "has a passphrase. Put it in `FLEET_SSH_KEY_PASSPHRASE`"),
        (locked.clone(), "guess again", "is the wrong passphrase"),
        (lines[..3].join("\n"), "", "is cut short"),
        ([&lines[..2], &lines[4..]].concat().join("\n"), "", "the key in `FLEET_SSH_KEY`"),
        ("not a key at all".into(), "", "holds no private key"),
        ("/no/such/file".into(), "", "holds a path that cannot be read"),
    ];
    for (value, passphrase, message) in cases {
        let outcome = project
            .playgate("apply")
            .env("FLEET_SSH_KEY", value)
            .env("FLEET_SSH_KEY_PASSPHRASE", passphrase)
            .exits(3);
        outcome.is("error").says(message).never_says("PLAY [").never_says("guess again");
    }
    project
        .playgate("apply")
        .env("FLEET_SSH_KEY", &other)
        .env("FLEET_SSH_KEY_B64", STANDARD.encode(locked))
        .exits(3)
        .says("hold different keys");
}

#[test]
fn a_plan_prefers_its_own_key_and_an_apply_never_takes_it() {
    let project = project();
    let ((strong, strong_public), (weak, weak_public)) =
        (key(&project, "strong", &[]), key(&project, "weak", &[]));
    let both =
        |line| project.playgate(line).env("FLEET_SSH_KEY", &strong).env("FLEET_PLAN_SSH_KEY", &weak).exits(0);
    both("plan").says(&weak_public).never_says(&strong_public);
    both("apply").says(&strong_public).never_says(&weak_public);
    project.playgate("plan").env("FLEET_SSH_KEY", &strong).exits(0).says(&strong_public);
    project.playgate("apply").env("FLEET_PLAN_SSH_KEY", &weak).exits(0).is("skipped");
}

#[test]
fn the_key_may_be_an_age_file_in_the_repository() {
    let project = project();
    let (_, public) = key(&project, "id", &[]);
    let identity = output(&mut project.tool("age-keygen"));
    project.playgate("secret encrypt ../id -o key.age").env("PLAYGATE_AGE_KEY", &identity).exits(0);
    project.config("ssh: {key: {age: key.age}}");
    project
        .playgate("apply")
        .env("PLAYGATE_AGE_KEY", identity.lines().last().unwrap())
        .exits(0)
        .says(&public);
    project.playgate("apply").exits(0).is("skipped").says("`PLAYGATE_AGE_KEY`");
    project
        .playgate("apply")
        .env("PLAYGATE_AGE_KEY", output(&mut project.tool("age-keygen")))
        .exits(3)
        .says("was not encrypted for the identity");
}
