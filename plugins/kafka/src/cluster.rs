//! Which broker gets a request, and what happens when it is down or no longer in charge.
//!
//! Questions go to a bootstrap server and changes to the controller. A call holds one connection at
//! a time, so a plan has no more of them than it has reads under way.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use crate::Kafka;
use crate::broker::{Address, Broker};
use crate::protocol::metadata::Metadata;
use crate::protocol::refusal::{NOT_CONTROLLER, TIMED_OUT};
use crate::protocol::{Refusal, Request, Verdict};

/// Cache keys: the bootstrap server that last worked, the controller, and a timeout that many calls shared.
const PREFERRED: &str = "bootstrap server";
const CONTROLLER: &str = "controller";
const SILENCE: &str = "silence";
const ROUTE_LIFETIME: Duration = Duration::from_secs(60);
const SILENCE_LIFETIME: Duration = Duration::from_secs(10);

/// How often a question is put to a broker that keeps dropping the connection.
const MOST_TRIES: usize = 3;
/// A cluster goes on naming a dead controller until its session ends, by default within 18 seconds.
const FAILOVER: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub(crate) struct Cluster<'a>(pub(crate) &'a Context<Kafka>);

/// The last answer to a change.
pub(crate) struct Changed {
    verdict: Verdict<()>,
    /// Whether a controller that was stepping down had it first, and may have made it after all.
    repeated: bool,
}

impl Changed {
    /// Whether the change was made, as opposed to perhaps: a broker may give up waiting for one
    /// that then goes through. Either way, the caller has to wait for its effect.
    pub(crate) fn made(self, explain: impl FnOnce(Refusal) -> Error) -> Result<bool> {
        match self.verdict {
            Ok(()) => Ok(true),
            Err(Refusal { code: TIMED_OUT, .. }) => Ok(false),
            Err(refusal) if refusal.is_definite() && !self.repeated => Err(explain(refusal).rejected()),
            Err(refusal) => Err(explain(refusal)),
        }
    }

    pub(crate) fn is_refused_with(&self, code: i16) -> bool {
        self.verdict.as_ref().is_err_and(|refusal| refusal.code == code)
    }
}

fn is_unreachable(error: &Error) -> bool {
    matches!(error.code(), Some("connect" | "timeout" | "io"))
}

impl Cluster<'_> {
    pub(crate) fn ask<R: Request>(self, request: &R) -> Result<Verdict<R::Answer>> {
        self.inquire(|broker| broker.ask(request))
    }

    /// Runs an exchange that changes nothing, on any bootstrap server.
    pub(crate) fn inquire<T>(self, exchange: impl Fn(&mut Broker) -> Result<Verdict<T>>) -> Result<Verdict<T>> {
        self.persist(|| self.on_any(&exchange))
    }

    /// Runs it on the controller, for a second opinion: a bootstrap server may lag behind.
    pub(crate) fn confirm<T>(self, exchange: impl Fn(&mut Broker) -> Result<Verdict<T>>) -> Result<Verdict<T>> {
        self.persist(|| self.on(|| self.open_controller(), &exchange))
    }

    /// Sends a change to the controller. It is sent again only if a broker says that it is not that.
    pub(crate) fn change(self, request: &impl Request<Answer = ()>) -> Result<Changed> {
        let mut repeated = false;
        self.0.poll_within(self.timeout(), "a controller", || {
            let mut broker = self.open_controller().map_err(|error| if repeated { error } else { error.rejected() })?;
            let verdict = broker.ask(request)?;
            broker.hand_back();
            match verdict {
                Err(refusal) if refusal.code == NOT_CONTROLLER => {
                    repeated = true;
                    self.0.forget(CONTROLLER).map(|()| Poll::Retry(refusal.into()))
                }
                verdict => Ok(Poll::Ready(Changed { verdict, repeated })),
            }
        })
    }

    /// Waits for a change to take effect.
    pub(crate) fn wait_for(self, event: &str, happened: impl Fn() -> Result<bool>) -> Result<()> {
        let look = || Ok(if happened()? { Poll::Ready(()) } else { Poll::Pending(String::new()) });
        self.0.poll_within(self.timeout(), event, look).map_err(|error| match error.code() {
            Some("timeout") => error.hint("Kafka may yet finish; to wait longer, raise the provider's `timeout`"),
            _ => error,
        })
    }

    fn timeout(self) -> Duration {
        Duration::from_secs(self.0.timeout.into())
    }

    /// Wraps a fetch that other calls are waiting for. If it times out, they have all waited in
    /// vain, so they and those that follow fail at once instead of each taking its turn.
    pub(crate) fn for_all<T>(self, fetched: Result<T>) -> Result<T> {
        if let Err(error) = &fetched
            && error.code() == Some("timeout")
        {
            self.0.remember(SILENCE, SILENCE_LIFETIME, &error.to_string())?;
        }
        fetched
    }

    fn persist<T>(self, attempt: impl Fn() -> Result<Verdict<T>>) -> Result<Verdict<T>> {
        self.0.poll_within(self.timeout(), "Kafka to be ready", || {
            Ok(match attempt()? {
                Err(refusal) if refusal.is_passing() => Poll::Retry(refusal.into()),
                verdict => Poll::Ready(verdict),
            })
        })
    }

    fn on_any<T>(self, exchange: impl Fn(&mut Broker) -> Result<T>) -> Result<T> {
        let Self(cx) = self;
        if let Some(silence) = cx.recall::<String>(SILENCE) {
            return Err(Error::new(silence));
        }
        let (servers, mut failures) = (&cx.bootstrap_servers, Vec::new());
        for (index, server) in servers.iter().enumerate().cycle().skip(cx.recall(PREFERRED).unwrap_or(0)) {
            let address = Address::parse(server)?;
            match self.on(|| Broker::open(cx, &address), &exchange) {
                Err(error) if is_unreachable(&error) => failures.push(error),
                Ok(answer) if !failures.is_empty() => {
                    return cx.remember(PREFERRED, ROUTE_LIFETIME, &index).map(|()| answer);
                }
                result => return result,
            }
            if failures.len() == servers.len() {
                break;
            }
        }
        let last = failures.pop().unwrap_or_else(|| Error::new("`bootstrap_servers` is empty"));
        let others = failures.iter().map(|error| format!("Before that: {error}")).collect::<Vec<_>>();
        Err(if others.is_empty() { last } else { last.detail(others.join("\n")) })
    }

    fn on<T>(self, open: impl Fn() -> Result<Broker>, exchange: impl Fn(&mut Broker) -> Result<T>) -> Result<T> {
        let attempt = || {
            let mut broker = open()?;
            exchange(&mut broker).inspect(|_| broker.hand_back())
        };
        let is_lost = |error: &Error| error.code() == Some("io");
        let settled = (1..MOST_TRIES).map(|_| attempt()).find(|result| !result.as_ref().is_err_and(is_lost));
        settled.unwrap_or_else(attempt).map_err(|error| match is_lost(&error) {
            true => error.hint("a broker hangs up on a client that lacks the TLS, certificate or SASL login it wants"),
            false => error,
        })
    }

    fn open_controller(self) -> Result<Broker> {
        let Self(cx) = self;
        cx.poll_within(self.timeout().min(FAILOVER), "the controller that the cluster advertises", || {
            let (host, port) = cx.cached(CONTROLLER, ROUTE_LIFETIME, || self.for_all(self.find_controller()))?;
            match Broker::open(cx, &Address { host, port }) {
                Err(error) if is_unreachable(&error) => cx.forget(CONTROLLER).map(|()| Poll::Retry(error)),
                Err(error) if error.code() == Some("denied") => {
                    Err(error.detail("The cluster advertises this address for its controller."))
                }
                opened => opened.map(Poll::Ready),
            }
        })
    }

    fn find_controller(self) -> Result<(String, u16)> {
        Ok(self.inquire(|broker| {
            Ok(broker.ask(&Metadata(None))?.map(|layout| {
                // With none to be had on this listener, the broker that answered forwards or says so.
                let controller = layout.brokers.into_iter().find(|node| node.id == layout.controller);
                controller.map_or((broker.address.host.clone(), broker.address.port), |node| (node.host, node.port))
            }))
        })??)
    }
}
