//! The syntax of a connection string, in both of libpq's forms: a URL, and a list of `key=value`.

use percent_encoding::percent_decode_str;

/// The names and values in a connection string, in the order in which they are written.
type Pairs = Vec<(String, String)>;

/// Parses a connection string. Returns `None` if it has neither form.
pub(super) fn parse(conn_str: &str) -> Option<Pairs> {
    for scheme in ["postgres://", "postgresql://"] {
        if let Some(url) = conn_str.trim().strip_prefix(scheme) {
            return parse_url(url);
        }
    }
    parse_list(conn_str)
}

/// Parses a list such as `key=value key = 'quoted \' value'`.
fn parse_list(text: &str) -> Option<Pairs> {
    let mut pairs = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (name, after_equals) = rest.split_once('=')?;
        let name = name.trim_end();
        if !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return None;
        }
        let (value, after_value) = parse_list_value(after_equals.trim_start())?;
        pairs.push((name.into(), value));
        rest = after_value.trim_start();
    }
    Some(pairs)
}

/// Parses the value at the start of `text`, and returns it with the text that follows it.
fn parse_list_value(text: &str) -> Option<(String, &str)> {
    let mut characters = text.chars();
    let is_quoted = text.starts_with('\'');
    if is_quoted {
        characters.next();
    }
    let mut value = String::new();
    loop {
        match characters.next() {
            Some('\\') => value.push(characters.next()?),
            Some('\'') if is_quoted => break,
            Some(character) if character.is_whitespace() && !is_quoted => break,
            Some(character) => value.push(character),
            None if is_quoted => return None,
            None => break,
        }
    }
    Some((value, characters.as_str()))
}

/// Parses `user:password@host:port,host:port/dbname?key=value`, in which every part is optional.
fn parse_url(url: &str) -> Option<Pairs> {
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let (authority, database) = url.split_once('/').unwrap_or((url, ""));
    let (login, addresses) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    // An `@` here comes from a password with a slash in it, whose parts would be taken for a port and a database.
    if database.contains('@') {
        return None;
    }
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(split_host_and_port).unzip();

    let mut pairs = vec![
        ("user".into(), percent_decode(user)?),
        ("password".into(), percent_decode(password)?),
        ("host".into(), percent_decode(&hosts.join(","))?),
        ("port".into(), percent_decode(&ports.join(","))?),
        ("dbname".into(), percent_decode(database)?),
    ];
    for parameter in query.split('&') {
        if parameter.is_empty() {
            continue;
        }
        let (name, value) = parameter.split_once('=')?;
        pairs.push((percent_decode(name)?, percent_decode(&value.replace('+', " "))?));
    }
    Some(pairs)
}

/// Splits `host:port` or `[ipv6]:port`. The port is empty if there is none.
fn split_host_and_port(address: &str) -> (&str, &str) {
    if let Some(bracketed) = address.strip_prefix('[')
        && let Some((host, rest)) = bracketed.split_once(']')
    {
        return (host, rest.strip_prefix(':').unwrap_or(rest));
    }
    address.split_once(':').unwrap_or((address, ""))
}

fn percent_decode(text: &str) -> Option<String> {
    let decoded = percent_decode_str(text).decode_utf8().ok()?;
    Some(decoded.into_owned())
}
