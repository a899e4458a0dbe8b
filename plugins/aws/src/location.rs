//! Works out where a queue is: the parts of its URL, and its region.

use bulkhead_sdk::Attr;
use bulkhead_sdk::prelude::*;

use crate::partition::Partition;
use crate::{Aws, non_empty};

/// The parts of a URL such as `https://sqs.eu-west-1.amazonaws.com/123456789012/orders`.
///
/// The URL only identifies a queue. Requests go to the provider's endpoint, never to the host in the URL.
#[derive(Debug, PartialEq)]
pub(crate) struct QueueUrl<'a> {
    pub(crate) name: &'a str,
    pub(crate) account: &'a str,
    /// The region, which is known only if the URL's host is one of Amazon's.
    pub(crate) region: Option<&'a str>,
}

impl<'a> QueueUrl<'a> {
    pub(crate) fn parse(url: &'a str) -> Result<Self> {
        let parts: Vec<&str> = url.split('/').collect();
        let (host, account, name) = match parts[..] {
            ["http:" | "https:", "", host, .., account, name] if !url.ends_with('/') => (host, account, name),
            _ => {
                let error = Error::new(format!("{url:?} is not the URL of a queue"));
                return Err(error.hint("write it like https://sqs.eu-west-1.amazonaws.com/123456789012/orders"));
            }
        };
        let region = match host.splitn(3, '.').collect::<Vec<_>>()[..] {
            ["sqs" | "sqs-fips", region, domain] | [region, "queue", domain]
                if domain.starts_with(Partition::of(region).domain) =>
            {
                Some(region)
            }
            _ => None,
        };
        Ok(Self { name, account, region })
    }

    pub(crate) fn arn_in(&self, region: &str) -> String {
        format!("arn:{}:sqs:{region}:{}:{}", Partition::of(region).name, self.account, self.name)
    }
}

/// Splits an import id, which is `URL` or `URL@REGION`, into the URL and the region.
pub(crate) fn split_id(id: &str) -> (&str, Option<String>) {
    match id.rsplit_once('@') {
        Some((url, region)) => (url, Some(region.to_owned())),
        None => (id, None),
    }
}

/// Returns the region of a resource: its own, or else the provider's.
pub(crate) fn region(cx: &Context<Aws>, configured: &Option<String>) -> Result<String> {
    if let Some(region) = non_empty(configured).or(non_empty(&cx.region)) {
        return Ok(region.to_owned());
    }
    let missing = || Error::new("no AWS region is set").hint("set `region` in the `provider` block, or AWS_REGION");
    cx.aws_region()?.ok_or_else(missing)
}

/// Returns the region to ask about the queue at `url`. Any other region would report the queue as missing.
pub(crate) fn region_of(cx: &Context<Aws>, url: &str, configured: &Option<String>) -> Result<String> {
    match (QueueUrl::parse(url)?.region, non_empty(configured)) {
        (Some(actual), Some(configured)) if actual != configured => {
            let error = Error::new(format!("the queue {url} is in {actual}, not in {configured}"));
            Err(error.hint(format!("set `region = {actual:?}`")))
        }
        (Some(actual), _) => Ok(actual.to_owned()),
        (None, _) => region(cx, configured),
    }
}

/// Plans the region of a resource that sets none. Such a resource is in the provider's region, and is replaced when
/// that changes.
pub(crate) fn plan_region<R: Resource>(
    plan: &mut Plan<R>,
    cx: Option<&Context<Aws>>,
    attribute: Attr<R, Option<String>>,
) -> Result<()> {
    let Some(cx) = cx else { return Ok(()) };
    if cx.is_configured(attribute) {
        return Ok(());
    }
    // State that the Go provider wrote before version 6 has no region until it is refreshed.
    if plan.prior().is_none() || plan.get(attribute).flatten().is_some() {
        plan.set(attribute, Some(region(cx, &None)?));
        plan.replace(attribute);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_amazons_hosts_name_a_region() {
        for (url, region) in [
            ("https://sqs.eu-west-1.amazonaws.com/123456789012/q", Some("eu-west-1")),
            ("https://sqs.cn-north-1.amazonaws.com.cn/123456789012/q", Some("cn-north-1")),
            ("https://us-west-2.queue.amazonaws.com/123456789012/q", Some("us-west-2")),
            ("https://sqs.eusc-de-east-1.amazonaws.eu/123456789012/q", Some("eusc-de-east-1")),
            ("https://sqs.us-iso-east-1.c2s.ic.gov/123456789012/q", Some("us-iso-east-1")),
            ("https://sqs.example.com/123456789012/q", None),
            ("http://127.0.0.1:4566/queue/eu-west-1/000000000000/q", None),
        ] {
            let parsed = QueueUrl::parse(url).unwrap();
            assert_eq!((parsed.name, parsed.region), ("q", region), "{url}");
            assert!(url.ends_with(&format!("/{}/q", parsed.account)), "{url}");
        }
        for text in ["", "q", "arn:aws:sqs:eu-west-1:123456789012:q", "https://host/q", "https://host/1/q/"] {
            assert!(QueueUrl::parse(text).is_err(), "{text}");
        }
    }
}
