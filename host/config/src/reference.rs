//! The things outside an expression that it can name.

use std::fmt;

use bulkhead_model::{Mode, ResourceAddr, Span, Str};

/// Something that an expression refers to, within its own module.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reference {
    /// `var.NAME`.
    Variable(Str),
    /// `local.NAME`.
    Local(Str),
    /// `TYPE.NAME` or `data.TYPE.NAME`: the whole block. Its value is an object, or with `count` a
    /// tuple of them, or with `for_each` an object of them.
    Resource(ResourceAddr),
    /// `module.NAME`. Its value is an object of outputs, or a tuple or an object of those.
    Module {
        /// The label of the `module` block.
        name: Str,
        /// The name that follows, if one does. Nothing else of the module is needed then, so two
        /// modules can each use an output of the other.
        output: Option<Str>,
        /// Whether a literal key stands between the two names, as in `module.NAME[0].OUTPUT`.
        is_keyed: bool,
    },
    /// `self`.
    Own,
    /// `count.index`.
    CountIndex,
    /// `each.key`.
    EachKey,
    /// `each.value`.
    EachValue,
    /// `path.module`.
    PathModule,
    /// `path.root`.
    PathRoot,
    /// `path.cwd`.
    PathCwd,
    /// `terraform.workspace`.
    Workspace,
}

/// A reference, and where it is written.
#[derive(Debug, Clone, Copy)]
pub struct Mention<'a> {
    /// What is referred to.
    pub reference: &'a Reference,
    /// Where.
    pub span: &'a Span,
}

impl Reference {
    /// Reads the reference that `root.attributes...` starts with, and says how many of the
    /// attributes belong to it.
    pub(crate) fn parse(root: &str, attributes: &[&str]) -> Option<(Self, usize)> {
        let resource = |mode, type_name: &str, name: &str| {
            Self::Resource(ResourceAddr { mode, type_name: type_name.into(), name: name.into() })
        };
        Some(match (root, attributes) {
            ("var", [name, ..]) => (Self::Variable((*name).into()), 1),
            ("local", [name, ..]) => (Self::Local((*name).into()), 1),
            ("module", [name, rest @ ..]) => {
                let output = rest.first().map(|output| (*output).into());
                (Self::Module { name: (*name).into(), output, is_keyed: false }, 1)
            }
            ("count", ["index", ..]) => (Self::CountIndex, 1),
            ("each", ["key", ..]) => (Self::EachKey, 1),
            ("each", ["value", ..]) => (Self::EachValue, 1),
            ("path", ["module", ..]) => (Self::PathModule, 1),
            ("path", ["root", ..]) => (Self::PathRoot, 1),
            ("path", ["cwd", ..]) => (Self::PathCwd, 1),
            ("terraform" | "tofu", ["workspace", ..]) => (Self::Workspace, 1),
            ("data", [type_name, name, ..]) => (resource(Mode::Data, type_name, name), 2),
            ("resource", [type_name, name, ..]) => (resource(Mode::Managed, type_name, name), 2),
            (_, [name, ..]) if Self::misuse(root).is_none() => (resource(Mode::Managed, root, name), 1),
            _ => return None,
        })
    }

    /// What to tell someone whose reference starts with the reserved word `root`, but is not valid.
    pub(crate) fn misuse(root: &str) -> Option<&'static str> {
        Some(match root {
            "var" => "`var` must be followed by a name, as in `var.region`",
            "local" => "`local` must be followed by a name, as in `local.tags`",
            "count" => "`count` has only `count.index`",
            "each" => "`each` has only `each.key` and `each.value`",
            "path" => "`path` has only `path.module`, `path.root` and `path.cwd`",
            "terraform" | "tofu" => "of `terraform`, only `terraform.workspace` is supported",
            "data" => "`data` must be followed by a type and a name, as in `data.local_file.motd`",
            "resource" => "`resource` must be followed by a type and a name, as in `resource.local_file.page`",
            "module" => "`module` must be followed by a name, as in `module.network`",
            "ephemeral" => "references to `ephemeral` are not supported",
            _ => return None,
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "var.{name}"),
            Self::Local(name) => write!(f, "local.{name}"),
            Self::Resource(addr) => addr.fmt(f),
            Self::Module { name, .. } => write!(f, "module.{name}"),
            Self::Own => f.write_str("self"),
            Self::CountIndex => f.write_str("count.index"),
            Self::EachKey => f.write_str("each.key"),
            Self::EachValue => f.write_str("each.value"),
            Self::PathModule => f.write_str("path.module"),
            Self::PathRoot => f.write_str("path.root"),
            Self::PathCwd => f.write_str("path.cwd"),
            Self::Workspace => f.write_str("terraform.workspace"),
        }
    }
}
