//! What SQS answered, and what its errors mean.

use std::time::SystemTime;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json};

pub(crate) struct Reply {
    action: &'static str,
    response: http::Response,
    /// The last part of the error's name, such as `QueueDoesNotExist`. Empty if this is no error of AWS's.
    code: String,
    message: String,
}

impl Reply {
    pub(crate) fn new(action: &'static str, response: http::Response) -> Self {
        let (code, message) = if response.status() < 400 { None } else { fault(&response.text()) }.unwrap_or_default();
        Self { action, response, code, message }
    }

    /// Whether SQS turned the request down with one of these codes.
    pub(crate) fn is(&self, codes: &[&str]) -> bool {
        (400..500).contains(&self.response.status()) && codes.contains(&&*self.code)
    }

    /// Whether SQS itself says that there is no such queue. A bare 404 comes from a proxy or a wrong
    /// endpoint, and proves nothing.
    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self.response.status(), 400 | 404) && self.is(&["QueueDoesNotExist", "NonExistentQueue"])
    }

    /// SQS says the same of a mistake in a policy as of a principal that IAM has not told it of yet.
    pub(crate) fn is_invalid_policy(&self) -> bool {
        self.is(&["InvalidAttributeValue"]) && self.message.contains("Invalid value for the parameter Policy")
    }

    /// The server's clock when it answered.
    pub(crate) fn date(&self) -> Option<SystemTime> {
        httpdate::parse_http_date(self.response.header("date")?).ok()
    }

    /// Whether the error's message has this word, as it has the name of an attribute that is at fault.
    pub(crate) fn mentions(&self, word: &str) -> bool {
        self.message.split(|c: char| !c.is_ascii_alphanumeric()).any(|own| own == word)
    }

    /// The body of a success. An action with nothing to say gives null.
    pub(crate) fn json(&self) -> Result<Json> {
        match (self.response.status(), self.response.body()) {
            (200..300, []) => Ok(Json::Null),
            (200..300, _) => self.response.json(),
            _ => Err(self.error()),
        }
    }

    /// The error for a write that did not succeed. After a 4xx it certainly had no effect.
    pub(crate) fn blame_write(&self, error: Error) -> Error {
        if (400..500).contains(&self.response.status()) { error.rejected() } else { error }
    }

    fn error(&self) -> Error {
        let Self { action, response, code, message } = self;
        let status = response.status();
        if code.is_empty() {
            return response.error(&format!("{status} to {action}"));
        }
        let error = Error::new(format!("SQS answered {action} with {status} {code}"));
        let error = if message.is_empty() { error } else { error.detail(message) };
        match code.trim_end_matches("Exception") {
            "SignatureDoesNotMatch" | "InvalidSignature" => error.hint(
                "the secret key does not fit the access key, or this machine's clock is wrong: \
                 check `secret_key`, AWS_SECRET_ACCESS_KEY or the profile",
            ),
            "InvalidClientTokenId" | "UnrecognizedClient" | "InvalidSecurity" => error.hint(
                "AWS does not know the access key or its session token: \
                 check `access_key` and `token`, AWS_ACCESS_KEY_ID or the profile",
            ),
            "ExpiredToken" => error.hint("the session has expired: sign in again, or set a new `token`"),
            "AccessDenied" => error.hint(format!("the caller needs the permission sqs:{action}")),
            _ => error,
        }
    }
}

/// The code and message of an error, in JSON or in the XML that a check of the signature may answer with.
fn fault(body: &str) -> Option<(String, String)> {
    let json: Json = serde_json::from_str(body).unwrap_or_default();
    let element = |name| Some(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let code = json["__type"].as_str().or_else(|| element("Code"))?.rsplit(['#', '.']).next()?;
    let message = json["message"].as_str().or(json["Message"].as_str()).or_else(|| element("Message"));
    // After its first line, the complaint about a signature quotes the request, session token and all.
    Some((code.to_owned(), message.and_then(|text| text.trim().lines().next()).unwrap_or_default().to_owned()))
}
