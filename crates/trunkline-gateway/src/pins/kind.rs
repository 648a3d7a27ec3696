//! The kinds of definition that are pinned.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Instructions,
    Tool,
    Prompt,
    Resource,
    Template,
    Skill,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["instructions", "tool", "prompt", "resource", "template", "skill"][self as usize]
    }

    /// The member that identifies an entry.
    pub(super) fn key(self) -> &'static str {
        ["", "name", "name", "uri", "uriTemplate", "uri"][self as usize]
    }
}
