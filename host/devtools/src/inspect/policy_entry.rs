//! Writes a provider's entry for `bulkhead.toml`, with the grants that it could use.
//!
//! A *grant* is one `allow.…` line, which gives the provider access to something such as an endpoint or a directory.

use std::collections::BTreeSet;
use std::path::Path;

use bulkhead_model::Type;
use bulkhead_model::schema::{Attribute, Block, Presence};
use bulkhead_sandbox::{Bundled, Provider};
use bulkhead_views::render::text::one_line;

use super::Imports;
use crate::folder::check_name;

/// The words with which the name of an attribute that holds an endpoint usually ends.
const ENDPOINT_WORDS: [&str; 8] = ["addr", "address", "endpoint", "endpoints", "host", "servers", "uri", "url"];

/// An attribute of the `provider` block, with its dotted name, such as `assume_role.role_arn`.
type NamedAttribute<'a> = (String, &'a Attribute);

/// Returns the default grants of a bundled provider, which needs no entry.
pub(super) fn for_bundled(bundled: &Bundled) -> String {
    format!("# It is bundled, and needs no entry in bulkhead.toml. By default it has:\n{}", bundled.grants)
}

/// Returns the entry for the provider whose component is at `source`.
///
/// The grants are commented out. What they name comes from the provider, so pasting the entry must not be enough to
/// hand over, for example, the environment variable with another service's token.
pub(super) fn for_file(provider: &Provider, source: &Path) -> String {
    let candidate_names = [provider.schema().name.as_str(), provider.name()];
    let name = candidate_names.into_iter().find(|name| check_name(name).is_ok()).unwrap_or("NAME");
    let mut entry = format!(
        "# For bulkhead.toml. `source` starts from the folder of that file.\n\
         [providers.{name}]\nsource = {}\nsha256 = \"{}\"\n",
        toml_string(&source.to_string_lossy()),
        provider.sha256(),
    );
    let schema = provider.schema();
    let mut grants = if schema.is_go_provider {
        go_grants(&schema.provider)
    } else {
        usable_grants(&schema.provider, &provider.imports())
    };
    if !schema.http_read.is_empty() {
        grants.push(list_grant("http_read", schema.http_read.iter().map(String::as_str).collect()));
    }
    if grants.is_empty() {
        entry += "# It has no use for any grant.\n";
        return entry;
    }
    entry += "# It can use these grants. Uncomment, and narrow, those that you trust it with.\n";
    for grant in grants {
        entry += &format!("# allow.{grant}\n");
    }
    entry
}

/// Returns the grants that a Go provider may need. Every one imports the same functions, so only its schema tells.
fn go_grants(provider_block: &Block) -> Vec<String> {
    let attributes = leaf_attributes(provider_block, "");
    let endpoint_attributes = names_where(&attributes, holds_endpoint);
    let network = if endpoint_attributes.is_empty() {
        r#"net = ["https://HOST"]"#.to_owned()
    } else {
        list_grant("net_from", endpoint_attributes)
    };
    vec![network, r#"env = ["VARIABLE"]"#.to_owned(), r#"dirs = { "." = "read" }"#.to_owned()]
}

/// Returns the grants that could make a difference to a provider with this `provider` block and these `imports`.
fn usable_grants(provider_block: &Block, imports: &Imports) -> Vec<String> {
    let attributes = leaf_attributes(provider_block, "");
    let mut grants = Vec::new();

    if let Some(grant) = network_grant(&attributes, imports) {
        grants.push(grant);
    }

    let variables: BTreeSet<_> =
        attributes.iter().flat_map(|(_, attribute)| &attribute.env).map(String::as_str).collect();
    if !variables.is_empty() {
        grants.push(list_grant("env", variables));
    }

    let imports_any = |interface: &str, functions: &[&str]| {
        functions.iter().any(|function| imports_function(imports, interface, function))
    };
    if imports_any("files", &["write", "create-directories", "remove"]) {
        grants.push(r#"dirs = { "." = "write" }"#.to_owned());
    } else if imports_any("files", &["read", "inspect"]) {
        grants.push(r#"dirs = { "." = "read" }"#.to_owned());
    }

    let secrets = names_where(&attributes, |_, attribute| attribute.secret);
    if !secrets.is_empty() && imports_function(imports, "operation", "reveal") {
        grants.push(list_grant("reveal", secrets));
    }
    if imports_function(imports, "http", "[method]request.sigv4") {
        grants.push(r#"sigv4 = ["SERVICE"]"#.to_owned());
    }
    if imports_function(imports, "tls", "[method]options.skip-verification") {
        grants.push("unverified_tls = true".to_owned());
    }
    grants
}

/// Returns the grant for the network, if the provider can use the network at all.
///
/// The grant names the attributes that seem to hold an endpoint. If there are none, it has placeholders to fill in.
fn network_grant(attributes: &[NamedAttribute<'_>], imports: &Imports) -> Option<String> {
    let mut placeholders = BTreeSet::new();
    if imports_function(imports, "http", "send") || imports.contains_key("wasi:http/outgoing-handler") {
        placeholders.insert("https://HOST");
    }
    if imports_function(imports, "tcp", "connect") {
        placeholders.insert("tcp://HOST:9000");
    }
    if placeholders.is_empty() {
        return None;
    }
    let endpoint_attributes = names_where(attributes, holds_endpoint);
    if endpoint_attributes.is_empty() {
        return Some(list_grant("net", placeholders));
    }
    Some(list_grant("net_from", endpoint_attributes))
}

/// Returns whether the component imports `function` from one of Bulkhead's own interfaces.
fn imports_function(imports: &Imports, interface: &str, function: &str) -> bool {
    imports.get(&format!("bulkhead:provider/{interface}")).is_some_and(|functions| functions.contains(function))
}

/// Returns the supported attributes of `block` at any depth, without the nested blocks that hold them.
fn leaf_attributes<'a>(block: &'a Block, prefix: &str) -> Vec<NamedAttribute<'a>> {
    let mut leaves = Vec::new();
    for (name, attribute) in block.attributes() {
        if attribute.presence == Presence::Unsupported {
            continue;
        }
        match &attribute.nested {
            Some(nested) => leaves.extend(leaf_attributes(&nested.block, &format!("{prefix}{name}."))),
            None => leaves.push((format!("{prefix}{name}"), attribute)),
        }
    }
    leaves
}

fn names_where<'a>(attributes: &'a [NamedAttribute<'_>], test: fn(&str, &Attribute) -> bool) -> BTreeSet<&'a str> {
    attributes.iter().filter(|(name, attribute)| test(name, attribute)).map(|(name, _)| name.as_str()).collect()
}

/// Guesses from an attribute's name and type whether it holds an endpoint, since a schema does not say.
fn holds_endpoint(dotted_name: &str, attribute: &Attribute) -> bool {
    let holds_strings = match &attribute.ty {
        Type::List(element) | Type::Set(element) => **element == Type::String,
        ty => *ty == Type::String,
    };
    let ends_with_endpoint_word = |name: &str| {
        let last_word = name.rsplit('_').next().unwrap_or_default();
        ENDPOINT_WORDS.contains(&last_word)
    };
    holds_strings && dotted_name.split('.').any(ends_with_endpoint_word)
}

/// Returns a grant whose value is a list of strings, such as `env = ["A", "B"]`.
fn list_grant(key: &str, items: BTreeSet<&str>) -> String {
    let items: Vec<_> = items.into_iter().map(toml_string).collect();
    format!("{key} = [{}]", items.join(", "))
}

/// Quotes `text` as a TOML string that has no line break, and so cannot escape from a comment.
fn toml_string(text: &str) -> String {
    one_line(serde_json::Value::from(text))
}
