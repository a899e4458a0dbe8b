//! Keeps secrets out of the source lines that errors quote.
//!
//! This reads text rather than syntax, because a file that does not parse holds secrets too.

use std::collections::BTreeSet;

use bulkhead_model::file_names::is_native_configuration;
use bulkhead_model::schema::{Block, ProviderSchema};
use bulkhead_model::{Source, Str};

use super::literals;

/// The words that begin a top-level block.
const KEYWORDS: [&str; 8] = ["data", "locals", "module", "output", "provider", "resource", "terraform", "variable"];

/// The endings of policies and templates. A source that is none of these, nor a configuration, may hold the values of variables, with
/// nothing to say which of them are sensitive.
const QUOTABLE: [&str; 4] = [".toml", ".tftpl", ".tmpl", ".tpl"];

/// Parts of names that give a secret away, whatever any schema says.
const TELLING: [&str; 10] = [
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

/// Parts of the names of a backend's settings that can carry a credential.
const TELLING_IN_BACKEND: [&str; 3] = ["address", "headers", "proxy"];

/// The attributes that providers call sensitive: the label of the block, and the attribute's name.
#[derive(Default)]
pub struct Secrets(BTreeSet<(Str, Str)>);

impl Secrets {
    /// The provider whose schema describes the block around `offset`, going by the block's label.
    pub fn provider_at(source: &Source, offset: usize) -> Option<&str> {
        let (keyword, label) = header(block_around(&source.text, offset).1)?;
        label.split('_').next().filter(|_| matches!(keyword, "data" | "provider" | "resource"))
    }

    /// Takes note of what a provider's schema calls sensitive.
    pub fn learn(&mut self, provider: &str, schema: &ProviderSchema) {
        self.learn_block(&provider.into(), &schema.provider);
        for (type_name, resource) in schema.resources.iter().chain(&schema.data_sources) {
            self.learn_block(type_name, &resource.block);
        }
    }

    fn learn_block(&mut self, label: &Str, block: &Block) {
        for (name, attribute) in block.attributes() {
            if attribute.sensitive || attribute.secret || attribute.write_only {
                self.0.insert((label.clone(), name.clone()));
            }
            attribute.nested.iter().for_each(|nested| self.learn_block(label, &nested.block));
        }
    }

    /// The part of `line` that may be shown, with what may be secret in its strings blotted out.
    ///
    /// The line begins at `start` in `source`. Every byte of the result stands where it did in the line.
    pub(super) fn safe_part(&self, source: &Source, start: usize, line: &str) -> String {
        let safe = &line[..self.safe_length(source, start, line)];
        let (block_start, block) = block_around(&source.text, start);
        let (enclosing, in_heredoc) = enclosing_lines(&source.text[block_start..start], line);
        let mut names = enclosing.into_iter().chain([line]).flat_map(assigned_names);
        // Such a value is passed on by name, so nothing here tells whether it ends up somewhere sensitive.
        let is_passed_on = match header(block).unwrap_or_default().0 {
            "locals" => true,
            "module" => !names.any(|name| matches!(name, "source" | "version")),
            "variable" => names.any(|name| name == "default"),
            "output" => names.any(|name| name == "value"),
            _ => false,
        };
        let is_template = !is_native_configuration(&source.name) && !source.name.ends_with(".toml");
        if is_template || (is_passed_on && in_heredoc) {
            return literals::blot_template(safe);
        }
        if is_passed_on {
            let labels = if header(line).is_some() { safe.find('{').unwrap_or(safe.len()) } else { 0 };
            return format!("{}{}", &safe[..labels], literals::blot_strings(&safe[labels..]));
        }
        literals::blot_url_credentials(safe)
    }

    /// How much of `line`, which begins at `start` in `source`, may be shown.
    fn safe_length(&self, source: &Source, start: usize, line: &str) -> usize {
        let (block_start, block) = block_around(&source.text, start);
        let (keyword, label) = header(block).unwrap_or_default();
        let declared = matches!(keyword, "output" | "variable")
            && (is_telling(label) || block.replace([' ', '\t'], "").contains("sensitive=true"));
        let is_secret = |name: &str| {
            is_telling(name)
                || (keyword == "terraform" && TELLING_IN_BACKEND.iter().any(|word| name.contains(word)))
                || (declared && matches!(name, "default" | "value"))
                || self.0.contains(&(label.into(), name.into()))
        };
        let holds_secret = |line: &str| line.contains("sensitive(") || assigned_names(line).any(is_secret);

        let (enclosing, in_heredoc) = enclosing_lines(&source.text[block_start..start], line);
        let all_secret =
            !is_native_configuration(&source.name) && !QUOTABLE.iter().any(|ending| source.name.ends_with(ending));
        let inside_secret = all_secret || enclosing.into_iter().any(holds_secret);
        let assignment = line
            .split_once('=')
            .filter(|(name, _)| !in_heredoc && !name.contains('(') && (!inside_secret || !name.contains('"')));
        match assignment {
            _ if !inside_secret && !holds_secret(line) => line.len(),
            Some((_, value)) if !all_secret && is_reference(value.trim()) => line.len(),
            Some((_, value)) => line.len() - value.trim_start().len(),
            None => indent(line),
        }
    }
}

fn is_telling(name: &str) -> bool {
    TELLING.iter().any(|word| name.to_lowercase().contains(word))
}

/// The top-level block around `offset`, up to the next one, and where it starts.
fn block_around(text: &str, offset: usize) -> (usize, &str) {
    let line_start =
        text.as_bytes()[..offset.min(text.len())].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    let opens_block = |start: &usize| header(&text[*start..]).is_some();
    let start = text[..line_start].rmatch_indices('\n').map(|(at, _)| at + 1).find(opens_block).unwrap_or(0);
    let end = text[line_start..].match_indices('\n').map(|(at, _)| line_start + at + 1).find(opens_block);
    (start, &text[start..end.unwrap_or(text.len())])
}

/// The keyword and first label, if `text` begins with the header of a top-level block.
fn header(text: &str) -> Option<(&str, &str)> {
    let mut words = text.lines().next()?.split_whitespace();
    let (keyword, label) = (words.next()?, words.next()?);
    (KEYWORDS.contains(&keyword) && !label.starts_with('=')).then(|| (keyword, label.trim_matches('"')))
}

/// The lines of `before` that open what `line` is inside, and whether that ends with a heredoc.
/// Brackets cannot be trusted in a broken file, so this goes by indentation.
fn enclosing_lines<'a>(before: &'a str, line: &str) -> (Vec<&'a str>, bool) {
    let (mut open, mut heredoc) = (Vec::<&str>::new(), None);
    for earlier in before.lines().filter(|earlier| !earlier.trim().is_empty()) {
        if let Some(marker) = heredoc {
            heredoc = (earlier.trim() != marker).then_some(marker);
            continue;
        }
        open.truncate(open.partition_point(|outer| indent(outer) < indent(earlier)));
        open.push(earlier);
        let marker = earlier.rsplit_once("<<").map(|(_, marker)| marker.trim_start_matches('-').trim_end());
        heredoc = marker.filter(|marker| marker.chars().all(is_name_character));
    }
    open.retain(|outer| heredoc.is_some() || indent(outer) < indent(line));
    (open, heredoc.is_some())
}

/// The name before each `=` or `:` in a line, and that of the nested block that it opens.
fn assigned_names(line: &str) -> impl Iterator<Item = &str> {
    let openers = line.split_inclusive(['=', ':']).filter_map(|part| part.strip_suffix(['=', ':']));
    let block = line.trim_end().strip_suffix('{').filter(|_| header(line).is_none());
    openers
        .chain(block)
        .filter_map(|part| part.trim_end().trim_end_matches('"').rsplit(|c| !is_name_character(c)).next())
}

/// Whether an expression is only something like `var.password`, which tells nothing.
fn is_reference(expression: &str) -> bool {
    let roots = ["data.", "each.", "local.", "var."];
    roots.iter().any(|root| expression.starts_with(root))
        && expression.chars().all(|c| is_name_character(c) || c == '.')
}

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every line of a file, as an error would show it.
    fn shown(name: &str, text: &str) -> String {
        let secrets = Secrets([("vault_item".into(), "content".into())].into());
        let source = Source { name: name.into(), text: text.into() };
        let mut start = 0;
        let lines = text.split_inclusive('\n').map(|whole| {
            let line = whole.trim_end_matches('\n');
            let length = secrets.safe_length(&source, start, line);
            start += whole.len();
            format!("{}{}\n", &line[..length], if length < line.len() { "…" } else { "" })
        });
        lines.collect()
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
    fn no_value_in_a_variable_file_is_shown() {
        assert_eq!(shown("a.tfvars", "a = 1\nb = [\n  \"x=y\",\n]\n"), "a = …\nb = …\n  …\n…\n");
    }
}
