//! The messages of the plugin protocol, which `build.rs` generates from `proto/plugin.proto`.

use prost::Message;

pub use self::generated::*;
pub(crate) use self::step::Selector;

#[allow(unreachable_pub, reason = "prost makes every message `pub`")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/plugin.rs"));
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
