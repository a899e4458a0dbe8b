//! A server for the `http` backend, which real OpenTofu runs against too.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde_json::Value as Json;

use super::{Expiry, Place};
use crate::watched::Watched;
use crate::{Relay, Request, Response, Server};

/// A place for the `http` backend.
pub struct HttpPlace {
    server: Server,
    relay: Relay,
    state: HttpState,
}

/// A state at `/state` and its lock at `/lock`, which also takes `POST` and `DELETE`, as GitLab's does.
///
/// It is as unhelpful as a server may be: it refuses a second LOCK even from the holder, and ends the
/// lock on any UNLOCK, whatever id that carries.
#[derive(Clone, Default)]
pub struct HttpState(Arc<Watched<Kept>>);

#[derive(Default)]
struct Kept {
    state: Option<String>,
    lock: Option<Json>,
}

impl HttpState {
    /// Does what a request asks.
    pub fn answer(&self, request: &Request) -> Response {
        let digest = |body: &str| BASE64_STANDARD.encode(Md5::digest(body));
        let is_intact = request.header("content-md5") == Some(&digest(&request.body))
            && request.header("content-type") == Some("application/json");
        self.0.with(|Kept { state, lock }| {
            let holder = lock.as_ref().and_then(|lock| lock["ID"].as_str());
            let writer = request.query.iter().flat_map(|query| query.split('&')).find_map(|it| it.strip_prefix("ID="));
            match (request.method.as_str(), request.path.as_str()) {
                ("GET", "/state") => {
                    let found = |state: &String| Response::new(200, state).header("content-md5", &digest(state));
                    return state.as_ref().map_or(Response::new(404, ""), found);
                }
                _ if !is_intact => return Response::new(400, "the body is not JSON with its Content-MD5"),
                ("POST" | "PUT", "/state") if holder != writer => return Response::new(409, "not the lock's holder"),
                ("POST" | "PUT", "/state") => *state = Some(request.body.clone()),
                ("LOCK" | "POST", "/lock") => match lock {
                    Some(holder) => return Response::json(423, holder),
                    None => *lock = serde_json::from_str(&request.body).ok(),
                },
                ("UNLOCK" | "DELETE", "/lock") => *lock = None,
                _ => return Response::new(405, ""),
            }
            Response::new(200, "")
        })
    }

    /// Makes `server` answer for it.
    pub fn serve_on(&self, server: &Server) {
        let state = self.clone();
        server.intercept(move |request| Some(state.answer(request)));
    }

    /// The lock info of whoever holds the lock.
    pub fn holder(&self) -> Option<Json> {
        self.0.with(|kept| kept.lock.clone())
    }

    /// Gives the lock to somebody by hand.
    pub fn set_holder(&self, info: Json) {
        self.0.with(|kept| kept.lock = Some(info));
    }
}

impl HttpPlace {
    /// The server behind the relay.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// What it keeps.
    pub fn state(&self) -> &HttpState {
        &self.state
    }
}

impl Place for HttpPlace {
    fn fresh() -> Self {
        let (server, state) = (Server::start(), HttpState::default());
        state.serve_on(&server);
        Self { relay: Relay::to(server.listener().port()), server, state }
    }

    fn block(&self) -> String {
        let url = format!("http://127.0.0.1:{}", self.relay.port());
        format!(
            "backend \"http\" {{\n  address = \"{url}/state\"\n  lock_address = \"{url}/lock\"\n  \
             unlock_address = \"{url}/lock\"\n  retry_wait_min = 0\n}}"
        )
    }

    fn expiry(&self) -> Expiry {
        Expiry::Never
    }

    fn has_workspaces(&self) -> bool {
        false
    }

    fn has_journal(&self) -> bool {
        false
    }

    fn relay(&self) -> Option<&Relay> {
        Some(&self.relay)
    }

    fn is_locked(&self) -> bool {
        self.state.holder().is_some()
    }

    fn stored(&self) -> Option<Vec<u8>> {
        self.state.0.with(|kept| kept.state.clone()).filter(|state| !state.is_empty()).map(String::into_bytes)
    }

    fn store(&self, state: Option<&[u8]>) {
        self.state.0.with(|kept| kept.state = state.map(|state| String::from_utf8_lossy(state).into_owned()));
    }
}
