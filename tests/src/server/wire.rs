//! Just enough HTTP/1.1 for the test server: requests with a known length, and answers that may go wrong.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::Value as Json;

use crate::watched::Watched;

/// A request as the server received it.
#[derive(Debug, Clone)]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// The target up to any `?`, still percent-encoded.
    pub path: String,
    /// What follows the `?`.
    pub query: Option<String>,
    /// The headers in order, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: String,
}

impl Request {
    /// The first header with this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// The method and path, such as `GET /things/1`.
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// The next request on a connection, or nothing if the client has closed it.
    pub(crate) fn read(connection: &mut impl BufRead) -> io::Result<Option<Self>> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if connection.read_until(b'\n', &mut head)? == 0 {
                return Ok(None);
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let target = parsed.path.unwrap_or_default();
        let (path, query) = target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)));
        let headers = parsed.headers.iter();
        let mut request = Self {
            method: parsed.method.unwrap_or_default().to_owned(),
            path: path.to_owned(),
            query: query.map(str::to_owned),
            headers: headers.map(|h| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into_owned())).collect(),
            body: String::new(),
        };
        let length = request.header("content-length").unwrap_or("0").parse().map_err(io::Error::other)?;
        connection.take(length).read_to_string(&mut request.body)?;
        Ok(Some(request))
    }
}

/// An answer to a request.
#[derive(Clone)]
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    delivery: Delivery,
}

#[derive(Clone)]
enum Delivery {
    Whole,
    After(Gate),
    Delayed(Duration),
    /// A body of this many bytes at a time, with this pause between them, until the client leaves.
    Endless(usize, Duration),
    Never,
}

/// Holds answers back until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<Watched<bool>>);

impl Gate {
    /// Lets every answer through from now on.
    pub fn open(&self) {
        self.0.with(|open| *open = true);
    }
}

impl Response {
    /// An answer with this status and body.
    pub fn new(status: u16, body: impl Into<String>) -> Self {
        Self { status, headers: Vec::new(), body: body.into().into_bytes(), delivery: Delivery::Whole }
    }

    /// A 200 with this body.
    pub fn bytes(body: Vec<u8>) -> Self {
        Self { body, ..Self::new(200, "") }
    }

    /// A 200 whose body never ends.
    pub fn endless() -> Self {
        Self { delivery: Delivery::Endless(64 << 10, Duration::from_millis(1)), ..Self::new(200, "") }
    }

    /// A 200 whose body comes byte by byte, and never ends.
    pub fn dripped() -> Self {
        Self { delivery: Delivery::Endless(1, Duration::from_millis(20)), ..Self::new(200, "") }
    }

    /// No answer: the server closes the connection.
    pub fn hang_up() -> Self {
        Self { delivery: Delivery::Never, ..Self::new(200, "") }
    }

    /// Holds the answer back until `gate` opens.
    pub fn after(self, gate: &Gate) -> Self {
        Self { delivery: Delivery::After(gate.clone()), ..self }
    }

    /// An answer with a JSON body.
    pub fn json(status: u16, body: &Json) -> Self {
        Self::new(status, body.to_string()).header("content-type", "application/json")
    }

    /// Compresses the body with gzip.
    pub fn gzipped(self) -> Self {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let body = encoder.write_all(&self.body).and_then(|()| encoder.finish()).expect("room in memory");
        Self { body, ..self }.header("content-encoding", "gzip")
    }

    /// Sends the answer only after `pause`. The server goes on with other connections meanwhile.
    pub fn delayed(self, pause: Duration) -> Self {
        Self { delivery: Delivery::Delayed(pause), ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// An error ends the connection.
    pub(super) fn write(&self, mut connection: impl Write) -> io::Result<()> {
        let Self { status, headers, body, delivery } = self;
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {status} \r\n{headers}");
        match delivery {
            Delivery::Whole => {}
            Delivery::Delayed(pause) => thread::sleep(*pause),
            Delivery::After(gate) if gate.0.wait_until(|open| *open) => {}
            Delivery::After(_) | Delivery::Never => return Err(io::ErrorKind::ConnectionAborted.into()),
            Delivery::Endless(size, pause) => {
                connection.write_all(format!("{head}\r\n").as_bytes())?;
                let piece = vec![b'.'; *size];
                loop {
                    connection.write_all(&piece)?;
                    thread::sleep(*pause);
                }
            }
        }
        connection.write_all(&[format!("{head}content-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat())
    }
}
