//! The endpoints that a policy grants by way of the `provider` block.

use bulkhead_model::Value;
use url::Host;

use super::Endpoint;
use super::file::Allow;

/// The endpoints that the user set in the attributes under `allow.net_from` and `allow.net_beside`.
pub struct UsersEndpoints {
    alone: Vec<Endpoint>,
    with_neighbours: Vec<Endpoint>,
}

impl UsersEndpoints {
    fn parse(given: &Value, attributes: &[String]) -> Vec<Endpoint> {
        attributes.iter().flat_map(|name| strings_at(given, name)).filter_map(Endpoint::parse).collect()
    }

    /// Finds the endpoints in the `given` value of a `provider` block.
    pub fn new(allow: &Allow, given: &Value) -> Self {
        Self { alone: Self::parse(given, &allow.net_from), with_neighbours: Self::parse(given, &allow.net_beside) }
    }

    /// Whether one of the endpoints grants `endpoint`.
    pub fn grant(&self, endpoint: &Endpoint) -> bool {
        self.alone.contains(endpoint)
            || self.with_neighbours.iter().any(|known| known == endpoint || is_beside(known, endpoint))
    }
}

/// The parent domains that a hosted Kafka service gives to all of its customers, and that the public suffix list
/// lacks. Each is two labels, such as a region and a cloud, and then one of these.
const SHARED_BY_TENANTS: [&str; 4] =
    ["confluent.cloud", "glb.confluent.cloud", "private.confluent.cloud", "mpx.prd.cloud.redpanda.com"];
/// Redpanda Cloud has its brokers on another port than their seed.
const REDPANDA_CLOUD: (&str, u16) = (".cloud.redpanda.com", 30092);

/// Whether `other` differs from `known` only by a name under the same parent domain. Both must
/// have one owner, so a parent such as `co.uk` or `herokuapp.com` makes nobody a neighbour.
fn is_beside(known: &Endpoint, other: &Endpoint) -> bool {
    let (Host::Domain(name), Host::Domain(other_name)) = (&known.host, &other.host) else { return false };
    let (Some(owner), Some((label, parent))) = (psl::domain_str(name), name.split_once('.')) else { return false };
    let Some(other_labels) = other_name.strip_suffix(&format!(".{parent}")) else { return false };

    let is_shared = parent.splitn(3, '.').nth(2).is_some_and(|service| SHARED_BY_TENANTS.contains(&service));
    // There, a broker's name has its cluster's in it: `b0-pkc-41wq6` is beside `pkc-41wq6`.
    let other_label = other_labels.split('.').next().unwrap_or_default();
    // Over PrivateLink both end in the id of the customer's network instead: `e-07cc-az1-l63jl` and `lkc-3gyjw-l63jl`.
    let network = label.rsplit('-').next().filter(|_| parent.ends_with(".glb.confluent.cloud"));
    let names_the_cluster = format!("-{other_label}-").contains(&format!("-{}-", network.unwrap_or(label)));
    let is_broker_port = name.ends_with(REDPANDA_CLOUD.0) && other.port == REDPANDA_CLOUD.1;
    known.scheme == other.scheme
        && (known.port == other.port || is_broker_port)
        && psl::domain_str(other_name) == Some(owner)
        && owner != name
        && (!is_shared || names_the_cluster)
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
    fn a_hosted_cluster_has_its_own_brokers_for_neighbours_and_no_other_tenant() {
        let confluent = |name: &str| format!("{name}.eu-west-2.aws.confluent.cloud:9092");
        assert!(beside(&confluent("pkc-41wq6"), &confluent("b0-pkc-41wq6")));
        assert!(beside(&confluent("lkc-1.domain1"), &confluent("e-0001.euw2-az1.domain1")));
        for other in ["pkc-other", "b0-pkc-other", "b0-pkc-41wq67", "lkc-1.domain1"] {
            assert!(!beside(&confluent("pkc-41wq6"), &confluent(other)), "{other}");
        }
        let private_link = |name: &str| format!("{name}.us-west-2.aws.glb.confluent.cloud:9092");
        assert!(beside(&private_link("lkc-3gyjw-l63jl"), &private_link("e-07cc-usw2-az1-l63jl")));
        assert!(!beside(&private_link("lkc-3gyjw-l63jl"), &private_link("e-07cc-usw2-az1-other")));
        let redpanda = |name: &str, port: u16| format!("{name}.fmc.prd.cloud.redpanda.com:{port}");
        assert!(beside(&redpanda("seed-b1.ours", 9092), &redpanda("0-b1-f0.ours", 30092)));
        assert!(!beside(&redpanda("seed-b1.ours", 9092), &redpanda("0-b1-f0.theirs", 30092)));
        assert!(!beside("seed.kafka.example.com:9092", "b1.kafka.example.com:30092"));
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
