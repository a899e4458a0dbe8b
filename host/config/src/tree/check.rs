//! Checks that modules fit together: that each call matches the module which it calls, and that the providers and
//! outputs which a module names exist.

use std::collections::HashSet;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics};

use super::{ModuleId, ModuleNode, Tree};
use crate::errors::ErrorCollector;
use crate::module::ModuleCall;
use crate::reference::Reference;

impl Tree {
    pub(super) fn check(&self) -> Result<(), Diagnostics> {
        let mut errors = ErrorCollector::default();
        let mut checked_modules = HashSet::new();
        for (id, node) in self.modules() {
            for resource in node.module.resources.values() {
                errors.record(self.provider(id, &resource.provider).map_err(|error| error.at(&resource.span)));
            }
            if let Some(call) = self.call(id) {
                self.check_call(id, call, &mut errors);
            }
            // These checks give the same errors for every call of a directory, so they run only for the first.
            if checked_modules.insert(Arc::as_ptr(&node.module)) {
                self.check_output_references(node, &mut errors);
                self.check_refactoring(id, &mut errors);
            }
        }
        errors.finish()
    }

    /// Checks the module `id` against the `module` block that calls it.
    fn check_call(&self, id: ModuleId, call: &ModuleCall, errors: &mut ErrorCollector) {
        let node = &self[id];
        check_call_arguments(node, call, errors);
        self.check_provider_blocks_in_child(id, call, errors);

        let expected_aliases = node.module.required_providers.values().flat_map(|requirement| &requirement.aliases);
        for name in expected_aliases.chain(call.providers.keys()) {
            errors.record(self.provider(id, name).map_err(|error| error.at(&call.span)));
        }
        if let Some(import) = node.module.imports.first() {
            errors.add(|| Diagnostic::error("an `import` block is allowed only in the root module").at(&import.span));
        }
    }

    fn check_provider_blocks_in_child(&self, id: ModuleId, call: &ModuleCall, errors: &mut ErrorCollector) {
        let ModuleNode { path, module, .. } = &self[id];
        for (name, provider) in &module.providers {
            let is_passed = call.providers.contains_key(name);
            // An empty block is the legacy way to say that the caller has the configuration.
            if provider.body.is_empty() && (is_passed || name.alias.is_none()) {
                continue;
            }
            if is_passed {
                let summary = format!("{path} has its own `provider` block for `{name}`, so `providers` cannot set it");
                errors.add(|| Diagnostic::error(summary).at(&call.span));
            } else if let Some(enclosing_call) = self.enclosing_call_with_meta_arguments(id) {
                let summary =
                    format!("{path} has a `provider` block, so it cannot be under `count`, `for_each` or `depends_on`");
                let hint = "move that block to the root module";
                errors.add(|| Diagnostic::error(summary).hint(hint).at(&enclosing_call.span));
            }
        }
    }

    /// Returns the nearest `module` block on the way to a module that has `count`, `for_each` or `depends_on`.
    fn enclosing_call_with_meta_arguments(&self, id: ModuleId) -> Option<&ModuleCall> {
        let mut calls = self.ancestry(id).filter_map(|ancestor| self.call(ancestor));
        calls.find(|call| call.repetition.is_repeated() || !call.depends_on.is_empty())
    }

    /// Checks that the outputs which a module reads from its children exist.
    fn check_output_references(&self, node: &ModuleNode, errors: &mut ErrorCollector) {
        for mention in node.module.references() {
            let Reference::Module { name, output: Some(output), is_keyed } = mention.reference else { continue };
            let Some(&child_id) = node.children.get(name) else { continue };
            let outputs = &self[child_id].module.outputs;
            // The name is that of an output only if it follows one instance of the module.
            let names_output = node.module.calls[name].repetition.is_repeated() == *is_keyed;
            if names_output && !outputs.contains_key(output) {
                errors.add(|| {
                    Diagnostic::error(format!("`module.{name}` has no output `{output}`"))
                        .at(mention.span)
                        .suggest(output, outputs.keys().map(|name| &**name))
                });
            }
        }
    }
}

/// Checks that `call` sets only variables that its module declares, and sets all those that have no default.
fn check_call_arguments(node: &ModuleNode, call: &ModuleCall, errors: &mut ErrorCollector) {
    let ModuleNode { path, module, .. } = node;
    for (name, value) in &call.arguments {
        if !module.variables.contains_key(name) {
            errors.add(|| {
                Diagnostic::error(format!("{path} has no variable `{name}`"))
                    .at(value.span())
                    .suggest(name, module.variable_names())
            });
        }
    }
    for (name, variable) in &module.variables {
        if variable.default.is_none() && !call.arguments.contains_key(name) {
            errors.add(|| Diagnostic::error(format!("`{name}` is required by {path}")).at(&call.span));
        }
    }
}
