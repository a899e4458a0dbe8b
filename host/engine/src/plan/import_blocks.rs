//! Evaluates `import` blocks. The import itself happens later, when the instance that a block names is planned.

use bulkhead_config::Import;
use bulkhead_model::{Diagnostic, InstanceKey, Span, Type, Value};

use super::Planner;
use crate::graph::NodeId;
use crate::hooks::WalkResult;
use crate::walk::EvalContext;

/// An import that an `import` block asks for, and whose instance has not been planned yet.
pub(super) struct PendingImport {
    /// The id of the object to import.
    pub(super) id: String,
    /// The header of the `import` block.
    pub(super) span: Span,
}

impl Planner {
    /// Evaluates the root module's `import` block with this `index`, and notes the imports that it asks for.
    pub(super) fn evaluate_import_block(&self, node: NodeId, index: usize) -> WalkResult {
        let context = EvalContext::in_module(&self.walk, node, 0);
        let import = &self.graph().tree.root().imports[index];
        for (key, each_value) in self.expand_import(import, &context)? {
            self.add_pending_import(import, &context.clone().with_key(&key, &each_value))?;
        }
        Ok(())
    }

    /// Returns the key and the `each.value` of each repetition of an `import` block.
    fn expand_import(&self, import: &Import, context: &EvalContext<'_>) -> WalkResult<Vec<(InstanceKey, Value)>> {
        // Unlike a resource, an `import` block can be repeated over a list, since its keys are part of no address.
        if let Some(expr) = import.repetition.expr() {
            let for_each = context.check(self.walk.evaluator().evaluate(expr, context))?;
            if matches!(for_each, Value::List(..) | Value::Tuple(_))
                && let Some(elements) = for_each.elements()
            {
                let keys = (0..).map(InstanceKey::Index);
                return Ok(keys.zip(elements.iter().cloned()).collect());
            }
        }
        let expansion = context.expand(&import.repetition)?;
        let mut repetitions = Vec::new();
        for key in expansion.keys() {
            let each_value = expansion.each_value(&key).cloned().unwrap_or(Value::NULL);
            repetitions.push((key, each_value));
        }
        Ok(repetitions)
    }

    /// Evaluates the `to` and the `id` of one repetition of an `import` block.
    fn add_pending_import(&self, import: &Import, context: &EvalContext<'_>) -> WalkResult {
        let evaluator = self.walk.evaluator();
        let (addr, _) = context.check(evaluator.address(&import.to, context))?;
        let id = context.check(evaluator.evaluate(&import.id, context))?;
        let id = match id.convert(&Type::String) {
            Ok(Value::String(id)) if !id.is_empty() => id.to_string(),
            _ => {
                let error = Diagnostic::error("`id` must be a string that is known, and not sensitive or empty");
                return Err(context.fail(error.at(import.id.span())));
            }
        };
        let earlier = self.pending_imports.lock().insert(addr.clone(), PendingImport { id, span: import.span.clone() });
        if earlier.is_some() {
            return Err(context.fail(Diagnostic::error(format!("{addr} is imported twice")).at(&import.span)));
        }
        Ok(())
    }
}
