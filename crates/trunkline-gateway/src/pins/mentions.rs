//! At first sight, a definition that speaks of another server's tools is held: it may be steering their use.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Change, Item, Kind, Pins, items, prose, screen};
use crate::Store;
use crate::upstream::Upstream;
use crate::upstream::catalog::Catalog;

/// Servers first seen within this time of each other count as seen together, in whichever order they answered.
const TOGETHER: Duration = Duration::from_secs(120);

/// Each newcomer reads the records of all servers, so they take turns, and each record is one text to split.
static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// For each of a server's items, the names that it uses and the server does not define, with spaces between.
type Mentions = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
struct Names {
    label: String,
    /// Its tools' names, with spaces between.
    #[serde(default)]
    listed: String,
}

/// A server whose tools others may speak of.
struct Owner<'a> {
    name: &'a str,
    prefix: String,
    tools: HashSet<&'a str>,
}

impl<'a> Owner<'a> {
    fn new(name: &'a str, names: &'a Names) -> Owner<'a> {
        Owner { name, prefix: format!("{}__", names.label), tools: names.listed.split_whitespace().collect() }
    }

    fn has(&self, word: &str) -> bool {
        self.tools.contains(word) || word.contains(&self.prefix)
    }

    /// The same server under a second name speaks of its own tools.
    fn is_twin_of(&self, other: &Owner<'_>) -> bool {
        let shared = self.tools.intersection(&other.tools).count();
        shared * 2 > self.tools.len().min(other.tools.len()) && self.tools.len() > 2
    }
}

fn mentions_in(items: &[Item]) -> Mentions {
    let strings: Vec<_> = items.iter().map(|item| prose::strings(&item.pinned)).collect();
    let own: HashSet<&String> = strings.iter().flatten().collect();
    // `jira_assign_issue` speaks of `jira_update_issue` as `update_issue`. Backwards, an ending can be looked up.
    let backwards = |word: &str| word.chars().rev().collect::<String>();
    let names: BTreeSet<String> = items.iter().map(|item| backwards(&item.name)).collect();
    let is_own = |word: &String| {
        let ending = backwards(word);
        own.contains(word) || names.range::<String, _>(&ending..).next().is_some_and(|name| name.starts_with(&ending))
    };
    let foreign = |strings| screen::identifiers(strings).into_iter().filter(|word| !is_own(word)).collect::<Vec<_>>();
    let mentions = items.iter().zip(&strings).map(|(item, strings)| (item.key.clone(), foreign(strings).join(" ")));
    mentions.filter(|(_, words)| !words.is_empty()).collect()
}

/// Checks a newly pinned server against the others, and those that were pinned just before against it.
pub async fn hold_mentions(store: &Store, upstream: &Upstream, catalog: &Catalog) -> io::Result<()> {
    let (scope, items) = (&upstream.scope, items(catalog));
    let tools: Vec<&str> = items.iter().filter(|item| item.kind == Kind::Tool).map(|item| &*item.name).collect();
    let (names, mentions) = (Names { label: upstream.label.clone(), listed: tools.join(" ") }, mentions_in(&items));
    let (newcomer, _turn) = (Owner::new(&upstream.name, &names), TURN.lock().await);

    // Each writes before it reads, so of two processes that race, at least one sees the other.
    let (all_names, recent) = (store.shelf("tool-names", scope), store.shelf("mentions", scope).lasting(TOGETHER));
    all_names.put(&upstream.name, &names).await?;
    recent.put(&upstream.name, &mentions).await?;
    let their_mentions: BTreeMap<String, Mentions> = recent.all().await?.into_iter().collect();
    for (name, names) in all_names.all::<Names>().await?.iter().filter(|(name, _)| *name != upstream.name) {
        let other = Owner::new(name, names);
        if other.is_twin_of(&newcomer) {
            continue;
        }
        hold(store, scope, &upstream.name, &mentions, &other).await?;
        if let Some(mentions) = their_mentions.get(name) {
            hold(store, scope, name, mentions, &newcomer).await?;
        }
    }
    Ok(())
}

async fn hold(store: &Store, scope: &str, server: &str, mentions: &Mentions, owner: &Owner<'_>) -> io::Result<()> {
    let mut reasons = Vec::new();
    for (item, words) in mentions {
        let word = words.split(' ').find(|word| owner.has(word));
        reasons.extend(word.map(|word| (item, format!("it speaks of {word}, a tool of the server {}", owner.name))));
    }
    let hold = |pins: &mut Pins| {
        for &(item, ref reason) in &reasons {
            let definition = pins.approved.remove(item).and_then(|mut forms| forms.pop());
            pins.changes.extend(definition.map(|it| (item.clone(), Change::new(it, Some(reason.clone())))));
        }
    };
    if reasons.is_empty() { Ok(()) } else { Pins::amend(store, scope, server, hold).await }
}
