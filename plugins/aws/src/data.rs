//! The data source `aws_sqs_queue`.

use bulkhead_sdk::prelude::*;

use crate::api::Api;
use crate::tags::Tags;
use crate::{Aws, location};

/// A queue that is managed elsewhere.
#[derive(Schema)]
#[schema(name = "aws_sqs_queue")]
pub(crate) struct Lookup {
    /// Its name.
    #[schema(min = 1, max = 80)]
    name: String,
    /// Its region, if not the provider's.
    #[schema(computed, pattern = "^[a-z0-9-]+$")]
    region: Option<String>,
}

#[derive(Schema)]
pub(crate) struct LookupOutput {
    /// Its URL.
    id: String,
    /// Its URL.
    url: String,
    /// Its ARN.
    arn: String,
    /// Its tags, less those that the provider ignores.
    tags: Tags,
}

impl DataSource for Lookup {
    type Provider = Aws;
    type Output = LookupOutput;

    fn read(&mut self, cx: &Context<Aws>) -> Result<LookupOutput> {
        let api = Api::new(cx, location::region(cx, &self.region)?);
        let missing = || Self::NAME.error(format!("there is no queue {:?} in {}", self.name, api.region));
        let url = api.url(&self.name)?.ok_or_else(missing)?;
        let mut attributes = api.attributes(&url)?.ok_or_else(missing)?;
        let arn = attributes.remove("QueueArn").ok_or_else(missing)?;
        let tags = cx.without_ignored_tags(api.tags(&url)?.ok_or_else(missing)?);
        self.region = Some(api.region);
        Ok(LookupOutput { id: url.clone(), url, arn, tags })
    }
}
