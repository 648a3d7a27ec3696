use std::collections::HashSet;

use crate::{Caller, Error, Json, Object, Provider, Request};

/// A whole list.
pub struct Listing {
    /// The entries of all pages.
    pub entries: Vec<Json>,
    /// The shortest `ttlMs` of any page, if they all had one.
    pub ttl_ms: Option<u64>,
}

/// Calls a list method until it has no more pages. `member` names the array in its result.
pub async fn list_all(
    provider: &dyn Provider,
    method: &'static str,
    member: &str,
    caller: &Caller,
    most: usize,
) -> Result<Listing, Error> {
    let (mut listing, mut cursor, mut seen) =
        (Listing { entries: Vec::new(), ttl_ms: Some(u64::MAX) }, None, HashSet::new());
    loop {
        let page = provider.call(Request::new(method, Object::new().with_some("cursor", cursor)), caller).await?;
        listing.entries.extend(page.get(member).and_then(Json::as_array).unwrap_or_default());
        listing.ttl_ms = listing.ttl_ms.min(page.get("ttlMs").and_then(Json::as_u64));
        if listing.entries.len().max(seen.len()) > most {
            return Err(Error::internal(format!(
                "{method} has more than {most} entries, which is the limit (maxToolsPerServer)"
            )));
        }
        cursor = page.get("nextCursor").filter(|cursor| !cursor.is_null()).cloned();
        match &cursor {
            None => return Ok(listing),
            Some(next) if seen.insert(next.clone()) => {}
            // Some servers mark the last page with an empty cursor, which then leads back to the first.
            Some(next) if next.text() == "\"\"" => {
                let mut unique = HashSet::new();
                listing.entries.retain(|entry| unique.insert(entry.clone()));
                return Ok(listing);
            }
            Some(next) => {
                return Err(Error::internal(format!("{method} never ends: the server repeats the cursor {next}")));
            }
        }
    }
}

/// Answers a list request with a list that has one page, so that no cursor can be right.
pub fn only_page(request: &Request, page: Object) -> Result<Object, Error> {
    match request.params.str("cursor").filter(|cursor| !cursor.is_empty()) {
        Some(_) => Err(Error::invalid_params("this list has one page; ask for it without a cursor")),
        None => Ok(page),
    }
}
