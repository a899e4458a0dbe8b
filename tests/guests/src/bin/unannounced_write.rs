//! Promises to change nothing before its first checkpoint, and then sends `METHOD HOST:PORT` through `wasi:http`.

use bulkhead_test_guests::*;
use wasip2::http::outgoing_handler::handle;
use wasip2::http::types::{Fields, Method, OutgoingRequest, Scheme};

provider!(run, {}, announces_create);

fn run(_: Option<&Cx>, input: &str) -> Result<String> {
    let (method, authority) = words(input);
    let refused = |()| Error::new("the request was refused");
    let request = OutgoingRequest::new(Fields::new());
    request.set_method(&Method::Other(method.into())).map_err(refused)?;
    request.set_scheme(Some(&Scheme::Http)).map_err(refused)?;
    request.set_authority(Some(authority)).map_err(refused)?;
    let response = handle(request, None).map_err(|code| Error::new(format!("{code:?}")))?;
    response.subscribe().block();
    Ok("sent".into())
}
