use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Json;

/// The two families of revisions, which cannot talk to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Era {
    /// Connections open with `initialize`, and servers send requests of their own.
    Legacy,
    /// Every request stands alone.
    Modern,
}

/// A published revision of the protocol. Later ones compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Revision {
    /// The first, with HTTP+SSE.
    V2024_11_05,
    /// Adds Streamable HTTP, batches and audio.
    V2025_03_26,
    /// Adds elicitation, structured results and resource links; removes batches.
    V2025_06_18,
    /// Adds URL elicitation and experimental tasks.
    V2025_11_25,
    /// Stateless.
    V2026_07_28,
}

impl Revision {
    /// Every revision, newest first.
    pub const ALL: [Revision; 5] =
        [Self::V2026_07_28, Self::V2025_11_25, Self::V2025_06_18, Self::V2025_03_26, Self::V2024_11_05];

    /// The newest revision of an era.
    pub const fn latest(era: Era) -> Revision {
        match era {
            Era::Legacy => Self::V2025_11_25,
            Era::Modern => Self::V2026_07_28,
        }
    }

    /// The revision with this date as its name.
    pub fn named(name: &str) -> Option<Revision> {
        Self::ALL.into_iter().find(|revision| revision.name() == name)
    }

    const fn quoted(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "\"2024-11-05\"",
            Self::V2025_03_26 => "\"2025-03-26\"",
            Self::V2025_06_18 => "\"2025-06-18\"",
            Self::V2025_11_25 => "\"2025-11-25\"",
            Self::V2026_07_28 => "\"2026-07-28\"",
        }
    }

    /// The date that names the revision.
    pub fn name(self) -> &'static str {
        &self.quoted()[1..=10]
    }

    /// The name, as a JSON string.
    pub const fn json(self) -> Json {
        Json::literal(self.quoted())
    }

    /// Every revision's name, as a JSON array.
    pub fn all_names() -> Json {
        Self::ALL.into_iter().map(Revision::json).collect()
    }

    /// The revision's family.
    pub fn era(self) -> Era {
        if self >= Self::V2026_07_28 { Era::Modern } else { Era::Legacy }
    }

    /// Whether the revision is stateless.
    pub fn is_modern(self) -> bool {
        self.era() == Era::Modern
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
