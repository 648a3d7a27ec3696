use std::any::Any;
use std::fmt::{self, Display};

use trunkline_protocol::code;

use super::NeedInput;
use crate::{Error, Object, Outcome, error_result};

/// Why a handler gave no answer. From a tool it becomes a result that the model reads and can act on; from a
/// resource or prompt, a JSON-RPC error.
///
/// Any error converts into one with `?`.
///
/// ```
/// # use trunkline_mcp::Failure;
/// let failure = Failure::new("Order 17 was not refunded")
///     .because("it was delivered 45 days ago")
///     .try_instead("offer store credit");
/// assert_eq!(failure.text(), "Order 17 was not refunded: it was delivered 45 days ago. Try: offer store credit");
/// ```
pub struct Failure(Box<Cause>);

enum Cause {
    Told { text: String, code: i64 },
    Protocol(Error),
    NeedsInput(Object),
}

impl Failure {
    /// Says what happened.
    pub fn new(what: impl Display) -> Failure {
        Failure(Box::new(Cause::Told { text: format!("{what:#}"), code: code::INTERNAL_ERROR }))
    }

    /// Says what is wrong with the arguments.
    pub fn invalid(what: impl Display) -> Failure {
        Failure(Box::new(Cause::Told { text: what.to_string(), code: code::INVALID_PARAMS }))
    }

    /// A failure that is a JSON-RPC error even from a tool, so that the model does not see it.
    pub fn protocol(error: Error) -> Failure {
        Failure(Box::new(Cause::Protocol(error)))
    }

    /// Says why.
    pub fn because(self, why: impl Display) -> Failure {
        self.append(": ", why)
    }

    /// Says what to try.
    pub fn try_instead(self, advice: impl Display) -> Failure {
        self.append(". Try: ", advice)
    }

    fn append(mut self, joint: &str, more: impl Display) -> Failure {
        if let Cause::Told { text, .. } = &mut *self.0 {
            *text = format!("{}{joint}{more:#}", text.trim_end_matches('.'));
        }
        self
    }

    /// All that it says.
    pub fn text(&self) -> String {
        match &*self.0 {
            Cause::Told { text, .. } => text.clone(),
            Cause::Protocol(error) => error.to_string(),
            Cause::NeedsInput(_) => "more input is needed".to_owned(),
        }
    }

    pub(super) fn into_outcome(self, is_tool: bool) -> Outcome {
        match *self.0 {
            Cause::Told { text, .. } if is_tool => Ok(error_result(text)),
            Cause::Told { text, code } => Err(Error::new(code, text)),
            Cause::Protocol(error) => Err(error),
            Cause::NeedsInput(result) => Ok(result),
        }
    }
}

impl<E: Display + 'static> From<E> for Failure {
    fn from(error: E) -> Failure {
        match (&error as &dyn Any).downcast_ref::<Error>() {
            // The client, not the model, can act on these.
            Some(error) if matches!(error.code(), code::MISSING_CAPABILITY | code::RESOURCE_NOT_FOUND) => {
                Failure::protocol(error.clone())
            }
            _ => Failure::new(error),
        }
    }
}

impl From<NeedInput> for Failure {
    fn from(need: NeedInput) -> Failure {
        need.into_result().map_or_else(Failure::protocol, |result| Failure(Box::new(Cause::NeedsInput(result))))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text())
    }
}
