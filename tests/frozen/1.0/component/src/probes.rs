//! One function for each imported interface. It calls all of that, and says what came back.

use serde_json::{Value as Json, json};
use wasip2::clocks::{monotonic_clock, wall_clock};

use crate::bulkhead::provider::operation::{Level, Stage};
use crate::bulkhead::provider::types::Error;
use crate::bulkhead::provider::{cache, files, http, lock, operation, tcp, tls};
use crate::{invalid, object, parse, text};

const MILLISECOND: u64 = 1_000_000;

pub fn run(probe: &Json) -> Result<Json, Error> {
    let (with, provider) = (&probe["with"], parse(&operation::provider_config().json));
    match text(&probe["interface"]) {
        "operation" => Ok(operation(provider)),
        "panic" => {
            let mut so_far = probe.clone();
            so_far["result"] = json!("half done");
            operation::checkpoint(Stage::Exists, &object(&so_far, b""));
            operation::panic("as it was asked to");
            Err(invalid("the host went on after a panic"))
        }
        "http" => http(&provider, text(&with["ungranted"])),
        "tls" => tls(with),
        "tcp" => tcp(port(&with["port"])),
        "lock" => lock(),
        "cache" => Ok(cache()),
        "files" => files(),
        "wasi" => Ok(wasi()),
        "wasi:http" => wasi_http(&provider).ok_or_else(|| invalid("the request failed")),
        _ => Err(invalid("there is no such interface")),
    }
}

fn operation(provider: Json) -> Json {
    for (level, name) in
        [(Level::Trace, "trace"), (Level::Debug, "debug"), (Level::Info, "info"), (Level::Warn, "warn")]
    {
        operation::log(level, &format!("logged as {name}"));
    }
    let reveal = |pointer| outcome(operation::reveal(pointer).map(|secret| secret.chars().rev().collect::<String>()));
    json!({
        "provider-config": provider,
        "reveal": [reveal("/password"), reveal("/token")],
        "is-sensitive": [operation::is_sensitive("with"), operation::is_sensitive("interface")],
        "idempotency-token": [operation::idempotency_token(), operation::idempotency_token()],
        "time-left": operation::time_left(),
    })
}

fn http(provider: &Json, ungranted: &str) -> Result<Json, Error> {
    let base = text(&provider["endpoint"]);
    let post = |path: &str, prepare: &dyn Fn(&http::Request)| send(&format!("{base}/{path}"), prepare);
    let (token, password) = (text(&provider["token"]), text(&provider["password"]));
    let scope = [("scope".to_owned(), "all".to_owned())];
    let region = http::aws_region()?.unwrap_or_default();
    Ok(json!({
        "header": post("header", &|request| request.header("x-plain", "in the open")),
        "secret-header": post("secret-header", &|it| it.secret_header("x-key", text(&provider["headers"]["key"]))),
        "bearer": post("bearer", &|request| request.bearer(token)),
        "basic": post("basic", &|request| request.basic(Some("user"), password)),
        "oauth": post("oauth", &|request| request.oauth(&format!("{base}/token"), "client", password, &scope)),
        "sigv4": post("sigv4", &|request| request.sigv4("sqs", &region)),
        "idempotent": post("idempotent", &|request| request.idempotent()),
        "timeout": post("silent", &|request| request.timeout(500 * MILLISECOND)),
        "ungranted": send(ungranted, &|_| {}),
    }))
}

fn send(url: &str, prepare: &dyn Fn(&http::Request)) -> Json {
    // One that is never sent is dropped.
    drop(http::Request::new("GET", url));
    let request = http::Request::new("POST", url);
    prepare(&request);
    match http::send(request, b"ping") {
        Ok(http::Response { status, headers, body }) => {
            let said = headers.into_iter().find(|(name, _)| name == "x-said").map(|(_, value)| value);
            json!([status, said, String::from_utf8_lossy(&body)])
        }
        Err(http::Failure::NotSent(error)) => json!(["not-sent", error.code]),
        Err(http::Failure::OutcomeUnknown(error)) => json!(["outcome-unknown", error.code]),
    }
}

fn tls(with: &Json) -> Result<Json, Error> {
    let (mutual, lax) = (tls::Options::new(), tls::Options::new());
    mutual.trust(&tls::Pem::Text("/authority".into()));
    mutual.identify(&tls::Pem::File("/certificate_file".into()), &tls::Pem::Text("/key".into()));
    lax.skip_verification();
    Ok(json!({
        "mutual": send(text(&with["mutual"]), &|request| request.tls(&mutual)),
        "verified": send(text(&with["stranger"]), &|request| request.tls(&tls::Options::new())),
        "unverified": send(text(&with["stranger"]), &|request| request.tls(&lax)),
        "tcp": echo(&tcp::connect("127.0.0.1", port(&with["port"]), Some(&mutual))?, "sealed")?,
    }))
}

fn tcp(port: u16) -> Result<Json, Error> {
    let new = tcp::connect("127.0.0.1", port, None)?;
    let first = json!([new.note(), echo(&new, "one")?]);
    tcp::hand_back(new, "greeted");
    let again = tcp::connect("127.0.0.1", port, None)?;
    Ok(json!([first, [again.note(), echo(&again, "two")?]]))
}

fn echo(connection: &tcp::Connection, word: &str) -> Result<String, Error> {
    connection.write(word.as_bytes())?;
    let bytes: Result<Vec<_>, _> = word.bytes().map(|_| connection.read(1)).collect();
    Ok(String::from_utf8_lossy(&bytes?.concat()).into())
}

fn lock() -> Result<Json, Error> {
    let try_for = |mode| outcome(lock::acquire("door", mode).map(|_| "held"));
    let shared = lock::acquire("door", lock::Mode::Shared)?;
    let beside_shared = [try_for(lock::Mode::Shared), try_for(lock::Mode::Exclusive)];
    lock::Guard::release(shared);
    let exclusive = lock::acquire("door", lock::Mode::Exclusive)?;
    let beside_exclusive = try_for(lock::Mode::Shared);
    drop(exclusive);
    Ok(json!({ "shared": beside_shared, "exclusive": beside_exclusive, "dropped": try_for(lock::Mode::Exclusive) }))
}

fn cache() -> Json {
    let before = cache::get("key");
    cache::set("key", &[1, 2], 600_000 * MILLISECOND);
    let kept = cache::get("key");
    cache::set("key", &[3], 0);
    json!([before, kept, cache::get("key")])
}

fn files() -> Result<Json, Error> {
    let inspect = |path| outcome(files::inspect(path).map(|it| json!([it.is_directory, it.size, it.mode])));
    files::create_directories("things/a/b", 0o700)?;
    files::write("things/a/b/kept", b"hello", 0o600)?;
    files::write("things/a/b/removed", b"", 0o600)?;
    files::remove("things/a/b/removed")?;
    Ok(json!({
        "directory": files::inspect("things/a/b")?.is_directory,
        "kept": inspect("things/a/b/kept"),
        "removed": inspect("things/a/b/removed"),
        "read": String::from_utf8_lossy(&files::read("shelf/book")?),
        "read-only": outcome(files::write("shelf/book", b"", 0o600).map(|()| "written")),
    }))
}

fn wasi() -> Json {
    _ = wasip2::cli::stdout::get_stdout().blocking_write_and_flush(b"printed to stdout\n");
    _ = wasip2::cli::stderr::get_stderr().blocking_write_and_flush(b"printed to stderr\n");
    let start = monotonic_clock::now();
    monotonic_clock::subscribe_duration(20 * MILLISECOND).block();
    let deadline = monotonic_clock::subscribe_instant(start + 40 * MILLISECOND);
    wasip2::io::poll::poll(&[&deadline]);
    json!({
        "slept": monotonic_clock::now() - start,
        "now": wall_clock::now().seconds,
        "bytes": [wasip2::random::random::get_random_bytes(16), wasip2::random::random::get_random_bytes(16)],
        "numbers": [wasip2::random::random::get_random_u64(), wasip2::random::insecure_seed::insecure_seed().0],
        "variables": wasip2::cli::environment::get_environment().len(),
        "arguments": wasip2::cli::environment::get_arguments().len(),
        "directories": wasip2::filesystem::preopens::get_directories().len(),
    })
}

fn wasi_http(provider: &Json) -> Option<Json> {
    use wasip2::http::types::{Fields, OutgoingRequest, Scheme};

    let headers = Fields::new();
    headers.append("authorization", format!("Bearer {}", text(&provider["token"])).as_bytes()).ok()?;
    headers.append("bulkhead-secrets", b"authorization").ok()?;
    let request = OutgoingRequest::new(headers);
    request.set_scheme(Some(&Scheme::Http)).ok()?;
    request.set_authority(text(&provider["endpoint"]).strip_prefix("http://")).ok()?;
    request.set_path_with_query(Some("/standard")).ok()?;
    let awaited = wasip2::http::outgoing_handler::handle(request, None).ok()?;
    awaited.subscribe().block();
    let response = awaited.get()?.ok()?.ok()?;
    let body = response.consume().ok()?;
    let (stream, mut bytes) = (body.stream().ok()?, Vec::new());
    while let Ok(more) = stream.blocking_read(100) {
        bytes.extend(more);
    }
    Some(json!([response.status(), String::from_utf8_lossy(&bytes)]))
}

/// What a call gave, or the code of its error.
fn outcome(result: Result<impl Into<Json>, Error>) -> Json {
    result.map_or_else(|error| error.code.into(), Into::into)
}

fn port(json: &Json) -> u16 {
    text(json).parse().unwrap_or_default()
}
