//! The OAuth tokens that the host keeps for one provider configuration.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::header::HeaderValue;
use tokio::time::Instant;

use crate::error::HostError;

/// The number of OAuth clients whose tokens are kept. If another client is added, the host forgets all the tokens.
const MAX_CLIENTS: usize = 64;

/// The settings with which a token is requested, as the guest gave them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct OAuthClient {
    pub(crate) token_url: String,
    pub(crate) client_id: String,
    /// The JSON pointer to the secret in the provider's configuration.
    pub(crate) client_secret: String,
    pub(crate) parameters: Vec<(String, String)>,
}

/// The place for one client's token and its expiry. Callers that need a token at the same time share one request.
pub(crate) type Slot = bulkhead_net::SharedFetch<(HeaderValue, Instant), HostError>;

/// The tokens of one provider configuration.
#[derive(Default)]
pub(crate) struct Tokens(Mutex<HashMap<OAuthClient, Arc<Slot>>>);

impl Tokens {
    /// Returns the slot for the token of `client`, which is empty at first.
    pub(crate) fn slot(&self, client: &OAuthClient) -> Arc<Slot> {
        let mut slots = self.0.lock();
        if slots.len() >= MAX_CLIENTS && !slots.contains_key(client) {
            slots.clear();
        }
        slots.entry(client.clone()).or_default().clone()
    }
}
