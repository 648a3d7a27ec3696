//! Checking and repairing are one pass, so they cannot disagree.

use serde_json::{Value, json};

use crate::walk::{child, each_schema};
use crate::{Flaw, Problem, Renames, Rules, keywords, names, root};

/// A schema that its rules accept. It allows all that the original did and perhaps more, so validate against the
/// original.
#[derive(Clone, Debug)]
pub struct Repaired {
    /// The schema to send.
    pub schema: Value,
    /// What was repaired. With none, the schema is unchanged.
    pub problems: Vec<Problem>,
    /// What to undo in a call's arguments.
    pub renames: Renames,
}

pub(crate) struct Findings {
    rules: Rules,
    problems: Vec<Problem>,
}

impl Findings {
    /// Notes a flaw if the rules refuse it, and says whether they do.
    pub(crate) fn refused(&mut self, flaw: Flaw, pointer: impl FnOnce() -> String) -> bool {
        let is_refused = self.rules.refuses(flaw);
        self.problems.extend(is_refused.then(|| Problem { flaw, pointer: pointer() }));
        is_refused
    }
}

impl Rules {
    /// What these rules refuse in a tool's input schema.
    pub fn problems(self, schema: &Value) -> Vec<Problem> {
        self.repair(schema.clone()).problems
    }

    /// Rewrites what these rules refuse in a tool's input schema.
    pub fn repair(self, mut schema: Value) -> Repaired {
        let mut findings = Findings { rules: self, problems: Vec::new() };
        if schema["type"] != "object" && findings.refused(Flaw::RootNotObject, String::new) {
            if !schema.is_object() {
                schema = json!({});
            }
            schema["type"] = "object".into();
        }
        if let Some(keyword) = root::COMBINATORS.into_iter().find(|keyword| schema.get(keyword).is_some())
            && findings.refused(Flaw::RootCombinator, || child("", keyword))
        {
            root::detach_references(&mut schema);
            root::flatten(&mut schema);
        }
        each_schema(&mut schema, &mut |inner, pointer| keywords::repair(inner, pointer, &mut findings));
        let renames = names::rename_arguments(&mut schema, &mut findings);
        Repaired { schema, problems: findings.problems, renames }
    }
}
