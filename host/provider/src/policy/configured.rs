//! The endpoints that a policy grants indirectly, by naming attributes of the `provider` block.
//!
//! `allow.net_from` grants the endpoints that the user has set in those attributes. `allow.net_beside` also grants
//! their *neighbours*: other hosts under the same parent domain, such as the brokers of a Kafka cluster.

use bulkhead_model::Value;
use url::Host;

use super::Endpoint;
use super::file::Allow;

/// The parent domains that a hosted Kafka service gives to all of its customers, and that the public suffix list
/// lacks. Each such domain is two labels, such as a region and a cloud, followed by one of these suffixes.
const MULTI_TENANT_SUFFIXES: [&str; 4] =
    ["confluent.cloud", "glb.confluent.cloud", "private.confluent.cloud", "mpx.prd.cloud.redpanda.com"];
const CONFLUENT_PRIVATE_LINK_SUFFIX: &str = ".glb.confluent.cloud";
const REDPANDA_CLOUD_SUFFIX: &str = ".cloud.redpanda.com";
/// The port of Redpanda Cloud's brokers, which differs from that of their seed server.
const REDPANDA_CLOUD_BROKER_PORT: u16 = 30092;

/// The endpoints that the user has set in the attributes that `allow.net_from` and `allow.net_beside` name.
pub struct ConfiguredEndpoints {
    /// The endpoints from `allow.net_from`.
    exact: Vec<Endpoint>,
    /// The endpoints from `allow.net_beside`.
    with_neighbours: Vec<Endpoint>,
}

impl ConfiguredEndpoints {
    /// Finds the endpoints in `config`, which is what the user has set in a `provider` block.
    pub fn new(allow: &Allow, config: &Value) -> Self {
        Self { exact: endpoints_in(config, &allow.net_from), with_neighbours: endpoints_in(config, &allow.net_beside) }
    }

    /// Returns whether one of the user's endpoints grants `endpoint`.
    pub fn grant(&self, endpoint: &Endpoint) -> bool {
        self.exact.contains(endpoint)
            || self.with_neighbours.iter().any(|known| known == endpoint || is_neighbour(known, endpoint))
    }
}

fn endpoints_in(config: &Value, attributes: &[String]) -> Vec<Endpoint> {
    attributes.iter().flat_map(|name| strings_at(config, name)).filter_map(Endpoint::parse).collect()
}

/// Returns the strings under a dotted attribute name, looking into every element of the lists on the way.
pub fn strings_at<'a>(value: &'a Value, dotted_name: &str) -> Vec<&'a str> {
    if let Some(elements) = value.elements() {
        return elements.iter().flat_map(|element| strings_at(element, dotted_name)).collect();
    }
    let (first, rest) = dotted_name.split_once('.').unwrap_or((dotted_name, ""));
    if !first.is_empty() {
        return strings_at(value.field(first), rest);
    }
    match value.as_str() {
        Some(text) => vec![text],
        None => Vec::new(),
    }
}

/// Returns whether `other` differs from `known` only by being another name under the same parent domain.
///
/// Both names must have the same owner, so hosts under a parent such as `co.uk` or `herokuapp.com` are not neighbours.
fn is_neighbour(known: &Endpoint, other: &Endpoint) -> bool {
    let Host::Domain(name) = &known.host else { return false };
    let Host::Domain(other_name) = &other.host else { return false };
    let Some(registered_domain) = psl::domain_str(name) else { return false };
    let Some((label, parent)) = name.split_once('.') else { return false };
    let Some(other_labels) = other_name.strip_suffix(&format!(".{parent}")) else { return false };

    let is_redpanda_broker = name.ends_with(REDPANDA_CLOUD_SUFFIX) && other.port == REDPANDA_CLOUD_BROKER_PORT;
    let is_port_allowed = known.port == other.port || is_redpanda_broker;
    // If `name` is itself the registered domain, then its parent is a public suffix.
    let has_same_owner = psl::domain_str(other_name) == Some(registered_domain) && registered_domain != name;
    let has_same_tenant = !is_multi_tenant(parent) || is_in_same_cluster(label, other_labels, parent);
    known.scheme == other.scheme && is_port_allowed && has_same_owner && has_same_tenant
}

/// Returns whether a hosted Kafka service puts the clusters of many customers directly under the domain `parent`.
fn is_multi_tenant(parent: &str) -> bool {
    let after_two_labels = parent.splitn(3, '.').nth(2);
    after_two_labels.is_some_and(|suffix| MULTI_TENANT_SUFFIXES.contains(&suffix))
}

/// Returns whether `other_labels` names a broker of the cluster `label`, both being under a multi-tenant `parent`.
///
/// A broker's name contains its cluster's: `b0-pkc-41wq6` belongs to `pkc-41wq6`. Over PrivateLink, both names end
/// in the id of the customer's network instead, as `e-07cc-az1-l63jl` and `lkc-3gyjw-l63jl` do.
fn is_in_same_cluster(label: &str, other_labels: &str, parent: &str) -> bool {
    let shared_id = match label.rsplit_once('-') {
        Some((_, network_id)) if parent.ends_with(CONFLUENT_PRIVATE_LINK_SUFFIX) => network_id,
        _ => label,
    };
    let other_label = other_labels.split('.').next().unwrap_or_default();
    format!("-{other_label}-").contains(&format!("-{shared_id}-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn beside(known: &str, other: &str) -> bool {
        is_neighbour(&Endpoint::parse(known).unwrap(), &Endpoint::parse(other).unwrap())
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
