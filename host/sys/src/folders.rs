//! The folders in which the system expects a program to keep its files.

use std::env;
use std::path::PathBuf;

/// Returns the folder of Bulkhead's caches for this user, which is under `XDG_CACHE_HOME` or `~/.cache`.
pub fn user_cache() -> Option<PathBuf> {
    let cache_home = match env::var_os("XDG_CACHE_HOME").map(PathBuf::from) {
        Some(path) if path.is_absolute() => path,
        _ => env::home_dir()?.join(".cache"),
    };
    Some(cache_home.join("bulkhead"))
}
