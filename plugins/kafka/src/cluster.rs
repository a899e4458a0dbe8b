//! Which broker gets a request, and what happens when it is down or no longer in charge.
//!
//! Requests go to a bootstrap server, which under KRaft passes a change on to the controller. Only a cluster that
//! answers "not the controller" gets its changes at the broker that it names. A call holds one connection at a time,
//! so a plan has no more of them than it has reads under way.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use crate::broker::{Address, Broker};
use crate::protocol::metadata::Metadata;
use crate::protocol::refusal::{NOT_CONTROLLER, TIMED_OUT};
use crate::protocol::{Refusal, Request, Verdict};
use crate::{Kafka, throttle};

/// Cache keys: the bootstrap server that last worked, the controller, whether changes must go there, and a timeout
/// that many calls shared.
const PREFERRED: &str = "bootstrap server";
const CONTROLLER: &str = "controller";
const NEEDS_CONTROLLER: &str = "needs controller";
const SILENCE: &str = "silence";
const ROUTE_LIFETIME: Duration = Duration::from_secs(60);
const SILENCE_LIFETIME: Duration = Duration::from_secs(10);

/// How often a question is put to a broker that keeps dropping the connection.
const MAX_TRIES: usize = 3;
/// How many brokers confirm that something is absent. A bootstrap server's name may lead to either of two.
const WITNESSES: usize = 2;
/// A cluster goes on naming a dead broker until its session ends, by default within 18 seconds.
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

    pub(crate) fn is_refused_with(&self, codes: &[i16]) -> bool {
        self.verdict.as_ref().is_err_and(|refusal| codes.contains(&refusal.code))
    }
}

fn is_unreachable(error: &Error) -> bool {
    matches!(error.code(), Some("connect" | "timeout" | "io"))
}

impl<'a> Cluster<'a> {
    pub(crate) fn ask<R: Request>(self, request: &R) -> Result<Verdict<R::Answer>> {
        self.inquire(|broker| broker.ask(request))
    }

    /// Runs an exchange that changes nothing, on any bootstrap server.
    pub(crate) fn inquire<T>(self, exchange: impl Fn(&mut Broker) -> Result<Verdict<T>>) -> Result<Verdict<T>> {
        self.persist(|| self.with_any_server(|address| self.on(|| Broker::open(self.0, address), &exchange)))
    }

    /// Runs an exchange that changes nothing, and that only the controller can answer.
    pub(crate) fn inquire_of_controller<T>(
        self,
        exchange: impl Fn(&mut Broker) -> Result<Verdict<T>>,
    ) -> Result<Verdict<T>> {
        self.persist(|| {
            let verdict = self.on(|| Ok(self.open_for_controller()?.0), &exchange)?;
            if matches!(verdict, Err(Refusal { code: NOT_CONTROLLER, .. })) {
                self.look_for_controller()?;
            }
            Ok(verdict)
        })
    }

    /// What `look` finds on a bootstrap server. If that is nothing, other brokers must say the same.
    ///
    /// Brokers learn of a change at different times. When two disagree there is no telling which is behind: the object
    /// may be new, or just deleted. So neither is believed until they agree.
    pub(crate) fn find<T>(self, look: impl Fn(&mut Broker) -> Result<Verdict<Option<T>>>) -> Result<Option<T>> {
        self.0.poll_within(self.timeout(), "the brokers to agree on whether it exists", || {
            if let Some(found) = self.inquire(&look)?? {
                return Ok(Poll::Ready(Some(found)));
            }
            Ok(match self.broker_that_finds(&look)? {
                Some(address) => Poll::Pending(format!("{address} has it, and the bootstrap server does not")),
                None => Poll::Ready(None),
            })
        })
    }

    /// Asks [`WITNESSES`] brokers, in the order of their ids, and gives the first that finds something.
    fn broker_that_finds<T>(self, look: impl Fn(&mut Broker) -> Result<Verdict<Option<T>>>) -> Result<Option<Address>> {
        self.0.poll_within(self.timeout().min(FAILOVER), "another broker to confirm that it is absent", || {
            let mut nodes = self.ask(&Metadata(None))??.brokers;
            // The only broker of a cluster has answered already.
            let mut missing_answers = if nodes.len() == 1 { 0 } else { WITNESSES };
            let mut failures = Vec::new();
            nodes.sort_by_key(|node| node.id);
            for node in nodes {
                if missing_answers == 0 {
                    break;
                }
                let address = Address { host: node.host, port: node.port };
                match self.on(|| Broker::open(self.0, &address), &look) {
                    Ok(Ok(Some(_))) => return Ok(Poll::Ready(Some(address))),
                    Ok(Ok(None)) => missing_answers -= 1,
                    Ok(Err(refusal)) if refusal.is_passing() => failures.push(refusal.into()),
                    Ok(Err(refusal)) => return Err(refusal.into()),
                    Err(error) if is_unreachable(&error) || error.code() == Some("denied") => failures.push(error),
                    Err(error) => return Err(error),
                }
            }
            match failures.into_iter().next().filter(|_| missing_answers > 0) {
                None => Ok(Poll::Ready(None)),
                Some(error) if error.code() == Some("denied") => Err(error
                    .detail("The cluster advertises this address for a broker, which must confirm that it is absent.")),
                Some(error) => Ok(Poll::Retry(error)),
            }
        })
    }

    /// Sends a change. It is sent again only if a broker says that it is not the controller.
    pub(crate) fn change(self, request: &impl Request<Answer = ()>) -> Result<Changed> {
        let mut repeated = false;
        throttle::wait_for_next_change(self.0)?;
        self.0.poll_within(self.timeout(), "a controller", || {
            let opened = self.open_for_controller();
            let (mut broker, is_controller) =
                opened.map_err(|error| if repeated { error } else { error.rejected() })?;
            let verdict = broker.ask(request)?;
            throttle::hold_changes_until(self.0, broker.throttled_until)?;
            broker.hand_back();
            match verdict {
                Err(refusal) if refusal.code == NOT_CONTROLLER => {
                    repeated |= is_controller;
                    self.look_for_controller().map(|()| Poll::Retry(refusal.into()))
                }
                verdict => Ok(Poll::Ready(Changed { verdict, repeated })),
            }
        })
    }

    /// Waits for a change to take effect.
    pub(crate) fn wait_for(self, event: &str, happened: impl Fn() -> Result<bool>) -> Result<()> {
        self.wait(event, || Ok(if happened()? { Poll::Ready(()) } else { Poll::Pending(String::new()) }))
    }

    /// The same, for a caller that can say what is still missing.
    pub(crate) fn wait(self, event: &str, look: impl Fn() -> Result<Poll<()>>) -> Result<()> {
        self.0.poll_within(self.timeout(), event, look).map_err(|error| match error.code() {
            Some("timeout") => error.hint("Kafka may yet finish; to wait longer, raise the provider's `timeout`"),
            _ => error,
        })
    }

    /// Waits for a new object to show. If Kafka has said that it `was_made`, a failed wait is only a warning: an error
    /// would taint the object, and the next apply would replace it.
    pub(crate) fn wait_for_new(self, what: &str, was_made: bool, exists: impl Fn() -> Result<bool>) -> Result<()> {
        match self.wait_for(&format!("the {what} to show"), exists) {
            Err(error) if was_made => {
                let warning = Error::new(format!("the {what} was created, but could not be read back"));
                self.0.warn(warning.detail(error.to_string()));
                Ok(())
            }
            shown => shown,
        }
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

    /// Gives the address of each bootstrap server to `attempt` in turn, until one can be reached.
    fn with_any_server<T>(self, attempt: impl Fn(&Address) -> Result<T>) -> Result<T> {
        let Self(cx) = self;
        if let Some(silence) = cx.recall::<String>(SILENCE) {
            return Err(Error::new(silence));
        }
        let (servers, mut failures) = (&cx.bootstrap_servers, Vec::new());
        for (index, server) in servers.iter().enumerate().cycle().skip(cx.recall(PREFERRED).unwrap_or(0)) {
            match attempt(&Address::parse(server)?) {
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

    fn on<T>(self, open: impl Fn() -> Result<Broker<'a>>, exchange: impl Fn(&mut Broker) -> Result<T>) -> Result<T> {
        let attempt = || {
            let mut broker = open()?;
            exchange(&mut broker).inspect(|_| broker.hand_back())
        };
        let is_lost = |error: &Error| error.code() == Some("io");
        let settled = (1..MAX_TRIES).map(|_| attempt()).find(|result| !result.as_ref().is_err_and(is_lost));
        settled.unwrap_or_else(attempt).map_err(|error| match is_lost(&error) {
            true => error.hint("a broker hangs up on a client that lacks the TLS, certificate or SASL login it wants"),
            false => error,
        })
    }

    /// A connection for a request that only the controller can answer, and whether it leads to the controller itself.
    fn open_for_controller(self) -> Result<(Broker<'a>, bool)> {
        if self.0.recall::<()>(NEEDS_CONTROLLER).is_some() {
            return Ok((self.open_controller()?, true));
        }
        Ok((self.with_any_server(|address| Broker::open(self.0, address))?, false))
    }

    /// Notes that a broker has answered "not the controller".
    fn look_for_controller(self) -> Result<()> {
        self.0.remember(NEEDS_CONTROLLER, ROUTE_LIFETIME, &())?;
        self.0.forget(CONTROLLER)
    }

    fn open_controller(self) -> Result<Broker<'a>> {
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
