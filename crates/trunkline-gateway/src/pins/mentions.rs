//! At first sight, a definition that speaks of another server's tools is held: it may be steering their use.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Change, Pins, items, prose, screen};
use crate::Store;
use crate::upstream::Upstream;
use crate::upstream::catalog::Catalog;

/// Servers first seen within this time of each other count as seen together, in whichever order they answered.
const TOGETHER: Duration = Duration::from_secs(120);

/// The names that each of a server's items uses, and that the server does not define itself.
type Mentions = BTreeMap<String, BTreeSet<String>>;

#[derive(Serialize, Deserialize)]
struct Names {
    label: String,
    tools: BTreeSet<String>,
}

impl Names {
    fn has(&self, word: &str) -> bool {
        self.tools.contains(word) || word.contains(&format!("{}__", self.label))
    }
}

/// Checks a newly pinned server against the others, and those that were pinned just before against it.
pub async fn hold_mentions(store: &Store, upstream: &Upstream, catalog: &Catalog) -> io::Result<()> {
    let (scope, items) = (&upstream.scope, items(catalog));
    let strings: Vec<_> = items.iter().map(|item| prose::strings(&item.pinned)).collect();
    let own: BTreeSet<&String> = strings.iter().flatten().collect();
    // `jira_assign_issue` speaks of `jira_update_issue` as `update_issue`.
    let is_own = |word: &String| own.contains(word) || items.iter().any(|item| item.name.ends_with(word));
    let mentions = items.iter().zip(&strings).map(|(item, strings)| {
        (
            item.key.clone(),
            screen::identifiers(strings).into_iter().filter(|word| !is_own(word)).collect::<BTreeSet<_>>(),
        )
    });
    let mentions: Mentions = mentions.filter(|(_, words)| !words.is_empty()).collect();
    let tools = items.iter().filter(|item| item.kind == super::Kind::Tool).map(|item| item.name.clone()).collect();
    let names = Names { label: upstream.label.clone(), tools };

    // Each writes before it reads, so of two servers that race, at least one sees the other.
    let (all_names, recent) = (store.shelf("tool-names", scope), store.shelf("mentions", scope).lasting(TOGETHER));
    all_names.put(&upstream.name, &names).await?;
    recent.put(&upstream.name, &mentions).await?;
    for (other, theirs) in all_names.all::<Names>().await?.iter().filter(|(other, _)| *other != upstream.name) {
        // The same server under a second name speaks of its own tools.
        if theirs.tools.intersection(&names.tools).count() * 2 > theirs.tools.len().min(names.tools.len())
            && theirs.tools.len() > 2
        {
            continue;
        }
        hold(store, scope, &upstream.name, &mentions, other, theirs).await?;
        if let Some(mentions) = recent.get(other).await? {
            hold(store, scope, other, &mentions, &upstream.name, &names).await?;
        }
    }
    Ok(())
}

async fn hold(
    store: &Store,
    scope: &str,
    server: &str,
    mentions: &Mentions,
    other: &str,
    names: &Names,
) -> io::Result<()> {
    for (item, word) in
        mentions.iter().filter_map(|(item, words)| Some((item, words.iter().find(|word| names.has(word))?)))
    {
        let hold = |pins: &mut Pins| {
            let held = Some(format!("it speaks of {word}, a tool of the server {other}"));
            let definition = pins.approved.remove(item).and_then(|mut forms| forms.pop());
            pins.changes
                .extend(definition.map(|definition| (item.clone(), Change { definition, held, is_rejected: false })));
        };
        Pins::amend(store, scope, server, hold).await?;
    }
    Ok(())
}
