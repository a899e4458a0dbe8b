//! `bulkhead plugin docs`, which generates a provider's reference in Markdown from its schema.

mod attribute;
mod markdown;

use std::path::Path;

use bulkhead_model::schema::{Attribute, Block, Hook, Presence, ProviderSchema, ResourceSchema};
use bulkhead_model::{Diagnostic, Mode, Str, Value};

use self::attribute::{default_cell, description_cell, type_cell};
use self::markdown::{code, code_list, prose, table, word_list};
use crate::PluginCommands;

/// The two kinds of type, each with the words that start its headings.
const KINDS: [(Mode, &str); 2] = [(Mode::Managed, "Resource"), (Mode::Data, "Data source")];

impl PluginCommands {
    /// Runs `plugin docs`: prints a provider's reference.
    pub async fn docs(&self, file: Option<&Path>) -> Result<(), Diagnostic> {
        let (provider, _) = self.load_argument(file).await?;
        self.console.print_data(&reference_page(provider.schema()));
        Ok(())
    }
}

fn reference_page(schema: &ProviderSchema) -> String {
    let mut page = Page::default();
    page.add("<!-- Written by `bulkhead plugin docs`. To change it, change the provider's schema. -->");
    page.add(format!("# Reference for the {} provider", code(&schema.name)));
    page.add(prose(schema.provider.description()));
    page.add(table_of_contents(schema));
    if !schema.provider.attributes().is_empty() {
        page.add("## The `provider` block");
        page.add_block(&schema.provider, "", None);
    }
    for (mode, kind) in KINDS {
        for (name, resource) in schema.types(mode) {
            page.add(format!("## {kind} `{name}`"));
            page.add(prose(resource.block.description()));
            page.add(describe_features(schema, resource));
            // The paragraph above says all there is to say about the `timeouts` block that the host adds.
            let omitted = if describe_timeouts(resource).is_empty() { None } else { Some("timeouts") };
            page.add_block(&resource.block, "", omitted);
        }
    }
    page.paragraphs.join("\n\n") + "\n"
}

fn table_of_contents(schema: &ProviderSchema) -> String {
    let mut links = Vec::new();
    for (mode, kind) in KINDS {
        for name in schema.types(mode).keys() {
            let anchor = format!("{kind} {name}").to_lowercase().replace(' ', "-");
            links.push(format!("- [{kind} `{name}`](#{anchor})"));
        }
    }
    links.join("\n")
}

/// A Markdown page that is being written.
#[derive(Default)]
struct Page {
    paragraphs: Vec<String>,
}

impl Page {
    /// Adds a paragraph, unless it is empty.
    fn add(&mut self, paragraph: impl Into<String>) {
        let paragraph = paragraph.into();
        if !paragraph.is_empty() {
            self.paragraphs.push(paragraph);
        }
    }

    /// Adds the tables for `block`, and then a section for each block inside it.
    ///
    /// `prefix` goes before the names in the headings of those sections. The attribute called `omitted` is left out.
    fn add_block(&mut self, block: &Block, prefix: &str, omitted: Option<&str>) {
        let required = attributes_with(block, &[Presence::Required], omitted);
        let optional = attributes_with(block, &[Presence::Optional, Presence::OptionalComputed], omitted);
        let read_only = attributes_with(block, &[Presence::Computed], omitted);
        let unsupported = attributes_with(block, &[Presence::Unsupported], omitted);
        let arguments = [required, optional].concat();

        let argument_rows = arguments.iter().map(|(name, attribute)| {
            [code(name), type_cell(attribute), default_cell(attribute), description_cell(attribute)]
        });
        self.add(table(["Argument", "Type", "Default", "Description"], argument_rows));
        self.add(describe_groups(block));

        let read_only_rows =
            read_only.iter().map(|(name, attribute)| [code(name), type_cell(attribute), description_cell(attribute)]);
        self.add(table(["Read-only", "Type", "Description"], read_only_rows));

        if !unsupported.is_empty() {
            let names = code_list(unsupported.iter().map(|(name, _)| name), "and");
            self.add(format!("Not supported, and refused in a configuration: {names}."));
        }

        for (name, attribute) in arguments.iter().chain(&read_only) {
            let Some(nested) = &attribute.nested else { continue };
            self.add(format!("### `{prefix}{name}`"));
            self.add(prose(nested.block.description()));
            self.add_block(&nested.block, &format!("{prefix}{name}."), None);
        }
    }
}

/// Returns the attributes of `block` that have one of the `presences`, except for the one called `omitted`.
fn attributes_with<'a>(
    block: &'a Block,
    presences: &[Presence],
    omitted: Option<&str>,
) -> Vec<(&'a Str, &'a Attribute)> {
    let attributes = block.attributes().iter();
    attributes.filter(|&(name, attribute)| presences.contains(&attribute.presence) && omitted != Some(name)).collect()
}

/// Returns a list of the groups of attributes that exclude each other.
fn describe_groups(block: &Block) -> String {
    let mut items = Vec::new();
    for group in &block.exactly_one_of {
        items.push(format!("- Set exactly one of {}.", code_list(group, "and")));
    }
    for group in &block.at_most_one_of {
        items.push(format!("- Set at most one of {}.", code_list(group, "and")));
    }
    items.join("\n")
}

/// Returns a paragraph on whether a type can be imported, and on its identity and timeouts.
fn describe_features(schema: &ProviderSchema, resource: &ResourceSchema) -> String {
    let mut sentences = Vec::new();
    // A Go provider's schema does not say which types can be imported.
    if resource.implements.contains(&Hook::Import) && !schema.is_go_provider {
        sentences.push("It can be imported.".to_owned());
    }
    if let Some(identity) = &resource.identity {
        sentences.push(format!("Its identity is {}.", code_list(&identity.attributes, "and")));
    }
    let timeouts = describe_timeouts(resource);
    if !timeouts.is_empty() {
        sentences.push(format!("A `timeouts` block can set {}.", word_list(&timeouts, "and")));
    }
    sentences.join(" ")
}

/// Returns a phrase for each operation that has a timeout of its own, with the default.
fn describe_timeouts(resource: &ResourceSchema) -> Vec<String> {
    let mut phrases = Vec::new();
    for operation in ["create", "read", "update", "delete"] {
        if let Ok(Some(default)) = resource.timeout(operation, &Value::NULL) {
            phrases.push(format!("`{operation}` (by default {})", humantime::format_duration(default)));
        }
    }
    phrases
}
