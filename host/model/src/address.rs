//! The addresses of resources and providers, written as Terraform writes them.

use std::fmt::{self, Write};
use std::str::FromStr;

use crate::Str;

/// Whether a resource is managed or only read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// A `data` block.
    Data,
    /// A `resource` block.
    Managed,
}

/// What tells the instances of one block apart.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InstanceKey {
    /// The block has neither `count` nor `for_each`.
    #[default]
    Single,
    /// `count.index`.
    Index(u64),
    /// `each.key`.
    Key(Str),
}

/// An instance of a module, such as `module.net["eu"].module.subnet`. The root is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleAddr(pub Vec<(Str, InstanceKey)>);

/// A `resource` or `data` block within its module, such as `data.local_file.motd`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceAddr {
    /// Managed or data.
    pub mode: Mode,
    /// The first label.
    pub type_name: Str,
    /// The second label.
    pub name: Str,
}

/// One object, such as `module.web.local_file.page["index"]`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceAddr {
    /// The module instance that holds the block.
    pub module: ModuleAddr,
    /// The block.
    pub resource: ResourceAddr,
    /// Which of the block's instances.
    pub key: InstanceKey,
}

/// A provider configuration, such as `provider["example.com/acme/queue"].west`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderAddr {
    /// The module that holds the `provider` block.
    pub module: ModuleAddr,
    /// The full source address: host, namespace and type name.
    pub source: Str,
    /// The block's `alias`.
    pub alias: Option<Str>,
}

impl ModuleAddr {
    /// The module that this is an instance of.
    pub fn without_keys(&self) -> Self {
        Self(self.0.iter().map(|(name, _)| (name.clone(), InstanceKey::Single)).collect())
    }

    /// The address of something in this module, such as `var.region`.
    pub fn qualify(&self, name: impl fmt::Display) -> String {
        if self.is_root() { name.to_string() } else { format!("{self}.{name}") }
    }

    /// Whether this is the root module.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }
}

impl ProviderAddr {
    /// The last part of the source address, which names the provider in `bulkhead.toml`.
    pub fn type_name(&self) -> &str {
        self.source.rsplit('/').next().unwrap_or_default()
    }
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Single => Ok(()),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Key(key) => {
                f.write_str("[\"")?;
                for c in key.replace("${", "$${").replace("%{", "%%{").chars() {
                    match c {
                        '"' | '\\' | '\n' | '\r' | '\t' => write!(f, "{}", c.escape_default())?,
                        c if c.is_control() => write!(f, "\\u{:04x}", u32::from(c))?,
                        c => f.write_char(c)?,
                    }
                }
                f.write_str("\"]")
            }
        }
    }
}

impl fmt::Display for ModuleAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut calls = self.0.iter().enumerate();
        calls.try_for_each(|(depth, (name, key))| write!(f, "{}module.{name}{key}", if depth > 0 { "." } else { "" }))
    }
}

fn write_prefix(module: &ModuleAddr, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if module.is_root() { Ok(()) } else { write!(f, "{module}.") }
}

impl fmt::Display for ResourceAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}.{}", if self.mode == Mode::Data { "data." } else { "" }, self.type_name, self.name)
    }
}

impl fmt::Display for InstanceAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_prefix(&self.module, f)?;
        write!(f, "{}{}", self.resource, self.key)
    }
}

impl fmt::Display for ProviderAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_prefix(&self.module, f)?;
        write!(f, "provider{}", InstanceKey::Key(self.source.clone()))?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

/// Text that is not an address of the expected kind.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not an address like {example}")]
pub struct AddressError {
    text: String,
    example: &'static str,
}

/// One dotted part of an address.
type Part = (Str, InstanceKey);

/// Splits `text` into its module and remaining parts, and lets `build` judge those.
fn parse<T>(
    text: &str,
    example: &'static str,
    build: impl FnOnce(ModuleAddr, &[Part]) -> Option<T>,
) -> Result<T, AddressError> {
    let parsed = split(text).and_then(|parts| {
        let (mut module, mut rest) = (ModuleAddr::default(), &parts[..]);
        while let [(keyword, InstanceKey::Single), call, tail @ ..] = rest
            && &**keyword == "module"
        {
            module.0.push(call.clone());
            rest = tail;
        }
        build(module, rest)
    });
    parsed.ok_or_else(|| AddressError { text: text.to_owned(), example })
}

fn split(mut text: &str) -> Option<Vec<Part>> {
    // Outside ASCII this takes more than HCL does, so that no version of Unicode has a name that it refuses.
    let is_letter = |c: char| c.is_alphabetic() || c == '_' || !(c.is_ascii() || c.is_whitespace() || c.is_control());
    let mut parts = Vec::new();
    loop {
        let end = text.find(|c: char| !is_letter(c) && !c.is_ascii_digit() && c != '-').unwrap_or(text.len());
        let (name, rest) = text.split_at(end);
        let (key, rest) = match rest.strip_prefix('[') {
            Some(inside) => split_key(inside)?,
            None => (InstanceKey::Single, rest),
        };
        name.starts_with(is_letter).then(|| parts.push((name.into(), key)))?;
        if rest.is_empty() {
            return Some(parts);
        }
        text = rest.strip_prefix('.')?;
    }
}

/// Reads the key that follows a `[`, and returns what follows the `]`.
fn split_key(text: &str) -> Option<(InstanceKey, &str)> {
    if !text.starts_with('"') {
        let (index, rest) = text.split_once(']')?;
        return Some((InstanceKey::Index(index.parse().ok()?), rest));
    }
    // Apart from the doubled template markers, these are JSON's escapes.
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let key = strings.next()?.ok()?.replace("$${", "${").replace("%%{", "%{");
    Some((InstanceKey::Key(key.into()), text[strings.byte_offset()..].strip_prefix(']')?))
}

impl FromStr for ModuleAddr {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        parse(text, "`module.name`", |module, rest| rest.is_empty().then_some(module))
    }
}

impl FromStr for InstanceAddr {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        parse(text, r#"`type.name`, `type.name[0]` or `type.name["key"]`"#, |module, rest| {
            let (mode, rest) = match rest {
                [(keyword, InstanceKey::Single), rest @ ..] if &**keyword == "data" => (Mode::Data, rest),
                _ => (Mode::Managed, rest),
            };
            let [(type_name, InstanceKey::Single), (name, key)] = rest else { return None };
            let resource = ResourceAddr { mode, type_name: type_name.clone(), name: name.clone() };
            Some(Self { module, resource, key: key.clone() })
        })
    }
}

impl FromStr for ProviderAddr {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        parse(text, r#"`provider["host/namespace/name"]`"#, |module, rest| {
            let [(keyword, InstanceKey::Key(source)), rest @ ..] = rest else { return None };
            let alias = match rest {
                [] => None,
                [(alias, InstanceKey::Single)] => Some(alias.clone()),
                _ => return None,
            };
            (&**keyword == "provider").then(|| Self { module, source: source.clone(), alias })
        })
    }
}
