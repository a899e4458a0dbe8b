//! Replays the seeds, so that neither they nor the targets go stale.

use std::fs;
use std::path::{Path, PathBuf};

fn list(dir: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).expect("a folder of seeds").map(|entry| entry.expect("a folder that can be read").path())
}

/// A seed that is refused would start the search from nowhere.
#[test]
fn every_seed_is_accepted_and_keeps_its_promises() {
    for dir in list(&Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds")) {
        let target = bulkhead_fuzz::target(&dir.file_name().unwrap().to_string_lossy());
        for seed in list(&dir) {
            assert!(target(&fs::read(&seed).unwrap()).is_some(), "{} is refused", seed.display());
        }
    }
}
