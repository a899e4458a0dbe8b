//! The endpoints that a policy grants by way of the `provider` block.

use bulkhead_model::Value;
use url::Host;

use super::file::Allow;
use crate::net::Endpoint;

/// The endpoints that the user set in the attributes under `allow.net_from` and `allow.net_beside`.
pub(crate) struct UsersEndpoints {
    alone: Vec<Endpoint>,
    with_neighbours: Vec<Endpoint>,
}

impl UsersEndpoints {
    fn parse(given: &Value, attributes: &[String]) -> Vec<Endpoint> {
        attributes.iter().flat_map(|name| strings_at(given, name)).filter_map(Endpoint::parse).collect()
    }

    pub(crate) fn new(allow: &Allow, given: &Value) -> Self {
        Self { alone: Self::parse(given, &allow.net_from), with_neighbours: Self::parse(given, &allow.net_beside) }
    }

    pub(crate) fn grant(&self, endpoint: &Endpoint) -> bool {
        self.alone.contains(endpoint)
            || self.with_neighbours.iter().any(|known| known == endpoint || is_beside(known, endpoint))
    }
}

/// Whether `other` differs from `known` only by a name under the same parent domain. Both must
/// have one owner, so a parent such as `co.uk` or `herokuapp.com` makes nobody a neighbour.
fn is_beside(known: &Endpoint, other: &Endpoint) -> bool {
    let (Host::Domain(name), Host::Domain(other_name)) = (&known.host, &other.host) else { return false };
    let Some(owner) = psl::domain_str(name) else { return false };
    (known.scheme, known.port) == (other.scheme, other.port)
        && name.find('.').is_some_and(|dot| other_name.ends_with(&name[dot..]))
        && psl::domain_str(other_name) == Some(owner)
        && owner != name
}

/// The strings under a dotted attribute name, through any lists on the way.
fn strings_at<'a>(value: &'a Value, name: &str) -> Vec<&'a str> {
    match (value.elements(), name.split_once('.').unwrap_or((name, ""))) {
        (Some(elements), _) => elements.iter().flat_map(|element| strings_at(element, name)).collect(),
        (None, ("", _)) => value.as_str().into_iter().collect(),
        (None, (first, rest)) => strings_at(value.field(first), rest),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn beside(known: &str, other: &str) -> bool {
        is_beside(&Endpoint::parse(known).unwrap(), &Endpoint::parse(other).unwrap())
    }

    #[test]
    fn a_neighbour_shares_the_parent_domain_and_the_port() {
        let known = "boot.kafka.example.com:9092";
        assert!(beside(known, "b1.kafka.example.com:9092"));
        assert!(beside(known, "b1.brokers.kafka.example.com:9092"));
        for other in ["b1.kafka.example.com:22", "b1.example.com:9092", "b1.xkafka.example.com:9092", "10.0.0.1:9092"] {
            assert!(!beside(known, other), "{other}");
        }
        assert!(!beside(known, "https://b1.kafka.example.com:9092"));
    }

    #[test]
    fn a_public_suffix_makes_no_neighbours() {
        for parent in ["com", "co.uk", "internal", "herokuapp.com", "compute-1.amazonaws.com"] {
            assert!(!beside(&format!("kafka.{parent}:9092"), &format!("other.{parent}:9092")), "{parent}");
        }
        assert!(!beside("kafka.amazonaws.com:443", "bucket.s3.amazonaws.com:443"));
        assert!(!beside("10.0.0.1:9092", "11.0.0.1:9092"));
    }
}
