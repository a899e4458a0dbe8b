//! The names of this user and this machine.

use nix::unistd::{User, gethostname, getuid};

/// Returns the name of the user that runs this process, or the user's ID if there is no name.
pub fn user_name() -> String {
    let uid = getuid();
    match User::from_uid(uid) {
        Ok(Some(user)) => user.name,
        _ => uid.to_string(),
    }
}

/// Returns the name of this machine.
pub fn host_name() -> String {
    gethostname().unwrap_or_default().to_string_lossy().into_owned()
}
