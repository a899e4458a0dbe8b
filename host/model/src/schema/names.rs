//! Guesses from the name of a setting what it holds. A Go provider's schema does not say, and neither does the name of
//! an environment variable that it reads.

/// The words with which the name of a server or a region ends.
const LOCATION_WORDS: [&str; 13] = [
    "addr",
    "address",
    "brokers",
    "endpoint",
    "endpoints",
    "host",
    "hostname",
    "hosts",
    "region",
    "server",
    "servers",
    "uri",
    "url",
];
/// The words with which the name of a setting that is no secret ends, beside the [`LOCATION_WORDS`].
const HARMLESS_WORDS: [&str; 16] = [
    "cloud",
    "database",
    "dir",
    "domain",
    "home",
    "id",
    "insecure",
    "name",
    "namespace",
    "organization",
    "owner",
    "port",
    "project",
    "type",
    "user",
    "username",
];
/// The texts that make any name that of a credential.
const SECRET_TEXTS: [&str; 4] = ["secret", "pass", "key", "token"];

fn last_word(name: &str) -> &str {
    name.rsplit('_').next().unwrap_or_default()
}

/// Returns whether an argument or a variable with this name says where a provider's objects live.
pub fn names_location(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_on_the_way = ["proxy", "token", "bastion"].iter().any(|text| name.contains(text));
    !is_on_the_way && LOCATION_WORDS.contains(&last_word(name.strip_suffix("_name").unwrap_or(&name)))
}

/// Returns whether a variable with this name may hold a credential. Any name may, unless it is known to be harmless.
pub fn may_name_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_harmless = LOCATION_WORDS.iter().chain(&HARMLESS_WORDS).any(|word| *word == last_word(&name));
    !is_harmless || SECRET_TEXTS.iter().any(|text| name.contains(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_and_regions_are_locations() {
        for name in ["auth_url", "bootstrap_servers", "OS_REGION_NAME", "host", "VAULT_ADDR"] {
            assert!(names_location(name), "{name}");
        }
        for name in ["proxy_url", "token_url", "endpoint_type", "user_name"] {
            assert!(!names_location(name), "{name}");
        }
    }

    #[test]
    fn an_unfamiliar_name_is_a_credential() {
        for name in ["OS_PASSWORD", "VAULT_SECRET_ID", "ACME_PAT", "AWS_ACCESS_KEY_ID", "DSN"] {
            assert!(may_name_credential(name), "{name}");
        }
        for name in ["OS_AUTH_URL", "OS_PROJECT_ID", "OS_REGION_NAME", "HOME"] {
            assert!(!may_name_credential(name), "{name}");
        }
    }
}
