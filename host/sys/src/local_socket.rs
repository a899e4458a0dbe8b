//! A socket that only this user's processes on this machine can connect to.
//!
//! It is a Unix domain socket, in a temporary folder that only its owner can enter.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

use crate::permissions::private_folder;

/// The name by which a Go program dials this kind of socket.
pub const NETWORK: &str = "unix";

/// The longest path of a folder that leaves room in a socket's address for the two names that are added to it.
const MAX_PARENT_LENGTH: usize = 80;
const FALLBACK_PARENT: &str = "/tmp";

/// One connection that a [`Listener`] has accepted.
pub type Stream = UnixStream;

/// A listening socket. Dropping it removes the socket and its folder, and leaves accepted connections open.
pub struct Listener {
    _folder: TempDir,
    socket: UnixListener,
    path: PathBuf,
}

impl Listener {
    /// Listens in a new private folder. This must be called within a Tokio runtime.
    ///
    /// The folder is created in `preferred_parent` if that path is absolute and short enough, and otherwise in `/tmp`.
    pub fn bind(preferred_parent: Option<&Path>) -> io::Result<Self> {
        let parent = match preferred_parent {
            Some(parent) if parent.is_absolute() && parent.as_os_str().len() <= MAX_PARENT_LENGTH => parent,
            _ => Path::new(FALLBACK_PARENT),
        };
        let folder = tempfile::Builder::new().prefix("bulkhead-").permissions(private_folder()).tempdir_in(parent)?;
        let path = folder.path().join("socket");
        let socket = UnixListener::bind(&path)?;
        Ok(Self { _folder: folder, socket, path })
    }

    /// Returns the address that a client connects to.
    pub fn address(&self) -> String {
        self.path.display().to_string()
    }

    /// Waits for the next connection.
    pub async fn accept(&self) -> io::Result<Stream> {
        let (stream, _client_address) = self.socket.accept().await?;
        Ok(stream)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::permissions::is_private;

    #[tokio::test]
    async fn a_listener_accepts_in_a_private_folder_and_removes_it_when_dropped() {
        let parent = tempfile::tempdir_in(FALLBACK_PARENT).unwrap();
        let listener = Listener::bind(Some(parent.path())).unwrap();
        let folder = listener.path.parent().unwrap().to_owned();
        assert_eq!(folder.parent(), Some(parent.path()));
        assert!(is_private(&folder.metadata().unwrap()));

        let _client = UnixStream::connect(listener.address()).await.unwrap();
        listener.accept().await.unwrap();

        drop(listener);
        assert!(!folder.exists());
    }

    #[tokio::test]
    async fn a_relative_or_long_parent_is_not_used() {
        let long = Path::new("/").join("a".repeat(MAX_PARENT_LENGTH));
        for parent in [None, Some(Path::new("relative")), Some(&long)] {
            let listener = Listener::bind(parent).unwrap();
            assert!(listener.address().starts_with("/tmp/bulkhead-"), "{parent:?}");
        }
    }
}
