//! Private modules of the crates that need wasmtime, compiled a second time. So fuzzing builds no
//! compiler, and nothing is made public for its sake.
#![allow(dead_code, reason = "the targets use only the decoders")]

#[path = "../../../host/bridge/src"]
pub(crate) mod bridge {
    pub(crate) mod msgpack;
}

pub(crate) mod proto {
    pub(crate) struct DynamicValue {
        pub(crate) msgpack: Vec<u8>,
        pub(crate) json: Vec<u8>,
    }
}

#[path = "../../../host/engine/src/saved"]
pub(crate) mod saved {
    use bulkhead_model::Value;

    mod value;

    /// `value` as it comes back from a plan file.
    pub(crate) fn round_trip(value: &Value) -> Value {
        let text = serde_json::to_string(&value::Exact(value.clone())).unwrap();
        serde_json::from_str::<value::Exact>(&text).unwrap().0
    }
}

#[path = "../../../host/sandbox/src/net"]
pub(crate) mod net {
    mod endpoint;

    pub(crate) use endpoint::{Endpoint, Scheme};
}

#[path = "../../../host/sandbox/src/policy"]
pub(crate) mod policy {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use bulkhead_model::{Diagnostic, Source};

    mod configured;
    mod file;
    #[allow(unreachable_pub, reason = "the sandbox exports `RunLimits`")]
    mod limits;
    mod pattern;

    pub(crate) use configured::UsersEndpoints;
    pub(crate) use file::Allow;
    pub(crate) use limits::Limits;
    pub(crate) use pattern::Pattern;

    type Dirs = BTreeMap<String, file::Access>;

    /// The grants and limits of each provider in a policy.
    pub(crate) fn parse(text: &str) -> Result<Vec<(Allow, Limits)>, Diagnostic> {
        let source = Arc::new(Source { name: "bulkhead.toml".into(), text: text.into() });
        let file::PolicyFile { limits, providers, .. } = file::PolicyFile::parse(&source)?;
        let read = |entry: file::Entry| (entry.allow, Limits::layered([&Default::default(), &limits, &entry.limits]));
        Ok(providers.into_values().map(read).collect())
    }
}
