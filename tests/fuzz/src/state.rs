//! The state file, and the journal that is replayed onto it.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;
use std::time::Duration;

use bulkhead_model::Value;
use bulkhead_state::{Backend, BackendKind, BackendSetup, Entry, LockRequest, State, StateError, Workspace};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

/// The state that every journal is found beside.
const STORED: &str = r#"{"version": 4, "lineage": "l", "serial": 2, "resources": [{"mode": "managed", "type": "t",
    "name": "a", "provider": "provider[\"p\"]", "instances": [{"attributes": {"id": "1"}}]}]}"#;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

/// The input is a state file.
pub(crate) fn file(input: &[u8]) -> Option<()> {
    let state = State::from_json(input).ok()?;
    let written = state.to_json();
    let again = State::from_json(&written).unwrap();
    assert_eq!((&again.outputs, news(&again)), (&state.outputs, news(&state)));
    assert_eq!(str::from_utf8(&again.to_json()), str::from_utf8(&written));
    // A run that could not read its own journal would lose all that it made.
    for entry in news(&state) {
        assert_eq!(serde_json::from_slice::<Entry>(&serde_json::to_vec(&entry).unwrap()).unwrap(), entry);
    }
    for record in state.resources.values().flat_map(|resource| resource.records()) {
        if let Some((id, attributes)) = record.id().zip(record.attributes().ok()) {
            assert_eq!(attributes["id"], id);
        }
    }
    Some(())
}

/// The input is a journal without its checksums, in which `DIGEST` stands for that of [`STORED`].
pub(crate) fn journal(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok().filter(|text| !text.contains('\0'))?.replace("DIGEST", &sha256(STORED));
    let lines: Vec<String> = text.lines().map(|json| format!("{} {json}\n", &sha256(json)[..16])).collect();
    let (journal, last) = (lines.concat().into_bytes(), lines.last()?.len());
    let crashed = Crashed::new();
    let whole = crashed.read(&journal).ok()?;

    // The input also chooses where the damage is.
    let at = BuildHasherDefault::<DefaultHasher>::new().hash_one(input) as usize % journal.len();
    let line_start = journal[..at].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
    let before = crashed.read(&journal[..line_start]).unwrap();
    assert_eq!(crashed.read(&journal[..at]).unwrap(), before, "torn at {at}");
    let mut holed = journal.clone();
    holed[at] = 0;
    match crashed.read(&holed) {
        // Without its break, the line before the last cannot be told from the start of a torn one.
        _ if at + 1 == journal.len() - last => {}
        Ok(state) => assert!(at >= journal.len() - last && state == before, "a hole at {at} hides a commit"),
        Err(error) => assert!(at < journal.len() - last, "a hole in the last line: {error}"),
    }

    // Taking the lock folds the journal into the state, which must not change what is known.
    crashed.read(&journal).unwrap();
    assert_eq!(summary(&crashed.lock()), summary(&whole));
    assert_eq!(summary(&crashed.lock()), summary(&whole));
    Some(())
}

/// A project as a killed run left it.
struct Crashed {
    dir: TempDir,
    backend: Backend,
}

impl Crashed {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("terraform.tfstate"), STORED).unwrap();
        let (workspace, env) = (&Workspace::default(), &[].into());
        let setup = BackendSetup { settings: &Value::NULL, project: dir.path(), workspace, env };
        Self { backend: BackendKind::named("local").unwrap().open(setup).unwrap(), dir }
    }

    fn read(&self, journal: &[u8]) -> Result<State, StateError> {
        fs::write(self.dir.path().join("terraform.tfstate.journal"), journal).unwrap();
        RUNTIME.block_on(self.backend.read())
    }

    fn lock(&self) -> State {
        let request = LockRequest { operation: "OperationTypeApply", timeout: Duration::ZERO };
        let lock = RUNTIME.block_on(self.backend.lock(request, &Default::default(), |_| ())).unwrap();
        let state = State::clone(lock.state());
        RUNTIME.block_on(lock.release()).unwrap();
        state
    }
}

/// Every object in `state`, as a journal would tell of it.
fn news(state: &State) -> Vec<Entry> {
    let mut entries = Vec::new();
    for addr in state.addresses() {
        let resource = state.resource(&addr.module, &addr.resource).unwrap();
        let provider = || resource.provider.clone();
        entries.extend(state.get(&addr).map(|record| Entry::Object(addr.clone(), provider(), record.clone())));
        for ((_, name), record) in resource.deposed.iter().filter(|((key, _), _)| *key == addr.key) {
            entries.push(Entry::Deposed(addr.clone(), provider(), name.clone(), record.clone()));
        }
    }
    entries.extend(state.unsettled().map(|(addr, provider, it)| Entry::Unsettled(addr, provider.clone(), it.clone())));
    entries
}

/// The same as JSON, whose layout does not count.
fn summary(state: &State) -> String {
    serde_json::to_string(&news(state)).unwrap().replace(char::is_whitespace, "")
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
