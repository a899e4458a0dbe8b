//! The fake host's TCP servers, whose replies a test sets up.

use std::collections::{BTreeMap, VecDeque};

use super::Host;
use crate::Provider;

/// The server's side of one connection. It takes the bytes of a write and returns the reply, or `None` to close.
type Session = Box<dyn FnMut(&[u8]) -> Option<Vec<u8>>>;

/// The servers that a test has set up, and the connections to them.
#[derive(Default)]
pub(super) struct Network {
    /// The function that starts a new session, for each address that is listened on.
    listeners: BTreeMap<String, Box<dyn Fn() -> Session>>,
    /// Every connection that was ever opened.
    streams: Vec<Stream>,
}

/// The state of one connection.
struct Stream {
    address: String,
    /// The server's side, or `None` once the server has closed the connection.
    session: Option<Session>,
    /// The bytes that the server has sent and the provider has not read.
    unread: VecDeque<u8>,
    /// The provider's note, while the connection has been handed back and waits for a later call.
    handed_back: Option<String>,
}

/// TCP.
impl<P: Provider> Host<P> {
    /// Accepts connections to an `address` such as `broker.test:9092`. Connections to other addresses are refused.
    ///
    /// Each connection gets a clone of `session`, which is called with the bytes of each write, and
    /// returns what the server sends then, or `None` to close the connection. A read with nothing to
    /// come fails with the [code](crate::Error::code) `timeout`.
    pub fn listen(&self, address: &str, session: impl FnMut(&[u8]) -> Option<Vec<u8>> + Clone + 'static) {
        self.state().network.listeners.insert(address.to_owned(), Box::new(move || Box::new(session.clone())));
    }
}

/// The stand-in for the `tcp` interface.
pub(crate) mod imports {
    use super::Stream;
    use crate::testing::state::{host_error, with_state};
    use crate::wit::tls;
    use crate::wit::types::Error;

    pub(crate) struct Connection {
        /// The connection's index in `Network::streams`.
        stream: usize,
        note: Option<String>,
    }

    pub(crate) fn connect(host: &str, port: u16, _: Option<&tls::Options>) -> Result<Connection, Error> {
        let address = format!("{host}:{port}");
        with_state(|state| {
            state.record_fallible_step(format!("connect {address}"))?;
            let streams = &mut state.network.streams;
            let idle = streams.iter().position(|stream| stream.address == address && stream.handed_back.is_some());
            if let Some(stream) = idle {
                return Ok(Connection { stream, note: streams[stream].handed_back.take() });
            }
            let Some(accept) = state.network.listeners.get(&address) else {
                return Err(host_error("connect", format!("nothing listens at {address}")));
            };
            streams.push(Stream { address, session: Some(accept()), unread: [].into(), handed_back: None });
            Ok(Connection { stream: streams.len() - 1, note: None })
        })
    }

    pub(crate) fn hand_back(connection: Connection, note: &str) {
        with_state(|state| {
            let stream = &mut state.network.streams[connection.stream];
            let is_reusable = stream.session.is_some() && stream.unread.is_empty();
            stream.handed_back = if is_reusable { Some(note.to_owned()) } else { None };
        });
    }

    impl Connection {
        pub(crate) fn note(&self) -> Option<String> {
            self.note.clone()
        }

        pub(crate) fn write(&self, bytes: &[u8]) -> Result<(), Error> {
            self.run_step("send", |stream| {
                let Some(session) = &mut stream.session else {
                    return Err(host_error("io", format!("{} has closed the connection", stream.address)));
                };
                match session(bytes) {
                    Some(reply) => stream.unread.extend(reply),
                    None => stream.session = None,
                }
                Ok(())
            })
        }

        pub(crate) fn read(&self, max_bytes: u32) -> Result<Vec<u8>, Error> {
            self.run_step("receive", |stream| {
                if stream.unread.is_empty() && stream.session.is_some() {
                    return Err(host_error("timeout", format!("{} sent nothing", stream.address)));
                }
                let count = stream.unread.len().min(max_bytes as usize);
                Ok(stream.unread.drain(..count).collect())
            })
        }

        /// Records the step `VERB ADDRESS`, and runs `action` on the connection's state.
        fn run_step<T>(&self, verb: &str, action: impl FnOnce(&mut Stream) -> Result<T, Error>) -> Result<T, Error> {
            with_state(|state| {
                state.record_fallible_step(format!("{verb} {}", state.network.streams[self.stream].address))?;
                action(&mut state.network.streams[self.stream])
            })
        }
    }
}
