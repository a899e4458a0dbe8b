//! The copy that keeps a run's results when the backend will not take them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::backend::blocking;
use crate::local::os;
use crate::{State, StateError};

/// Writes `state`, as the successor of `saved`, to `errored.tfstate` in `dir` or, failing that, in
/// the directory for temporary files. An earlier copy is never overwritten. Returns the path.
pub async fn write_recovery_copy(dir: &Path, state: State, saved: &State) -> Result<PathBuf, StateError> {
    let (dir, state) = (dir.to_owned(), state.succeeding(saved));
    blocking(move || {
        let json = state.to_json();
        write_aside(&dir, &json).or_else(|error| write_aside(&std::env::temp_dir(), &json).map_err(|_| error))
    })
    .await
}

/// Writes `json` under the first free name among `errored.tfstate`, `errored-2.tfstate` and so on.
pub(crate) fn write_aside(dir: &Path, json: &[u8]) -> Result<PathBuf, StateError> {
    let mut path = dir.join("errored.tfstate");
    for next in 2_u64.. {
        match os::private().create_new(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                path = dir.join(format!("errored-{next}.tfstate"));
            }
            opened => {
                let written = opened.and_then(|mut file| file.write_all(json).and_then(|()| file.sync_all()));
                written.map_err(StateError::io("write", &path))?;
                break;
            }
        }
    }
    Ok(path)
}
