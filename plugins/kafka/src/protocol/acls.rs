//! The requests that list, create and delete ACLs.

use bulkhead_sdk::prelude::*;
use sha2::{Digest, Sha256};

use super::{Api, Reader, Request, Verdict, Writer};

/// In a filter, the code that matches every other.
const ANY: i8 = 1;

/// One ACL, in Kafka's codes. As a filter it matches only itself.
#[derive(Clone, Copy)]
pub(crate) struct Binding<'a> {
    pub(crate) resource_type: i8,
    pub(crate) resource_name: &'a str,
    pub(crate) pattern_type: i8,
    pub(crate) principal: &'a str,
    pub(crate) host: &'a str,
    pub(crate) operation: i8,
    pub(crate) permission: i8,
}

/// Stands for a [`Binding`] in a listing, which has to be small however many ACLs a cluster has.
pub(crate) type Fingerprint = [u8; 15];

impl Binding<'_> {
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

    fn write(&self, out: &mut Writer) {
        out.i8(self.resource_type).text(self.resource_name).i8(self.pattern_type);
        out.text(self.principal).text(self.host).i8(self.operation).i8(self.permission);
    }
}

/// Asks for one ACL, or for all.
pub(crate) struct DescribeAcls<'a>(pub(crate) Option<Binding<'a>>);

impl Request for DescribeAcls<'_> {
    const API: Api = Api { name: "DescribeAcls", key: 29, versions: 1..=3, flexible_since: 2 };
    type Answer = Vec<Fingerprint>;

    fn write(&self, out: &mut Writer) {
        match self.0 {
            Some(binding) => binding.write(out),
            None => _ = out.i8(ANY).optional_text(None).i8(ANY).optional_text(None).optional_text(None).i8(ANY).i8(ANY),
        }
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<Self::Answer>> {
        let verdict = answer.throttle()?.verdict()?;
        let resources = answer.each(|resource| {
            let (resource_type, resource_name, pattern_type) = (resource.i8()?, resource.text()?, resource.i8()?);
            resource.each(|acl| {
                let (principal, host, operation, permission) = (acl.text()?, acl.text()?, acl.i8()?, acl.i8()?);
                let binding =
                    Binding { resource_type, resource_name, pattern_type, principal, host, operation, permission };
                Ok(binding.fingerprint())
            })
        })?;
        Ok(verdict.map(|()| resources.concat()))
    }
}

pub(crate) struct CreateAcl<'a>(pub(crate) Binding<'a>);

impl Request for CreateAcl<'_> {
    const API: Api = Api { name: "CreateAcls", key: 30, versions: 1..=3, flexible_since: 2 };
    type Answer = ();

    fn write(&self, out: &mut Writer) {
        out.one(|out| self.0.write(out));
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<()>> {
        answer.throttle()?.only()?.verdict()
    }
}

pub(crate) struct DeleteAcl<'a>(pub(crate) Binding<'a>);

impl Request for DeleteAcl<'_> {
    const API: Api = Api { name: "DeleteAcls", key: 31, versions: 1..=3, flexible_since: 2 };
    type Answer = ();

    fn write(&self, out: &mut Writer) {
        out.one(|out| self.0.write(out));
    }

    fn read(&self, answer: &mut Reader) -> Result<Verdict<()>> {
        let verdict = answer.throttle()?.only()?.verdict()?;
        let matches = answer.each(|acl| {
            let verdict = acl.verdict()?;
            let _binding = (acl.i8()?, acl.text()?, acl.i8()?, acl.text()?, acl.text()?, acl.i8()?, acl.i8()?);
            Ok(verdict)
        })?;
        Ok(verdict.and(matches.into_iter().collect()))
    }
}
