//! A proxy in front of a real broker. It records requests, and adds the faults that Kafka will not.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{mem, thread};

use crate::Listener;
use crate::watched::Watched;

/// The keys of the requests that tests look for.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "these are Kafka's own names")]
pub enum KafkaApi {
    Metadata = 3,
    ApiVersions = 18,
    CreateTopics = 19,
    DeleteTopics = 20,
    DescribeAcls = 29,
    DescribeConfigs = 32,
    SaslAuthenticate = 36,
    IncrementalAlterConfigs = 44,
}

/// A request, without its size.
#[derive(Debug, Clone)]
pub struct KafkaCall(Vec<u8>);

impl KafkaCall {
    /// Whether it is of this kind.
    pub fn is(&self, api: KafkaApi) -> bool {
        self.0[..2] == (api as i16).to_be_bytes()
    }

    /// The version of its API.
    pub fn version(&self) -> u8 {
        self.0[3]
    }

    /// What follows the client's id.
    pub fn body(&self) -> &[u8] {
        &self.0[10 + usize::from(self.0[9])..]
    }
}

/// What becomes of a request, other than being passed on.
pub enum KafkaFault {
    /// It is never answered.
    Silence,
    /// The connection is closed.
    HangUp,
    /// The broker gets it, and the connection is closed before the answer.
    LoseAnswer,
    /// The broker never sees it. It gets these bytes after its correlation id.
    Answer(Vec<u8>),
    /// The broker's answer is changed, from its correlation id on.
    Edit(fn(&mut Vec<u8>)),
}

type Rule = Box<dyn FnMut(&KafkaCall) -> Option<KafkaFault> + Send>;

/// The proxy. It gives its own address for every broker's, so that nothing goes around it.
pub struct KafkaTap {
    listener: Listener,
    shared: Arc<Watched<Shared>>,
}

#[derive(Default)]
struct Shared {
    calls: Vec<KafkaCall>,
    rule: Option<Rule>,
    /// Ports for the next answers about the cluster alone, last first.
    detours: Vec<u16>,
}

impl KafkaTap {
    /// A proxy for the listener on this port, which must not use TLS.
    pub fn start(broker: u16) -> Self {
        Self::with_latency(broker, Duration::ZERO)
    }

    /// The same, with this much added to every round trip, and to connecting.
    pub fn with_latency(broker: u16, latency: Duration) -> Self {
        let shared = Arc::<Watched<Shared>>::default();
        let state = Arc::clone(&shared);
        let listener = Listener::start(None, move |stream| {
            let (client, connected) = (stream.socket(), Instant::now() + latency);
            let (mut reader, (queue, requests)) = (client.try_clone()?, mpsc::channel());
            // Requests are timed as they arrive, so that those sent together share one round trip.
            thread::spawn(move || {
                while let Ok(request) = read_frame(&mut reader) {
                    drop(queue.send((Instant::now().max(connected) + latency, KafkaCall(request))));
                }
            });
            relay(client, &TcpStream::connect((Ipv4Addr::LOCALHOST, broker))?, &requests, &state)
        });
        Self { listener, shared }
    }

    /// Its port on `127.0.0.1`.
    pub fn port(&self) -> u16 {
        self.listener.port()
    }

    /// How many connections it has ever accepted.
    pub fn connections(&self) -> usize {
        self.listener.connections()
    }

    /// The requests since the last look.
    pub fn take_calls(&self) -> Vec<KafkaCall> {
        self.shared.with(|shared| mem::take(&mut shared.calls))
    }

    /// Lets `rule` choose a fault for each request from now on.
    pub fn intercept(&self, rule: impl FnMut(&KafkaCall) -> Option<KafkaFault> + Send + 'static) {
        self.shared.with(|shared| shared.rule = Some(Box::new(rule)));
    }

    /// Gives these ports for the controller's, one for each time that it is asked, and then its own again.
    pub fn advertise(&self, ports: &[u16]) {
        self.shared.with(|shared| shared.detours = ports.iter().rev().copied().collect());
    }
}

fn relay(
    client: &TcpStream,
    mut broker: &TcpStream,
    requests: &mpsc::Receiver<(Instant, KafkaCall)>,
    shared: &Watched<Shared>,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    for (due, call) in requests {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let names_no_topic = call.is(KafkaApi::Metadata) && call.body().starts_with(&[0, 1]);
        let (fault, detour) = shared.with(|shared| {
            shared.calls.push(call.clone());
            (shared.rule.as_mut().and_then(|rule| rule(&call)), shared.detours.pop_if(|_| names_no_topic))
        });
        let mut answer = match &fault {
            Some(KafkaFault::Silence) => continue,
            Some(KafkaFault::HangUp) => break,
            Some(KafkaFault::Answer(rest)) => [&call.0[4..8], rest].concat(),
            _ => write_frame(broker, &call.0).and_then(|()| read_frame(&mut broker))?,
        };
        if call.is(KafkaApi::Metadata) {
            readdress(&mut answer, detour.unwrap_or(client.local_addr()?.port()));
        }
        match fault {
            Some(KafkaFault::LoseAnswer) => break,
            Some(KafkaFault::Edit(edit)) => edit(&mut answer),
            _ => {}
        }
        write_frame(client, &answer)?;
    }
    Ok(())
}

/// In every version of the answer, a broker's port is the four bytes after its host.
fn readdress(answer: &mut [u8], port: u16) {
    const HOST: &[u8] = b"127.0.0.1";
    for end in HOST.len()..answer.len().saturating_sub(4) {
        if answer[..end].ends_with(HOST) {
            answer[end..end + 4].copy_from_slice(&u32::from(port).to_be_bytes());
        }
    }
}

fn read_frame(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut size, mut frame) = ([0; 4], Vec::new());
    stream.read_exact(&mut size)?;
    stream.take(u32::from_be_bytes(size).into()).read_to_end(&mut frame)?;
    Ok(frame)
}

fn write_frame(mut stream: &TcpStream, frame: &[u8]) -> io::Result<()> {
    stream.write_all(&[&u32::try_from(frame.len()).map_err(io::Error::other)?.to_be_bytes(), frame].concat())
}
