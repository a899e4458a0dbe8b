//! Parses `#[schema(…)]` and `#[provider(…)]`, and collects the errors in them.
//!
//! A *key* is one entry between the parentheses, such as `replace` or `min = 1`.

use proc_macro2::{TokenStream, TokenTree};
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Error, LitStr, Token};

/// The errors found in an item so far.
///
/// A derive continues after an error, so that all are reported at once and none causes further errors elsewhere.
#[derive(Default)]
pub(crate) struct Errors(Vec<Error>);

impl Errors {
    /// Records an error that underlines the tokens `at`.
    pub(crate) fn add(&mut self, at: impl quote::ToTokens, message: impl std::fmt::Display) {
        self.0.push(Error::new_spanned(at, message));
    }

    /// Returns a `compile_error!` for each error.
    pub(crate) fn into_tokens(self) -> TokenStream {
        self.0.into_iter().map(Error::into_compile_error).collect()
    }
}

/// The keys that one kind of item can have.
pub(crate) struct Syntax {
    /// The name of the Rust attribute that holds the keys: `schema` or `provider`.
    pub(crate) attribute: &'static str,
    /// The kind of item, as error messages name it: "a field" in "a field has no …".
    pub(crate) item: &'static str,
    /// The keys that take no value.
    pub(crate) flags: &'static [&'static str],
    /// The keys that take a value or a list. Each is written as an example, which error messages quote.
    pub(crate) with_value: &'static [&'static str],
    /// The keys that may be given more than once.
    pub(crate) repeatable: &'static [&'static str],
}

/// The valid keys that an item was given.
#[derive(Default)]
pub(crate) struct GivenKeys(Vec<syn::Ident>);

impl GivenKeys {
    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Returns the key as the author wrote it, so that an error can underline it.
    pub(crate) fn get(&self, key: &str) -> Option<&syn::Ident> {
        self.0.iter().find(|given| *given == key)
    }
}

impl Syntax {
    /// Parses the keys among `attributes`, and calls `on_key` for each one that is known and has the right form.
    ///
    /// `on_key` must consume the key's value, if the key has one.
    pub(crate) fn parse(
        &self,
        attributes: &[Attribute],
        errors: &mut Errors,
        mut on_key: impl FnMut(&str, &ParseNestedMeta) -> syn::Result<()>,
    ) -> GivenKeys {
        let mut given = GivenKeys::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident(self.attribute)) {
            let parsed = attribute.parse_nested_meta(|meta| {
                let key = meta.path.require_ident()?;
                let result = self.check(key, &meta, &given).and_then(|()| on_key(&key.to_string(), &meta));
                match result {
                    Ok(()) => given.0.push(key.clone()),
                    Err(error) => {
                        errors.0.push(error);
                        skip_to_next_key(&meta)?;
                    }
                }
                Ok(())
            });
            if let Err(error) = parsed {
                errors.0.push(error);
            }
        }
        given
    }

    /// Checks that a key is known, is repeated only if it may be, and has a value if and only if it takes one.
    fn check(&self, ident: &syn::Ident, meta: &ParseNestedMeta, given: &GivenKeys) -> syn::Result<()> {
        let key = ident.to_string();
        let fail = |message: String| Err(Error::new(ident.span(), message));

        if given.contains(&key) && !self.repeatable.contains(&key.as_str()) {
            return fail(format!("`{key}` is given twice"));
        }
        if let Some(example) = self.with_value.iter().find(|example| key_of(example) == key) {
            let takes_list = example[key.len()..].starts_with('(');
            let has_right_form =
                if takes_list { meta.input.peek(syn::token::Paren) } else { meta.input.peek(Token![=]) };
            if !has_right_form {
                return fail(format!("write this as `{example}`"));
            }
            return Ok(());
        }
        if !self.flags.contains(&key.as_str()) {
            return fail(self.unknown_key_message(&key));
        }
        if !is_at_end_of_key(meta) {
            return fail(format!("`{key}` takes no value"));
        }
        Ok(())
    }

    fn unknown_key_message(&self, key: &str) -> String {
        let mut known: Vec<_> = self.flags.iter().chain(self.with_value).map(|example| key_of(example)).collect();
        known.sort_unstable();
        let advice = match closest_match(key, known.iter().copied()) {
            Some(suggestion) => format!("; did you mean `{suggestion}`?"),
            None if known.is_empty() => String::new(),
            None => format!("; it can have: {}", known.join(", ")),
        };
        format!("{} has no `{key}`{advice}", self.item)
    }
}

/// Returns the key that an example starts with: `min` for `min = 1`.
fn key_of(example: &str) -> &str {
    example.split([' ', '(']).next().unwrap_or(example)
}

fn is_at_end_of_key(meta: &ParseNestedMeta) -> bool {
    meta.input.is_empty() || meta.input.peek(Token![,])
}

/// Discards the rest of an invalid key, so that the keys after it are still checked.
fn skip_to_next_key(meta: &ParseNestedMeta) -> syn::Result<()> {
    while !is_at_end_of_key(meta) {
        meta.input.parse::<TokenTree>()?;
    }
    Ok(())
}

/// Returns the candidate that `typed` is probably a misspelling of.
pub(crate) fn closest_match<T: AsRef<str>>(typed: &str, candidates: impl Iterator<Item = T>) -> Option<T> {
    let max_distance = typed.len() / 3;
    let (distance, closest) = candidates
        .map(|candidate| (strsim::osa_distance(typed, candidate.as_ref()), candidate))
        .min_by_key(|(distance, _)| *distance)?;
    if distance <= max_distance { Some(closest) } else { None }
}

/// Parses the comma-separated list in parentheses after a key.
pub(crate) fn parse_list<T: syn::parse::Parse>(meta: &ParseNestedMeta) -> syn::Result<Vec<T>> {
    let list;
    syn::parenthesized!(list in meta.input);
    Ok(list.parse_terminated(T::parse, Token![,])?.into_iter().collect())
}

/// Parses the `= "…"` after a key.
pub(crate) fn parse_string(meta: &ParseNestedMeta) -> syn::Result<LitStr> {
    meta.value()?.parse()
}

/// Parses the `= "…"` after a key as the name of an attribute or a type, which must be a valid HCL identifier.
pub(crate) fn parse_name(meta: &ParseNestedMeta) -> syn::Result<String> {
    let literal = parse_string(meta)?;
    let name = literal.value();
    let has_valid_start = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let has_valid_characters = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if has_valid_start && has_valid_characters {
        return Ok(name);
    }
    Err(Error::new(literal.span(), "a name has ASCII letters, digits, `_` and `-`, and starts with a letter or `_`"))
}

/// Returns the text of the doc comments among `attributes`, with each paragraph on one line.
pub(crate) fn description(attributes: &[Attribute]) -> String {
    let lines: Vec<String> = attributes.iter().filter_map(doc_comment_line).collect();
    let text = lines.join("\n");
    let paragraphs: Vec<String> = text.split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect();
    paragraphs.join("\n\n")
}

/// Returns the trimmed text of a `#[doc = "…"]`, or `None` for any other attribute.
fn doc_comment_line(attribute: &Attribute) -> Option<String> {
    if !attribute.path().is_ident("doc") {
        return None;
    }
    let name_value = attribute.meta.require_name_value().ok()?;
    match &name_value.value {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => Some(text.value().trim().to_owned()),
        _ => None,
    }
}
