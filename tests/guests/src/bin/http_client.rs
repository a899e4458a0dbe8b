//! Sends any request that the raw interface can express: `METHOD URL OPTION=A,B,… …`.
//!
//! It answers with the status and the body. A failure's detail says whether the request was sent.

use std::collections::BTreeMap;

use bulkhead_test_guests::wit::tls::{Options, Pem};
use bulkhead_test_guests::*;

bare_guest!(act, provider {
    #[schema(env = "CASE_ENDPOINT")]
    endpoint: Option<String>,
    #[schema(default = "http://default.test")]
    fallback: String,
    token: Option<Secret>,
    access_key: Option<Secret>,
    secret_key: Option<Secret>,
    profile: Option<String>,
    assume_role: Option<BTreeMap<String, String>>,
    ca: Option<String>,
    certificate: Option<String>,
    key: Option<Secret>,
});

fn act(input: &str) -> Result<String> {
    let (method, rest) = words(input);
    let (url, options) = words(rest);
    let (request, tls) = (wit::http::Request::new(method, url), Options::new());
    let (mut body, mut hides_errors) = (Vec::new(), false);
    for option in options.split(' ').filter(|option| !option.is_empty()) {
        match option.split(['=', ',']).collect::<Vec<_>>()[..] {
            ["header", name, value] => request.header(name, value),
            ["body", text] => body = text.into(),
            ["zeroes", count] => body = vec![0; count.parse()?],
            ["timeout", milliseconds] => request.timeout(milliseconds.parse::<u64>()? * 1_000_000),
            ["idempotent"] => request.idempotent(),
            ["secret-header", name, secret] => request.secret_header(name, secret),
            ["bearer", token] => request.bearer(token),
            ["basic", password] => request.basic(None, password),
            ["basic", user, password] => request.basic(Some(user), password),
            ["oauth", url] => request.oauth(url, "client", "/token", &[("scope".into(), "read write".into())]),
            ["sigv4", service, region] => request.sigv4(service, region),
            ["trust", ca] => tls.trust(&pem(ca)),
            ["identify", certificate, key] => tls.identify(&pem(certificate), &pem(key)),
            ["skip-verification"] => tls.skip_verification(),
            ["hide-errors"] => hides_errors = true,
            _ => return Err(Error::new(format!("there is no option {option:?}"))),
        }
    }
    request.tls(&tls);
    match wit::http::send(request, &body) {
        Ok(response) => Ok(format!("{} {}", response.status, String::from_utf8_lossy(&response.body)).trim().into()),
        Err(wit::http::Failure::NotSent(error)) if hides_errors => Ok(error.message.chars().rev().collect()),
        Err(wit::http::Failure::NotSent(error)) => Err(failed(error).detail("not sent")),
        Err(wit::http::Failure::OutcomeUnknown(error)) => Err(failed(error).detail("outcome unknown")),
    }
}

fn pem(pointer: &str) -> Pem {
    pointer.strip_prefix("file:").map_or(Pem::Text(pointer.into()), |pointer| Pem::File(pointer.into()))
}
