//! A server's definitions as the person first saw or last approved them.
//!
//! Prose that they have not approved never reaches a model: [`Pins::apply`] is the only way from the catalog of a
//! server that is not trusted to what is served.

mod difference;
mod kind;
mod mentions;
mod prose;
mod screen;

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use serde::{Deserialize, Serialize};
use trunkline_mcp::{Json, object, sha256};

pub use self::kind::Kind;
pub use self::mentions::Neighbours;
use crate::Store;
use crate::upstream::catalog::{Catalog, Context};

/// Resources come and go by the thousand, and only so many wait for review.
const MOST_CHANGES: usize = 20_000;

/// All that is pinned for one server. Items are keyed as `tool NAME`, `resource URI` and so on.
#[derive(Default, Serialize, Deserialize)]
pub struct Pins {
    /// Where the server was first seen.
    first: Option<Context>,
    /// Hashes of every folder and kind of client for which it has been seen.
    contexts: BTreeSet<String>,
    /// Each item's approved forms, newest last. Clients that differ may be given different ones.
    approved: BTreeMap<String, Vec<Json>>,
    pub changes: BTreeMap<String, Change>,
    /// The items that only one account has been sent, and that account. Their words may be its own data.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    private: BTreeMap<String, String>,
}

/// How a catalog came to be seen.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    /// `None` for a stored catalog.
    pub context: Option<&'a Context>,
    /// Whose login fetched it, where logins can differ.
    pub account: Option<&'a str>,
    /// The server is known to be the one that was pinned, so what differs is only meant for this kind of client.
    pub is_variant: bool,
}

/// A definition that waits for review.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub definition: Json,
    /// Why it is withheld altogether, if it is.
    pub held: Option<String>,
    pub is_rejected: bool,
    /// The hash of the folder and kind of client that last saw it live.
    #[serde(default)]
    seen_in: Option<String>,
}

impl Change {
    fn new(definition: Json, held: Option<String>) -> Change {
        Change { definition, held, is_rejected: false, seen_in: None }
    }
}

/// A change as the person is shown it. Approving names the exact definition, so a later one cannot slip in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approvable {
    pub item: String,
    pub digest: String,
    pub difference: String,
}

/// A catalog with the pins applied.
#[derive(Default)]
pub struct Reviewed {
    pub catalog: Catalog,
    /// By tool: those that are served in their approved words, and those that are not served.
    pub changed: BTreeMap<String, Approvable>,
    pub withheld: BTreeSet<String>,
    /// Whether anything waits for the person.
    pub is_waiting: bool,
}

impl Approvable {
    fn new(item: &str, before: Option<&Json>, after: &Json) -> Approvable {
        Approvable {
            item: item.to_owned(),
            digest: sha256(after.text()),
            difference: difference::difference(before, after),
        }
    }

    /// Whether a catalog has this very definition.
    pub fn is_in(&self, catalog: &Catalog) -> bool {
        items(catalog).iter().any(|item| item.key == self.item && sha256(item.pinned.text()) == self.digest)
    }
}

struct Item {
    kind: Kind,
    name: String,
    key: String,
    /// What is pinned, and what is served once that is approved.
    pinned: Json,
    entry: Json,
}

fn items(catalog: &Catalog) -> Vec<Item> {
    let instructions: Vec<Json> =
        catalog.discovery.get("instructions").map(|text| object! { "text" => text }.into()).into_iter().collect();
    let lists =
        [&instructions, &catalog.tools, &catalog.prompts, &catalog.resources, &catalog.templates, &catalog.skills];
    let kinds = [Kind::Instructions, Kind::Tool, Kind::Prompt, Kind::Resource, Kind::Template, Kind::Skill];
    let mut seen = BTreeSet::new();
    let all = kinds
        .into_iter()
        .zip(lists)
        .flat_map(|(kind, list)| list.iter().map(move |entry| (kind, entry)))
        .filter_map(|(kind, entry)| {
            let mut fields = entry.as_object()?;
            let name = if kind == Kind::Instructions { String::new() } else { fields.str(kind.key())?.into_owned() };
            // These follow the data, and say nothing in words.
            let volatile: &[&str] = match kind {
                Kind::Resource => &["size", "annotations"],
                Kind::Skill => &["resources"],
                _ => &[],
            };
            let is_data =
                |value: &Json| kind == Kind::Skill || !prose::strings(value).iter().any(|text| prose::is_wordy(text));
            volatile.iter().for_each(|name| drop(fields.get(name).is_some_and(is_data).then(|| fields.remove(name))));
            let pinned = if volatile.is_empty() { entry.clone() } else { fields.into() };
            Some(Item {
                kind,
                key: format!("{} {name}", kind.name()).trim_end().to_owned(),
                name,
                pinned,
                entry: entry.clone(),
            })
        });
    all.filter(|item| seen.insert(item.key.clone())).collect()
}

impl Pins {
    fn is_approved(&self, item: &Item) -> bool {
        self.approved.get(&item.key).is_some_and(|forms| {
            forms.contains(&item.pinned) || forms.iter().any(|form| form.means_the_same(&item.pinned))
        })
    }

    pub fn is_first_sight(&self) -> bool {
        self.first.is_none()
    }

    /// Where to look again, if this catalog differs from the pins and comes from a folder or client that is new.
    pub fn reason_to_compare(&self, catalog: &Catalog, context: &Context) -> Option<&Context> {
        self.first.as_ref().filter(|_| !self.contexts.contains(&context.hash()) && !self.is_unchanged(catalog))
    }

    /// Whether a catalog has nothing that is new to these pins. Resources come and go, and do not count.
    pub fn is_unchanged(&self, catalog: &Catalog) -> bool {
        let was_held = |item: &Item| {
            self.changes.get(&item.key).is_some_and(|change| change.held.is_some() && change.definition == item.pinned)
        };
        items(catalog).iter().all(|item| item.kind == Kind::Resource || self.is_approved(item) || was_held(item))
    }

    /// Notes what is new or changed, and gives what may be served.
    pub fn apply(&mut self, catalog: &Catalog, Sighting { context, account, is_variant }: Sighting<'_>) -> Reviewed {
        let is_first = (self.is_first_sight() && context.is_some()) || is_variant;
        self.first = self.first.take().or(context.cloned());
        let (seen_in, items) = (context.map(Context::hash), items(catalog));
        if let Some(seen_in) = &seen_in {
            self.contexts.insert(seen_in.clone());
            self.forget_reverted(&items, seen_in);
        }
        let mut reviewed = Reviewed::default();
        reviewed.catalog.discovery = catalog.discovery.clone();
        reviewed.catalog.discovery.remove("instructions");
        for item in items {
            let entry = self.review(&item, is_first, account, &mut reviewed);
            let change = self.changes.get_mut(&item.key).filter(|change| change.definition == item.pinned);
            if let Some(change) = change.filter(|_| seen_in.is_some()) {
                change.seen_in.clone_from(&seen_in);
            }
            let Some(entry) = entry else { continue };
            let served = &mut reviewed.catalog;
            match item.kind {
                Kind::Instructions => served.discovery.set("instructions", entry.at(&["text"]).unwrap_or(Json::NULL)),
                Kind::Tool => served.tools.push(entry),
                Kind::Prompt => served.prompts.push(entry),
                Kind::Resource => served.resources.push(entry),
                Kind::Template => served.templates.push(entry),
                Kind::Skill => served.skills.push(entry),
            }
        }
        reviewed
    }

    /// Drops the changes that the server has taken back. Only where one was seen does its absence say so, and a
    /// rejection or a hold is kept in case the definition returns.
    fn forget_reverted(&mut self, items: &[Item], seen_in: &str) {
        if self.changes.is_empty() {
            return;
        }
        let unapproved: BTreeSet<&String> =
            items.iter().filter(|item| !self.is_approved(item)).map(|item| &item.key).collect();
        self.changes.retain(|key, change| {
            change.is_rejected
                || change.held.is_some()
                || change.seen_in.as_deref() != Some(seen_in)
                || unapproved.contains(key)
        });
    }

    fn review(&mut self, item: &Item, is_first: bool, account: Option<&str>, reviewed: &mut Reviewed) -> Option<Json> {
        let is_anothers = self.private.get(&item.key).zip(account).is_some_and(|(owner, account)| owner != account);
        if self.is_approved(item) {
            if is_anothers && self.approved[&item.key].last().is_some_and(|form| form.means_the_same(&item.pinned)) {
                self.private.remove(&item.key);
            }
            return Some(item.entry.clone());
        }
        let known =
            self.changes.get(&item.key).filter(|change| change.definition.means_the_same(&item.pinned)).cloned();
        let held = || screen::suspicion(&prose::strings(&item.pinned)).filter(|_| is_first).map(str::to_owned);
        let is_new_to_review = known.is_none();
        let mut change = known.unwrap_or_else(|| Change::new(item.pinned.clone(), held()));
        if is_first && is_new_to_review && change.held.is_none() {
            if let Some(account) = account.filter(|_| self.is_new(&item.key)) {
                self.private.insert(item.key.clone(), account.to_owned());
            }
            self.approved.entry(item.key.clone()).or_default().insert(0, item.pinned.clone());
            return Some(item.entry.clone());
        }
        let before = self.approved.get(&item.key).and_then(|forms| forms.last().cloned()).filter(|_| !is_anothers);
        let approved = before.as_ref().and_then(Json::as_object);
        if approved.is_none() && matches!(item.kind, Kind::Tool | Kind::Prompt) && item.name.len() > 64 {
            change.held.get_or_insert_with(|| "its name is long enough to carry an order".to_owned());
        }
        let is_served = change.held.is_none() && !(change.is_rejected && item.kind == Kind::Tool);
        let served = item
            .entry
            .as_object()
            .filter(|_| is_served)
            .and_then(|live| prose::without_new_prose(item.kind, &live, approved.as_ref()));
        let served = served.map(Json::from);
        if item.kind != Kind::Tool && served.as_ref().is_some_and(|served| served.means_the_same(&item.entry)) {
            return served;
        }
        reviewed.is_waiting = true;
        let approvable =
            (item.kind == Kind::Tool).then(|| Approvable::new(&item.key, before.as_ref(), &change.definition));
        if self.changes.len() < MOST_CHANGES || item.kind == Kind::Tool {
            self.changes.insert(item.key.clone(), change);
        }
        match item.kind {
            Kind::Tool if served.is_none() => drop(reviewed.withheld.insert(item.name.clone())),
            Kind::Tool => reviewed.changed.extend(approvable.map(|change| (item.name.clone(), change))),
            _ => {}
        }
        served
    }

    pub fn approvable(&self, item: &str) -> Option<Approvable> {
        let before = self.approved.get(item).and_then(|forms| forms.last());
        Some(Approvable::new(item, before, &self.changes.get(item)?.definition))
    }

    /// The form of an item that was approved last.
    pub fn approved_form(&self, item: &str) -> Option<&Json> {
        self.approved.get(item)?.last()
    }

    pub fn is_new(&self, item: &str) -> bool {
        !self.approved.contains_key(item)
    }

    /// The server's own names of all tools that have been seen.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.approved.keys().chain(self.changes.keys()).filter_map(|item| item.strip_prefix("tool "))
    }

    /// Approves an item's change, if it is still the one with this digest.
    pub fn approve(&mut self, item: &str, digest: &str) -> bool {
        let is_shown = self.changes.get(item).is_some_and(|change| sha256(change.definition.text()) == digest);
        let Some(change) = is_shown.then(|| self.changes.remove(item)).flatten() else { return false };
        let forms = self.approved.entry(item.to_owned()).or_default();
        forms.drain(..forms.len().saturating_sub(15));
        forms.push(change.definition);
        self.private.remove(item);
        true
    }

    pub async fn load(store: &Store, scope: &str, server: &str) -> io::Result<Pins> {
        Ok(store.shelf("pins", scope).get(server).await?.unwrap_or_default())
    }

    pub async fn update<R>(
        store: &Store,
        scope: &str,
        server: &str,
        change: impl FnMut(&mut Pins) -> R,
    ) -> io::Result<R> {
        store.shelf("pins", scope).update(server, change).await
    }

    /// Like [`Pins::update`], for a verdict: gateways that are running hear of it.
    pub async fn amend<R>(
        store: &Store,
        scope: &str,
        server: &str,
        change: impl FnMut(&mut Pins) -> R,
    ) -> io::Result<R> {
        let returned = Pins::update(store, scope, server, change).await?;
        store.shelf("verdicts", scope).update(server, |count: &mut u64| *count += 1).await?;
        Ok(returned)
    }

    /// Rises with each verdict on a server's definitions. It is cheap to poll, which the pins are not.
    pub async fn verdicts(store: &Store, scope: &str, server: &str) -> io::Result<u64> {
        Ok(store.shelf("verdicts", scope).get(server).await?.unwrap_or_default())
    }
}
