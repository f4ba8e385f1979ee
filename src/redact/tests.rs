use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;

use super::lines::Lines;
use super::*;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

fn knowing(secret: &str) -> Redactor {
    let mut redactor = Redactor::default();
    redactor.learn(secret);
    redactor
}

fn streamed<'a>(redactor: &Redactor, chunks: impl Iterator<Item = &'a [u8]>) -> String {
    let mut lines = Lines::default();
    let mut all: Vec<_> = chunks.flat_map(|chunk| lines.push(chunk, redactor)).collect();
    all.extend(lines.finish(redactor));
    all.into_iter().map(|line| line.text + "\n").collect()
}

#[test]
fn shapes_are_masked_and_their_lookalikes_are_not() {
    let cases = [
        ("db_password: two words", "db_password: ***"),
        (r#"{"apiKey": "a\"b", "user": "x"}"#, r#"{"apiKey": "***", "user": "x"}"#),
        (r#""msg": "{\"token\": \"abc\"}""#, r#""msg": "{\"token\": \"***\"}""#),
        ("PGPASSWORD=abc psql", "PGPASSWORD=*** psql"),
        ("'secret' => 'abc',", "'secret' => '***',"),
        ("<db-password>abc</db-password>", "<db-password>***</db-password>"),
        ("define('DB_PASSWORD', 'abc');", "define('DB_PASSWORD', '***');"),
        ("pass: abc", "pass: ***"),
        ("PGPASS=abc", "PGPASS=***"),
        ("requirepass abc", "requirepass ***"),
        ("https://me:abc@host/x", "https://me:***@host/x"),
        ("Authorization: Bearer abc.def", "Authorization: Bearer ***"),
        ("root:$6$salt$abcdefghijklmnop:1", "root:***:1"),
        (
            "a -----BEGIN PRIVATE KEY-----\\nabc\\n-----END PRIVATE KEY----- b",
            "a -----BEGIN PRIVATE KEY-----***-----END PRIVATE KEY----- b",
        ),
        (
            "-----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY-----\nabc",
            "-----BEGIN EC PRIVATE KEY-----\n***\n-----END EC PRIVATE KEY-----\nabc",
        ),
    ];
    for (text, masked) in cases {
        assert_eq!(Redactor::default().text(text, 999), masked);
    }
    let harmless = [
        "PasswordAuthentication no",
        "password_encryption = scram-sha-256",
        "use_password: yes",
        "password required pam_unix.so",
        "TASK [secret : Install]",
        "proxy_pass http://app:8080;",
        "password: {{ db_password }}",
        "server_tokens off;",
    ];
    for text in harmless {
        assert_eq!(Redactor::default().text(text, 999), text);
    }
}

#[test]
fn short_values_are_masked_only_as_words_and_tiny_or_common_ones_never() {
    assert_eq!(knowing("5432").text("port 5432, not 54321; a\\n5432", 99), "port ***, not 54321; a\\n***");
    assert_eq!(knowing("abcd1234").text("xabcd1234x", 99), "x***x");
    for value in ["abc", "True", "localhost"] {
        assert_eq!(knowing(value).text(value, 99), value);
    }
}

#[test]
fn a_cut_never_shows_half_a_secret() {
    assert_eq!(knowing("hunter2hunter2").text("ab hunter2hunter2 cd", 8), "ab *** … [cut by playgate]");
    let line = format!("{}hunter2hunter2{}", "x".repeat(64 * 1024 - 7), "x".repeat(200_000));
    assert!(!streamed(&knowing("hunter2hunter2"), line.as_bytes().chunks(4096)).contains("hunt"));
}

#[test]
fn the_line_that_a_masked_line_replaces_is_hidden() {
    let diff = knowing("new-value").diff(
        "@@ -1 +1 @@\n-key old-value\n+key new-value\n same\n-a\n+b\n same\n-password = x\n+password = y",
    );
    assert_eq!(diff, "@@ -1 +1 @@\n-***\n+key ***\n same\n-a\n+b\n same\n-password = ***\n+password = ***");
}

#[test]
fn a_masked_line_hides_the_old_one_where_it_has_moved() {
    assert_eq!(
        knowing("new-value").diff("+login new-value\n same\n-login old-value\n-other"),
        "+login ***\n same\n-***\n-other"
    );
}

#[test]
fn wrapped_escaped_and_decoded_forms_are_known() {
    assert_eq!(
        knowing("correct horse battery staple").text("a: correct horse\n  battery staple", 99),
        "a: ***\n  ***"
    );
    assert_eq!(knowing("a<b&c$d'e1").text("a&lt;b&amp;c$d&#39;e1 a<b&c$$d'e1", 99), "*** ***");
    assert_eq!(knowing(&STANDARD.encode("plain inside")).text("is plain inside", 99), "is ***");
}

#[test]
fn a_run_of_a_secret_is_masked_in_any_spelling_and_ordinary_words_are_not() {
    let cases = [
        ("Ab9&Sekret77x", r#"got "Ab9\u0026Sekret77x" here"#, r#"got "***" here"#),
        ("Ab9'Sekret77x", r#"echo 'Ab9'"'"'Sekret77x' now"#, "echo '***' now"),
        ("Ab9&Sekret77x", "got X77TERKES&9BA", "got ***"),
        ("Sekret77x&Ab9q", "got Sekret77x or Ab9q", "got *** or ***"),
        ("Xy{{9Sekret#zz", "got 'Sekret'", "got '***'"),
        ("5519.37210", "is 5519.3721", "is ***"),
        ("00839217", "pin 839217", "pin ***"),
        ("my-application-database", "the application starts", "the application starts"),
    ];
    assert_eq!(cases.map(|(secret, text, _)| knowing(secret).text(text, 99)), cases.map(|case| case.2));
}

#[test]
fn the_values_inside_a_secret_are_secrets_and_its_keys_are_not() {
    let secrets = [
        r#"{"client": {"login": "inner-value"}}"#,
        "client:\n  login: inner-value",
        "a b=1 login=inner-value\nc",
    ];
    for secret in secrets {
        assert_eq!(knowing(secret).text("client login is inner-value", 99), "client login is ***");
    }
}

#[test]
fn names_that_hold_secrets() {
    assert!(
        ["CI_JOB_TOKEN", "PGPASSWORD", "aws_secret_access_key", "SSH_KEY_B64"]
            .iter()
            .all(|name| is_secret_name(name))
    );
    assert!(!["KEYBOARD", "VAULT_PASSWORD_FILE", "PATH"].iter().any(|name| is_secret_name(name)));
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn no_form_of_a_secret_survives_any_chunking(
        lines in prop::collection::vec("Z[a-z0-9]{7}[ -~é日]{0,90}Z", 1..4),
        (before, after) in ("[a-y \n:=\"é]{0,40}", "[a-y \n:=\"é]{0,40}"),
        size in 1..50usize,
    ) {
        let secret = lines.join("\n");
        let json = serde_json::to_string(&secret).unwrap();
        let url: String = utf8_percent_encode(&secret, RESERVED).collect();
        let redactor = knowing(&secret);
        for form in [secret.clone(), secret.replace('\n', "\r\n  "), json, url] {
            let text = format!("{before}{form}{after}");
            let output = streamed(&redactor, text.as_bytes().chunks(size));
            prop_assert_eq!(&output, &streamed(&redactor, [text.as_bytes()].into_iter()));
            prop_assert!(!output.contains('Z'), "{output}");
        }
        // Inside a longer base64 text, no more is left than the neighbours account for.
        let encoded = STANDARD.encode(format!("{before}{secret}{after}"));
        let left = streamed(&redactor, encoded.as_bytes().chunks(size)).len();
        prop_assert!(left <= (before.len() + after.len()) * 4 / 3 + 12);
    }
}
