//! Checks a module's source against the patterns under `[modules]` in the policy.

use bulkhead_model::{Diagnostic, codes};
use bulkhead_provider::Policy;

use super::source::{DEFAULT_REGISTRY, Package};

/// Fails unless the policy lets `init` download `package`.
pub(super) fn check_allowed(policy: &Policy, package: &Package) -> Result<(), Diagnostic> {
    let location = package.host_and_path();
    if policy.module_sources().is_none_or(|patterns| patterns.iter().any(|pattern| matches(pattern, &location))) {
        return Ok(());
    }
    let line = format!("allow = [{}]", serde_json::Value::from(location.as_str()));
    Err(Diagnostic::error(format!("the policy does not allow modules from {location}"))
        .hint(format!("to allow them, merge this into [modules] in {}:\n{line}", policy.file_name()))
        .code(codes::DENIED))
}

/// Returns whether `pattern` matches a `location`, which is `HOST/PATH`.
fn matches(pattern: &str, location: &str) -> bool {
    let pattern = pattern.strip_prefix("git::").unwrap_or(pattern);
    let pattern = pattern.split_once("://").map_or(pattern, |(_, rest)| rest);
    let pattern = pattern.trim_end_matches('/').trim_end_matches(".git");
    // A wildcard matches no character that could make a server read another path, such as `%` or `;`.
    let expression = regex::escape(pattern).replace(r"\*\*", r"[\w.~+/-]+").replace(r"\*", r"[\w.~+-]+");
    let first_segment = pattern.split('/').next().unwrap_or_default();
    let has_host = first_segment.is_empty() || first_segment == "localhost" || first_segment.contains(['.', ':', '*']);
    let host = if has_host { String::new() } else { regex::escape(&format!("{DEFAULT_REGISTRY}/")) };
    regex::Regex::new(&format!("^{host}{expression}$")).is_ok_and(|regex| regex.is_match(location))
}

#[test]
fn a_pattern_matches_whole_hosts_and_segments() {
    for pattern in ["git.test/acme/*", "git.test/acme/**", "git.test/**", "git::https://git.test/acme/queue.git", "**"]
    {
        assert!(matches(pattern, "git.test/acme/queue"), "{pattern}");
    }
    assert!(matches("acme/*/aws", "registry.opentofu.org/acme/queue/aws"));
    for location in [
        "git.test/acme-evil/queue",
        "git.test.evil.test/acme/queue",
        "evil.test/git.test/acme/queue",
        "git.test:8443/acme/queue",
        "git.test/acme/..%2Fevil",
        "git.test/acme/..;/evil",
        "gitxtest/acme/queue",
    ] {
        assert!(!matches("git.test/acme/**", location), "{location}");
    }
    assert!(!matches("git.test/acme/*", "git.test/acme/a/b"));
    assert!(!matches("*.git.test/a", "evil.test/b.git.test/a"));
}
