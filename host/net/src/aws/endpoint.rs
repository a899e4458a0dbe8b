//! The host names of AWS's services.

use bulkhead_model::{Diagnostic, codes};

const COMMERCIAL_DOMAIN: &str = "amazonaws.com";
/// The prefix of the regions in each of AWS's partitions, and that partition's domain. All other regions are under
/// [`COMMERCIAL_DOMAIN`].
const PARTITIONS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
    ("eu-isoe-", "cloud.adc-e.uk"),
];

/// The choice among a service's endpoints in one region.
#[derive(Debug, Clone, Copy, Default)]
pub struct EndpointVariant {
    /// Whether the endpoint's cryptography must be validated under FIPS 140.
    pub is_fips: bool,
    /// Whether the endpoint must have IPv6 as well as IPv4.
    pub is_dualstack: bool,
}

/// Fails unless `region` is a plain word. It must be one, because it becomes part of host names and of a
/// signature's scope.
pub fn check_region(region: &str) -> Result<(), Diagnostic> {
    if region.is_empty() || !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(Diagnostic::error(format!("{region:?} is not an AWS region")).code(codes::INVALID));
    }
    Ok(())
}

/// Returns whether the regions of one of AWS's partitions are directly under `domain`.
pub fn is_partition_domain(domain: &str) -> bool {
    domain == COMMERCIAL_DOMAIN || PARTITIONS.iter().any(|(_, partition_domain)| *partition_domain == domain)
}

/// Returns the host of S3, DynamoDB or STS in a region, or `None` if that variant is not known for the region's
/// partition.
pub fn service_host(service: &str, region: &str, variant: EndpointVariant) -> Option<String> {
    let domain = match PARTITIONS.iter().find(|(prefix, _)| region.starts_with(prefix)) {
        Some((_, domain)) => domain,
        None => COMMERCIAL_DOMAIN,
    };
    // In GovCloud, the ordinary addresses of DynamoDB and STS are also their FIPS addresses.
    let is_fips_anyway = region.starts_with("us-gov-") && service != "s3" && !variant.is_dualstack;
    let fips = if variant.is_fips && !is_fips_anyway { "-fips" } else { "" };
    if !variant.is_dualstack {
        return Some(format!("{service}{fips}.{region}.{domain}"));
    }
    if service == "s3" {
        return Some(format!("s3{fips}.dualstack.{region}.{domain}"));
    }
    match domain {
        COMMERCIAL_DOMAIN => Some(format!("{service}{fips}.{region}.api.aws")),
        "amazonaws.com.cn" => Some(format!("{service}{fips}.{region}.api.amazonwebservices.com.cn")),
        _ => None,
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
