use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Context, Failure, Provided, Question};
use crate::{Error, Json, Object, Outcome, object};

/// One round of a handler that asks by returning, and is run again with the answers. Nothing is held between rounds,
/// so the next one may reach another replica; see [`Server::secret`](super::Server::secret).
///
/// ```
/// use trunkline_mcp::{Failure, Question, Round, tool};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Consent {
///     agreed: bool,
/// }
///
/// /// Book a trip at today's price.
/// #[tool]
/// async fn book(round: Round) -> Result<String, Failure> {
///     let price = round.kept::<u32>().unwrap_or(420);
///     let question = Question::form::<Consent>(format!("Book for {price} euros?"));
///     let Some(answer) = round.answer("consent", &question) else {
///         return Err(round.again().ask("consent", &question).keep(&price).into());
///     };
///     Ok(match answer.accepted() {
///         Some(Consent { agreed: true }) => format!("Booked for {price} euros."),
///         _ => "Not booked.".to_owned(),
///     })
/// }
/// ```
pub struct Round(Context);

impl Provided for Round {
    fn provide(context: &Context) -> Result<Round, Failure> {
        Ok(Round(context.clone()))
    }
}

impl Round {
    /// The client's answer to the question that was asked under `key`, if it gave one that fits.
    pub fn answer<T>(&self, key: &str, question: &Question<T>) -> Option<T> {
        question.read(&self.0.request().params.at(&["inputResponses", key])?.as_object()?).ok()
    }

    /// What the last round kept. It has been checked to be unchanged, under ten minutes old, and from the same
    /// caller's same request; within that, a client can send it more than once.
    pub fn kept<T: DeserializeOwned>(&self) -> Option<T> {
        self.0.kept.as_ref()?.parse().ok()
    }

    /// Begins the result that asks for another round.
    pub fn again(&self) -> NeedInput {
        NeedInput { context: self.0.clone(), questions: Ok(Object::new()), kept: Ok(Json::NULL) }
    }
}

/// Questions for the next [`Round`]. Return it as the handler's [`Failure`].
#[must_use]
pub struct NeedInput {
    context: Context,
    questions: Outcome,
    kept: Result<Json, Error>,
}

impl NeedInput {
    /// Asks a question under `key`.
    pub fn ask<T>(mut self, key: impl Into<String>, question: &Question<T>) -> NeedInput {
        self.questions = self.questions.and_then(|questions| {
            let request = question.request()?;
            self.context.caller().capabilities().admit(request)?;
            Ok(questions.with(key.into(), request))
        });
        self
    }

    /// Keeps a value for the next round. The client carries it, and can neither read nor change it.
    pub fn keep(self, value: &impl Serialize) -> NeedInput {
        NeedInput { kept: Json::of(value).map_err(Error::internal), ..self }
    }

    pub(super) fn into_result(self) -> Outcome {
        let NeedInput { context, questions, kept } = self;
        let state = context.server.seal().close_state(&kept?, context.request(), context.caller());
        let result = object! { "resultType" => "input_required", "requestState" => state };
        Ok(result.with_some("inputRequests", Some(questions?).filter(|questions| !questions.is_empty())))
    }
}
