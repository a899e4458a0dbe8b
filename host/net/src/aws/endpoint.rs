//! The host names of AWS's services.

const COMMERCIAL_DOMAIN: &str = "amazonaws.com";
/// The domains of the regions that start so. All others are under [`COMMERCIAL_DOMAIN`].
const PARTITIONS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
    ("eu-isoe-", "cloud.adc-e.uk"),
];

/// Which of a service's addresses is wanted.
#[derive(Debug, Clone, Copy, Default)]
pub struct EndpointVariant {
    /// One whose cryptography is validated by FIPS 140.
    pub is_fips: bool,
    /// One that has IPv6 too.
    pub is_dualstack: bool,
}

/// Whether the regions of one of AWS's partitions are directly under this domain.
pub fn is_partition_domain(domain: &str) -> bool {
    domain == COMMERCIAL_DOMAIN || PARTITIONS.iter().any(|(_, own)| *own == domain)
}

/// The host of S3, DynamoDB or STS in a region, unless its partition has no such variant that is known here.
pub fn service_host(service: &str, region: &str, variant: EndpointVariant) -> Option<String> {
    let partition = PARTITIONS.iter().find(|(start, _)| region.starts_with(start));
    let domain = partition.map_or(COMMERCIAL_DOMAIN, |(_, domain)| domain);
    // In GovCloud, the ordinary addresses of DynamoDB and STS are the FIPS ones.
    let is_fips_anyway = region.starts_with("us-gov-") && service != "s3" && !variant.is_dualstack;
    let fips = if variant.is_fips && !is_fips_anyway { "-fips" } else { "" };
    match (variant.is_dualstack, service, domain) {
        (false, ..) => Some(format!("{service}{fips}.{region}.{domain}")),
        (true, "s3", _) => Some(format!("s3{fips}.dualstack.{region}.{domain}")),
        (true, _, COMMERCIAL_DOMAIN) => Some(format!("{service}{fips}.{region}.api.aws")),
        (true, _, "amazonaws.com.cn") => Some(format!("{service}{fips}.{region}.api.amazonwebservices.com.cn")),
        (true, ..) => None,
    }
}

#[test]
fn each_service_is_at_its_regional_address() {
    for (service, region, is_fips, is_dualstack, host) in [
        ("s3", "eu-west-1", false, false, "s3.eu-west-1.amazonaws.com"),
        ("s3", "us-east-2", true, true, "s3-fips.dualstack.us-east-2.amazonaws.com"),
        ("s3", "cn-north-1", false, false, "s3.cn-north-1.amazonaws.com.cn"),
        ("dynamodb", "us-east-1", true, false, "dynamodb-fips.us-east-1.amazonaws.com"),
        ("sts", "eu-west-1", false, true, "sts.eu-west-1.api.aws"),
        ("sts", "us-gov-west-1", true, false, "sts.us-gov-west-1.amazonaws.com"),
        ("sts", "eusc-de-east-1", false, false, "sts.eusc-de-east-1.amazonaws.eu"),
    ] {
        assert_eq!(service_host(service, region, EndpointVariant { is_fips, is_dualstack }).unwrap(), host);
    }
}
