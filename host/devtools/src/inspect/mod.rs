//! `bulkhead plugin inspect`, which describes a provider and prints its entry for `bulkhead.toml`.

mod policy_entry;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bulkhead_model::schema::{Hook, ProviderSchema};
use bulkhead_model::{Diagnostic, Mode, printable};
use bulkhead_sandbox::Provider;
use bulkhead_views::render::style::{BOLD, paint};
use bulkhead_views::render::text::one_line;
use bytesize::ByteSize;

use crate::PluginCommands;
use crate::author::ProviderOrigin;
use crate::files::file_size;

/// The host functions that a component imports, by the name of their interface, such as `bulkhead:provider/http`.
type Imports = BTreeMap<String, BTreeSet<String>>;

impl PluginCommands {
    /// Runs `plugin inspect`: prints what a provider is, and which grants it could use.
    pub async fn inspect(&self, file: Option<&Path>) -> Result<(), Diagnostic> {
        let (provider, origin) = self.load_argument(file).await?;
        let size = match &origin {
            ProviderOrigin::Bundled(bundled) => ByteSize(bundled.component.len() as u64),
            ProviderOrigin::File(component) => file_size(&self.dir.join(component))?,
        };
        let entry = match &origin {
            ProviderOrigin::Bundled(bundled) => policy_entry::for_bundled(bundled),
            ProviderOrigin::File(component) => {
                // An author publishes the entry, so it must not reveal where their folder is.
                let file_name = Path::new(component.file_name().unwrap_or_default());
                policy_entry::for_file(&provider, file.unwrap_or(file_name))
            }
        };
        self.console.print(&format!("{}\n{}", summary_table(&provider, size), printable(&entry)));
        Ok(())
    }
}

/// Returns the table that describes the provider. Each label has a line for each of its values, and none if it
/// has none.
fn summary_table(provider: &Provider, size: ByteSize) -> String {
    let schema = provider.schema();
    let rows = [
        ("Provider", vec![format!("{} {}", schema.name, schema.version)]),
        ("Contract", Vec::from_iter(provider.contract_version())),
        ("Size", vec![size.to_string()]),
        ("SHA-256", vec![provider.sha256().to_owned()]),
        ("Resources", type_lines(schema, Mode::Managed)),
        ("Data sources", type_lines(schema, Mode::Data)),
        ("Imports", import_lines(&provider.imports())),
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

/// Returns one line for each resource type, or for each data source.
fn type_lines(schema: &ProviderSchema, mode: Mode) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, resource) in schema.types(mode) {
        // A Go provider's schema does not say which types can be imported.
        let can_be_imported = resource.implements.contains(&Hook::Import) && !schema.is_go_provider;
        let suffix = if can_be_imported { " (can be imported)" } else { "" };
        lines.push(format!("{name}{suffix}"));
    }
    lines
}

/// Returns one line for each imported package, such as `wasi:clocks: monotonic-clock, wall-clock`.
fn import_lines(imports: &Imports) -> Vec<String> {
    let mut packages: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for name in imports.keys() {
        if let Some((package, interface)) = name.split_once('/') {
            packages.entry(package).or_default().push(interface);
        }
    }
    packages.into_iter().map(|(package, interfaces)| format!("{package}: {}", interfaces.join(", "))).collect()
}
