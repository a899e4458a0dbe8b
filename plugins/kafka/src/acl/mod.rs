//! `kafka_acl`.

mod words;

use std::time::Duration;

use base64::prelude::*;
use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Map, Value as Json};

use self::words::{Operation, Pattern, Permission, ResourceType};
use crate::broker::Broker;
use crate::cluster::Cluster;
use crate::protocol::acls::{Binding, CreateAcl, DeleteAcl, DescribeAcls};
use crate::protocol::{Refusal, Verdict};
use crate::{Identified, Kafka, intent, taken, throttle};

/// The cache key of the fingerprints of all ACLs.
const LISTING: &str = "acls";
/// How late a plan may be to see that an ACL was removed by hand.
const LISTING_LIFETIME: Duration = Duration::from_secs(10);
const CLUSTER_NAME: &str = "kafka-cluster";
const ID_FORMAT: &str = "principal|host|operation|permission_type|resource_type|resource_name|pattern_type";

/// Allows or denies one principal one operation.
#[derive(Schema)]
#[schema(version = 1, announces_create, disposable)]
#[schema(key(
    resource_name,
    resource_type,
    resource_pattern_type_filter,
    acl_principal,
    acl_host,
    acl_operation,
    acl_permission_type
))]
pub(crate) struct Acl {
    /// The name of the topic, group or other resource, or `*` for all.
    #[schema(replace, min = 1)]
    resource_name: String,
    /// What kind of resource that is.
    #[schema(replace)]
    resource_type: ResourceType,
    /// Whether `resource_name` is a whole name or the start of one.
    #[schema(replace, default = Pattern::Literal)]
    resource_pattern_type_filter: Pattern,
    /// Whom it is about, as in `User:alice`.
    #[schema(replace)]
    acl_principal: String,
    /// The address that they connect from, or `*` for any.
    #[schema(replace, min = 1)]
    acl_host: String,
    /// What they may or may not do.
    #[schema(replace)]
    acl_operation: Operation,
    /// Whether they may.
    #[schema(replace)]
    acl_permission_type: Permission,
}

impl Acl {
    fn binding(&self) -> Binding<'_> {
        Binding {
            resource_type: self.resource_type as i8,
            resource_name: &self.resource_name,
            pattern_type: self.resource_pattern_type_filter as i8,
            principal: &self.acl_principal,
            host: &self.acl_host,
            operation: self.acl_operation as i8,
            permission: self.acl_permission_type as i8,
        }
    }

    fn identified(&self) -> Identified {
        let parts = [
            &self.acl_principal,
            &self.acl_host,
            self.acl_operation.word(),
            self.acl_permission_type.word(),
            self.resource_type.word(),
            &self.resource_name,
            self.resource_pattern_type_filter.word(),
        ];
        Identified { id: parts.join("|") }
    }

    /// The principal and the name may hold `|` themselves, so the three words between them are looked for.
    fn from_id(id: &str) -> Option<Self> {
        let parts: Vec<_> = id.split('|').collect();
        (1..parts.len()).find_map(|split| {
            let (principal, [host, operation, permission, kind, name @ .., pattern]) = parts.split_at(split) else {
                return None;
            };
            Some(Self {
                acl_operation: Operation::parse(operation)?,
                acl_permission_type: Permission::parse(permission)?,
                resource_type: ResourceType::parse(kind)?,
                resource_pattern_type_filter: Pattern::parse(pattern)?,
                resource_name: Some(name.join("|")).filter(|name| !name.is_empty())?,
                acl_principal: principal.join("|"),
                acl_host: (*host).to_owned(),
            })
        })
    }

    /// Whether it is in the listing that all reads share.
    fn is_listed(&self, cx: &Context<Kafka>) -> Result<bool> {
        // A refusal is shared too, or every read would wait in line for its own.
        let listing: Result<String, (i16, String)> = cx.cached(LISTING, LISTING_LIFETIME, || {
            let verdict = Cluster(cx).for_all(Cluster(cx).ask(&DescribeAcls(None)))?;
            Ok(verdict.map(|all| BASE64_STANDARD.encode(all.as_flattened())).map_err(|no| (no.code, no.message)))
        })?;
        let listing = listing.map_err(|(code, message)| Refusal { code, message })?;
        // A fingerprint is a multiple of three bytes, so each has whole characters to itself.
        let own = BASE64_STANDARD.encode(self.binding().fingerprint());
        Ok(listing.as_bytes().chunks(own.len()).any(|listed| listed == own.as_bytes()))
    }

    /// The filter matches this ACL alone, so whatever comes back is it. It need not be spelt the same: Confluent Cloud
    /// gives a service account's number for `User:sa-…`.
    fn describe(&self, broker: &mut Broker) -> Result<Verdict<Option<()>>> {
        let matches = broker.ask(&DescribeAcls(Some(self.binding())))?;
        Ok(matches.map(|matches| matches.into_iter().next().map(drop)))
    }

    fn exists(&self, cx: &Context<Kafka>) -> Result<bool> {
        Ok(Cluster(cx).inquire(|broker| self.describe(broker))??.is_some())
    }
}

impl Resource for Acl {
    type Provider = Kafka;
    type Output = Identified;

    fn create(&mut self, cx: &Context<Kafka>) -> Result<Identified> {
        // Kafka takes a duplicate in silence. Destroying either resource would then remove the other's ACL.
        let _acl = cx.lock(&format!("acl {}", BASE64_STANDARD.encode(self.binding().fingerprint())))?;
        let identified = self.identified();
        throttle::wait_for_next_change(cx)?;
        if self.exists(cx).map_err(Error::rejected)? {
            return Err(taken("ACL", &identified.id).rejected());
        }
        intent::noting(cx, || cx.checkpoint(Stage::Intended, self, &identified));
        let was_made = Cluster(cx).change(&CreateAcl(self.binding()))?.made(Error::from)?;
        if was_made {
            cx.checkpoint(Stage::Complete, self, &identified);
        }
        Cluster(cx).wait_for_new("ACL", was_made, || self.exists(cx)).map(|()| identified)
    }

    fn read(self, cx: &Context<Kafka>, _: Identified) -> Result<Option<(Self, Identified)>> {
        // The listing may be older than the ACL, so it alone cannot say that one is gone.
        let look = || if self.is_listed(cx)? { Ok(Some(())) } else { Cluster(cx).find(|broker| self.describe(broker)) };
        let identified = self.identified();
        Ok(intent::find(cx, look)?.map(|()| (self, identified)))
    }

    fn delete(&self, cx: &Context<Kafka>, _: &Identified) -> Result<()> {
        Cluster(cx).change(&DeleteAcl(self.binding()))?.made(Error::from)?;
        Cluster(cx).wait_for("the ACL to go", || Ok(!self.exists(cx)?))?;
        cx.forget(LISTING)
    }
}

impl Import for Acl {
    fn import(cx: &Context<Kafka>, id: &str) -> Result<Option<(Self, Identified)>> {
        let acl = Self::from_id(id).ok_or_else(|| {
            Error::new(format!("{id:?} is not the id of an ACL"))
                .detail(format!("An id is {ID_FORMAT}."))
                .hint("for example, `User:alice|*|Read|Allow|Topic|orders|Literal`")
        })?;
        acl.read(cx, Identified { id: id.to_owned() })
    }
}

impl Validate for Acl {
    fn validate(config: &Draft<Self>, problems: &mut Diagnostics) {
        if config.get(Self::ACL_PRINCIPAL).is_some_and(|principal| !principal.contains(':')) {
            problems.error(Self::ACL_PRINCIPAL.error("a principal has a type and a name").hint("as in `User:alice`"));
        }
        if config.get(Self::RESOURCE_TYPE) == Some(ResourceType::Cluster)
            && config.get(Self::RESOURCE_NAME).is_some_and(|name| name != CLUSTER_NAME)
        {
            problems.error(Self::RESOURCE_NAME.error(format!("in an ACL, the cluster is called `{CLUSTER_NAME}`")));
        }
    }
}

impl Upgrade for Acl {
    /// Version 0 is from before there were prefixes.
    fn upgrade(_: u64, attributes: &mut Map<String, Json>) -> Result<()> {
        let pattern = attributes.entry(Self::RESOURCE_PATTERN_TYPE_FILTER.name()).or_insert(Json::Null);
        if pattern.is_null() {
            *pattern = Pattern::Literal.word().into();
        }
        Ok(())
    }
}
