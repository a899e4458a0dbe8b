//! A REST server on loopback, which a test can watch, edit behind a provider's back, and silence.

mod store;
mod wire;

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::sync::Arc;

use serde_json::Value as Json;

use self::store::Store;
pub use self::wire::{Gate, Request, Response};
use crate::watched::Watched;
use crate::{Listener, Stream, Tls};

type Interceptor = Box<dyn FnMut(&Request) -> Option<Response> + Send>;

/// Keeps JSON objects under any collection path, until it is dropped.
///
/// | Request | Answer |
/// |---|---|
/// | `POST /things` | 201 with the object. Its `id` is the body's, or else `"1"`, `"2"`, …; 409 if taken |
/// | The same with an `idempotency-key` that was seen before | The first answer again |
/// | `GET /things` | An array of the objects, or 404 if there are none |
/// | `GET`, `PUT`, `PATCH`, `DELETE /things/ID` | 200 with the object, or 404. `PUT` keeps the `id` |
/// | Anything under `/silent` | None: the connection stays open until the client closes it |
pub struct Server {
    scheme: &'static str,
    listener: Listener,
    state: Arc<Watched<State>>,
}

#[derive(Default)]
struct State {
    store: Store,
    log: Vec<Request>,
    interceptor: Option<Interceptor>,
    silenced: Option<String>,
    delayed: Vec<(String, Gate)>,
    /// How many connections wait for an answer that will not come.
    hanging: usize,
}

impl Server {
    /// Starts a server on a free port.
    pub fn start() -> Self {
        Self::listen("http", None)
    }

    /// The same, for HTTPS.
    pub fn start_with_tls(tls: Tls) -> Self {
        Self::listen("https", Some(tls))
    }

    fn listen(scheme: &'static str, tls: Option<Tls>) -> Self {
        let state = Arc::<Watched<State>>::default();
        let shared = Arc::clone(&state);
        Self { scheme, listener: Listener::start(tls, move |stream| serve(stream, &shared)), state }
    }

    /// Such as `http://127.0.0.1:41234`.
    pub fn url(&self) -> String {
        self.url_as("127.0.0.1")
    }

    /// The same, under a name that the test resolves.
    pub fn url_as(&self, host: &str) -> String {
        format!("{}://{host}:{}", self.scheme, self.listener.port())
    }

    /// Its port and its connections.
    pub fn listener(&self) -> &Listener {
        &self.listener
    }

    /// The objects of a collection such as `/things`, by id.
    pub fn objects(&self, collection: &str) -> BTreeMap<String, Json> {
        self.state.with(|state| state.store.members(collection))
    }

    /// The object at a path such as `/things/1`.
    pub fn object(&self, path: &str) -> Option<Json> {
        self.state.with(|state| state.store.objects.get(path).cloned())
    }

    /// Creates or replaces an object by hand.
    pub fn put(&self, path: &str, object: Json) {
        assert!(object.is_object(), "the server keeps only JSON objects");
        self.state.with(|state| state.store.objects.insert(path.to_owned(), object));
    }

    /// Changes an object by hand.
    pub fn edit(&self, path: &str, edit: impl FnOnce(&mut Json)) {
        self.state.with(|state| edit(state.store.objects.get_mut(path).expect("an object to edit")));
    }

    /// Deletes an object by hand.
    pub fn remove(&self, path: &str) {
        self.state.with(|state| state.store.objects.remove(path)).expect("an object to remove");
    }

    /// Lets `interceptor` answer first from now on. When it gives nothing, the server answers.
    pub fn intercept(&self, interceptor: impl FnMut(&Request) -> Option<Response> + Send + 'static) {
        self.state.with(|state| state.interceptor = Some(Box::new(interceptor)));
    }

    /// Stops answering requests whose path starts with `prefix`.
    pub fn silence(&self, prefix: &str) {
        self.state.with(|state| state.silenced = Some(prefix.to_owned()));
    }

    /// Carries out requests such as `POST /things`, but holds their answers until the gate opens.
    pub fn delay(&self, line: &str) -> Gate {
        let gate = Gate::default();
        self.state.with(|state| state.delayed.push((line.to_owned(), gate.clone())));
        gate
    }

    /// Undoes [`Self::silence`], [`Self::delay`] and [`Self::intercept`] for requests from now on.
    pub fn behave(&self) {
        self.state.with(|state| (state.silenced, state.delayed, state.interceptor) = Default::default());
    }

    /// The requests since the last call of this, in order of arrival.
    pub fn take_requests(&self) -> Vec<Request> {
        self.state.with(|state| std::mem::take(&mut state.log))
    }

    /// Waits until a request such as `GET /things/1` is among those not yet taken.
    pub fn wait_for(&self, line: &str) {
        let arrived = self.state.wait_until(|state| state.log.iter().any(|request| request.line() == line));
        assert!(arrived, "the server never got `{line}`");
    }

    /// Waits until exactly `count` connections are waiting in vain for an answer.
    pub fn wait_for_hanging(&self, count: usize) {
        assert!(self.state.wait_until(|state| state.hanging == count), "there never were {count} hanging connections");
    }
}

impl State {
    fn answer(&mut self, request: Request) -> Option<Response> {
        let silent =
            self.silenced.as_deref().into_iter().chain(["/silent"]).any(|start| request.path.starts_with(start));
        self.hanging += usize::from(silent);
        let response = (!silent).then(|| {
            let intercepted = self.interceptor.as_mut().and_then(|interceptor| interceptor(&request));
            let response = intercepted.unwrap_or_else(|| self.store.answer(&request));
            let gates = self.delayed.iter().filter(|(line, _)| *line == request.line());
            gates.fold(response, |response, (_, gate)| response.after(gate))
        });
        self.log.push(request);
        response
    }
}

fn serve(connection: &mut dyn Stream, state: &Watched<State>) -> io::Result<()> {
    let mut reader = BufReader::new(connection);
    while let Some(request) = Request::read(&mut reader)? {
        let Some(response) = state.with(|state| state.answer(request)) else {
            let closed = io::copy(&mut reader, &mut io::sink());
            state.with(|state| state.hanging -= 1);
            return closed.map(drop);
        };
        response.write(reader.get_mut())?;
    }
    Ok(())
}
