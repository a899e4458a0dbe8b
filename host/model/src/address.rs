//! The addresses of resources and providers, written as Terraform writes them.

use std::fmt::{self, Write};
use std::str::FromStr;

use crate::Str;

/// Whether a block declares a managed resource or a data source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// A data source, which is declared by a `data` block and is only read.
    Data,
    /// A managed resource, which is declared by a `resource` block.
    Managed,
}

/// The key that distinguishes the instances of one resource or module block.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InstanceKey {
    /// The only instance of a block that has neither `count` nor `for_each`.
    #[default]
    Single,
    /// The `count.index` of an instance of a block with `count`.
    Index(u64),
    /// The `each.key` of an instance of a block with `for_each`.
    Key(Str),
}

/// The address of a module instance, such as `module.net["eu"].module.subnet`.
///
/// It holds the name and key of each module call, outermost first. The root module's address is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleAddr(pub Vec<(Str, InstanceKey)>);

/// The address of a `resource` or `data` block within its module, such as `data.local_file.motd`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceAddr {
    /// Whether the block is a `resource` or a `data` block.
    pub mode: Mode,
    /// The resource type, which is the block's first label.
    pub type_name: Str,
    /// The resource's name, which is the block's second label.
    pub name: Str,
}

/// The address of one resource instance, such as `module.web.local_file.page["index"]`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceAddr {
    /// The module instance that holds the block.
    pub module: ModuleAddr,
    /// The block that declares the instance.
    pub resource: ResourceAddr,
    /// The key of this instance among those of the block.
    pub key: InstanceKey,
}

/// The address of a provider configuration, such as `provider["example.com/acme/queue"].west`.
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
    /// Returns this address without its instance keys, which names the module that this is an instance of.
    pub fn without_keys(&self) -> Self {
        Self(self.0.iter().map(|(name, _)| (name.clone(), InstanceKey::Single)).collect())
    }

    /// Returns the full address of `name` in this module, such as `module.net.var.region` for `var.region`.
    pub fn qualify(&self, name: impl fmt::Display) -> String {
        if self.is_root() { name.to_string() } else { format!("{self}.{name}") }
    }

    /// Returns whether this is the address of the root module.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }
}

impl ProviderAddr {
    /// Returns the last part of the source address, which names the provider in `bulkhead.toml`.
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
                let without_templates = key.replace("${", "$${").replace("%{", "%%{");
                for c in without_templates.chars() {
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
        for (depth, (name, key)) in self.0.iter().enumerate() {
            if depth > 0 {
                f.write_char('.')?;
            }
            write!(f, "module.{name}{key}")?;
        }
        Ok(())
    }
}

fn write_module_prefix(module: &ModuleAddr, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if module.is_root() { Ok(()) } else { write!(f, "{module}.") }
}

impl fmt::Display for ResourceAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.mode == Mode::Data {
            f.write_str("data.")?;
        }
        write!(f, "{}.{}", self.type_name, self.name)
    }
}

impl fmt::Display for InstanceAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_module_prefix(&self.module, f)?;
        write!(f, "{}{}", self.resource, self.key)
    }
}

impl fmt::Display for ProviderAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_module_prefix(&self.module, f)?;
        write!(f, "provider{}", InstanceKey::Key(self.source.clone()))?;
        if let Some(alias) = &self.alias {
            write!(f, ".{alias}")?;
        }
        Ok(())
    }
}

/// The error for a text that is not an address of the expected kind.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not an address like {example}")]
pub struct AddressError {
    text: String,
    example: &'static str,
}

/// One of the dot-separated segments of an address: a name, and the key in brackets after it.
type Segment = (Str, InstanceKey);

/// Parses the `module.NAME` segments at the start of `text`, and passes that module and the other segments to `build`.
///
/// If `text` is malformed or `build` returns `None`, the error shows `example` as a valid address.
fn parse_address<T>(
    text: &str,
    example: &'static str,
    build: impl FnOnce(ModuleAddr, &[Segment]) -> Option<T>,
) -> Result<T, AddressError> {
    let invalid = || AddressError { text: text.to_owned(), example };
    let segments = split_segments(text).ok_or_else(invalid)?;
    let mut module = ModuleAddr::default();
    let mut rest = segments.as_slice();
    while let [(keyword, InstanceKey::Single), call, tail @ ..] = rest
        && &**keyword == "module"
    {
        module.0.push(call.clone());
        rest = tail;
    }
    build(module, rest).ok_or_else(invalid)
}

fn split_segments(mut text: &str) -> Option<Vec<Segment>> {
    let mut segments = Vec::new();
    loop {
        let name_end = text.find(|c| !can_continue_name(c)).unwrap_or(text.len());
        let (name, after_name) = text.split_at(name_end);
        if !name.starts_with(can_start_name) {
            return None;
        }
        let (key, rest) = match after_name.strip_prefix('[') {
            Some(inside) => split_key(inside)?,
            None => (InstanceKey::Single, after_name),
        };
        segments.push((name.into(), key));
        if rest.is_empty() {
            return Some(segments);
        }
        text = rest.strip_prefix('.')?;
    }
}

/// Outside ASCII this accepts more than HCL does, so that it refuses no name that is valid in any version of Unicode.
fn can_start_name(c: char) -> bool {
    c.is_alphabetic() || c == '_' || !(c.is_ascii() || c.is_whitespace() || c.is_control())
}

fn can_continue_name(c: char) -> bool {
    can_start_name(c) || c.is_ascii_digit() || c == '-'
}

/// Reads the key that follows a `[`, and returns it with the text that follows the `]`.
fn split_key(text: &str) -> Option<(InstanceKey, &str)> {
    if !text.starts_with('"') {
        let (index, rest) = text.split_once(']')?;
        return Some((InstanceKey::Index(index.parse().ok()?), rest));
    }
    // A quoted key has JSON's escapes, and in addition `$${` and `%%{` for the start of a template.
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let unquoted = strings.next()?.ok()?;
    let key = unquoted.replace("$${", "${").replace("%%{", "%{");
    let rest = text[strings.byte_offset()..].strip_prefix(']')?;
    Some((InstanceKey::Key(key.into()), rest))
}

impl FromStr for ModuleAddr {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        parse_address(text, "`module.name`", |module, rest| if rest.is_empty() { Some(module) } else { None })
    }
}

impl FromStr for InstanceAddr {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        parse_address(text, r#"`type.name`, `type.name[0]` or `type.name["key"]`"#, |module, rest| {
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
        parse_address(text, r#"`provider["host/namespace/name"]`"#, |module, rest| {
            let [(keyword, InstanceKey::Key(source)), rest @ ..] = rest else { return None };
            if &**keyword != "provider" {
                return None;
            }
            let alias = match rest {
                [] => None,
                [(alias, InstanceKey::Single)] => Some(alias.clone()),
                _ => return None,
            };
            Some(Self { module, source: source.clone(), alias })
        })
    }
}
