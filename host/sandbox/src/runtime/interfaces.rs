//! Checks the names of a component's imports and exports. This gives clearer errors than the linker, which would only
//! report a missing import or export.

use bulkhead_model::{Diagnostic, codes, printable};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::{CONTRACT_VERSION, GO_CONTRACT_VERSION};

/// The prefixes of the names of the interfaces that every provider may import.
const COMMON_IMPORTS: [&str; 6] =
    ["wasi:cli/", "wasi:clocks/", "wasi:filesystem/", "wasi:io/", "wasi:random/", "wasi:sockets/"];

/// The contract that a provider is built on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contract {
    Wit,
    Go,
}

impl Contract {
    /// Returns the prefixes of the further interfaces that it offers. An instance of a Go provider outlives its
    /// operation, so it gets none with resources, such as a lock, that could last too.
    fn own_imports(self) -> [&'static str; 3] {
        match self {
            Self::Wit => ["bulkhead:provider/", "wasi:http/outgoing-handler@", "wasi:http/types@"],
            Self::Go => ["bulkhead:go/host@", "bulkhead:provider/files@", "bulkhead:provider/types@"],
        }
    }
}

pub(super) fn component_error(label: &str, problem: &str) -> Diagnostic {
    Diagnostic::error(format!("{label} {problem}")).code(codes::COMPONENT)
}

/// Returns the contract that a component is built on, if it is a provider that needs nothing else.
pub(super) fn check_interfaces(engine: &Engine, component: &Component, label: &str) -> Result<Contract, Diagnostic> {
    let component_type = component.component_type();
    let imports: Vec<&str> = component_type.imports(engine).map(|(name, _)| name).collect();
    let exports: Vec<&str> = component_type.exports(engine).map(|(name, _)| name).collect();
    for name in imports.iter().chain(&exports) {
        check_version(name, label)?;
    }
    let has_export = |prefix: &str| exports.iter().any(|name| name.starts_with(prefix));
    let contract = if has_export("bulkhead:provider/resources@") {
        Contract::Wit
    } else if has_export("bulkhead:go/plugin@") {
        Contract::Go
    } else {
        let problem = "is a component, but not a provider: it does not export `bulkhead:provider/resources`";
        return Err(component_error(label, problem));
    };
    for name in imports {
        if !COMMON_IMPORTS.iter().chain(&contract.own_imports()).any(|prefix| name.starts_with(prefix)) {
            let problem = format!("imports `{}`, which Bulkhead does not offer", printable(name));
            return Err(component_error(label, &problem));
        }
    }
    Ok(contract)
}

/// Fails if `interface`, such as `bulkhead:provider/http@1.1.0`, is from a newer contract than this host has.
fn check_version(interface: &str, label: &str) -> Result<(), Diagnostic> {
    let contracts = [
        ("bulkhead:provider/", "the provider contract", CONTRACT_VERSION),
        ("bulkhead:go/", "the contract for Go providers", GO_CONTRACT_VERSION),
    ];
    for (prefix, contract, our_version) in contracts {
        if let Some((_, version)) = interface.strip_prefix(prefix).and_then(|rest| rest.split_once('@'))
            && major_and_minor(version) > major_and_minor(our_version)
        {
            let problem = format!("needs version {version} of {contract}, and this Bulkhead has {our_version}");
            return Err(
                component_error(label, &problem).hint("upgrade Bulkhead, or use an older build of the provider")
            );
        }
    }
    Ok(())
}

fn major_and_minor(version: &str) -> Vec<u64> {
    version.split('.').take(2).filter_map(|number| number.parse().ok()).collect()
}
