use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use trunkline_gateway::secrets::{Secrets, assigned_secrets, is_secret_name};

#[test]
fn names_that_are_secrets() {
    let secret = "MYSQL_PWD DB_PWD PRIVATEKEY AWS_ACCESSKEY SESSION_JWT DB_CREDS X_BEARER SLACK_WEBHOOK_URL \
        GITHUB_TOKEN PGPASSWORD apiKey Authorization JWT_SECRET";
    let plain = "PWD OLDPWD KUBECONFIG SSH_AUTH_SOCK PATH JWT_ISSUER WEBHOOK_PORT TOKEN_FILE AUTH_URL max_tokens";
    for (names, expected) in [(secret, true), (plain, false)] {
        names.split_whitespace().for_each(|name| assert_eq!(is_secret_name(name), expected, "{name}"));
    }
}

#[test]
fn a_secret_is_found_in_base64_at_any_alignment() {
    let (secret, mut secrets) = ("not?real>".repeat(3), Secrets::default());
    secrets.add(&secret, "owner");
    for (before, engine) in ["", "a", "ab"].into_iter().flat_map(|it| [(it, BASE64_STANDARD), (it, BASE64_URL_SAFE)]) {
        let text = engine.encode(format!("{before}{secret} and more"));
        assert_eq!(
            (secrets.foreign_owner(&text, "other"), secrets.foreign_owner(&text, "owner")),
            (Some("owner"), None)
        );
    }
}

#[test]
fn assignments_that_hold_a_secret() {
    let value = "x7y8".repeat(5);
    for (line, expected) in [
        (format!("A=1\\nDB_PASSWORD={value}"), 1),
        (format!("aws_secret_access_key = {value}"), 1),
        (format!("COMMIT={value}\\nkey={value}"), 0),
        ("token = read_token_from_the_store()".to_owned(), 0),
    ] {
        assert_eq!(assigned_secrets(&line).collect::<Vec<_>>(), [value.as_str()][..expected], "{line}");
    }
}

#[test]
fn credentials_are_masked_and_look_alikes_are_not() {
    let tail = "a1".repeat(16);
    for (text, expected) in [
        (format!("key sk-{tail}."), "key [secret].".to_owned()),
        (format!("key\\nsk-{tail}"), "key\\n[secret]".to_owned()),
        (format!("task-{tail}"), format!("task-{tail}")),
        (format!("postgres://me:{tail}@db.example/x"), "postgres://me:[secret]@db.example/x".to_owned()),
    ] {
        assert_eq!(Secrets::default().mask(&text), expected);
    }
}
