//! What can be learned from a provider's component without running it, for `bulkhead plugin inspect`.

use std::collections::{BTreeMap, BTreeSet};

use wasmtime::component::Component;
use wasmtime::component::types::ComponentItem;

use super::{Guest, Provider};

impl Provider {
    fn component(&self) -> &Component {
        match &self.guest {
            Guest::Wit(compiled) => compiled.component(),
            Guest::Go(workers) => workers.compiled().component(),
        }
    }

    /// Returns the version of the provider contract that the provider was built against.
    #[doc(hidden)]
    pub fn contract_version(&self) -> Option<String> {
        let component = self.component();
        let component_type = component.component_type();
        let mut exports = component_type.exports(component.engine());
        exports.find_map(|(name, _)| match name.split_once('@')? {
            ("bulkhead:provider/resources", version) => Some(version.to_owned()),
            ("bulkhead:go/plugin", version) => Some(format!("{version}, for Go providers")),
            _ => None,
        })
    }

    /// Returns the functions that the provider imports, by the name of their interface without its version. The
    /// provider can call no others.
    #[doc(hidden)]
    pub fn imports(&self) -> BTreeMap<String, BTreeSet<String>> {
        let component = self.component();
        let component_type = component.component_type();
        let engine = component.engine();
        let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
        for (name, import) in component_type.imports(engine) {
            let ComponentItem::ComponentInstance(interface) = import.ty else { continue };
            let unversioned_name = name.split_once('@').map_or(name, |(name, _)| name);
            for (function, item) in interface.exports(engine) {
                if matches!(item.ty, ComponentItem::ComponentFunc(_)) {
                    imports.entry(unversioned_name.to_owned()).or_default().insert(function.to_owned());
                }
            }
        }
        imports
    }
}
