//! TCP servers that a test scripts.

use std::collections::{BTreeMap, VecDeque};

use super::Host;
use crate::Provider;

type Session = Box<dyn FnMut(&[u8]) -> Option<Vec<u8>>>;

#[derive(Default)]
pub(super) struct Network {
    /// What starts a session, by address.
    listeners: BTreeMap<String, Box<dyn Fn() -> Session>>,
    /// Every connection that was ever opened.
    streams: Vec<Stream>,
}

struct Stream {
    address: String,
    /// None once the server has closed the connection.
    session: Option<Session>,
    unread: VecDeque<u8>,
    /// The note, while the connection waits for a later call.
    handed_back: Option<String>,
}

/// TCP.
impl<P: Provider> Host<P> {
    /// Accepts connections to an `address` such as `broker.test:9092`. Any other is refused.
    ///
    /// Each connection gets a clone of `session`. That is called with the bytes of each write, and
    /// returns what the server sends then, or `None` to close the connection. A read with nothing to
    /// come fails with the [code](crate::Error::code) `timeout`.
    pub fn listen(&self, address: &str, session: impl FnMut(&[u8]) -> Option<Vec<u8>> + Clone + 'static) {
        self.world().network.listeners.insert(address.to_owned(), Box::new(move || Box::new(session.clone())));
    }
}

pub(crate) mod imports {
    use super::Stream;
    use crate::testing::world::{error, with};
    use crate::wit::tls;
    use crate::wit::types::Error;

    pub(crate) struct Connection {
        stream: usize,
        note: Option<String>,
    }

    pub(crate) fn connect(host: &str, port: u16, _: Option<&tls::Options>) -> Result<Connection, Error> {
        let address = format!("{host}:{port}");
        with(|world| {
            world.attempt(format!("connect {address}"))?;
            let streams = &mut world.network.streams;
            if let Some(stream) = streams.iter().position(|idle| idle.address == address && idle.handed_back.is_some())
            {
                return Ok(Connection { stream, note: streams[stream].handed_back.take() });
            }
            let accept = world.network.listeners.get(&address);
            let accept = accept.ok_or_else(|| error("connect", format!("nothing listens at {address}")))?;
            streams.push(Stream { address, session: Some(accept()), unread: [].into(), handed_back: None });
            Ok(Connection { stream: streams.len() - 1, note: None })
        })
    }

    pub(crate) fn hand_back(connection: Connection, note: &str) {
        with(|world| {
            let stream = &mut world.network.streams[connection.stream];
            stream.handed_back = (stream.session.is_some() && stream.unread.is_empty()).then(|| note.to_owned());
        });
    }

    impl Connection {
        pub(crate) fn note(&self) -> Option<String> {
            self.note.clone()
        }

        pub(crate) fn write(&self, bytes: &[u8]) -> Result<(), Error> {
            self.step("send", |stream| {
                let closed = || error("io", format!("{} has closed the connection", stream.address));
                match stream.session.as_mut().ok_or_else(closed)?(bytes) {
                    Some(answer) => stream.unread.extend(answer),
                    None => stream.session = None,
                }
                Ok(())
            })
        }

        pub(crate) fn read(&self, most: u32) -> Result<Vec<u8>, Error> {
            self.step("receive", |stream| {
                if stream.unread.is_empty() && stream.session.is_some() {
                    return Err(error("timeout", format!("{} sent nothing", stream.address)));
                }
                Ok(stream.unread.drain(..stream.unread.len().min(most as usize)).collect())
            })
        }

        fn step<T>(&self, verb: &str, act: impl FnOnce(&mut Stream) -> Result<T, Error>) -> Result<T, Error> {
            with(|world| {
                world.attempt(format!("{verb} {}", world.network.streams[self.stream].address))?;
                act(&mut world.network.streams[self.stream])
            })
        }
    }
}
