//! AWS's partitions: groups of regions with a domain and an ARN prefix of their own.

pub(crate) struct Partition {
    /// The partition's name in an ARN.
    pub(crate) name: &'static str,
    pub(crate) domain: &'static str,
}

/// The region prefix, name and domain of each partition but `aws`, as in the AWS SDKs' `partitions.json`.
const OTHER_PARTITIONS: [(&str, &str, &str); 7] = [
    ("cn-", "aws-cn", "amazonaws.com.cn"),
    ("eu-isoe-", "aws-iso-e", "cloud.adc-e.uk"),
    ("eusc-", "aws-eusc", "amazonaws.eu"),
    ("us-gov-", "aws-us-gov", "amazonaws.com"),
    ("us-iso-", "aws-iso", "c2s.ic.gov"),
    ("us-isob-", "aws-iso-b", "sc2s.sgov.gov"),
    ("us-isof-", "aws-iso-f", "csp.hci.ic.gov"),
];

impl Partition {
    pub(crate) fn of(region: &str) -> Self {
        match OTHER_PARTITIONS.iter().find(|(prefix, ..)| region.starts_with(prefix)) {
            Some((_, name, domain)) => Self { name, domain },
            None => Self { name: "aws", domain: "amazonaws.com" },
        }
    }
}

/// Returns Amazon's own URL for a service in a region.
pub(crate) fn amazon_endpoint(service: &str, region: &str) -> String {
    format!("https://{service}.{region}.{}", Partition::of(region).domain)
}
