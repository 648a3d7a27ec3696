//! Which tools bring in strangers' text, which read private data, and which send something out.

use trunkline_mcp::Object;

use super::subject::{Kind, Subject, has_word};
use crate::config::{Class, Label, Labelling};
use crate::text::words;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    pub untrusted: bool,
    pub private: bool,
    pub outbound: bool,
    /// Outbound in a way that others will read: a message or a publication, not a request for a page.
    pub publishes: bool,
}

/// Servers whose every call goes to the open web.
const WEB: [&str; 11] = [
    "fetch",
    "playwright",
    "puppeteer",
    "chrome",
    "browser",
    "browserbase",
    "firecrawl",
    "tavily",
    "exa",
    "brave",
    "duckduckgo",
];
/// Servers that hold what others have written to the person.
const INBOXES: [&str; 15] = [
    "github",
    "gitlab",
    "slack",
    "discord",
    "telegram",
    "whatsapp",
    "gmail",
    "mail",
    "email",
    "outlook",
    "atlassian",
    "jira",
    "linear",
    "lark",
    "sentry",
];
/// Servers that hold only the person's own data.
const STORES: [&str; 17] = [
    "filesystem",
    "files",
    "fs",
    "git",
    "memory",
    "notion",
    "obsidian",
    "gdrive",
    "drive",
    "postgres",
    "postgresql",
    "mysql",
    "sqlite",
    "mongodb",
    "supabase",
    "kubernetes",
    "stripe",
];
const VISITS: [&str; 8] = ["fetch", "navigate", "browse", "browser", "scrape", "crawl", "web", "curl"];
const SENDS: [&str; 7] = ["send", "post", "publish", "reply", "tweet", "forward", "share"];
const WRITES: [&str; 5] = ["add", "create", "write", "submit", "update"];
const PUBLICATIONS: [&str; 9] =
    ["comment", "message", "issue", "gist", "review", "pull", "discussion", "release", "email"];
const CORRESPONDENCE: [&str; 12] = [
    "comment",
    "comments",
    "message",
    "messages",
    "issue",
    "issues",
    "email",
    "emails",
    "mail",
    "inbox",
    "thread",
    "discussion",
];
const LOOKS: [&str; 9] = ["get", "list", "read", "search", "find", "query", "retrieve", "view", "fetch"];

pub fn labels_of(subject: Subject<'_>, definition: &Object, configured: &[Labelling]) -> Labels {
    let fits = |entry: &&Labelling| {
        entry.server.as_ref().is_none_or(|pattern| subject.is_on(pattern))
            && entry.tool.as_ref().is_none_or(|pattern| subject.kind == Kind::Tool && subject.is_named(pattern))
    };
    let name = if subject.kind == Kind::Tool { words(subject.name) } else { Vec::new() };
    let (visits, looks) = (has_word(&name, &VISITS), subject.class == Class::Read || has_word(&name, &LOOKS));
    if let Some(Labelling { labels, .. }) = configured.iter().rfind(fits) {
        let [untrusted, private, outbound] =
            [Label::Untrusted, Label::Private, Label::Outbound].map(|it| labels.contains(&it));
        return Labels { untrusted, private, outbound, publishes: outbound && subject.class != Class::Read && !visits };
    }
    let server = &subject.upstream.words;
    let (is_inbox, is_store) = (has_word(server, &INBOXES), has_word(server, &STORES));
    let is_web = has_word(server, &WEB) || (visits && !is_inbox && !is_store);
    // `API-post-page` and `post_search` are named after an HTTP method.
    let sends = has_word(&name, &SENDS) && !has_word(&name, &["api", "keys", "key"]);
    let pushes = is_inbox && has_word(&name, &["push", "file"]);
    let publishes =
        !looks && !is_web && (sends || pushes || (has_word(&name, &WRITES) && has_word(&name, &PUBLICATIONS)));
    let is_open = definition.at(&["annotations", "openWorldHint"]).is_some_and(|hint| hint.is_true());
    let reads_files =
        has_word(&name, &["file", "files", "secret", "secrets", "env"]) || subject.name.starts_with("file:");
    Labels {
        untrusted: is_web || (looks && (is_inbox || has_word(&name, &CORRESPONDENCE) || (is_open && !is_store))),
        private: !is_web && (is_store || (looks && (is_inbox || reads_files))),
        outbound: is_web || publishes,
        publishes,
    }
}
