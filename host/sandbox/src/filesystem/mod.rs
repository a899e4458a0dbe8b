//! Finds where a path really leads, and says which paths no provider may touch.

mod links;
mod protected;

pub(crate) use self::links::{resolve, resolve_parent, resolve_trusted};
pub(crate) use self::protected::ProtectedPaths;
