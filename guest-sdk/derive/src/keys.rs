//! Reads `#[schema(…)]` and `#[provider(…)]`, and collects the mistakes in them.

use proc_macro2::{TokenStream, TokenTree};
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Error, LitStr, Token};

/// A derive goes on past a mistake. So all are reported at once, and none causes errors elsewhere.
#[derive(Default)]
pub(crate) struct Mistakes(Vec<Error>);

impl Mistakes {
    pub(crate) fn add(&mut self, at: impl quote::ToTokens, message: impl std::fmt::Display) {
        self.0.push(Error::new_spanned(at, message));
    }

    pub(crate) fn into_tokens(self) -> TokenStream {
        self.0.into_iter().map(Error::into_compile_error).collect()
    }
}

/// The keys that one kind of item can have.
pub(crate) struct Place {
    pub(crate) attribute: &'static str,
    /// As in "a field has no …".
    pub(crate) item: &'static str,
    pub(crate) flags: &'static [&'static str],
    /// Each key that takes something, written out in an example.
    pub(crate) valued: &'static [&'static str],
    pub(crate) repeatable: &'static [&'static str],
}

/// The keys that an item was given.
#[derive(Default)]
pub(crate) struct Given(Vec<syn::Ident>);

impl Given {
    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&syn::Ident> {
        self.0.iter().find(|given| *given == key)
    }
}

impl Place {
    /// Calls `each` for every key among `attributes` that is known here, and has the right form.
    pub(crate) fn parse(
        &self,
        attributes: &[Attribute],
        mistakes: &mut Mistakes,
        mut each: impl FnMut(&str, &ParseNestedMeta) -> syn::Result<()>,
    ) -> Given {
        let mut given = Given::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident(self.attribute)) {
            let parsed = attribute.parse_nested_meta(|meta| {
                let key = meta.path.require_ident()?;
                match self.check(key, &meta, &given).and_then(|()| each(&key.to_string(), &meta)) {
                    Ok(()) => given.0.push(key.clone()),
                    Err(error) => {
                        mistakes.0.push(error);
                        while !is_at_end(&meta) {
                            meta.input.parse::<TokenTree>()?;
                        }
                    }
                }
                Ok(())
            });
            mistakes.0.extend(parsed.err());
        }
        given
    }

    fn check(&self, ident: &syn::Ident, meta: &ParseNestedMeta, given: &Given) -> syn::Result<()> {
        let key = ident.to_string();
        let has_form = |example: &str| {
            if example[key.len()..].starts_with('(') {
                meta.input.peek(syn::token::Paren)
            } else {
                meta.input.peek(Token![=])
            }
        };
        let problem = match self.valued.iter().find(|example| key_of(example) == key) {
            _ if given.get(&key).is_some() && !self.repeatable.contains(&&*key) => format!("`{key}` is given twice"),
            Some(example) if has_form(example) => return Ok(()),
            Some(example) => format!("write this as `{example}`"),
            None if !self.flags.contains(&&*key) => self.unknown(&key),
            None if is_at_end(meta) => return Ok(()),
            None => format!("`{key}` takes no value"),
        };
        Err(Error::new(ident.span(), problem))
    }

    fn unknown(&self, key: &str) -> String {
        let mut known: Vec<_> = self.flags.iter().chain(self.valued).map(|example| key_of(example)).collect();
        known.sort_unstable();
        let advice = match nearest(key, known.iter().copied()) {
            Some(near) => format!("; did you mean `{near}`?"),
            None if known.is_empty() => String::new(),
            None => format!("; it can have: {}", known.join(", ")),
        };
        format!("{} has no `{key}`{advice}", self.item)
    }
}

fn key_of(example: &str) -> &str {
    example.split([' ', '(']).next().unwrap_or(example)
}

fn is_at_end(meta: &ParseNestedMeta) -> bool {
    meta.input.is_empty() || meta.input.peek(Token![,])
}

/// The candidate that `typed` is probably a misspelling of.
pub(crate) fn nearest<T: AsRef<str>>(typed: &str, candidates: impl Iterator<Item = T>) -> Option<T> {
    let distances = candidates.map(|candidate| (strsim::osa_distance(typed, candidate.as_ref()), candidate));
    distances.filter(|(distance, _)| *distance <= typed.len() / 3).min_by_key(|near| near.0).map(|near| near.1)
}

/// The comma-separated list in parentheses after a key.
pub(crate) fn list<T: syn::parse::Parse>(meta: &ParseNestedMeta) -> syn::Result<Vec<T>> {
    let list;
    syn::parenthesized!(list in meta.input);
    Ok(list.parse_terminated(T::parse, Token![,])?.into_iter().collect())
}

pub(crate) fn text(meta: &ParseNestedMeta) -> syn::Result<LitStr> {
    meta.value()?.parse()
}

/// The name of an attribute or a type, which must be one that a configuration can spell.
pub(crate) fn name(meta: &ParseNestedMeta) -> syn::Result<String> {
    let (span, name) = text(meta).map(|text| (text.span(), text.value()))?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && name.chars().all(is_plain) {
        return Ok(name);
    }
    Err(Error::new(span, "a name has ASCII letters, digits, `_` and `-`, and starts with a letter or `_`"))
}

/// The text of the doc comments among `attributes`, with each paragraph on one line.
pub(crate) fn description(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(|attribute| {
        let syn::Expr::Lit(literal) = &attribute.meta.require_name_value().ok()?.value else { return None };
        if let syn::Lit::Str(text) = &literal.lit { Some(text.value().trim().to_owned()) } else { None }
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    text.split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n\n")
}
