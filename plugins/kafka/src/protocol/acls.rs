//! The requests that list, create and delete ACLs.

use bulkhead_sdk::prelude::*;
use sha2::{Digest, Sha256};

use super::{Api, BrokerResult, Reader, Request, Writer};

/// The code that, in a filter, matches every other code.
const ANY: i8 = 1;

/// One ACL, in Kafka's numeric codes. As a filter, a binding matches only itself.
#[derive(Clone, Copy)]
pub(crate) struct AclBinding<'a> {
    pub(crate) resource_type: i8,
    pub(crate) resource_name: &'a str,
    pub(crate) pattern_type: i8,
    pub(crate) principal: &'a str,
    pub(crate) host: &'a str,
    pub(crate) operation: i8,
    pub(crate) permission: i8,
}

/// A hash that stands for an [`AclBinding`] in a listing, which has to be small however many ACLs a cluster has.
pub(crate) type Fingerprint = [u8; 15];

impl AclBinding<'_> {
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        let codes = [self.resource_type, self.pattern_type, self.operation, self.permission];
        let mut hash = Sha256::new_with_prefix(codes.map(i8::cast_unsigned));
        for text in [self.resource_name, self.principal, self.host] {
            hash.update(text.len().to_be_bytes());
            hash.update(text);
        }
        let digest = hash.finalize();
        std::array::from_fn(|index| digest[index])
    }

    fn write(&self, writer: &mut Writer) {
        writer.i8(self.resource_type).string(self.resource_name).i8(self.pattern_type);
        writer.string(self.principal).string(self.host).i8(self.operation).i8(self.permission);
    }
}

/// Writes a filter that matches every ACL. Its fields are in the order of [`AclBinding::write`].
fn write_match_all_filter(writer: &mut Writer) {
    writer.i8(ANY).nullable_string(None).i8(ANY);
    writer.nullable_string(None).nullable_string(None).i8(ANY).i8(ANY);
}

/// Lists the ACLs that match `filter`, or all ACLs if there is no filter.
pub(crate) struct DescribeAcls<'a> {
    pub(crate) filter: Option<AclBinding<'a>>,
}

impl Request for DescribeAcls<'_> {
    const API: Api = Api { name: "DescribeAcls", key: 29, versions: 1..=3, flexible_since: 2 };
    type Response = Vec<Fingerprint>;

    fn write(&self, writer: &mut Writer) {
        match self.filter {
            Some(binding) => binding.write(writer),
            None => write_match_all_filter(writer),
        }
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<Self::Response>> {
        reader.read_throttle_time()?;
        let result = reader.error_code_and_message()?;
        let fingerprints_by_resource = reader.array(read_resource_acls)?;
        Ok(result.map(|()| fingerprints_by_resource.concat()))
    }
}

/// Reads one resource of a `DescribeAcls` response, and returns the fingerprints of its ACLs.
fn read_resource_acls(reader: &mut Reader) -> Result<Vec<Fingerprint>> {
    let resource_type = reader.i8()?;
    let resource_name = reader.string()?;
    let pattern_type = reader.i8()?;
    reader.array(|reader| {
        let principal = reader.string()?;
        let host = reader.string()?;
        let operation = reader.i8()?;
        let permission = reader.i8()?;
        let binding = AclBinding { resource_type, resource_name, pattern_type, principal, host, operation, permission };
        Ok(binding.fingerprint())
    })
}

/// Creates one ACL.
pub(crate) struct CreateAcl<'a>(pub(crate) AclBinding<'a>);

impl Request for CreateAcl<'_> {
    const API: Api = Api { name: "CreateAcls", key: 30, versions: 1..=3, flexible_since: 2 };
    type Response = ();

    fn write(&self, writer: &mut Writer) {
        writer.array_of_one(|writer| self.0.write(writer));
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<()>> {
        reader.read_throttle_time()?;
        reader.expect_array_of_one()?;
        reader.error_code_and_message()
    }
}

/// Deletes one ACL.
pub(crate) struct DeleteAcl<'a>(pub(crate) AclBinding<'a>);

impl Request for DeleteAcl<'_> {
    const API: Api = Api { name: "DeleteAcls", key: 31, versions: 1..=3, flexible_since: 2 };
    type Response = ();

    fn write(&self, writer: &mut Writer) {
        writer.array_of_one(|writer| self.0.write(writer));
    }

    fn read(&self, reader: &mut Reader) -> Result<BrokerResult<()>> {
        reader.read_throttle_time()?;
        reader.expect_array_of_one()?;
        let filter_result = reader.error_code_and_message()?;
        let acl_results = reader.array(read_deleted_acl)?;
        if filter_result.is_err() {
            return Ok(filter_result);
        }
        Ok(acl_results.into_iter().collect())
    }
}

/// Reads one matching ACL of a `DeleteAcls` response, and returns the result of deleting it.
fn read_deleted_acl(reader: &mut Reader) -> Result<BrokerResult<()>> {
    let result = reader.error_code_and_message()?;
    let _resource_type = reader.i8()?;
    let _resource_name = reader.string()?;
    let _pattern_type = reader.i8()?;
    let _principal = reader.string()?;
    let _host = reader.string()?;
    let _operation = reader.i8()?;
    let _permission = reader.i8()?;
    Ok(result)
}
