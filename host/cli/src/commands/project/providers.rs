//! `providers`, which says where the project needs each provider, and prints their schemas.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_config::{ModuleId, Tree};
use bulkhead_engine::Engine;
use bulkhead_views::render::text::one_line;
use serde_json::{Map, json};

use super::{CommandResult, Session};
use crate::Exit;

impl Session {
    pub(super) async fn providers(&self, engine: &Engine) -> CommandResult {
        self.require_configuration(engine.project())?;
        let state = self.progress.during("Reading", engine.read_state()).await?;
        let mut text = "\nProviders required by configuration:\n.\n".to_owned();
        draw_module(engine.project().tree(), ModuleId::ROOT, "", &mut text);
        text += "\n";

        let stored = state.resources.values().filter(|resource| !resource.is_empty());
        let sources: BTreeSet<_> = stored.map(|resource| &resource.provider.source).collect();
        if !sources.is_empty() {
            text += "Providers required by state:\n\n";
            text.extend(sources.into_iter().map(|source| format!("    provider[{}]\n\n", one_line(source))));
        }
        self.print_data(text).await;
        Ok(Exit::Success)
    }

    pub(super) async fn provider_schemas(&self, engine: &Engine) -> CommandResult {
        let state = self.progress.during("Reading", engine.read_state()).await?;
        let providers = self.progress.during("Loading", engine.load_providers(&state)).await?;
        let mentioned = engine.project().tree().provider_mentions().into_iter().map(|mention| mention.address);
        let stored = state.resources.values().map(|resource| resource.provider.provider_source());

        let mut schemas = Map::new();
        let mut seen = BTreeSet::new();
        for address in mentioned.chain(stored).filter(|address| seen.insert(address.canonical_address())) {
            if let Some(provider) = providers.iter().find(|provider| provider.name() == &*address.type_name) {
                schemas.insert(address.to_string(), bulkhead_bridge::schema_json(provider.schema())?);
            }
        }
        self.print_data(format!("{}\n", json!({ "format_version": "1.0", "provider_schemas": schemas }))).await;
        Ok(Exit::Success)
    }
}

/// Adds to `text` the branches of one module: its providers, and then the modules that it calls.
fn draw_module(tree: &Tree, id: ModuleId, indent: &str, text: &mut String) {
    let mut constraints: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for mention in tree[id].module.provider_mentions() {
        let listed = constraints.entry(mention.address.to_string()).or_default();
        if !mention.constraint.is_empty() {
            listed.push(one_line(mention.constraint));
        }
    }
    let providers =
        constraints.into_iter().map(|(address, listed)| (format!("provider[{address}] {}", listed.join(", ")), None));
    let children = tree[id].children.iter().map(|(name, child)| (format!("module.{name}"), Some(*child)));

    let mut branches = providers.chain(children).peekable();
    while let Some((label, child)) = branches.next() {
        let (joint, line_below) =
            if branches.peek().is_some() { ("├──", "│   ") } else { ("└──", "    ") };
        *text += &format!("{indent}{joint} {}\n", label.trim_end());
        if let Some(child) = child {
            draw_module(tree, child, &format!("{indent}{line_below}"), text);
        }
    }
}
