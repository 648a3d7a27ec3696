//! What each provider refuses in an input schema.

use std::fmt;

/// Something that MCP or JSON Schema tolerates and some provider or app does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Flaw {
    /// The root does not say `"type": "object"`.
    RootNotObject,
    /// The root has `oneOf`, `anyOf`, `allOf`, `enum`, `not` or `$ref`.
    RootCombinator,
    /// An argument's name is outside `[A-Za-z0-9_.-]{1,64}`.
    ArgumentName,
    /// An array has no `items`.
    ArrayWithoutItems,
    /// An object has no `properties`.
    ObjectWithoutProperties,
    /// A string has a `format` that OpenAI does not know.
    UnknownFormat,
    /// A keyword has a value that draft 2020-12 does not allow, such as the forms of older drafts.
    InvalidKeyword,
    /// The schema names its draft with `$schema`.
    NamedDraft,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Flaw::RootNotObject => "the root must say \"type\": \"object\"",
            Flaw::RootCombinator => "the root must list its properties, without oneOf, anyOf, allOf, enum, not or $ref",
            Flaw::ArgumentName => "an argument's name must be 1 to 64 letters, digits, `_`, `.` or `-`",
            Flaw::ArrayWithoutItems => "an array must have `items`",
            Flaw::ObjectWithoutProperties => "an object must have `properties`",
            Flaw::UnknownFormat => "this string format is not supported; say it in the description",
            Flaw::InvalidKeyword => "this keyword's value is not valid in JSON Schema 2020-12",
            Flaw::NamedDraft => "`$schema` is not accepted",
        })
    }
}

/// A flaw and its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// What is wrong.
    pub flaw: Flaw,
    /// Where, as a JSON pointer. It is empty for the root.
    pub pointer: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.pointer.is_empty() { self.flaw.fmt(f) } else { write!(f, "{}: {}", self.pointer, self.flaw) }
    }
}

/// The flaws that one provider or app refuses. See [`Rules::problems`] and [`Rules::repair`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rules(u16);

impl Rules {
    /// Refuses nothing.
    pub const NONE: Rules = Rules(0);
    const COMMON: Rules = Rules::NONE.and(Flaw::RootNotObject).and(Flaw::InvalidKeyword);
    /// Both of OpenAI's APIs, with `strict` off.
    pub const OPENAI: Rules = Rules::COMMON
        .and(Flaw::RootCombinator)
        .and(Flaw::ArrayWithoutItems)
        .and(Flaw::ObjectWithoutProperties)
        .and(Flaw::UnknownFormat);
    /// Anthropic's Messages API, with `strict` off.
    pub const ANTHROPIC: Rules = Rules::COMMON.and(Flaw::RootCombinator).and(Flaw::ArgumentName);
    /// Both of Gemini's APIs, given JSON Schema.
    pub const GEMINI: Rules = Rules::COMMON.and(Flaw::NamedDraft);
    /// For an app that hands schemas to whichever provider the person chose. It leaves `$schema`, formats and open
    /// objects to the app, since they are so common that no app could work without handling them.
    pub const ANY_MODEL: Rules = Rules::ANTHROPIC.and(Flaw::ArrayWithoutItems);

    /// These rules, refusing one more flaw.
    pub const fn and(self, flaw: Flaw) -> Rules {
        Rules(self.0 | 1 << flaw as u16)
    }

    /// Whether a schema with this flaw is refused.
    pub const fn refuses(self, flaw: Flaw) -> bool {
        self.0 & 1 << flaw as u16 != 0
    }
}
