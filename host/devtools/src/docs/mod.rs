//! `bulkhead plugin docs`: a provider's reference in Markdown, from its schema.

mod attribute;
mod markdown;

use std::path::Path;

use bulkhead_model::schema::{Block, Hook, Presence, ProviderSchema, ResourceSchema};
use bulkhead_model::{Diagnostic, Mode, Str, Value};

use self::markdown::{code, codes, list, prose, table};
use crate::Author;

impl Author {
    /// `plugin docs`: prints a provider's reference.
    pub async fn docs(&self, file: Option<&Path>) -> Result<(), Diagnostic> {
        let (provider, _) = self.subject(file).await?;
        self.console.print_data(&page(provider.schema()));
        Ok(())
    }
}

fn page(schema: &ProviderSchema) -> String {
    let kinds = [(Mode::Managed, "Resource"), (Mode::Data, "Data source")];
    let types =
        kinds.iter().flat_map(|(mode, kind)| schema.types(*mode).iter().map(move |(name, ty)| (kind, name, ty)));
    let link = |(kind, name, _): (&&str, &Str, _)| {
        format!("- [{kind} `{name}`](#{})", format!("{kind} {name}").to_lowercase().replace(' ', "-"))
    };

    let mut page = Page::default();
    page.add("<!-- Written by `bulkhead plugin docs`. To change it, change the provider's schema. -->");
    page.add(format!("# Reference for the {} provider", code(&schema.name)));
    page.add(prose(schema.provider.description()));
    page.add(types.clone().map(link).collect::<Vec<_>>().join("\n"));
    if !schema.provider.attributes().is_empty() {
        page.add("## The `provider` block");
        page.block(&schema.provider, "", None);
    }
    for (kind, name, ty) in types {
        page.add(format!("## {kind} `{name}`"));
        page.add(prose(ty.block.description()));
        page.add(abilities(ty));
        page.block(&ty.block, "", Some(ty));
    }
    page.0.join("\n\n") + "\n"
}

/// Paragraphs.
#[derive(Default)]
struct Page(Vec<String>);

impl Page {
    fn add(&mut self, paragraph: impl Into<String>) {
        self.0.extend(Some(paragraph.into()).filter(|text| !text.is_empty()));
    }

    /// The tables of a block, and then a section for each block inside it. `ty` is the type that it is the whole of.
    fn block(&mut self, block: &Block, prefix: &str, ty: Option<&ResourceSchema>) {
        // `abilities` says all there is to say of the block that the host adds.
        let has_timeouts = ty.is_some_and(|ty| !timeouts(ty).is_empty());
        let own = block.attributes().iter().filter(|(name, _)| !(has_timeouts && &***name == "timeouts"));
        let with = |presence| own.clone().filter(move |(_, attribute)| attribute.presence == presence);

        let optional =
            own.clone().filter(|(_, it)| matches!(it.presence, Presence::Optional | Presence::OptionalComputed));
        let arguments = with(Presence::Required).chain(optional);
        let rows = arguments
            .clone()
            .map(|(name, it)| [code(name), attribute::kind(it), attribute::default(it), attribute::about(it)]);
        self.add(table(["Argument", "Type", "Default", "Description"], rows));

        let exact = block.exactly_one_of.iter().map(|group| format!("- Set exactly one of {}.", codes(group, "and")));
        let rules = exact
            .chain(block.at_most_one_of.iter().map(|group| format!("- Set at most one of {}.", codes(group, "and"))));
        self.add(rules.collect::<Vec<_>>().join("\n"));

        let rows = with(Presence::Computed).map(|(name, it)| [code(name), attribute::kind(it), attribute::about(it)]);
        self.add(table(["Read-only", "Type", "Description"], rows));

        let refused: Vec<_> = with(Presence::Unsupported).map(|(name, _)| name).collect();
        if !refused.is_empty() {
            self.add(format!("Not supported, and refused in a configuration: {}.", codes(refused, "and")));
        }

        for (name, attribute) in arguments.chain(with(Presence::Computed)) {
            let Some(nested) = &attribute.nested else { continue };
            self.add(format!("### `{prefix}{name}`"));
            self.add(prose(nested.block.description()));
            self.block(&nested.block, &format!("{prefix}{name}."), None);
        }
    }
}

/// What a type can do beyond holding its attributes.
fn abilities(ty: &ResourceSchema) -> String {
    let timeouts = timeouts(ty);
    let sentences = [
        ty.implements.contains(&Hook::Import).then(|| "It can be imported.".to_owned()),
        ty.identity.as_ref().map(|identity| format!("Its identity is {}.", codes(&identity.attributes, "and"))),
        (!timeouts.is_empty()).then(|| format!("A `timeouts` block can set {}.", list(timeouts, "and"))),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Each operation that has a deadline of its own, with the default.
fn timeouts(ty: &ResourceSchema) -> Vec<String> {
    let with_default = |operation| {
        let default = ty.timeout(operation, &Value::NULL).ok()??;
        Some(format!("`{operation}` (by default {})", humantime::format_duration(default)))
    };
    ["create", "read", "update", "delete"].into_iter().filter_map(with_default).collect()
}
