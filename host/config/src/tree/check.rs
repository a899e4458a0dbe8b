//! Checks what one module says about another.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceKey, Span, Target};

use super::{ModuleId, Tree};
use crate::module::reader::Errors;
use crate::{ModuleCall, Reference, Repetition};

impl Tree {
    pub(super) fn check(&self) -> Result<(), Diagnostics> {
        let (mut errors, mut seen) = (Errors::default(), HashSet::new());
        for (id, placed) in self.modules() {
            for resource in placed.module.resources.values() {
                errors.keep(self.provider(id, &resource.provider).map_err(|error| error.at(&resource.span)));
            }
            if let Some(call) = self.call(id) {
                self.check_call(id, call, &mut errors);
            }
            // What is the same for each call of a directory is said once.
            if seen.insert(Arc::as_ptr(&placed.module)) {
                self.check_outputs(id, &mut errors);
                self.check_refactoring(id, &mut errors);
            }
        }
        errors.finish()
    }

    fn check_call(&self, id: ModuleId, call: &ModuleCall, errors: &mut Errors) {
        let (path, module) = (&self[id].path, &self[id].module);
        for (name, value) in call.arguments.iter().filter(|(name, _)| !module.variables.contains_key(*name)) {
            let error = || Diagnostic::error(format!("{path} has no variable `{name}`")).at(value.span());
            errors.add(|| error().suggest(name, module.variables.keys().map(|name| &**name)));
        }
        for name in module.variables.values().filter(|it| it.default.is_none()).map(|it| &it.name) {
            if !call.arguments.contains_key(name) {
                errors.add(|| Diagnostic::error(format!("`{name}` is required by {path}")).at(&call.span));
            }
        }
        for (name, block) in &module.providers {
            // An empty block is the old way to say that the caller will pass one.
            let is_passed = call.providers.contains_key(name);
            let is_repeated = |call: &ModuleCall| call.repetition.expr().is_some() || !call.depends_on.is_empty();
            if block.body.is_empty() && (is_passed || name.alias.is_none()) {
            } else if is_passed {
                errors.add(|| {
                    Diagnostic::error(format!("{path} configures `{name}` itself, so it cannot be passed one"))
                        .at(&call.span)
                });
            } else if let Some(outer) = self.ancestry(id).filter_map(|id| self.call(id)).find(|call| is_repeated(call))
            {
                let summary =
                    format!("{path} has a `provider` block, so it cannot be under `count`, `for_each` or `depends_on`");
                errors.add(|| Diagnostic::error(summary).hint("move that block to the root module").at(&outer.span));
            }
        }
        let expected = module.required_providers.values().flat_map(|requirement| &requirement.aliases);
        for name in expected.chain(call.providers.keys()) {
            errors.keep(self.provider(id, name).map_err(|error| error.at(&call.span)));
        }
        if let Some(import) = module.imports.first() {
            errors.add(|| Diagnostic::error("an `import` block can stand only in the root module").at(&import.span));
        }
    }

    fn check_outputs(&self, id: ModuleId, errors: &mut Errors) {
        let placed = &self[id];
        for mention in placed.module.references() {
            let Reference::Module { name, output: Some(output), is_keyed } = mention.reference else { continue };
            let Some(child) = placed.children.get(name).map(|child| &self[*child].module) else { continue };
            let error = |summary: String| Diagnostic::error(summary).at(mention.span);
            if placed.module.calls[name].repetition.expr().is_some() == *is_keyed && !child.outputs.contains_key(output)
            {
                let known = child.outputs.keys().map(|name| &**name);
                errors.add(|| error(format!("`module.{name}` has no output `{output}`")).suggest(output, known));
            }
        }
    }

    fn check_refactoring(&self, id: ModuleId, errors: &mut Errors) {
        let module = &self[id].module;
        let still_there = |what: &str, from: &Target, span: &Span| {
            Diagnostic::error(format!("{from} is said to be {what}, but is still in the configuration")).at(span)
        };
        let (mut next, mut previous) = (HashMap::new(), HashMap::new());
        for moved in &module.moved {
            let is_whole = [&moved.from, &moved.to].iter().all(|end| *end.key() == InstanceKey::Single);
            let is_exact = moved.from.module().0.iter().all(|(_, key)| *key == InstanceKey::Single);
            // Whether an instance with a key is still there shows only in a plan.
            match self.declared(id, &moved.from).filter(|_| is_exact && *moved.from.key() == InstanceKey::Single) {
                Some(repetition) if is_whole || repetition.expr().is_none() => {
                    errors.add(|| still_there("moved", &moved.from, &moved.span));
                }
                _ => {}
            }
            let (from, to) = (moved.from.to_string(), moved.to.to_string());
            if *next.entry(from.clone()).or_insert(to.clone()) != to
                || *previous.entry(to).or_insert(from.clone()) != from
            {
                errors.add(|| Diagnostic::error("another `moved` block has the same `from` or `to`").at(&moved.span));
            }
        }
        // What is left once every chain has been followed from its start has no start.
        for mut at in previous.values().filter(|from| !previous.contains_key(*from)).cloned() {
            while let Some(to) = next.remove(&at) {
                at = to;
            }
        }
        if let Some(moved) = module.moved.iter().find(|it| next.contains_key(&it.from.to_string()))
            && next.values().all(|to| next.contains_key(to))
        {
            errors.add(|| {
                Diagnostic::error(format!("the `moved` blocks lead from {} back to it", moved.from)).at(&moved.span)
            });
        }
        for removed in module.removed.iter().filter(|removed| self.declared(id, &removed.from).is_some()) {
            errors.add(|| still_there("removed", &removed.from, &removed.span));
        }
        for import in module.imports.iter().filter(|_| id == ModuleId::ROOT) {
            let resource =
                self.find(&import.block.module).and_then(|id| self[id].module.resources.get(&import.block.resource));
            match resource {
                None => errors.add(|| {
                    Diagnostic::error("there is no such `resource` block")
                        .hint("write the block first")
                        .at(import.to.span())
                }),
                Some(resource) if import.provider.as_ref().is_some_and(|provider| *provider != resource.provider) => {
                    errors.add(|| Diagnostic::error("`provider` must be the same as the resource's").at(&import.span));
                }
                Some(_) => {}
            }
        }
    }

    /// The repetition of the block that `target` names from `start`, if there is such a block.
    pub fn declared(&self, start: ModuleId, target: &Target) -> Option<&Repetition> {
        let module = self.find_from(start, target.module())?;
        match target {
            Target::Module(_) => Some(&self.call(module)?.repetition),
            Target::Resource(addr) => Some(&self[module].module.resources.get(&addr.resource)?.repetition),
        }
    }
}
