//! OCI registries: their protocol, and the components, signatures and mirror packages that they hold.

mod client;
mod component;
mod login;
mod manifest;
mod mirror;
mod signatures;

pub(crate) use self::client::{Access, Client};
pub use self::component::{Pushed, push_component};
pub(crate) use self::component::{find_release, list_versions};
pub use self::mirror::MirrorPush;
pub(crate) use self::signatures::find_signatures;
