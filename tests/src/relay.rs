//! A TCP relay on loopback that can hold, cut and count what passes, whatever the protocol.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::sync::Arc;
use std::thread;

use crate::Listener;
use crate::watched::Watched;

/// Bytes on their way, as one read gave them.
#[derive(Debug, Clone, Copy)]
pub struct Traffic<'a> {
    /// Whether they go to the server, or come from it.
    pub is_request: bool,
    /// The bytes.
    pub bytes: &'a [u8],
}

impl Traffic<'_> {
    /// Whether they go to the server and hold `text`.
    pub fn sends(&self, text: &str) -> bool {
        self.is_request && self.bytes.windows(text.len()).any(|window| window == text.as_bytes())
    }
}

/// What becomes of some traffic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It goes on.
    Pass,
    /// It waits, with all that follows it in that direction, until the rule is replaced.
    Hold,
    /// It is dropped, and the connection closed.
    Cut,
}

type Rule = Arc<dyn Fn(Traffic<'_>) -> Verdict + Send + Sync>;

/// Stands in front of one port. When either side of a connection closes, so does the other.
pub struct Relay {
    listener: Listener,
    state: Arc<Watched<State>>,
}

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    /// How many rules there have been.
    era: usize,
    /// How often this rule has held or cut.
    caught: usize,
    sent: usize,
}

impl Relay {
    /// Listens on a free port, and relays to `port` on `127.0.0.1`.
    pub fn to(port: u16) -> Self {
        let state = Arc::<Watched<State>>::default();
        let shared = Arc::clone(&state);
        let listener = Listener::start(None, move |client| {
            let (client, server) = (client.socket(), TcpStream::connect((Ipv4Addr::LOCALHOST, port))?);
            client.set_nodelay(true).and(server.set_nodelay(true))?;
            let relay = |from: &TcpStream, to: &TcpStream, is_request| {
                drop(pump(from, to, is_request, &shared));
                drop((from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both)));
            };
            thread::scope(|scope| {
                scope.spawn(|| relay(&server, client, false));
                relay(client, &server, true);
            });
            Ok(())
        });
        Self { listener, state }
    }

    /// Its own port on `127.0.0.1`.
    pub fn port(&self) -> u16 {
        self.listener.port()
    }

    /// Its connections.
    pub fn listener(&self) -> &Listener {
        &self.listener
    }

    /// Lets `rule` decide from now on. What an earlier rule held goes on.
    pub fn rule(&self, rule: impl Fn(Traffic<'_>) -> Verdict + Send + Sync + 'static) {
        self.replace(Some(Arc::new(rule)));
    }

    /// Closes each connection as soon as anything is sent on it.
    pub(crate) fn cut_everything(&self) {
        self.rule(|_| Verdict::Cut);
    }

    /// Lets everything pass, and what was held too.
    pub fn behave(&self) {
        self.replace(None);
    }

    /// Waits until the present rule has held or cut something.
    #[track_caller]
    pub fn wait_for_catch(&self) {
        assert!(self.state.wait_until(|state| state.caught > 0), "the relay never caught anything");
    }

    /// How many bytes have gone to the server.
    pub fn bytes_sent(&self) -> usize {
        self.state.with(|state| state.sent)
    }

    fn replace(&self, rule: Option<Rule>) {
        // A rule may own things that take a while to drop.
        drop(self.state.with(|state| {
            (state.era, state.caught) = (state.era + 1, 0);
            std::mem::replace(&mut state.rule, rule)
        }));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.behave();
    }
}

fn pump(mut from: &TcpStream, mut to: &TcpStream, is_request: bool, state: &Watched<State>) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    while let length @ 1.. = from.read(&mut buffer)? {
        let (bytes, (rule, era)) = (&buffer[..length], state.with(|state| (state.rule.clone(), state.era)));
        let verdict = rule.map_or(Verdict::Pass, |rule| rule(Traffic { is_request, bytes }));
        state.with(|state| state.caught += usize::from(verdict != Verdict::Pass && state.era == era));
        if verdict == Verdict::Cut || verdict == Verdict::Hold && !state.wait_until(|state| state.era != era) {
            break;
        }
        state.with(|state| state.sent += if is_request { length } else { 0 });
        to.write_all(bytes)?;
    }
    Ok(())
}
