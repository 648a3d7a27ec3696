//! Typed views of the protocol's payloads. Members that a view has no field for are kept in its `extra`.

mod content;
mod definitions;
mod events;
mod questions;

pub use content::{Content, PromptMessage, PromptResult, ResourceBody, ResourceContents, Role, ToolResult};
pub use definitions::{
    Implementation, Prompt, PromptArgument, Resource, ResourceTemplate, Skill, SkillFile, Tool, ToolAnnotations,
};
pub use events::{Event, Filter, Level, LogMessage, Progress};
pub use questions::{Elicitation, Elicited, Root, Sampled, Sampling, SamplingMessage};

/// Members without a field of their own, such as `_meta`, `icons` and those of later revisions.
pub type Extra = serde_json::Map<String, serde_json::Value>;
