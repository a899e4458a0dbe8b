//! Keeps secrets out of the source lines that errors quote.
//!
//! A line is redacted in two steps. It is cut off where a value that looks secret begins, and then any literal text
//! that may still be secret is masked. Both steps go by the text and not by a syntax tree, because a file that does
//! not parse holds secrets too.

use std::collections::BTreeSet;

use bulkhead_model::file_names::is_native_configuration;
use bulkhead_model::schema::{Block, ProviderSchema};
use bulkhead_model::{Source, Str};

use super::literals::{mask_strings, mask_template, mask_url_credentials};
use super::source_structure::{
    BlockHeader, LineContext, assigned_names, block_header, indentation, is_reference, top_level_block_at,
};

/// The file extensions of policies and templates. A source that is neither of those, nor a configuration, may hold the
/// values of variables, with nothing to say which of them are sensitive.
const QUOTABLE_EXTENSIONS: [&str; 4] = [".toml", ".tftpl", ".tmpl", ".tpl"];

/// The words that mark a name as that of a secret, whatever any schema says.
const SECRET_WORDS: [&str; 10] = [
    "access_key",
    "api_key",
    "authorization",
    "conn_str",
    "customer_key",
    "passphrase",
    "password",
    "private_key",
    "secret",
    "token",
];

/// The words in the names of further backend settings that can carry a credential.
const SECRET_WORDS_IN_BACKEND: [&str; 3] = ["address", "headers", "proxy"];

/// The attributes that providers' schemas call sensitive, so that their values can be hidden in quoted source lines.
#[derive(Default)]
pub struct Secrets {
    /// Each attribute, as the first label of its top-level block and its own name.
    attributes: BTreeSet<(Str, Str)>,
}

impl Secrets {
    /// Returns the name of the provider whose schema describes the block around `offset`, going by the block's label.
    pub fn provider_at(source: &Source, offset: usize) -> Option<&str> {
        let (_, block) = top_level_block_at(&source.text, offset);
        let header = block_header(block)?;
        match header.keyword {
            "data" | "provider" | "resource" => header.label.split('_').next(),
            _ => None,
        }
    }

    /// Records the attributes that a provider's schema calls sensitive.
    pub fn learn(&mut self, provider: &str, schema: &ProviderSchema) {
        self.learn_block(&provider.into(), &schema.provider);
        for (type_name, resource) in schema.resources.iter().chain(&schema.data_sources) {
            self.learn_block(type_name, &resource.block);
        }
    }

    fn learn_block(&mut self, label: &Str, block: &Block) {
        for (name, attribute) in block.attributes() {
            if attribute.sensitive || attribute.secret || attribute.write_only {
                self.attributes.insert((label.clone(), name.clone()));
            }
            if let Some(nested) = &attribute.nested {
                self.learn_block(label, &nested.block);
            }
        }
    }

    /// Returns the start of `line` that may be shown, with any text that may be secret masked.
    ///
    /// The line begins at `line_start` in `source`. Every byte of the result has the offset that it had in the line.
    pub(super) fn redact_line(&self, source: &Source, line_start: usize, line: &str) -> String {
        let context = LineContext::new(&source.text, line_start, line);
        let visible = &line[..self.visible_length(&source.name, &context, line)];

        let is_template = !is_native_configuration(&source.name) && !source.name.ends_with(".toml");
        if is_template {
            return mask_template(visible);
        }
        if !defines_named_value(&context, line) {
            return mask_url_credentials(visible);
        }
        if context.is_in_heredoc {
            return mask_template(visible);
        }
        // The labels of a block are strings too, but they are never secret.
        let header_length = if block_header(line).is_some() { visible.find('{').unwrap_or(visible.len()) } else { 0 };
        let (header, body) = visible.split_at(header_length);
        format!("{header}{}", mask_strings(body))
    }

    /// Returns the length of the start of `line` that holds no value which looks secret.
    fn visible_length(&self, file_name: &str, context: &LineContext, line: &str) -> usize {
        let is_whole_file_secret = !is_native_configuration(file_name)
            && !QUOTABLE_EXTENSIONS.iter().any(|extension| file_name.ends_with(extension));
        let declares_secret = declares_secret(context);
        let holds_secret = |line: &str| {
            line.contains("sensitive(")
                || assigned_names(line).iter().any(|name| self.is_secret_name(name, context.header, declares_secret))
        };
        let is_inside_secret = is_whole_file_secret || context.enclosing_lines.iter().any(|outer| holds_secret(outer));
        if !is_inside_secret && !holds_secret(line) {
            return line.len();
        }

        // The name in an assignment may be shown, but only if the `=` is not itself part of a secret.
        let Some((name, value)) = line.split_once('=') else { return indentation(line) };
        if context.is_in_heredoc || name.contains('(') || (is_inside_secret && name.contains('"')) {
            return indentation(line);
        }
        // A reference such as `var.password` reveals nothing.
        if !is_whole_file_secret && is_reference(value.trim()) {
            return line.len();
        }
        line.len() - value.trim_start().len()
    }

    /// Returns whether the value that is assigned to `name` is secret, in the top-level block that has this `header`.
    fn is_secret_name(&self, name: &str, header: BlockHeader, block_declares_secret: bool) -> bool {
        has_secret_word(name)
            || (header.keyword == "terraform" && SECRET_WORDS_IN_BACKEND.iter().any(|word| name.contains(word)))
            || (block_declares_secret && matches!(name, "default" | "value"))
            || self.attributes.contains(&(header.label.into(), name.into()))
    }
}

/// Returns whether the line is in a `variable` or `output` block that is marked sensitive, or is named like a secret.
fn declares_secret(context: &LineContext) -> bool {
    if !matches!(context.header.keyword, "output" | "variable") {
        return false;
    }
    has_secret_word(context.header.label) || context.block.replace([' ', '\t'], "").contains("sensitive=true")
}

/// Returns whether `line` is part of a local value, a module's argument, a variable's default or an output's value.
///
/// Other blocks refer to such a value by name, so nothing near the line tells whether it ends up somewhere sensitive.
fn defines_named_value(context: &LineContext, line: &str) -> bool {
    let is_under = |name: &str| {
        context.enclosing_lines.iter().any(|outer| assigned_names(outer).contains(&name))
            || assigned_names(line).contains(&name)
    };
    match context.header.keyword {
        "locals" => true,
        "module" => !is_under("source") && !is_under("version"),
        "variable" => is_under("default"),
        "output" => is_under("value"),
        _ => false,
    }
}

fn has_secret_word(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns every line of a file, cut off where an error would cut it off.
    fn shown(name: &str, text: &str) -> String {
        let secrets = Secrets { attributes: [("vault_item".into(), "content".into())].into() };
        let mut shown = String::new();
        let mut line_start = 0;
        for line_with_ending in text.split_inclusive('\n') {
            let line = line_with_ending.trim_end_matches('\n');
            let length = secrets.visible_length(name, &LineContext::new(text, line_start, line), line);
            shown += &format!("{}{}\n", &line[..length], if length < line.len() { "…" } else { "" });
            line_start += line_with_ending.len();
        }
        shown
    }

    #[test]
    fn only_values_that_may_be_secret_are_cut() {
        let text = r#"variable "pin" {
  default = {
    front = 1234
  }
  type      = map(number)
  sensitive = true
}
variable "token_count" { default = 1 }
resource "vault_item" "a" {
  content = <<EOT
canary=1
EOT
  name     = "shown"
  password = var.password
}
resource "vault_item" "b" { content = "canary }
resource "other" "c" {
  content = "shown"
  headers = { "Authorization" : "canary" }
  list = [
    sensitive("canary=1"),
  ]
}
"#;
        insta::assert_snapshot!(shown("main.tf", text), @r#"
        variable "pin" {
          default = …
            front = …
          }
          type      = map(number)
          sensitive = true
        }
        variable "token_count" { default = …
        resource "vault_item" "a" {
          content = …
        …
        …
          name     = "shown"
          password = var.password
        }
        resource "vault_item" "b" { content = …
        resource "other" "c" {
          content = "shown"
          headers = …
          list = [
            …
          ]
        }
        "#);
    }

    #[test]
    fn a_line_of_a_heredoc_that_looks_like_a_block_does_not_end_the_secret() {
        let text = "resource \"vault_item\" \"a\" {\ncontent = <<EOT\ndata canary\nmore\ncanary\nEOT\n}\n";
        assert_eq!(shown("main.tf", text), "resource \"vault_item\" \"a\" {\ncontent = …\n…\n…\n…\n…\n}\n");
    }

    #[test]
    fn no_value_in_a_variable_file_is_shown() {
        assert_eq!(shown("a.tfvars", "a = 1\nb = [\n  \"x=y\",\n]\n"), "a = …\nb = …\n  …\n…\n");
    }
}
