//! AWS's partitions: groups of regions with a domain and an ARN prefix of their own.

pub(crate) struct Partition {
    /// Its name in an ARN.
    pub(crate) name: &'static str,
    pub(crate) domain: &'static str,
}

/// How the names of a partition's regions start, its name and its domain, as in the SDKs' `partitions.json`.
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
        match OTHER_PARTITIONS.iter().find(|(start, ..)| region.starts_with(start)) {
            Some((_, name, domain)) => Self { name, domain },
            None => Self { name: "aws", domain: "amazonaws.com" },
        }
    }
}

/// Amazon's own URL for a service in a region.
pub(crate) fn amazon_endpoint(service: &str, region: &str) -> String {
    format!("https://{service}.{region}.{}", Partition::of(region).domain)
}
