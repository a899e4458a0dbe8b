//! Amazon SQS queues and their policies, with the types and attributes of HashiCorp's `aws`
//! provider, version 6. Comments call that one "the Go provider".

mod account;
mod api;
mod credentials;
mod data;
mod document;
mod location;
mod partition;
mod queue;
mod queue_policy;
mod reply;
mod tags;

use std::collections::BTreeSet;

use bulkhead_sdk::prelude::*;

/// Amazon SQS. No other AWS service is covered.
#[derive(Provider)]
#[provider(resources(queue::Queue, queue_policy::QueuePolicy), data_sources(data::Lookup))]
struct Aws {
    /// The region of resources that name none. By default, that of the AWS variables or profile.
    #[schema(pattern = "^[a-z0-9-]*$")]
    region: Option<String>,
    #[schema(flatten)]
    credentials: credentials::Credentials,

    /// URLs to use instead of Amazon's.
    #[schema(block)]
    endpoints: Vec<Endpoints>,
    /// The URL of SQS if no `endpoints` block has one. It is here to receive the variables.
    #[schema(env = "AWS_ENDPOINT_URL_SQS", env = "AWS_ENDPOINT_URL", location)]
    sqs_endpoint: Option<String>,
    /// The URL at which to ask whose the keys are, if no `endpoints` block has one for STS.
    #[schema(env = "AWS_ENDPOINT_URL_STS")]
    sts_endpoint: Option<String>,
    /// A file with the authorities to trust for SQS, in PEM.
    #[schema(env = "AWS_CA_BUNDLE")]
    custom_ca_bundle: Option<String>,
    /// Accepts any certificate from SQS, if the policy allows that.
    #[schema(default = false)]
    insecure: bool,
    /// Only `false` is supported.
    #[schema(default = false, env = "AWS_USE_FIPS_ENDPOINT")]
    use_fips_endpoint: bool,
    /// Only `false` is supported.
    #[schema(default = false, env = "AWS_USE_DUALSTACK_ENDPOINT")]
    use_dualstack_endpoint: bool,

    /// Tags for every queue.
    #[schema(block, max = 1)]
    default_tags: Vec<tags::DefaultTags>,
    /// Tags that something else manages.
    #[schema(block, max = 1)]
    ignore_tags: Vec<tags::IgnoreTags>,

    /// Always so: keys are first tried by the first request.
    skip_credentials_validation: Option<bool>,
    /// Always so: there is no list of regions to fall out of date.
    skip_region_validation: Option<bool>,
    /// Always so: the account's id is asked for only when a queue is not found.
    skip_requesting_account_id: Option<bool>,

    allowed_account_ids: Unsupported<BTreeSet<String>>,
    ec2_metadata_service_endpoint: Unsupported<String>,
    ec2_metadata_service_endpoint_mode: Unsupported<String>,
    forbidden_account_ids: Unsupported<BTreeSet<String>>,
    http_proxy: Unsupported<String>,
    https_proxy: Unsupported<String>,
    max_retries: Unsupported<i64>,
    no_proxy: Unsupported<String>,
    retry_mode: Unsupported<String>,
    s3_us_east_1_regional_endpoint: Unsupported<String>,
    s3_use_path_style: Unsupported<bool>,
    sts_region: Unsupported<String>,
    tag_policy_compliance: Unsupported<String>,
    token_bucket_rate_limiter_capacity: Unsupported<i64>,
    user_agent: Unsupported<Vec<String>>,
}

#[derive(Schema)]
struct Endpoints {
    /// The URL of SQS.
    #[schema(pattern = "^(https?://.+)?$", location)]
    sqs: Option<String>,
    /// The URL of STS, where roles are assumed.
    #[schema(pattern = "^(https?://.+)?$")]
    sts: Option<String>,
}

impl Validate for Aws {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        for attribute in [Self::USE_FIPS_ENDPOINT, Self::USE_DUALSTACK_ENDPOINT] {
            if config.get(attribute) == Some(true) {
                let error = attribute.error(format!("`{}` is not supported by this provider", attribute.name()));
                problems.error(error.hint("set it to false, and name the URLs in an `endpoints` block"));
            }
        }
        let is_url = |text: &str| matches!(text.split_once("://"), Some(("http" | "https", rest)) if !rest.is_empty());
        if non_empty(&config.get(Self::SQS_ENDPOINT).flatten()).is_some_and(|endpoint| !is_url(endpoint)) {
            let error = Self::SQS_ENDPOINT.error("the endpoint must be a URL that starts with https:// or http://");
            problems.error(error.hint("it comes from `sqs_endpoint`, AWS_ENDPOINT_URL_SQS or AWS_ENDPOINT_URL"));
        }
        for defaults in config.get(Self::DEFAULT_TAGS).unwrap_or_default() {
            for error in tags::problems(&defaults.tags) {
                problems.error(error.at(Self::DEFAULT_TAGS));
            }
        }
    }
}

/// Returns the text of an attribute, unless it is null or empty. The Go provider does not tell those apart.
fn non_empty(attribute: &Option<String>) -> Option<&str> {
    attribute.as_deref().filter(|text| !text.is_empty())
}
