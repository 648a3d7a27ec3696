use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::{Stream, StreamExt};
use trunkline_protocol::names::method;
use trunkline_protocol::types::{Event, Filter};

use super::Client;
use crate::{Call, Error, ErrorKind, Signal, Step};

/// A stream of a server's events. It ends when the server ends it or the connection breaks; dropping it
/// unsubscribes.
pub struct Subscription {
    call: Option<Call>,
    granted: Filter,
    _client: Client,
}

impl Client {
    /// Subscribes, and returns once the server has agreed.
    pub async fn subscribe(&self, filter: Filter) -> Result<Subscription, Error> {
        let mut call = Call::to(self.0.provider.clone(), filter.request(), self.caller());
        let acknowledgement = async {
            loop {
                match call.step().await {
                    Step::Signal(Signal::Notify(first)) if first.method() == method::ACKNOWLEDGED => {
                        return Filter::of(&first);
                    }
                    Step::Signal(_) => {}
                    Step::Done(outcome) => {
                        return outcome
                            .and(Err(Error::local(ErrorKind::Lost, "the server ended the subscription at once")));
                    }
                }
            }
        };
        let silent = |_| Error::local(ErrorKind::TimedOut, "the server did not acknowledge the subscription");
        let granted = tokio::time::timeout(self.0.timeout, acknowledgement).await.map_err(silent)??;
        Ok(Subscription { call: Some(call), granted, _client: self.clone() })
    }
}

impl Subscription {
    /// The part of the filter that the server agreed to.
    pub fn granted(&self) -> &Filter {
        &self.granted
    }

    /// The next event.
    pub async fn recv(&mut self) -> Option<Event> {
        self.next().await
    }
}

impl Stream for Subscription {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        while let Some(call) = &mut self.call {
            match ready!(call.poll_step(context)) {
                Step::Signal(Signal::Notify(notification)) if let Some(event) = Event::of(&notification) => {
                    return Poll::Ready(Some(event));
                }
                Step::Signal(_) => {}
                Step::Done(_) => self.call = None,
            }
        }
        Poll::Ready(None)
    }
}
