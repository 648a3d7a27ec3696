//! The one way to a tool, a prompt or a resource.
//!
//! A call takes these steps: configured arguments, the schema, before-hooks, policy, secret and flow checks,
//! approval, the server, after-hooks, the audit.

pub mod approval;
pub mod arguments;
mod consent;
mod decision;
pub mod flow;
pub mod grants;
mod hooks;
pub mod labels;
pub mod policy;
mod rates;
mod results;
mod round;
pub mod schema;
pub mod subject;

use std::sync::Arc;

use serde_json::Value;
use trunkline_mcp::protocol::adapt;
use trunkline_mcp::{Caller, Error, Json, Object, Outcome, Request, object, rarely};

use self::approval::Answer;
use self::consent::Consent;
pub use self::decision::Refusal;
use self::round::{QUESTION, Round, Stage};
use self::subject::{Kind, Subject};
use crate::audit::Entry;
use crate::client::Client;
use crate::config::{Class, Moment};
use crate::routes::forward;
use crate::upstream::Instance;
use crate::view::Tool;

const ALLOWED: &str = "allowed";
const APPROVED: &str = "approved";

/// How a call comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// By its own name, which the app sees and confirms.
    Direct,
    /// Inside a meta-tool, a script or a chat, where no app does.
    Wrapped,
    /// Through `call_read_tool`, which an app may allow once and for all.
    ReadOnly,
    /// From an App's page in the console, where no app confirms it either.
    Page,
}

/// One call to something of one server. A prompt or resource stands here as a tool that only reads.
pub struct Attempt<'a> {
    pub kind: Kind,
    pub instance: &'a Arc<Instance>,
    pub tool: &'a Tool,
    /// What the client called it.
    pub shown: &'a str,
    pub route: Route,
}

enum Verdict {
    Send { arguments: Json, round: Round },
    Ask { question: Request, round: Round },
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Error {
        Error::not_sent(format!("Not run: {}", refusal.text))
    }
}

/// A request's arguments. A resource's are its URI.
pub fn arguments_of(kind: Kind, request: &Request) -> Json {
    match kind {
        Kind::Resource => Object::new().with_some("uri", request.params.get("uri")).into(),
        _ => request
            .params
            .get("arguments")
            .filter(|arguments| !arguments.is_null())
            .cloned()
            .unwrap_or(Json::EMPTY_OBJECT),
    }
}

/// Records a call that ends before it is known whose it is, or because that one is out of reach.
pub async fn refuse(client: &Client, caller: &Caller, kind: Kind, shown: &str, request: &Request, refusal: &Refusal) {
    let mut entry = Entry::begin(client, caller, kind, shown).await;
    let arguments = arguments_of(kind, request);
    entry.set_arguments(
        client.setup.secrets.mask_arguments(&arguments, arguments.parse().ok().as_ref(), true),
        arguments.text().len(),
    );
    entry.refused(refusal);
}

impl Attempt<'_> {
    pub fn subject(&self) -> Subject<'_> {
        Subject {
            kind: self.kind,
            upstream: &self.instance.upstream,
            name: &self.tool.name,
            shown: self.shown,
            class: self.tool.class,
        }
    }

    /// Takes a call through every step. A refusal is an error that is not `ErrorKind::Answered`.
    pub async fn run(&self, client: &Client, request: Request, caller: &Caller) -> Outcome {
        let services = self.instance.services();
        let earlier = match request.params.get("requestState") {
            Some(_) => rarely(Round::open(services, &request, caller)).await?,
            None => None,
        };
        let mut entry = Entry::begin(client, caller, self.kind, self.shown).await;
        entry.set_target(&self.instance.upstream.name, self.route);
        earlier.iter().for_each(|round| entry.continue_call(&round.call, round.started));
        let (arguments, mut round) = match self.check(client, &request, caller, earlier, &mut entry).await {
            Ok(Verdict::Send { arguments, round }) => (arguments, round),
            Ok(Verdict::Ask { question, round }) => {
                let result =
                    object! { "resultType" => "input_required", "inputRequests" => object! { QUESTION => &question } };
                entry.pause("asked");
                return rarely(round.attach(result, services, &request, caller)).await;
            }
            Err(refusal) => {
                entry.refused(&refusal);
                return Err(refusal.into());
            }
        };

        let is_repeatable = self.tool.class == Class::Read;
        let onward = self.onward(request.clone(), &arguments, &round);
        let is_unchanged = || self.kind != Kind::Tool || self.instance.still_offers(self.tool);
        let sent = forward::send(self.instance, onward, caller, is_repeatable, is_unchanged).await;
        let outcome = match sent.map_err(|error| forward::explain(self.instance, error, is_repeatable)) {
            Ok(result) if adapt::is_input_required(&result) => {
                if let Stage::Running { state, .. } = &mut round.stage {
                    *state = result.get("requestState").cloned();
                }
                (round.call, round.started) = entry.call();
                entry.pause("awaiting input");
                return rarely(round.attach(result, services, &request, caller)).await;
            }
            outcome => self.after(client, caller, &arguments, outcome).await,
        };
        entry.finish(&outcome);
        outcome
    }

    /// All steps up to the server.
    async fn check(
        &self,
        client: &Client,
        request: &Request,
        caller: &Caller,
        earlier: Option<Round>,
        entry: &mut Entry<'_>,
    ) -> Result<Verdict, Refusal> {
        let (mut rewritten, stage) = earlier.map_or((None, None), |round| (round.rewritten, Some(round.stage)));
        let mut arguments = rewritten.clone().unwrap_or_else(|| self.filled_in(&arguments_of(self.kind, request)));
        let mut note = |arguments: &Json| {
            let value = self.validated(client, arguments);
            let unvalidated = value.is_err().then(|| arguments.parse::<Value>().ok()).flatten();
            let known = value.as_ref().ok().or(unvalidated.as_ref());
            entry.set_arguments(client.setup.secrets.mask_arguments(arguments, known, true), arguments.text().len());
            value
        };
        let mut value = note(&arguments)?;
        for hook in hooks::applying(&client.setup, Moment::Before, self.subject()).filter(|_| stage.is_none()) {
            let event = hooks::event(Moment::Before, self.subject(), client.name(caller), &arguments);
            let reply = rarely(hooks::run(hook, &event, "arguments", &client.setup)).await;
            let denied = |why| Refusal { rule: Some(format!("hook {}", hook.command)), ..Refusal::new("denied", why) };
            if let Some(replacement) = reply.map_err(denied)? {
                arguments = rewritten.insert(self.filled_in(&replacement.into())).clone();
                value = note(&arguments)?;
            }
        }

        let decision = self.decide(client, caller, &arguments, &value).await?;
        if decision.reasons.iter().any(|reason| matches!(reason, approval::Reason::Secret(_))) {
            let masked = client.setup.secrets.mask_arguments(&arguments, Some(&value), true);
            entry.set_arguments(client.flow.lock().mask(masked), arguments.text().len());
        }
        let mut round =
            Round { call: String::new(), started: Default::default(), rewritten, stage: Stage::Asking(Vec::new()) };
        let replied = match stage {
            Some(Stage::Running { state, decision, rule }) => {
                entry.set_decision(decision.clone(), rule.clone());
                round.stage = Stage::Running { state, decision, rule };
                return self.release(entry).map(|()| Verdict::Send { arguments, round });
            }
            Some(Stage::Asking(told)) => Some((
                Answer::read(request.params.at(&["inputResponses", QUESTION]).and_then(|it| it.as_object())),
                told,
            )),
            None => None,
        };
        if let Some((Answer::No, _)) = replied {
            return Err(self.declined());
        }
        let is_asked = !decision.reasons.is_empty();
        let (word, rule) =
            if is_asked { (APPROVED, Some(approval::summary(&decision.reasons))) } else { (ALLOWED, decision.rule) };
        if is_asked {
            entry.set_decision("pending", rule.clone());
            let asking = async {
                // A call that would be turned away must not cost the person an answer, or use up their permit.
                self.count(&decision.rates, caller, 0).await?;
                let call = self.pending(client, caller, &arguments, &value, &decision.reasons).await?;
                self.consent(client, caller, &call, replied).await
            };
            if let Consent::Wanted(question) = rarely(asking).await? {
                ((round.call, round.started), round.stage) = (entry.call(), Stage::Asking(decision.reasons));
                return Ok(Verdict::Ask { question, round });
            }
        }
        self.count(&decision.rates, caller, 1).await?;
        entry.set_decision(word, rule.clone());
        self.release(entry)?;
        let labels = self.tool.labels(self.subject(), &client.setup);
        client.flow.lock().note_call(self.shown, &self.instance.upstream.name, labels, decision.destinations, is_asked);
        round.stage = Stage::Running { state: None, decision: word.to_owned(), rule };
        Ok(Verdict::Send { arguments, round })
    }

    async fn count(&self, rates: &[&policy::Named], caller: &Caller, made: u32) -> Result<(), Refusal> {
        for rate in rates {
            if let Some(text) = rarely(rate.count(&self.instance.services().store, caller.subject(), made)).await? {
                return Err(Refusal { rule: Some(rate.name.clone()), ..Refusal::new("limited", text + ".") });
            }
        }
        Ok(())
    }

    /// A call that may change something is on record before it runs, or does not run.
    fn release(&self, entry: &mut Entry<'_>) -> Result<(), Refusal> {
        if self.tool.class != Class::Read {
            entry.start_on_record()?;
        }
        entry.start();
        Ok(())
    }

    /// The request as the server knows it: its own name and state, and nothing of the guard's.
    fn onward(&self, mut request: Request, arguments: &Json, round: &Round) -> Request {
        if self.shown != self.tool.name {
            request.params.set(if self.kind == Kind::Resource { "uri" } else { "name" }, self.tool.name.as_str());
        }
        if round.rewritten.is_some() || !self.tool.fixed.is_empty() {
            request.params.set("arguments", arguments);
        }
        if request.params.remove("requestState").is_some() {
            request.params.edit("inputResponses", |answers| answers.remove(QUESTION));
            if let Stage::Running { state: Some(state), .. } = &round.stage {
                request.params.set("requestState", state);
            }
        }
        request
    }

    /// What the guard would do, in words, without running hooks or the call.
    pub async fn explain(&self, client: &Client, given: &Json, caller: &Caller) -> Result<Explanation, Refusal> {
        let arguments = self.filled_in(given);
        let value = self.validated(client, &arguments)?;
        let decision = self.decide(client, caller, &arguments, &value).await?;
        let hooks = [Moment::Before, Moment::After]
            .into_iter()
            .flat_map(|moment| hooks::applying(&client.setup, moment, self.subject()));
        Ok(Explanation {
            class: self.tool.class,
            arguments: client.setup.secrets.mask_arguments(&arguments, Some(&value), false),
            asks_because: decision.reasons.iter().map(approval::Reason::text).collect(),
            rule: decision.rule,
            rate_limits: decision.rates.iter().map(|rate| rate.name.clone()).collect(),
            hooks: hooks.map(|hook| hook.command.clone()).collect(),
            schema_fault: self.tool.schema.fault().map(str::to_owned),
        })
    }
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub class: Class,
    pub arguments: Json,
    pub asks_because: Vec<String>,
    pub rule: Option<String>,
    pub rate_limits: Vec<String>,
    pub hooks: Vec<String>,
    pub schema_fault: Option<String>,
}
