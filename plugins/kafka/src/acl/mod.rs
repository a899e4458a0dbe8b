//! The `kafka_acl` resource. An ACL cannot be updated, so every change replaces it.

mod enums;

use std::time::Duration;

use base64::prelude::*;
use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{Map, Value as Json};

use self::enums::{Operation, Pattern, Permission, ResourceType};
use crate::broker::Broker;
use crate::cluster::Cluster;
use crate::protocol::acls::{AclBinding, CreateAcl, DeleteAcl, DescribeAcls};
use crate::protocol::{BrokerError, BrokerResult};
use crate::{Identified, Kafka, already_exists_error, pending_create, throttle};

/// The cache key of the fingerprints of all ACLs.
const LISTING_KEY: &str = "acls";
/// How long the listing is cached, and so how late a plan may notice that an ACL was removed by hand.
const LISTING_TTL: Duration = Duration::from_secs(10);
/// The only `resource_name` that Kafka accepts for the resource type `Cluster`.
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
    fn binding(&self) -> AclBinding<'_> {
        AclBinding {
            resource_type: self.resource_type as i8,
            resource_name: &self.resource_name,
            pattern_type: self.resource_pattern_type_filter as i8,
            principal: &self.acl_principal,
            host: &self.acl_host,
            operation: self.acl_operation as i8,
            permission: self.acl_permission_type as i8,
        }
    }

    /// Returns the computed attributes.
    fn output(&self) -> Identified {
        let parts = [
            &self.acl_principal,
            &self.acl_host,
            self.acl_operation.name(),
            self.acl_permission_type.name(),
            self.resource_type.name(),
            &self.resource_name,
            self.resource_pattern_type_filter.name(),
        ];
        Identified { id: parts.join("|") }
    }

    /// Parses an id in the form of [`ID_FORMAT`]. The principal and the resource's name may contain `|` themselves, so
    /// each length of the principal is tried until a valid operation, permission and resource type follow the host.
    fn from_id(id: &str) -> Option<Self> {
        let parts: Vec<_> = id.split('|').collect();
        (1..parts.len()).find_map(|principal_length| {
            let (principal_parts, other_parts) = parts.split_at(principal_length);
            Self::from_id_parts(principal_parts, other_parts)
        })
    }

    fn from_id_parts(principal_parts: &[&str], other_parts: &[&str]) -> Option<Self> {
        let [host, operation, permission, resource_type, name_parts @ .., pattern] = other_parts else {
            return None;
        };
        let acl = Self {
            acl_operation: Operation::parse(operation)?,
            acl_permission_type: Permission::parse(permission)?,
            resource_type: ResourceType::parse(resource_type)?,
            resource_pattern_type_filter: Pattern::parse(pattern)?,
            resource_name: name_parts.join("|"),
            acl_principal: principal_parts.join("|"),
            acl_host: (*host).to_owned(),
        };
        if acl.resource_name.is_empty() { None } else { Some(acl) }
    }

    fn encoded_fingerprint(&self) -> String {
        BASE64_STANDARD.encode(self.binding().fingerprint())
    }

    /// Returns whether this ACL is in the listing that all reads share.
    fn is_in_cached_listing(&self, cx: &Context<Kafka>) -> Result<bool> {
        let listing = cached_listing(cx)?;
        // A fingerprint is a multiple of three bytes long, so no base64 character spans two of them.
        let fingerprint = self.encoded_fingerprint();
        Ok(listing.as_bytes().chunks(fingerprint.len()).any(|listed| listed == fingerprint.as_bytes()))
    }

    /// Returns `Some` if `broker` has this ACL.
    ///
    /// The filter matches this ACL alone, so any match counts. The match need not be spelt the same: Confluent Cloud
    /// gives a service account's number for `User:sa-…`.
    fn find_on(&self, broker: &mut Broker) -> Result<BrokerResult<Option<()>>> {
        let result = broker.call(&DescribeAcls { filter: Some(self.binding()) })?;
        Ok(result.map(|matches| if matches.is_empty() { None } else { Some(()) }))
    }

    fn exists(&self, cx: &Context<Kafka>) -> Result<bool> {
        let found = Cluster::new(cx).query_with(|broker| self.find_on(broker))??;
        Ok(found.is_some())
    }
}

/// Returns the fingerprints of all ACLs, joined and in base64. One request serves all the reads of a plan.
fn cached_listing(cx: &Context<Kafka>) -> Result<String> {
    let cluster = Cluster::new(cx);
    // A broker's error is cached too, or every read would wait in line to get the same error.
    let listing: Result<String, (i16, String)> = cx.cached(LISTING_KEY, LISTING_TTL, || {
        let response = cluster.query(&DescribeAcls { filter: None });
        match cluster.share_timeout(response)? {
            Ok(fingerprints) => Ok(Ok(BASE64_STANDARD.encode(fingerprints.as_flattened()))),
            Err(BrokerError { code, message }) => Ok(Err((code, message))),
        }
    })?;
    listing.map_err(|(code, message)| BrokerError { code, message }.into())
}

impl Resource for Acl {
    type Provider = Kafka;
    type Output = Identified;

    fn create(&mut self, cx: &Context<Kafka>) -> Result<Identified> {
        let cluster = Cluster::new(cx);
        // Kafka accepts a duplicate without an error. Destroying either resource would then remove the other's ACL.
        let _acl_lock = cx.lock(&format!("acl {}", self.encoded_fingerprint()))?;
        let output = self.output();
        throttle::wait_for_next_change(cx)?;
        if self.exists(cx).map_err(Error::rejected)? {
            return Err(already_exists_error("ACL", &output.id).rejected());
        }

        pending_create::mark_checkpoint(cx, || cx.checkpoint(Stage::Intended, self, &output));
        let is_confirmed = cluster.send_change(&CreateAcl(self.binding()))?.check(Error::from)?;
        let write_checkpoint = || cx.checkpoint(Stage::Complete, self, &output);
        pending_create::wait_until_visible(cx, "ACL", is_confirmed, write_checkpoint, || self.exists(cx))?;
        Ok(output)
    }

    fn read(self, cx: &Context<Kafka>, _: Identified) -> Result<Option<(Self, Identified)>> {
        let lookup = || {
            if self.is_in_cached_listing(cx)? {
                return Ok(Some(()));
            }
            // The listing may be older than the ACL, so it does not prove that the ACL is gone.
            Cluster::new(cx).find(|broker| self.find_on(broker))
        };
        // The controller cannot be asked about an ACL.
        if pending_create::find(cx, lookup, || Ok(false))?.is_none() {
            return Ok(None);
        }
        let output = self.output();
        Ok(Some((self, output)))
    }

    fn delete(&self, cx: &Context<Kafka>, _: &Identified) -> Result<()> {
        let cluster = Cluster::new(cx);
        cluster.send_change(&DeleteAcl(self.binding()))?.check(Error::from)?;
        cluster.wait_for("the ACL to go", || Ok(!self.exists(cx)?))?;
        cx.forget(LISTING_KEY)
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
    /// Fills in the pattern type, which a state of schema version 0 may lack because its ACLs are all literal.
    fn upgrade(_: u64, attributes: &mut Map<String, Json>) -> Result<()> {
        let pattern = attributes.entry(Self::RESOURCE_PATTERN_TYPE_FILTER.name()).or_insert(Json::Null);
        if pattern.is_null() {
            *pattern = Pattern::Literal.name().into();
        }
        Ok(())
    }
}
