//! The policy: its file, and what its patterns grant.

use std::path::Path;
use std::time::Instant;

use bulkhead_model::{Source, Value};
use bulkhead_provider::policy::{Allow, ConfiguredEndpoints, Endpoint, Grants, Pattern, Policy};
use url::Host;

use crate::assert_points_into_source;

/// The input is a `bulkhead.toml`.
pub(crate) fn file(input: &[u8]) -> Option<()> {
    let source = Source { name: "bulkhead.toml".into(), text: str::from_utf8(input).ok()?.into() };
    let policy = Policy::parse(Path::new("."), Path::new("bulkhead.toml"), source, false);
    let policy = policy.inspect_err(assert_points_into_source).ok()?;
    for name in policy.provider_names(&[]) {
        // An entry with no `source` is for a bundled provider, and there are none here.
        let Ok(Grants { limits, .. }) = policy.grants(name, &[]) else { continue };
        for timeout in [limits.read_timeout, limits.write_timeout, limits.connect_timeout, limits.idle_timeout] {
            assert!(!timeout.is_zero() && Instant::now().checked_add(timeout).is_some(), "{timeout:?} is no deadline");
        }
    }
    Some(())
}

/// The input is what the user wrote, a space, and the URL that a provider asks for.
pub(crate) fn pattern(input: &[u8]) -> Option<()> {
    let (written, asked) = str::from_utf8(input).ok()?.trim_end().split_once(' ')?;
    let asked = Endpoint::parse(asked)?;
    the_hint_grants_no_more(&asked);
    neighbours_share_an_owner(written, &asked);
    if written.parse::<Pattern>().ok()?.matches(&asked) {
        assert_spelled_out(written, &asked);
    }
    Some(())
}

/// A denial prints the endpoint as the entry that would allow it.
fn the_hint_grants_no_more(denied: &Endpoint) {
    let hint: Pattern = denied.to_string().parse().unwrap();
    assert!(hint.matches(denied) && !denied.to_string().contains('*'), "{denied}");
}

fn neighbours_share_an_owner(configured: &str, asked: &Endpoint) {
    let allow = Allow { net_beside: vec!["server".into()], ..Allow::default() };
    if ConfiguredEndpoints::new(&allow, &Value::object([("server", configured.into())])).grant(asked) {
        let known = Endpoint::parse(configured).unwrap();
        assert_eq!(known.scheme, asked.scheme);
        let is_redpanda_broker = known.host.to_string().ends_with(".cloud.redpanda.com") && asked.port == 30092;
        assert!(known.port == asked.port || is_redpanda_broker, "{known} grants {asked}");
        let [own, theirs] = [&known, asked].map(|endpoint| endpoint.host.to_string());
        let parent = own.split_once('.').map_or("", |(_, parent)| parent);
        let is_beside = psl::domain_str(parent).is_some() && theirs.ends_with(&format!(".{parent}"));
        assert!(own == theirs || (is_beside && matches!(asked.host, Host::Domain(_))), "{known} grants {asked}");
    }
}

/// With the stars filled in from what it grants, a pattern is a URL of that very endpoint.
fn assert_spelled_out(pattern: &str, granted: &Endpoint) {
    let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
    let url = pattern.strip_suffix(":*").map_or_else(|| pattern.to_owned(), |host| format!("{host}:{}", granted.port));
    let (scheme, authority) = url.split_once("://").unwrap();
    let host = granted.host.to_string();
    let mut labels = host.split('.').filter(|_| matches!(granted.host, Host::Domain(_)));
    let fill = |wanted| labels.next().filter(|label| wanted == "*" && !label.is_empty()).unwrap_or(wanted);
    let url = format!("{scheme}://{}", authority.split('.').map(fill).collect::<Vec<_>>().join("."));
    assert_eq!(Endpoint::parse(&url).as_ref(), Some(granted), "{pattern} as {url}");
}
