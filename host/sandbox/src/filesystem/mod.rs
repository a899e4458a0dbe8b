//! Where a path leads, and which paths no provider may touch.

mod links;
mod protected;

pub(crate) use self::links::{follow, real_path, walk};
pub(crate) use self::protected::{Protected, is_saved_plan};
