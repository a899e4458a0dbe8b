//! The side of the protocol that calls a provider. Nothing that the provider answers is trusted.

mod schema;
mod version_5;

use bulkhead_model::{Mismatch, Path, Step};
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};

pub use self::schema::schema_json;
use crate::proto::{AttributePath, SchemaResponse, SchemaResponse5, Selector};

/// The bytes in a response apart from its state. Two bytes of diagnostics can take a hundred once they are decoded.
const MAX_BYTES_BESIDE_STATE: usize = 4 << 20;
/// The number of fields in a response, where each diagnostic and each path counts as one.
const MAX_FIELDS: usize = 10_000;
/// The number of the field that holds the state, in each response that has one.
const STATE_FIELD: u32 = 1;

/// A version of the protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// The version of SDKv2.
    Five,
    /// The version that added nested attributes.
    Six,
}

/// A method of the protocol's `Provider` service.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are the protocol's own names, in version 6")]
pub enum Method {
    GetProviderSchema,
    ValidateProviderConfig,
    ValidateResourceConfig,
    ValidateDataResourceConfig,
    ConfigureProvider,
    UpgradeResourceState,
    ReadResource,
    PlanResourceChange,
    ApplyResourceChange,
    ImportResourceState,
    ReadDataSource,
}

impl Version {
    /// Returns the version with this number, if Bulkhead speaks it.
    pub fn from_number(number: u32) -> Option<Self> {
        match number {
            5 => Some(Self::Five),
            6 => Some(Self::Six),
            _ => None,
        }
    }

    /// Decodes the response to [`Method::GetProviderSchema`].
    pub fn decode_schema(self, bytes: &[u8]) -> Result<SchemaResponse, Mismatch> {
        match self {
            Self::Five => Ok(SchemaResponse5::decode(bytes).map_err(malformed)?.into()),
            Self::Six => SchemaResponse::decode(bytes).map_err(malformed),
        }
    }
}

impl Method {
    /// Returns the method's name in this `version` of the protocol.
    pub fn name(self, version: Version) -> String {
        match (version, self) {
            (Version::Five, Self::GetProviderSchema) => "GetSchema".into(),
            (Version::Five, Self::ValidateProviderConfig) => "PrepareProviderConfig".into(),
            (Version::Five, Self::ValidateResourceConfig) => "ValidateResourceTypeConfig".into(),
            (Version::Five, Self::ValidateDataResourceConfig) => "ValidateDataSourceConfig".into(),
            (Version::Five, Self::ConfigureProvider) => "Configure".into(),
            _ => format!("{self:?}"),
        }
    }

    /// Decodes a response to this method, unless it would take memory out of all proportion.
    pub fn decode_response<Response: Message + Default>(self, bytes: &[u8]) -> Result<Response, Mismatch> {
        let has_only_diagnostics =
            matches!(self, Self::ValidateResourceConfig | Self::ValidateDataResourceConfig | Self::ConfigureProvider);
        let mut rest = bytes;
        let mut field_count = 0;
        let mut bytes_beside_state = 0;
        while !rest.is_empty() {
            let length_before = rest.len();
            let (number, wire_type) = decode_key(&mut rest).map_err(malformed)?;
            skip_field(wire_type, number, &mut rest, DecodeContext::default()).map_err(malformed)?;
            field_count += 1;
            if number != STATE_FIELD || has_only_diagnostics {
                bytes_beside_state += length_before - rest.len();
            }
            if field_count > MAX_FIELDS || bytes_beside_state > MAX_BYTES_BESIDE_STATE {
                return Err("it has too many diagnostics, or too much private data".into());
            }
        }
        Response::decode(bytes).map_err(malformed)
    }
}

fn malformed(error: prost::DecodeError) -> Mismatch {
    Mismatch::new(error.to_string())
}

/// Converts as much of a `path` as is well formed.
pub fn path_from_proto(path: AttributePath) -> Path {
    let convert = |selector| match selector {
        Selector::Attribute(name) => Some(Step::Attribute(name.into())),
        Selector::Key(key) => Some(Step::Key(key.into())),
        Selector::Index(index) => usize::try_from(index).ok().map(Step::Index),
    };
    path.steps.into_iter().map_while(|step| convert(step.selector?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{Diagnostic, DynamicValue, ReadResponse};

    #[test]
    fn a_state_may_be_large_but_diagnostics_may_not() {
        let decode = |response: ReadResponse| {
            Method::ReadResource.decode_response::<ReadResponse>(&response.encode_to_vec()).is_ok()
        };
        let state = Some(DynamicValue { msgpack: vec![0; 8 << 20], json: Vec::new() });
        assert!(decode(ReadResponse { state, ..Default::default() }));
        assert!(!decode(ReadResponse { diagnostics: vec![Diagnostic::default(); 20_000], ..Default::default() }));
        let long = Diagnostic { detail: "x".repeat(8 << 20), ..Default::default() };
        assert!(!decode(ReadResponse { diagnostics: vec![long], ..Default::default() }));
    }
}
