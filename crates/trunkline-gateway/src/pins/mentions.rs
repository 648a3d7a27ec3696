//! At first sight, a definition that speaks of another server's tools is held: it may be steering their use.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Change, Item, Kind, Pins, items, prose, screen};
use crate::Store;
use crate::upstream::Upstream;
use crate::upstream::catalog::Catalog;

/// Servers first seen within this time of each other count as seen together, in whichever order they answered.
const TOGETHER: Duration = Duration::from_secs(120);

/// For each of a server's items, the names that it uses and the server does not define, with spaces between.
type Mentions = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
struct Names {
    prefix: String,
    tools: HashSet<String>,
    pinned: Timestamp,
}

impl Names {
    fn keys(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(String::as_str).chain(["__"])
    }

    fn has(&self, word: &str) -> bool {
        self.tools.contains(word) || word.contains(&self.prefix)
    }

    /// The same server under a second name speaks of its own tools.
    fn is_twin_of(&self, other: &Names) -> bool {
        let shared = self.tools.intersection(&other.tools).count();
        shared * 2 > self.tools.len().min(other.tools.len()) && self.tools.len() > 2
    }
}

/// The servers of each scope, as far as this process has read them, so that each is read from the store just once.
#[derive(Default)]
pub struct Neighbours(tokio::sync::Mutex<HashMap<String, Scope>>);

#[derive(Default)]
struct Scope {
    /// How many of the scope's arrivals have been read.
    arrivals: usize,
    servers: HashMap<String, Neighbour>,
    /// By [`Names::keys`] and by [`keys_in`], the servers that have them.
    owners: HashMap<String, Vec<String>>,
    speakers: HashMap<String, Vec<String>>,
}

impl Scope {
    fn add(&mut self, name: String, server: Neighbour) {
        server.names.keys().for_each(|key| self.owners.entry(key.to_owned()).or_default().push(name.clone()));
        for key in keys_in(&server.mentions) {
            self.speakers.entry(key.to_owned()).or_default().push(name.clone());
        }
        self.servers.insert(name, server);
    }

    /// The servers that one may speak of, or be spoken of by.
    fn related(&self, names: &Names, mentions: &Mentions) -> BTreeSet<&String> {
        let owners = keys_in(mentions).into_iter().filter_map(|key| self.owners.get(key));
        owners.chain(names.keys().filter_map(|key| self.speakers.get(key))).flatten().collect()
    }
}

/// The words, and `__` for any that may have a server's prefix.
fn keys_in(mentions: &Mentions) -> HashSet<&str> {
    let words = mentions.values().flat_map(|words| words.split(' '));
    words.flat_map(|word| [word].into_iter().chain(word.contains("__").then_some("__"))).collect()
}

struct Neighbour {
    names: Names,
    mentions: Mentions,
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

impl Neighbours {
    /// Checks a newly pinned server against the others, and those that were pinned just before against it.
    pub async fn hold_mentions(&self, store: &Store, upstream: &Upstream, catalog: &Catalog) -> io::Result<()> {
        let (Upstream { scope, name, label, .. }, items) = (upstream, items(catalog));
        let tools = items.iter().filter(|item| item.kind == Kind::Tool).map(|item| item.name.clone()).collect();
        let (names, mentions) =
            (Names { prefix: format!("{label}__"), tools, pinned: Timestamp::now() }, mentions_in(&items));
        let mut scopes = self.0.lock().await;
        let known = scopes.entry(scope.clone()).or_default();

        // Each writes before it reads, so of two processes that race, at least one sees the other.
        let (all_names, recent) = (store.shelf("tool-names", scope), store.shelf("mentions", scope).lasting(TOGETHER));
        all_names.put(name, &names).await?;
        recent.put(name, &mentions).await?;
        let arrive = |arrivals: &mut Vec<String>| {
            arrivals.push(name.clone());
            arrivals.get(known.arrivals..).unwrap_or_default().to_vec()
        };
        for arrival in store.shelf("arrivals", scope).update("", arrive).await? {
            if let Some(names) = all_names.get(&arrival).await? {
                let mentions = recent.get(&arrival).await?.unwrap_or_default();
                known.add(arrival, Neighbour { names, mentions });
            }
            known.arrivals += 1;
        }

        for other_name in known.related(&names, &mentions).into_iter().filter(|other| *other != name) {
            let other = &known.servers[other_name];
            let of_other = reasons(&mentions, other_name, &other.names);
            let of_newcomer = if other.names.pinned + TOGETHER > names.pinned {
                reasons(&other.mentions, name, &names)
            } else {
                Vec::new()
            };
            for (speaker, reasons) in [(name, of_other), (other_name, of_newcomer)] {
                if !reasons.is_empty() && !other.names.is_twin_of(&names) {
                    Pins::amend(store, scope, speaker, |pins| hold(pins, &reasons)).await?;
                }
            }
        }
        Ok(())
    }
}

/// Each item that speaks of the tools of `owner`, and why it is held.
fn reasons<'a>(mentions: &'a Mentions, owner: &str, names: &Names) -> Vec<(&'a String, String)> {
    let reason = |(item, words): (&'a String, &String)| {
        let word = words.split(' ').find(|word| names.has(word))?;
        Some((item, format!("it speaks of {word}, a tool of the server {owner}")))
    };
    mentions.iter().filter_map(reason).collect()
}

fn hold(pins: &mut Pins, reasons: &[(&String, String)]) {
    for &(item, ref reason) in reasons {
        let definition = pins.approved.remove(item).and_then(|mut forms| forms.pop());
        pins.changes.extend(definition.map(|it| (item.clone(), Change::new(it, Some(reason.clone())))));
    }
}
