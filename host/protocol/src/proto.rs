//! The messages of the plugin protocol, which `build.rs` generates from `proto/plugin.proto`.

use prost::Message;

pub use self::generated::*;
pub use self::step::Selector;

#[allow(missing_docs, reason = "the protocol's own documentation describes its messages")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/plugin.rs"));
}

/// The `severity` of a diagnostic that is an error.
pub const SEVERITY_ERROR: i32 = 1;
/// The `severity` of a diagnostic that is a warning.
pub const SEVERITY_WARNING: i32 = 2;

/// A response that can carry diagnostics.
pub trait WithDiagnostics: Message + Default + 'static {
    /// Returns the errors and warnings of the response.
    fn diagnostics_mut(&mut self) -> &mut Vec<Diagnostic>;
}

macro_rules! impl_with_diagnostics {
    ($($name:ident),*) => {$(
        impl WithDiagnostics for $name {
            fn diagnostics_mut(&mut self) -> &mut Vec<Diagnostic> {
                &mut self.diagnostics
            }
        }
    )*};
}

impl_with_diagnostics!(
    ApplyResponse,
    DiagnosticsResponse,
    IdentitySchemasResponse,
    ImportResponse,
    MoveResponse,
    PlanResponse,
    ReadResponse,
    SchemaResponse,
    StateResponse,
    UpgradeIdentityResponse,
    ValidateProviderResponse
);
