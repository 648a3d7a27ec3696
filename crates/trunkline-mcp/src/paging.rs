use std::collections::HashSet;

use crate::{Caller, Error, Json, Object, Provider, Request};

/// Calls a list method until it has no more pages. `member` names the array in its result.
pub async fn list_all(
    provider: &dyn Provider,
    method: &'static str,
    member: &str,
    caller: &Caller,
    most: usize,
) -> Result<Vec<Json>, Error> {
    let (mut entries, mut cursor, mut seen) = (Vec::new(), None, HashSet::new());
    loop {
        let page = provider.call(Request::new(method, Object::new().with_some("cursor", cursor)), caller).await?;
        entries.extend(page.get(member).and_then(Json::as_array).unwrap_or_default());
        if entries.len().max(seen.len()) > most {
            return Err(Error::internal(format!(
                "{method} has more than {most} entries, which is the limit (maxToolsPerServer)"
            )));
        }
        cursor = page.get("nextCursor").filter(|cursor| !cursor.is_null()).cloned();
        match &cursor {
            None => return Ok(entries),
            Some(next) if seen.insert(next.clone()) => {}
            // Some servers mark the last page with an empty cursor, which then leads back to the first.
            Some(next) if next.text() == "\"\"" => {
                let mut unique = HashSet::new();
                entries.retain(|entry| unique.insert(entry.clone()));
                return Ok(entries);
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
