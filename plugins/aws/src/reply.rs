//! Parses SQS's responses, and explains its errors.

use std::time::SystemTime;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json};

/// SQS's response to one action.
pub(crate) struct Reply {
    action: &'static str,
    response: http::Response,
    /// The last part of the error's name, such as `QueueDoesNotExist`. It is empty unless the response is an AWS error.
    code: String,
    message: String,
}

impl Reply {
    pub(crate) fn new(action: &'static str, response: http::Response) -> Self {
        let error = if response.status() < 400 { None } else { parse_error(&response.text()) };
        let (code, message) = error.unwrap_or_default();
        Self { action, response, code, message }
    }

    /// Returns whether SQS rejected the request with one of these error codes.
    pub(crate) fn has_error_code(&self, codes: &[&str]) -> bool {
        (400..500).contains(&self.response.status()) && codes.contains(&&*self.code)
    }

    /// Returns whether SQS itself says that there is no such queue. A bare 404 comes from a proxy or a wrong
    /// endpoint, and proves nothing.
    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self.response.status(), 400 | 404) && self.has_error_code(&["QueueDoesNotExist", "NonExistentQueue"])
    }

    /// Returns whether SQS rejected a policy. It gives the same error for a mistake in the policy as for a principal
    /// that IAM has not told it of yet.
    pub(crate) fn is_invalid_policy(&self) -> bool {
        self.has_error_code(&["InvalidAttributeValue"])
            && self.message.contains("Invalid value for the parameter Policy")
    }

    /// Returns the server's time when it answered.
    pub(crate) fn date(&self) -> Option<SystemTime> {
        httpdate::parse_http_date(self.response.header("date")?).ok()
    }

    /// Returns whether the error's message contains `word`. SQS's messages name the attribute that is at fault.
    pub(crate) fn mentions(&self, word: &str) -> bool {
        self.message.split(|character: char| !character.is_ascii_alphanumeric()).any(|candidate| candidate == word)
    }

    /// Returns the body of a success, which is null if it is empty. Any other response becomes an error.
    pub(crate) fn json(&self) -> Result<Json> {
        match (self.response.status(), self.response.body()) {
            (200..300, []) => Ok(Json::Null),
            (200..300, _) => self.response.json(),
            _ => Err(self.error()),
        }
    }

    /// Marks the error of a failed write as rejected if the status is 4xx, which tells Bulkhead that the write
    /// certainly had no effect.
    pub(crate) fn mark_if_rejected(&self, error: Error) -> Error {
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

/// Parses the code and message of an error. The body is JSON, or XML if it comes from the check of the signature.
fn parse_error(body: &str) -> Option<(String, String)> {
    let json: Json = serde_json::from_str(body).unwrap_or_default();
    let full_code = json["__type"].as_str().or_else(|| xml_element(body, "Code"))?;
    let code = full_code.rsplit(['#', '.']).next()?;
    let message = json["message"].as_str().or(json["Message"].as_str()).or_else(|| xml_element(body, "Message"));
    // After its first line, the message about a bad signature quotes the request, including the session token.
    let first_line = message.unwrap_or_default().trim().lines().next().unwrap_or_default();
    Some((code.to_owned(), first_line.to_owned()))
}

/// Returns the text at the start of the first element called `name`.
fn xml_element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    let (text, _) = rest.split_once('<')?;
    Some(text)
}
