//! Stand-ins for the component's imports, under the names that the generated bindings give them.
//!
//! In a native build this module is `crate::wit`. Each submodule replaces the interface of the same name in `wit/`,
//! where the functions are documented.

pub(crate) use super::files::imports as files;
pub(crate) use super::http::imports as http;
use super::state::{self, host_error, with_state};
pub(crate) use super::tcp::imports as tcp;
use crate::__private::bindings::bulkhead::provider as generated;
pub(crate) use crate::__private::bindings::bulkhead::provider::types;

pub(crate) mod operation {
    use bulkhead_model::Step;

    pub(crate) use super::generated::operation::{Level, Stage};
    use super::{host_error, state, types, with_state};
    use crate::host::nanoseconds;
    use crate::testing::Failure;

    pub(crate) fn provider_config() -> types::Value {
        let sealed = with_state(|state| state.provider_config.as_ref().map(|config| config.sealed.clone()));
        sealed.expect("a host is configured before its first call")
    }

    pub(crate) fn reveal(secret: &str) -> Result<String, types::Error> {
        with_state(|state| {
            let (text, path) = state.secret(secret)?;
            let names = path.steps().iter().filter_map(|step| match step {
                Step::Attribute(name) => Some(&**name),
                Step::Key(_) | Step::Index(_) => None,
            });
            let attribute = names.collect::<Vec<_>>().join(".");
            if !state.revealable.contains(&attribute) {
                return Err(host_error("denied", format!("the policy does not let the provider read `{attribute}`")));
            }
            Ok(text.to_owned())
        })
    }

    pub(crate) fn is_sensitive(attribute: &str) -> bool {
        with_state(|state| state.call.inputs.iter().any(|input| input.field(attribute).has_sensitive()))
    }

    pub(crate) fn discards_data(reason: &str) {
        log(Level::Warn, &format!("the update discards data, because {reason}"));
    }

    pub(crate) fn checkpoint(stage: Stage, object: &types::Object) {
        let (stage, name) = match stage {
            Stage::Intended => (crate::Stage::Intended, "intended"),
            Stage::Exists => (crate::Stage::Exists, "exists"),
            Stage::Complete => (crate::Stage::Complete, "complete"),
        };
        with_state(|state| {
            if !state.call.is_write {
                state::abort_call(Failure::contract_violation("only create, update and delete have checkpoints"));
            }
            state.record_step(format!("checkpoint {name}"));
            // Once a checkpoint says that the object exists, a later `Intended` does not replace it.
            let exists = state.checkpoint.as_ref().is_some_and(|(reached, _)| *reached != crate::Stage::Intended);
            if !exists || stage != crate::Stage::Intended {
                state.checkpoint = Some((stage, object.clone()));
            }
        });
    }

    pub(crate) fn idempotency_token() -> String {
        with_state(|state| format!("{:032x}", state.call_count))
    }

    pub(crate) fn time_left() -> u64 {
        with_state(|state| nanoseconds(state.deadline.saturating_sub(state.elapsed)))
    }

    pub(crate) fn progress(line: &str) {
        with_state(|state| state.log.push(line.to_owned()));
    }

    pub(crate) fn log(_: Level, message: &str) {
        progress(message);
    }
}

pub(crate) mod lock {
    pub(crate) use super::generated::lock::Mode;
    use super::{host_error, state, types, with_state};

    /// A held lock, by name.
    pub(crate) struct Guard(String);

    pub(crate) fn acquire(name: &str, mode: Mode) -> Result<Guard, types::Error> {
        with_state(|state| {
            let qualifier = if mode == Mode::Shared { "shared " } else { "" };
            state.record_fallible_step(format!("lock {qualifier}{name}"))?;
            // Calls run one at a time, so a conflicting lock can only be held by the caller itself.
            let has_conflict = state.locks.iter().any(|(held_name, held_mode)| {
                held_name == name && (*held_mode == Mode::Exclusive || mode == Mode::Exclusive)
            });
            if has_conflict {
                return Err(host_error("deadlock", format!("waiting for the lock {name:?} would never end")));
            }
            state.locks.push((name.to_owned(), mode));
            Ok(Guard(name.to_owned()))
        })
    }

    impl Drop for Guard {
        fn drop(&mut self) {
            state::try_with_state(|state| {
                if let Some(position) = state.locks.iter().position(|(held, _)| *held == self.0) {
                    state.locks.remove(position);
                    state.steps.push(format!("unlock {}", self.0));
                }
            });
        }
    }
}

pub(crate) mod cache {
    use std::time::Duration;

    use super::with_state;

    pub(crate) fn get(key: &str) -> Option<Vec<u8>> {
        with_state(|state| {
            let (bytes, expires_at) = state.cache.get(key)?;
            if state.elapsed < *expires_at { Some(bytes.clone()) } else { None }
        })
    }

    pub(crate) fn set(key: &str, bytes: &[u8], lifetime: u64) {
        with_state(|state| {
            let expires_at = state.elapsed + Duration::from_nanos(lifetime);
            state.cache.insert(key.to_owned(), (bytes.to_vec(), expires_at));
        });
    }
}

pub(crate) mod tls {
    pub(crate) use super::generated::tls::Pem;

    pub(crate) struct Options;

    impl Options {
        pub(crate) fn new() -> Self {
            Self
        }

        pub(crate) fn trust(&self, _: &Pem) {}

        pub(crate) fn identify(&self, _: &Pem, _: &Pem) {}

        pub(crate) fn skip_verification(&self) {}
    }
}

pub(crate) mod wasi {
    use std::hash::{DefaultHasher, Hash, Hasher};
    use std::time::Duration;

    use bulkhead_model::Diagnostic;

    use super::{state, with_state};
    use crate::testing::Failure;

    /// The time from the Unix epoch to 1 January 2030, when the fake clock starts.
    const START: Duration = Duration::from_secs(1_893_456_000);

    pub(crate) fn since_epoch() -> Duration {
        START + monotonic()
    }

    pub(crate) fn monotonic() -> Duration {
        with_state(|state| state.elapsed)
    }

    pub(crate) fn sleep(time: Duration) {
        with_state(|state| {
            state.record_step(format!("sleep {time:?}"));
            state.elapsed = state.elapsed.saturating_add(time).min(state.deadline);
            if state.elapsed == state.deadline {
                state::abort_call(Failure::new(Diagnostic::error(format!("timed out after {:?}", state.call.timeout))));
            }
        });
    }

    /// Returns bytes that look random, but are the same in every run of a test.
    pub(crate) fn random(count: usize) -> Vec<u8> {
        let next_byte = |state: &mut state::HostState| {
            let mut hasher = DefaultHasher::new();
            state.random_count += 1;
            state.random_count.hash(&mut hasher);
            hasher.finish() as u8
        };
        with_state(|state| (0..count).map(|_| next_byte(state)).collect())
    }
}
