//! What a provider's component says of itself without being run, for `bulkhead plugin inspect`.

use std::collections::{BTreeMap, BTreeSet};

use wasmtime::component::types::{Component, ComponentItem};

use super::Provider;

impl Provider {
    /// The version of the contract that it was built on.
    #[doc(hidden)]
    pub fn contract_version(&self) -> Option<String> {
        let (ty, engine) = (self.component_type(), self.code.linked.engine());
        ty.exports(engine).find_map(|(name, _)| name.strip_prefix("bulkhead:provider/resources@")).map(str::to_owned)
    }

    /// The functions that it imports, by their interface's name without the version. It can call no others.
    #[doc(hidden)]
    pub fn imports(&self) -> BTreeMap<String, BTreeSet<String>> {
        let (ty, engine) = (self.component_type(), self.code.linked.engine());
        let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
        for (name, import) in ty.imports(engine) {
            let ComponentItem::ComponentInstance(interface) = import.ty else { continue };
            let name = name.split_once('@').map_or(name, |(name, _)| name);
            for (function, item) in interface.exports(engine) {
                if matches!(item.ty, ComponentItem::ComponentFunc(_)) {
                    imports.entry(name.to_owned()).or_default().insert(function.to_owned());
                }
            }
        }
        imports
    }

    fn component_type(&self) -> Component {
        self.code.linked.instance_pre().component().component_type()
    }
}
