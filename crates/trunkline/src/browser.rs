//! The person's web browser.

use std::process::{Command, Stdio};

/// No shell ever sees the URL, which a server may have chosen. If this fails, the person has the address before them.
pub fn open(url: &str) {
    let usual: &[&str] = match std::env::consts::OS {
        "macos" => &["open"],
        "windows" => &["rundll32", "url.dll,FileProtocolHandler"],
        _ => &["xdg-open"],
    };
    let chosen = std::env::var("BROWSER").ok().and_then(|command| shell_words::split(&command).ok());
    let words =
        chosen.filter(|words| !words.is_empty()).unwrap_or_else(|| usual.iter().map(|&word| word.into()).collect());
    let _ = Command::new(&words[0])
        .args(&words[1..])
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}
