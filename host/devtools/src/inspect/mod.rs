//! `bulkhead plugin inspect`: what a component is, and what it could use if it were allowed to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bulkhead_model::schema::{Attribute, Block, Hook, Presence, ProviderSchema};
use bulkhead_model::{Diagnostic, Mode, Type, printable};
use bulkhead_sandbox::{Bundled, Provider};
use bulkhead_views::render::style::{BOLD, paint};
use bulkhead_views::render::text::{counted, one_line};
use bytesize::ByteSize;

use crate::Author;
use crate::author::Subject;
use crate::folder::{cannot, check_name};

/// How the names of attributes that hold an endpoint tend to end.
const ENDPOINT_WORDS: [&str; 8] = ["addr", "address", "endpoint", "endpoints", "host", "servers", "uri", "url"];

/// The functions that a component imports, by interface.
type Imports = BTreeMap<String, BTreeSet<String>>;

impl Author {
    /// `plugin inspect`: says what a provider is, and what it asks for.
    pub async fn inspect(&self, file: Option<&Path>) -> Result<(), Diagnostic> {
        let (provider, subject) = self.subject(file).await?;
        let (size, policy) = match subject {
            Subject::Bundled(bundled) => (ByteSize(bundled.component.len() as u64), defaults(bundled)),
            Subject::File(found) => {
                // An author publishes the entry, so it must not say where their folder is.
                let source = file.unwrap_or_else(|| found.file_name().unwrap_or_default().as_ref());
                (size_of(&self.dir.join(&found))?, entry(&provider, source))
            }
        };
        self.console.print(&format!("{}\n{}", facts(&provider, size), printable(&policy)));
        Ok(())
    }
}

pub(crate) fn size_of(file: &Path) -> Result<ByteSize, Diagnostic> {
    file.metadata().map(|metadata| ByteSize(metadata.len())).map_err(|error| cannot("read", file, &error))
}

/// `2 resource types and 1 data source`.
pub(crate) fn contents(schema: &ProviderSchema) -> String {
    let resources = counted(schema.resources.len(), "resource type");
    match schema.data_sources.len() {
        0 => resources,
        count => format!("{resources} and {}", counted(count, "data source")),
    }
}

fn facts(provider: &Provider, size: ByteSize) -> String {
    let schema = provider.schema();
    let types = |mode| {
        let note = |imports| if imports { " (can be imported)" } else { "" };
        let types = schema.types(mode).iter();
        types.map(|(name, ty)| format!("{name}{}", note(ty.implements.contains(&Hook::Import)))).collect()
    };
    let rows = [
        ("Provider", vec![format!("{} {}", schema.name, schema.version)]),
        ("Contract", provider.contract_version().into_iter().collect()),
        ("Size", vec![size.to_string()]),
        ("SHA-256", vec![provider.sha256().to_owned()]),
        ("Resources", types(Mode::Managed)),
        ("Data sources", types(Mode::Data)),
        ("Imports", packages(&provider.imports())),
    ];
    let mut text = String::new();
    for (label, values) in rows {
        for (index, value) in values.iter().enumerate() {
            let label = if index == 0 { label } else { "" };
            text += &format!("{}{}\n", paint(BOLD, format_args!("{label:14}")), one_line(value.trim_end()));
        }
    }
    text
}

/// One line for each package, such as `wasi:clocks: monotonic-clock, wall-clock`.
fn packages(imports: &Imports) -> Vec<String> {
    let mut packages = BTreeMap::<_, Vec<_>>::new();
    for (package, interface) in imports.keys().filter_map(|name| name.split_once('/')) {
        packages.entry(package).or_default().push(interface);
    }
    packages.into_iter().map(|(package, interfaces)| format!("{package}: {}", interfaces.join(", "))).collect()
}

fn defaults(bundled: &Bundled) -> String {
    format!("# It is bundled, and needs no entry in bulkhead.toml. By default it has:\n{}", bundled.grants)
}

/// The entry for bulkhead.toml. Its grants are comments: what they name comes from the provider,
/// so pasting it must not be enough to hand over, say, someone else's token.
fn entry(provider: &Provider, file: &Path) -> String {
    let name = [&provider.schema().name, provider.name()].into_iter().find(|name| check_name(name).is_ok());
    let head = format!(
        "# For bulkhead.toml. `source` starts from the folder of that file.\n\
         [providers.{}]\nsource = {}\nsha256 = \"{}\"\n",
        name.unwrap_or("NAME"),
        quoted(&file.to_string_lossy()),
        provider.sha256(),
    );
    let grants = usable_grants(&provider.schema().provider, &provider.imports());
    if grants.is_empty() {
        return format!("{head}# It has no use for any grant.\n");
    }
    let lines = String::from_iter(grants.iter().map(|grant| format!("# allow.{grant}\n")));
    format!("{head}# It can use these grants. Uncomment, and narrow, those that you trust it with.\n{lines}")
}

/// The grants that could make a difference, given what it imports and what its `provider` block has.
fn usable_grants(settings: &Block, imports: &Imports) -> Vec<String> {
    let has = |interface: &str, function: &str| {
        imports.get(&format!("bulkhead:provider/{interface}")).is_some_and(|functions| functions.contains(function))
    };
    let attributes = attributes_in(settings, "");
    let list = |key: &str, items: BTreeSet<&str>| {
        let items: Vec<_> = items.into_iter().map(quoted).collect();
        (!items.is_empty()).then(|| format!("{key} = [{}]", items.join(", ")))
    };
    let named = |test: fn(&str, &Attribute) -> bool| {
        attributes.iter().filter(|(name, attribute)| test(name, attribute)).map(|(name, _)| &**name).collect()
    };

    let speaks_http = has("http", "send") || imports.contains_key("wasi:http/outgoing-handler");
    let places = [(speaks_http, "https://HOST"), (has("tcp", "connect"), "tcp://HOST:9000")];
    let places: BTreeSet<_> = places.into_iter().filter_map(|(is_used, place)| is_used.then_some(place)).collect();
    let configured = list("net_from", named(holds_endpoint)).filter(|_| !places.is_empty());
    let writes = ["write", "create-directories", "remove"].iter().any(|function| has("files", function));
    let access =
        if writes { Some("write") } else { (has("files", "read") || has("files", "inspect")).then_some("read") };
    let variables = attributes.iter().flat_map(|(_, attribute)| &attribute.env).map(String::as_str).collect();
    let grants = [
        configured.or_else(|| list("net", places)),
        list("env", variables),
        access.map(|access| format!("dirs = {{ \".\" = \"{access}\" }}")),
        list("reveal", named(|_, attribute| attribute.secret)).filter(|_| has("operation", "reveal")),
        has("http", "[method]request.sigv4").then(|| "sigv4 = [\"SERVICE\"]".to_owned()),
        has("tls", "[method]options.skip-verification").then(|| "unverified_tls = true".to_owned()),
    ];
    grants.into_iter().flatten().collect()
}

/// The attributes that a user can set, at any depth, under their dotted names.
fn attributes_in<'a>(block: &'a Block, prefix: &str) -> Vec<(String, &'a Attribute)> {
    let supported = block.attributes().iter().filter(|(_, attribute)| attribute.presence != Presence::Unsupported);
    let leaves = supported.flat_map(|(name, attribute)| match &attribute.nested {
        Some(nested) => attributes_in(&nested.block, &format!("{prefix}{name}.")),
        None => vec![(format!("{prefix}{name}"), attribute)],
    });
    leaves.collect()
}

/// A guess from the attribute's name, since a schema does not say.
fn holds_endpoint(name: &str, attribute: &Attribute) -> bool {
    let holds_text = match &attribute.ty {
        Type::List(of) | Type::Set(of) => **of == Type::String,
        ty => *ty == Type::String,
    };
    holds_text && name.split('.').any(|part| part.rsplit('_').next().is_some_and(|word| ENDPOINT_WORDS.contains(&word)))
}

/// A TOML string that stays on its line, and so inside its comment.
fn quoted(text: &str) -> String {
    one_line(serde_json::Value::from(text))
}
