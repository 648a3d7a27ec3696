//! Keeping a call at its own operation, which is the one that the guard has allowed.
//!
//! Escaping is not enough: many servers and proxies undo it before they route.

use percent_encoding::percent_decode_str;
use reqwest::Method;
use wildmatch::WildMatch;

use crate::document::Document;
use crate::operation::Operation;

/// All that a description has, with those that are no tools.
pub struct Routes(Vec<Route>);

struct Route {
    method: Method,
    path: String,
    segments: Vec<WildMatch>,
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '\\']).filter(|segment| !segment.is_empty())
}

/// What lies around a template's variables.
fn literals(template: &str) -> impl Iterator<Item = &str> {
    template.split(['{', '}']).step_by(2)
}

impl Routes {
    pub fn of(document: &Document) -> Routes {
        let pattern = |segment| WildMatch::new(&literals(segment).collect::<Vec<_>>().join("?*"));
        let described = document.operations().into_iter().filter_map(|(_, described)| described.ok());
        let routes = described.map(|it| Route {
            method: it.method,
            path: it.path.to_owned(),
            segments: segments(it.path).map(pattern).collect(),
        });
        Routes(routes.collect())
    }

    /// Refuses a path, with its arguments filled in, that a server could take for another operation's.
    pub fn check(&self, own: &Operation, path: &str) -> Result<(), String> {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let given: Vec<_> = segments(&path).collect();
        if given.iter().any(|segment| matches!(*segment, "." | "..")) {
            return Err("an argument in the path must not be `.` or `..`, or hold them between slashes".to_owned());
        }
        let fits = |route: &&Route| {
            route.method == own.method
                && route.segments.len() == given.len()
                && route.segments.iter().zip(&given).all(|(pattern, segment)| pattern.matches(segment))
        };
        // Of several paths that fit, the most literal one is meant.
        let weight = |route: &&Route| {
            (segments(&route.path).flat_map(literals).map(str::len).sum::<usize>(), route.path == own.path)
        };
        match self.0.iter().filter(fits).max_by_key(weight).filter(|route| route.path != own.path) {
            Some(Route { method, path, .. }) => {
                Err(format!("the arguments in the path lead to another operation, {method} {path}"))
            }
            None => Ok(()),
        }
    }
}
