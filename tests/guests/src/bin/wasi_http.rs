//! Sends requests through `wasi:http`: `METHOD URL OPTION=A,B …`, several at once if ` & ` joins
//! them, and in turn if ` ; ` does. It answers with each status and body, and fails with the error code.

use bulkhead_test_guests::*;
use wasip2::http::outgoing_handler::handle;
use wasip2::http::types::*;

bare_guest!(act, provider { token: Option<Secret> });

fn act(input: &str) -> Result<String> {
    if let ("flood", what) = words(input) {
        flood(what);
    }
    let mut answers = Vec::new();
    for group in input.split(" ; ") {
        let begun: Vec<_> = group.split(" & ").map(begin).collect::<Result<_>>()?;
        // No body is read before every response is there.
        begun.iter().flatten().for_each(|awaited| awaited.subscribe().block());
        for awaited in begun.into_iter().flatten() {
            answers.push(read(&awaited)?);
        }
    }
    Ok(answers.join(", "))
}

/// Gives nothing for a request that is not to be waited for.
fn begin(line: &str) -> Result<Option<FutureIncomingResponse>> {
    let (method, rest) = words(line);
    let (url, options) = words(rest);
    let (headers, timeouts) = (Fields::new(), RequestOptions::new());
    let (mut content, mut ending) = (None, "finish");
    for option in options.split(' ').filter(|option| !option.is_empty()) {
        match option.split(['=', ',']).collect::<Vec<_>>()[..] {
            ["header", name, value] => headers.append(name, value.replace('+', " ").as_bytes()).map_err(refused)?,
            ["body", text] => content = Some(text.into()),
            ["zeroes", count] => content = Some(vec![0; count.parse()?]),
            ["timeout", ms] => {
                timeouts.set_first_byte_timeout(Some(ms.parse::<u64>()? * 1_000_000)).map_err(refused)?
            }
            _ => ending = option,
        }
    }
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let request = OutgoingRequest::new(headers);
    request.set_method(&Method::Other(method.into())).map_err(refused)?;
    request.set_scheme(Some(&Scheme::Other(scheme.into()))).map_err(refused)?;
    request.set_authority(Some(authority)).map_err(refused)?;
    request.set_path_with_query(Some(path)).map_err(refused)?;
    let body = content.is_some().then(|| request.body()).transpose().map_err(refused)?;
    let awaited = handle(request, Some(timeouts)).map_err(refused)?;

    if let Some((body, content)) = body.zip(content) {
        let stream = body.write().map_err(refused)?;
        // The response says why, if the host stops taking the body.
        _ = content.chunks(4096).try_for_each(|chunk| stream.blocking_write_and_flush(chunk));
        drop(stream);
        match ending {
            "drop-body" => drop(body),
            "keep-body" => std::mem::forget(body),
            _ => OutgoingBody::finish(body, (ending == "trailers").then(Fields::new)).map_err(refused)?,
        }
    }
    match ending {
        "forget" => std::mem::forget(awaited),
        "give-up" => {
            let timer = wasip2::clocks::monotonic_clock::subscribe_duration(500_000_000);
            wasip2::io::poll::poll(&[&awaited.subscribe(), &timer]);
        }
        _ => return Ok(Some(awaited)),
    }
    Ok(None)
}

fn read(awaited: &FutureIncomingResponse) -> Result<String> {
    let response = awaited.get().expect("it is ready").expect("it is taken once").map_err(refused)?;
    assert!(matches!(awaited.get(), Some(Err(()))), "a response was given twice");
    let body = response.consume().map_err(refused)?;
    let (stream, mut bytes) = (body.stream().map_err(refused)?, Vec::new());
    while let Ok(chunk) = stream.blocking_read(1 << 16) {
        bytes.extend(chunk);
    }
    let mut text = String::from_utf8(response.headers().get("x-say").concat())?;
    text += &if bytes.len() > 100 { format!("{} bytes", bytes.len()) } else { String::from_utf8(bytes)? };
    Ok(format!("{} {text}", response.status()))
}

fn flood(what: &str) -> ! {
    let long = "a".repeat(1 << 20);
    let (fields, request) = (Fields::new(), OutgoingRequest::new(Fields::new()));
    loop {
        match what {
            "method" => _ = request.set_method(&Method::Other(long.clone())),
            "scheme" => _ = request.set_scheme(Some(&Scheme::Other(long.clone()))),
            "authority" => _ = request.set_authority(Some(&long)),
            "path" => _ = request.set_path_with_query(Some(&long)),
            "from-list" => _ = Fields::from_list(&vec![("host".into(), Vec::new()); 10_000]),
            "get" => _ = fields.get(&long),
            "has" => _ = fields.has(&long),
            "delete" => _ = fields.delete(&long),
            "set" => _ = fields.set("host", &[long.clone().into()]),
            "append" => _ = fields.append("host", long.as_bytes()),
            "small-fields" => _ = fields.append("a", b""),
            _ => std::mem::forget(handle(OutgoingRequest::new(Fields::new()), None)),
        }
    }
}

fn refused(error: impl std::fmt::Debug) -> Error {
    Error::new(format!("{error:?}").split('(').next().unwrap_or_default())
}
