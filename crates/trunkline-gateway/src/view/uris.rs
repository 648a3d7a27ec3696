//! Whose a URI is. URIs stay as they are, unless two servers claim one: then the later server's has its name put in
//! after the scheme, as in `ui://weather/chart`.

use trunkline_mcp::Object;

use super::View;

/// A URI as its server knows it.
pub struct Located {
    pub server: usize,
    pub uri: String,
    pub is_aliased: bool,
}

/// The scheme with its `:` and `//`, and the rest.
fn split(uri: &str) -> (&str, &str) {
    let scheme = uri.find(':').map_or(0, |colon| colon + 1);
    uri.split_at(scheme + if uri[scheme..].starts_with("//") { 2 } else { 0 })
}

impl View {
    fn owner(&self, uri: &str) -> Option<usize> {
        self.owners
            .get(uri)
            .copied()
            .or_else(|| self.seniority.iter().copied().find(|server| self.servers[*server].offer.has_template_for(uri)))
    }

    pub fn lists(&self, uri: &str) -> bool {
        self.owners.contains_key(uri)
    }

    fn claims(&self, server: usize, uri: &str) -> bool {
        let offer = &self.servers[server].offer;
        offer.uris.contains(uri) || offer.has_template_for(uri)
    }

    /// Whether `server` claims a URI that would lead to another.
    pub fn is_contested(&self, server: usize, uri: &str) -> bool {
        self.owner(uri).is_some_and(|owner| owner != server) && self.claims(server, uri)
    }

    pub fn alias(&self, server: usize, uri: &str) -> String {
        let (scheme, rest) = split(uri);
        format!("{scheme}{}/{rest}", self.servers[server].instance.upstream.label)
    }

    /// One of a server's URIs as clients know it.
    pub fn outward(&self, server: usize, uri: &str) -> String {
        if self.is_contested(server, uri) { self.alias(server, uri) } else { uri.to_owned() }
    }

    pub fn alias_member(&self, server: usize, entry: &mut Object, key: &'static str) {
        if let Some(alias) = entry.str(key).map(|uri| self.alias(server, &uri)) {
            entry.set(key, alias);
        }
    }

    /// The server that lists a URI, or has a template for it, or has files below it.
    pub fn locate(&self, uri: &str) -> Option<Located> {
        let plain = |server| Located { server, uri: uri.to_owned(), is_aliased: false };
        let unaliased = || {
            let (scheme, rest) = split(uri);
            let (label, rest) = rest.split_once('/')?;
            let server = self.servers.iter().position(|served| served.instance.upstream.label == label)?;
            let uri = format!("{scheme}{rest}");
            let is_in_skill = self.servers[server]
                .offer
                .skills
                .iter()
                .any(|(skill, _)| uri.starts_with(skill.trim_end_matches("/SKILL.md")));
            (is_in_skill || self.is_contested(server, &uri)).then_some(Located { server, uri, is_aliased: true })
        };
        let holder = || {
            let folder = format!("{}/", uri.trim_end_matches('/'));
            self.servers.iter().position(|served| served.offer.uris.iter().any(|file| file.starts_with(&folder)))
        };
        self.owners
            .get(uri)
            .copied()
            .map(plain)
            .or_else(unaliased)
            .or_else(|| self.owner(uri).or_else(holder).map(plain))
    }

    /// For a URI that no catalog mentions: the only server with resources, or the only one that uses its scheme.
    pub fn guess(&self, uri: &str) -> Option<usize> {
        let only = |fits: &dyn Fn(&super::Offer) -> bool| {
            let mut servers = self.servers.iter().enumerate().filter(|(_, served)| fits(&served.offer));
            servers.next().filter(|_| servers.next().is_none()).map(|(server, _)| server)
        };
        let uses_scheme = |known: &String| split(known).0 == split(uri).0;
        only(&|offer| offer.capabilities.has(&["resources"])).or_else(|| {
            only(&|offer| {
                offer.uris.iter().chain(offer.templates.iter().map(|(template, _)| template)).any(uses_scheme)
            })
        })
    }
}
