//! The messages of `tfplugin6` that we use, with only the fields that we use. Where two calls have
//! messages of one shape, they share a type.

use std::collections::BTreeMap;

use prost::{Message, Oneof};

/// Declares messages. Each field has its `prost` attributes in brackets.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $([$($prost:tt)*] $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, Message)]
        pub(crate) struct $name { $(#[prost($($prost)*)] pub(crate) $field: $ty,)* }
    )*};
}

#[derive(Clone, PartialEq, Oneof)]
pub(crate) enum Selector {
    #[prost(string, tag = "1")]
    Attribute(String),
    #[prost(string, tag = "2")]
    Key(String),
    #[prost(int64, tag = "3")]
    Index(i64),
}

messages! {
    Empty {}
    DynamicValue {
        [bytes = "vec", tag = "1"] msgpack: Vec<u8>,
        [bytes = "vec", tag = "2"] json: Vec<u8>,
    }
    RawState {
        [bytes = "vec", tag = "1"] json: Vec<u8>,
    }
    Identity {
        [message, optional, tag = "1"] data: Option<DynamicValue>,
    }
    Step {
        [oneof = "Selector", tags = "1, 2, 3"] selector: Option<Selector>,
    }
    AttributePath {
        [message, repeated, tag = "1"] steps: Vec<Step>,
    }
    Diagnostic {
        [int32, tag = "1"] severity: i32,
        [string, tag = "2"] summary: String,
        [string, tag = "3"] detail: String,
        [message, optional, tag = "4"] attribute: Option<AttributePath>,
    }

    Schema {
        [int64, tag = "1"] version: i64,
        [message, optional, tag = "2"] block: Option<Block>,
    }
    Block {
        [message, repeated, tag = "2"] attributes: Vec<Attribute>,
        [message, repeated, tag = "3"] block_types: Vec<NestedBlock>,
        [string, tag = "4"] description: String,
    }
    Attribute {
        [string, tag = "1"] name: String,
        [bytes = "vec", tag = "2"] ty: Vec<u8>,
        [string, tag = "3"] description: String,
        [bool, tag = "4"] required: bool,
        [bool, tag = "5"] optional: bool,
        [bool, tag = "6"] computed: bool,
        [bool, tag = "7"] sensitive: bool,
        [bool, tag = "9"] deprecated: bool,
        [message, optional, tag = "10"] nested_type: Option<Object>,
        [bool, tag = "11"] write_only: bool,
    }
    NestedBlock {
        [string, tag = "1"] type_name: String,
        [message, optional, tag = "2"] block: Option<Block>,
        [int32, tag = "3"] nesting: i32,
    }
    Object {
        [message, repeated, tag = "1"] attributes: Vec<Attribute>,
        [int32, tag = "3"] nesting: i32,
    }
    ServerCapabilities {
        [bool, tag = "2"] get_provider_schema_optional: bool,
        [bool, tag = "3"] move_resource_state: bool,
    }
    SchemaResponse {
        [message, optional, tag = "1"] provider: Option<Schema>,
        [btree_map = "string, message", tag = "2"] resources: BTreeMap<String, Schema>,
        [btree_map = "string, message", tag = "3"] data_sources: BTreeMap<String, Schema>,
        [message, repeated, tag = "4"] diagnostics: Vec<Diagnostic>,
        [message, optional, tag = "6"] capabilities: Option<ServerCapabilities>,
    }
    IdentityAttribute {
        [string, tag = "1"] name: String,
        [bytes = "vec", tag = "2"] ty: Vec<u8>,
        [bool, tag = "3"] required_for_import: bool,
    }
    IdentitySchema {
        [int64, tag = "1"] version: i64,
        [message, repeated, tag = "2"] attributes: Vec<IdentityAttribute>,
    }
    IdentitySchemasResponse {
        [btree_map = "string, message", tag = "1"] schemas: BTreeMap<String, IdentitySchema>,
        [message, repeated, tag = "2"] diagnostics: Vec<Diagnostic>,
    }

    ValidateProviderRequest {
        [message, optional, tag = "1"] config: Option<DynamicValue>,
    }
    ValidateProviderResponse {
        [message, repeated, tag = "2"] diagnostics: Vec<Diagnostic>,
    }
    ConfigureRequest {
        [message, optional, tag = "2"] config: Option<DynamicValue>,
    }
    ClientCapabilities {
        [bool, tag = "2"] write_only_attributes_allowed: bool,
    }
    ValidateResourceRequest {
        [string, tag = "1"] type_name: String,
        [message, optional, tag = "2"] config: Option<DynamicValue>,
        [message, optional, tag = "3"] capabilities: Option<ClientCapabilities>,
    }
    /// To validate a data source, or to read it.
    DataRequest {
        [string, tag = "1"] type_name: String,
        [message, optional, tag = "2"] config: Option<DynamicValue>,
    }
    /// From configuring the provider, and from validating a resource or data source.
    Verdict {
        [message, repeated, tag = "1"] diagnostics: Vec<Diagnostic>,
    }
    /// For stored attributes, and for a stored identity.
    UpgradeRequest {
        [string, tag = "1"] type_name: String,
        [int64, tag = "2"] version: i64,
        [message, optional, tag = "3"] raw: Option<RawState>,
    }
    /// From upgrading attributes, and from reading a data source.
    StateResponse {
        [message, optional, tag = "1"] state: Option<DynamicValue>,
        [message, repeated, tag = "2"] diagnostics: Vec<Diagnostic>,
    }
    UpgradeIdentityResponse {
        [message, optional, tag = "1"] identity: Option<Identity>,
        [message, repeated, tag = "2"] diagnostics: Vec<Diagnostic>,
    }
    MoveRequest {
        [string, tag = "2"] from_type: String,
        [int64, tag = "3"] version: i64,
        [message, optional, tag = "4"] raw: Option<RawState>,
        [string, tag = "5"] type_name: String,
        [bytes = "vec", tag = "6"] private: Vec<u8>,
    }
    MoveResponse {
        [message, optional, tag = "1"] state: Option<DynamicValue>,
        [message, repeated, tag = "2"] diagnostics: Vec<Diagnostic>,
        [bytes = "vec", tag = "3"] private: Vec<u8>,
        [message, optional, tag = "4"] identity: Option<Identity>,
    }
    ReadRequest {
        [string, tag = "1"] type_name: String,
        [message, optional, tag = "2"] current: Option<DynamicValue>,
        [bytes = "vec", tag = "3"] private: Vec<u8>,
    }
    ReadResponse {
        [message, optional, tag = "1"] state: Option<DynamicValue>,
        [message, repeated, tag = "2"] diagnostics: Vec<Diagnostic>,
        [bytes = "vec", tag = "3"] private: Vec<u8>,
        [message, optional, tag = "5"] identity: Option<Identity>,
    }
    /// To plan a change, where `next` is Terraform's own proposal, or to apply one.
    ChangeRequest {
        [string, tag = "1"] type_name: String,
        [message, optional, tag = "2"] prior: Option<DynamicValue>,
        [message, optional, tag = "3"] next: Option<DynamicValue>,
        [message, optional, tag = "4"] config: Option<DynamicValue>,
        [bytes = "vec", tag = "5"] private: Vec<u8>,
    }
    /// Our own: what a plan's `private` stands for.
    Private {
        [bytes = "vec", tag = "1"] prior: Vec<u8>,
        [bytes = "vec", tag = "2"] planned: Vec<u8>,
    }
    PlanResponse {
        [message, optional, tag = "1"] state: Option<DynamicValue>,
        [message, repeated, tag = "2"] requires_replace: Vec<AttributePath>,
        [bytes = "vec", tag = "3"] private: Vec<u8>,
        [message, repeated, tag = "4"] diagnostics: Vec<Diagnostic>,
        [bool, tag = "5"] legacy_type_system: bool,
        [message, optional, tag = "7"] identity: Option<Identity>,
    }
    ApplyResponse {
        [message, optional, tag = "1"] state: Option<DynamicValue>,
        [bytes = "vec", tag = "2"] private: Vec<u8>,
        [message, repeated, tag = "3"] diagnostics: Vec<Diagnostic>,
        [bool, tag = "4"] legacy_type_system: bool,
        [message, optional, tag = "5"] identity: Option<Identity>,
    }
    ImportRequest {
        [string, tag = "1"] type_name: String,
        [string, tag = "2"] id: String,
        [message, optional, tag = "4"] identity: Option<Identity>,
    }
    Imported {
        [string, tag = "1"] type_name: String,
        [message, optional, tag = "2"] state: Option<DynamicValue>,
        [bytes = "vec", tag = "3"] private: Vec<u8>,
        [message, optional, tag = "4"] identity: Option<Identity>,
    }
    ImportResponse {
        [message, repeated, tag = "1"] imported: Vec<Imported>,
        [message, repeated, tag = "2"] diagnostics: Vec<Diagnostic>,
    }
}

/// A response that can carry diagnostics.
pub(crate) trait Reply: Message + Default + 'static {
    fn diagnostics(&mut self) -> &mut Vec<Diagnostic>;
}

macro_rules! replies {
    ($($name:ident)*) => {$(
        impl Reply for $name {
            fn diagnostics(&mut self) -> &mut Vec<Diagnostic> {
                &mut self.diagnostics
            }
        }
    )*};
}

replies!(SchemaResponse IdentitySchemasResponse ValidateProviderResponse Verdict StateResponse UpgradeIdentityResponse);
replies!(MoveResponse ReadResponse PlanResponse ApplyResponse ImportResponse);
