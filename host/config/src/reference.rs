//! References, such as `var.region`: the names by which an expression uses values from outside itself.

use std::fmt;

use bulkhead_model::{Mode, ResourceAddr, Span, Str};

/// Something that an expression refers to, within its own module.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reference {
    /// An input variable: `var.NAME`.
    Variable(Str),
    /// A local value: `local.NAME`.
    Local(Str),
    /// A whole `resource` or `data` block: `TYPE.NAME` or `data.TYPE.NAME`. Its value is an object. With `count` it
    /// is a tuple of such objects, and with `for_each` an object of them.
    Resource(ResourceAddr),
    /// A module call: `module.NAME`. Its value is an object of outputs. With `count` it is a tuple of such objects,
    /// and with `for_each` an object of them.
    Module {
        /// The label of the `module` block.
        name: Str,
        /// The output that is named after the module, if there is one. The expression then depends on nothing else in
        /// the module, so two modules can each use an output of the other.
        output: Option<Str>,
        /// Whether a literal key comes between the two names, as in `module.NAME[0].OUTPUT`.
        is_keyed: bool,
    },
    /// The instance that a postcondition checks: `self`.
    SelfObject,
    /// The index of the current instance: `count.index`.
    CountIndex,
    /// The key of the current instance: `each.key`.
    EachKey,
    /// The `for_each` value of the current instance: `each.value`.
    EachValue,
    /// The directory of the current module: `path.module`.
    PathModule,
    /// The directory of the root module: `path.root`.
    PathRoot,
    /// The working directory: `path.cwd`.
    PathCwd,
    /// The name of the workspace: `terraform.workspace`.
    Workspace,
}

/// One occurrence of a reference in the configuration.
#[derive(Debug, Clone, Copy)]
pub struct ReferenceUse<'a> {
    /// The thing that is referred to.
    pub reference: &'a Reference,
    /// The place where the reference is written.
    pub span: &'a Span,
}

impl Reference {
    /// Parses the reference at the start of a traversal, which is the name `root` followed by `attributes`. Returns
    /// the reference, and the number of attributes that belong to it.
    pub(crate) fn parse(root: &str, attributes: &[&str]) -> Option<(Self, usize)> {
        let resource = |mode, type_name: &str, name: &str| {
            Self::Resource(ResourceAddr { mode, type_name: type_name.into(), name: name.into() })
        };
        let parsed = match (root, attributes) {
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
            (_, [name, ..]) if Self::reserved_word_error(root).is_none() => (resource(Mode::Managed, root, name), 1),
            _ => return None,
        };
        Some(parsed)
    }

    /// Returns the error message for an invalid reference that starts with `root`, or `None` if `root` is not a
    /// reserved word.
    pub(crate) fn reserved_word_error(root: &str) -> Option<&'static str> {
        let message = match root {
            "var" => "`var` must be followed by a name, as in `var.region`",
            "local" => "`local` must be followed by a name, as in `local.tags`",
            "count" => "`count` has only `count.index`",
            "each" => "`each` has only `each.key` and `each.value`",
            "path" => "`path` has only `path.module`, `path.root` and `path.cwd`",
            "terraform" | "tofu" => "the only supported attribute of `terraform` is `terraform.workspace`",
            "data" => "`data` must be followed by a type and a name, as in `data.local_file.motd`",
            "resource" => "`resource` must be followed by a type and a name, as in `resource.local_file.page`",
            "module" => "`module` must be followed by a name, as in `module.network`",
            "ephemeral" => "references to `ephemeral` are not supported",
            _ => return None,
        };
        Some(message)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "var.{name}"),
            Self::Local(name) => write!(f, "local.{name}"),
            Self::Resource(addr) => addr.fmt(f),
            Self::Module { name, .. } => write!(f, "module.{name}"),
            Self::SelfObject => f.write_str("self"),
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
