//! Lists a provider's grants, each with the place that it comes from.

use bulkhead_model::Diagnostic;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Bundled, ComponentOrigin, Policy};

/// One thing that a provider may do.
pub struct GrantDescription {
    /// The key under `allow`, such as `net`.
    pub key: String,
    /// The item of the key's list, or the entry of its table, such as `https://api.example` or `site: write`.
    pub item: String,
    /// The file and the line that have the grant, or `None` for the default of a bundled provider.
    pub location: Option<String>,
}

impl Policy {
    /// Returns what the policy says about the project as a whole: its secret variables, and the backends, other
    /// states and sources of modules that it permits.
    #[doc(hidden)]
    pub fn describe_project(&self) -> Vec<GrantDescription> {
        let secrets = items_under(&self.source.text, &["variables"]);
        let mut items: Vec<_> =
            secrets.into_iter().map(|(key, name, offset)| (key, format!("var.{name}"), offset)).collect();
        for table in ["backend", "remote_state"] {
            // Only the names of the settings are shown, since a value may be a credential.
            items.extend(items_under(&self.source.text, &[table]).into_iter().map(|(kind, setting, offset)| {
                let name = setting.split(": ").next().unwrap_or_default();
                (table.to_owned(), format!("{kind}: {name}"), offset)
            }));
        }
        let module_sources = items_under(&self.source.text, &["modules"]).into_iter();
        items.extend(module_sources.map(|(_, pattern, offset)| ("modules".to_owned(), pattern, offset)));
        items.into_iter().map(|item| self.located(item)).collect()
    }

    fn located(&self, (key, item, offset): (String, String, usize)) -> GrantDescription {
        GrantDescription { key, item, location: Some(self.span(offset..offset).to_string()) }
    }

    /// Returns the grants of the provider with this type name, in order of their keys.
    #[doc(hidden)]
    pub fn describe_grants(&self, name: &str, bundled: &[Bundled]) -> Result<Vec<GrantDescription>, Diagnostic> {
        let grants = self.grants(name, bundled)?;
        let mut descriptions = Vec::new();

        if let ComponentOrigin::Bundled(_) = grants.origin
            && let Some(provider) = bundled.iter().find(|provider| provider.name == name)
        {
            for (key, item, _) in items_under(provider.grants, &["allow"]) {
                let is_replaced = !grants.allow.http.is_empty() && matches!(key.as_str(), "net" | "net_from");
                if key == "http_read" || !(self.is_operator_policy || is_replaced) {
                    descriptions.push(GrantDescription { key, item, location: None });
                }
            }
        }
        let own_items = items_under(&self.source.text, &["providers", name, "allow"]);
        descriptions.extend(own_items.into_iter().map(|item| self.located(item)));

        descriptions.sort_by(|left, right| left.key.cmp(&right.key));
        Ok(descriptions)
    }
}

/// Returns each item of each key of the table at `path` in a TOML `document`, with its key and its offset.
fn items_under(document: &str, path: &[&str]) -> Vec<(String, String, usize)> {
    let Ok(root) = DeTable::parse(document) else { return Vec::new() };
    let mut table = root.get_ref();
    for name in path {
        match table.get(*name).map(Spanned::get_ref) {
            Some(DeValue::Table(inner)) => table = inner,
            _ => return Vec::new(),
        }
    }

    let mut items = Vec::new();
    for (key, value) in table {
        items.extend(flatten(value).into_iter().map(|(item, offset)| (key.get_ref().to_string(), item, offset)));
    }
    items
}

/// Returns each string in `value`, and each `true`, with its offset. A string in a table comes after its key.
fn flatten(value: &Spanned<DeValue<'_>>) -> Vec<(String, usize)> {
    let offset = value.span().start;
    match value.get_ref() {
        DeValue::String(text) => vec![(text.to_string(), offset)],
        DeValue::Boolean(true) => vec![("true".to_owned(), offset)],
        DeValue::Array(items) => items.iter().flat_map(flatten).collect(),
        DeValue::Table(entries) => {
            let mut items = Vec::new();
            for (key, entry) in entries {
                let with_key = |(item, offset)| (format!("{}: {item}", key.get_ref()), offset);
                items.extend(flatten(entry).into_iter().map(with_key));
            }
            items
        }
        _ => Vec::new(),
    }
}
