//! The enumerated attributes of an ACL, with each value's name in the configuration and its code in Kafka's protocol.

use bulkhead_sdk::prelude::*;

/// Defines enums whose variants are written `Variant = code as "name"`. Casting a variant to `i8` gives its code.
macro_rules! acl_enums {
    ($($kind:ident { $($variant:ident = $code:literal as $name:literal),+ $(,)? })+) => {$(
        #[derive(Schema, Clone, Copy, PartialEq)]
        pub(crate) enum $kind {
            $(#[schema(name = $name)] $variant = $code),+
        }

        impl $kind {
            pub(super) fn parse(name: &str) -> Option<Self> {
                [$(Self::$variant),+].into_iter().find(|variant| variant.name() == name)
            }

            pub(super) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }
        }
    )+};
}

// `Any` and `Unknown` are left out. No ACL can have them, and a delete would take `Any` as a wildcard.
acl_enums! {
    ResourceType {
        Topic = 2 as "Topic",
        Group = 3 as "Group",
        Cluster = 4 as "Cluster",
        TransactionalId = 5 as "TransactionalID",
        DelegationToken = 6 as "DelegationToken",
    }
    Pattern {
        Literal = 3 as "Literal",
        Prefixed = 4 as "Prefixed",
    }
    Operation {
        All = 2 as "All",
        Read = 3 as "Read",
        Write = 4 as "Write",
        Create = 5 as "Create",
        Delete = 6 as "Delete",
        Alter = 7 as "Alter",
        Describe = 8 as "Describe",
        ClusterAction = 9 as "ClusterAction",
        DescribeConfigs = 10 as "DescribeConfigs",
        AlterConfigs = 11 as "AlterConfigs",
        IdempotentWrite = 12 as "IdempotentWrite",
    }
    Permission {
        Deny = 2 as "Deny",
        Allow = 3 as "Allow",
    }
}
