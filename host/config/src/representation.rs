//! Describes a configuration as the `configuration` of Terraform's JSON plans does, for tools such as OPA and conftest.
//!
//! Nothing is evaluated. An expression is shown as its value if it is a constant, and otherwise as what it refers to.

use bulkhead_model::schema::{self, Nesting, ProviderSchema};
use bulkhead_model::{Mode, ProviderSource, Str, Type, Value};
use serde_json::{Map, Value as Json, json};

use crate::eval::Evaluator;
use crate::module::{Module, ModuleCall, Output, ProviderRef, Repetition, Resource, Variable};
use crate::reference::Reference;
use crate::syntax::{Body, Expr, ExprKind, TraversalStep};
use crate::tree::{ModuleId, Tree};

/// What stands in place of a credential that is written out in a `provider` block. A rule can still see that it is.
const HIDDEN_CONSTANT: &str = "(sensitive value)";

/// Finds the schema of a provider, if that provider has been loaded.
pub type SchemaSource<'a> = &'a dyn Fn(&ProviderSource) -> Option<&'a ProviderSchema>;

impl Tree {
    /// Returns the configuration in Terraform's JSON format.
    pub fn to_json(&self, schemas: SchemaSource<'_>) -> Json {
        let mut describer = Describer { tree: self, schemas, provider_configs: Map::new() };
        for (id, _) in self.modules() {
            describer.add_provider_configs(id);
        }
        let root_module = describer.module(ModuleId::ROOT);
        without_empty([("provider_config", describer.provider_configs.into())], json!({ "root_module": root_module }))
    }
}

struct Describer<'a, 's> {
    tree: &'a Tree,
    schemas: SchemaSource<'s>,
    /// The provider configurations of all modules, by the keys with which resources refer to them.
    provider_configs: Map<String, Json>,
}

impl Describer<'_, '_> {
    /// Adds the `provider` blocks of a module, and the providers that the root module only requires.
    fn add_provider_configs(&mut self, id: ModuleId) {
        let module = &self.tree[id].module;
        for (name, block) in &module.providers {
            if self.tree.provider(id, name).is_ok_and(|resolved| resolved.module != id) {
                continue;
            }
            let schema = (self.schemas)(&module.provider_source(&name.name));
            let expressions = schema.map(|schema| expressions(&block.body, &schema.provider, true));
            let key = self.provider_config_key(id, name);
            let config = self.provider_configs[&key].take();
            self.provider_configs[&key] = without_empty([("expressions", expressions.into())], config);
        }
        if id == ModuleId::ROOT {
            for name in module.required_providers.keys() {
                self.provider_config_key(id, &ProviderRef { name: name.clone(), alias: None });
            }
        }
    }

    /// Returns the key of the configuration that the module `id` means by `name`, and adds an entry for it if need be.
    fn provider_config_key(&mut self, id: ModuleId, name: &ProviderRef) -> String {
        let (owner, name) = match self.tree.provider(id, name) {
            Ok(resolved) => match local_name(&self.tree[resolved.module].module, &resolved.source) {
                Some(local) if resolved.module != id => {
                    (resolved.module, ProviderRef { name: local, alias: resolved.alias })
                }
                _ => (id, name.clone()),
            },
            Err(_) => (id, name.clone()),
        };
        let node = &self.tree[owner];
        let module_address = if node.path.is_root() { String::new() } else { node.path.to_string() };
        let key = if node.path.is_root() { name.to_string() } else { format!("{module_address}:{name}") };

        self.provider_configs.entry(&key).or_insert_with(|| {
            let requirement = node.module.required_providers.get(&name.name);
            let optional = [
                ("alias", json!(name.alias)),
                ("version_constraint", json!(requirement.and_then(|requirement| requirement.version.clone()))),
                ("module_address", module_address.into()),
            ];
            let full_name = node.module.provider_source(&name.name).to_string();
            without_empty(optional, json!({ "name": name.name, "full_name": full_name }))
        });
        key
    }

    fn module(&mut self, id: ModuleId) -> Json {
        let node = &self.tree[id];
        let module = &node.module;
        let mut resources: Vec<&Resource> = module.resources.values().collect();
        resources.sort_by_cached_key(|resource| (resource.addr.mode == Mode::Data, resource.addr.to_string()));

        let resources = resources.into_iter().map(|resource| self.resource(id, resource)).collect();
        let calls =
            node.children.iter().map(|(name, child)| (&**name, self.call(&module.calls[name], *child))).collect();
        let fields = [
            ("outputs", module.outputs.iter().map(|(name, declared)| (&**name, output(declared))).collect()),
            ("resources", resources),
            ("module_calls", calls),
            ("variables", module.variables.iter().map(|(name, declared)| (&**name, variable(declared))).collect()),
        ];
        without_empty(fields, json!({}))
    }

    fn resource(&mut self, id: ModuleId, resource: &Resource) -> Json {
        let addr = &resource.addr;
        let source = self.tree[id].module.provider_source(&resource.provider.name);
        let schema = (self.schemas)(&source).and_then(|schema| schema.types(addr.mode).get(&addr.type_name));
        let json = json!({
            "address": addr.to_string(),
            "mode": if addr.mode == Mode::Data { "data" } else { "managed" },
            "type": addr.type_name,
            "name": addr.name,
            "provider_config_key": self.provider_config_key(id, &resource.provider),
            "schema_version": schema.map_or(0, |schema| schema.version),
        });
        let expressions = schema.map(|schema| expressions(&resource.body, &schema.block, false));
        let optional =
            [("expressions", expressions.into()), repetition(&resource.repetition), depends_on(&resource.depends_on)];
        without_empty(optional, json)
    }

    fn call(&mut self, call: &ModuleCall, child: ModuleId) -> Json {
        let optional = [
            ("expressions", call.arguments.iter().map(|(name, expr)| (&**name, expression(expr))).collect()),
            ("version_constraint", json!(call.version)),
            repetition(&call.repetition),
            depends_on(&call.depends_on),
        ];
        without_empty(optional, json!({ "source": call.source, "module": self.module(child) }))
    }
}

/// Returns the name by which `module` knows the provider `source`, if it mentions that provider at all.
fn local_name(module: &Module, source: &ProviderSource) -> Option<Str> {
    let declared = module.required_providers.keys().chain(module.providers.keys().map(|provider| &provider.name));
    let mut names = declared.chain(module.resources.values().map(|resource| &resource.provider.name));
    names.find(|name| module.provider_source(name).is(source)).cloned()
}

fn output(output: &Output) -> Json {
    let optional = [
        ("sensitive", output.sensitive.into()),
        ("description", json!(output.description)),
        depends_on(&output.depends_on),
    ];
    without_empty(optional, json!({ "expression": expression(&output.value) }))
}

fn variable(variable: &Variable) -> Json {
    let mut json = json!({});
    if let Some(default) = &variable.default {
        json["default"] = default.to_json(&default.ty());
    }
    let ty = variable.unknown().ty();
    let optional = [
        ("type", if ty == Type::Dynamic { Json::Null } else { json!(ty) }),
        ("description", json!(variable.description)),
        ("sensitive", variable.sensitive.into()),
        ("required", variable.default.is_none().into()),
    ];
    without_empty(optional, json)
}

fn repetition(repetition: &Repetition) -> (&'static str, Json) {
    let name = if let Repetition::Count(_) = repetition { "count_expression" } else { "for_each_expression" };
    (name, repetition.expr().map(expression).into())
}

fn depends_on(entries: &[Expr]) -> (&'static str, Json) {
    let subject = |entry: &Expr| references(entry).into_iter().next();
    ("depends_on", entries.iter().filter_map(subject).collect())
}

/// Describes the arguments and the nested blocks of a body. As in Terraform, `dynamic` blocks are left out.
///
/// A write-only constant is never shown. With `hides_credentials`, neither is one that the schema calls sensitive.
fn expressions(body: &Body, schema: &schema::Block, hides_credentials: bool) -> Json {
    let nested_schema = |name: &str| schema.attributes().get(name)?.nested.as_ref().filter(|nested| nested.is_block);
    let label_count = |name: &str| match nested_schema(name) {
        Some(nested) => Some(usize::from(nested.nesting == Nesting::Map)),
        None => (name == "dynamic").then_some(1),
    };
    let mut json = json!({});
    let Ok(body) = body.with_json_blocks(label_count) else { return json };

    for argument in &body.arguments {
        let mut described = expression(&argument.value);
        let has_part = |test: fn(&schema::Attribute) -> bool| {
            let Some(attribute) = schema.attributes().get(&argument.name) else { return false };
            test(attribute) || attribute.nested.as_ref().is_some_and(|nested| nested.block.any(&test))
        };
        let holds_credential = has_part(|attribute| attribute.sensitive || attribute.secret);
        let is_write_only = has_part(|attribute| attribute.write_only);
        if let Some(constant) = described.get_mut("constant_value")
            && (hides_credentials || is_write_only)
        {
            hide_credentials(constant, holds_credential || is_write_only);
        }
        json[&*argument.name] = described;
    }
    for block in &body.blocks {
        let Some(nested) = nested_schema(&block.name) else { continue };
        let described = expressions(&block.body, &nested.block, hides_credentials);
        let slot = &mut json[&*block.name];
        match (nested.nesting, block.labels.first(), slot.as_array_mut()) {
            (Nesting::Single, ..) => *slot = described,
            (_, Some(label), _) => slot[&**label] = described,
            (_, None, Some(earlier)) => earlier.push(described),
            (_, None, None) => *slot = json!([described]),
        }
    }
    json
}

/// Replaces each string in a `constant` if it `is_credential`, or is a URL that may hold one.
fn hide_credentials(constant: &mut Json, is_credential: bool) {
    match constant {
        Json::String(text) if is_credential || (text.contains("://") && text.contains(['@', '?'])) => {
            *constant = HIDDEN_CONSTANT.into();
        }
        Json::Array(elements) => elements.iter_mut().for_each(|element| hide_credentials(element, is_credential)),
        Json::Object(fields) => fields.values_mut().for_each(|field| hide_credentials(field, is_credential)),
        _ => {}
    }
}

fn expression(expr: &Expr) -> Json {
    let references = references(expr);
    if !references.is_empty() {
        return json!({ "references": references });
    }
    match Evaluator::constant(expr) {
        Ok(value) => json!({ "constant_value": value.to_json(&value.ty()) }),
        Err(_) => json!({}),
    }
}

/// Lists what `expr` refers to. A reference is listed with all of its constant steps, and then with one step fewer
/// each time, as in `a.b[0].id`, `a.b[0]` and `a.b`.
fn references(expr: &Expr) -> Vec<String> {
    let mut texts = Vec::new();
    let mut traversed_base: Option<&Expr> = None;
    expr.walk(&mut |part| match &part.kind {
        ExprKind::Traversal(base, steps) if let ExprKind::Reference(reference) = &base.kind => {
            texts.extend(reference_texts(reference, steps));
            // The walk visits the base next.
            traversed_base = Some(base);
        }
        ExprKind::Reference(reference) if !traversed_base.is_some_and(|base| std::ptr::eq(base, part)) => {
            texts.extend(reference_texts(reference, &[]));
        }
        _ => {}
    });
    texts
}

fn reference_texts(reference: &Reference, steps: &[TraversalStep]) -> Vec<String> {
    let mut texts = vec![reference.to_string()];
    for step in steps {
        let step = match step {
            TraversalStep::Attribute(name, _) => format!(".{name}"),
            TraversalStep::Index(Expr {
                kind: ExprKind::Literal(key @ (Value::String(_) | Value::Number(_))), ..
            }) => {
                format!("[{key}]")
            }
            _ => break,
        };
        texts.push(format!("{}{step}", texts[texts.len() - 1]));
    }
    // For an output of one instance of a module, Terraform lists that instance, and not the whole call.
    if let Reference::Module { output: Some(_), is_keyed: true, .. } = reference {
        texts.remove(0);
    }
    texts.reverse();
    texts
}

/// Returns `object` with those of the `optional` fields that are not null, false or empty. Terraform omits the rest.
fn without_empty<const N: usize>(optional: [(&str, Json); N], mut object: Json) -> Json {
    for (name, value) in optional {
        let is_empty = match &value {
            Json::Null | Json::Bool(false) => true,
            Json::String(text) => text.is_empty(),
            Json::Array(elements) => elements.is_empty(),
            Json::Object(fields) => fields.is_empty(),
            Json::Bool(true) | Json::Number(_) => false,
        };
        if !is_empty {
            object[name] = value;
        }
    }
    object
}
