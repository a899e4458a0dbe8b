//! The messages of the plugin protocol, which `build.rs` generates from `proto/plugin.proto`.

use prost::Message;

pub use self::generated::*;
pub(crate) use self::step::Selector;

#[allow(unreachable_pub, reason = "prost makes every message `pub`")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/plugin.rs"));
}

/// A response that can carry diagnostics.
pub(crate) trait WithDiagnostics: Message + Default + 'static {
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
