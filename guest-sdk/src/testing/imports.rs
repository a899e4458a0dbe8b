//! What stands in for the component's imports, under the names that the bindings give them.

pub(crate) use super::files::imports as files;
pub(crate) use super::http::imports as http;
pub(crate) use super::tcp::imports as tcp;
use super::world::{self, error, with};
use crate::__private::bindings::bulkhead::provider as real;
pub(crate) use crate::__private::bindings::bulkhead::provider::types;

pub(crate) mod operation {
    use bulkhead_model::Step;

    pub(crate) use super::real::operation::{Level, Stage};
    use super::{error, types, with, world};
    use crate::host::nanoseconds;
    use crate::testing::Failure;

    pub(crate) fn provider_config() -> types::Value {
        let sealed = with(|world| world.provider.as_ref().map(|(_, sealed)| sealed.clone()));
        sealed.expect("a host is configured before its first call")
    }

    pub(crate) fn reveal(secret: &str) -> Result<String, types::Error> {
        with(|world| {
            let (text, path) = world.secret(secret)?;
            let names = path.steps().iter().filter_map(|step| match step {
                Step::Attribute(name) => Some(&**name),
                Step::Key(_) | Step::Index(_) => None,
            });
            let attribute = names.collect::<Vec<_>>().join(".");
            if !world.revealed.contains(&attribute) {
                return Err(error("denied", format!("the policy does not let the provider read `{attribute}`")));
            }
            Ok(text.to_owned())
        })
    }

    pub(crate) fn is_sensitive(attribute: &str) -> bool {
        with(|world| world.call.inputs.iter().any(|input| input.field(attribute).has_sensitive()))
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
        with(|world| {
            if !world.call.is_write {
                world::end(Failure::broken("only create, update and delete have checkpoints"));
            }
            world.step(format!("checkpoint {name}"));
            // What is known to exist stays known, whatever the provider goes on to intend.
            let exists = world.checkpoint.as_ref().is_some_and(|(reached, _)| *reached != crate::Stage::Intended);
            if !exists || stage != crate::Stage::Intended {
                world.checkpoint = Some((stage, object.clone()));
            }
        });
    }

    pub(crate) fn idempotency_token() -> String {
        with(|world| format!("{:032x}", world.calls))
    }

    pub(crate) fn time_left() -> u64 {
        with(|world| nanoseconds(world.deadline.saturating_sub(world.elapsed)))
    }

    pub(crate) fn progress(line: &str) {
        with(|world| world.log.push(line.to_owned()));
    }

    pub(crate) fn log(_: Level, message: &str) {
        progress(message);
    }
}

pub(crate) mod lock {
    pub(crate) use super::real::lock::Mode;
    use super::{error, types, with, world};

    pub(crate) struct Guard(String);

    pub(crate) fn acquire(name: &str, mode: Mode) -> Result<Guard, types::Error> {
        with(|world| {
            world.attempt(format!("lock {}{name}", if mode == Mode::Shared { "shared " } else { "" }))?;
            // With one call at a time, whoever is in the way is the caller itself.
            if world.locks.iter().any(|(held, how)| held == name && [*how, mode].contains(&Mode::Exclusive)) {
                return Err(error("deadlock", format!("waiting for the lock {name:?} would never end")));
            }
            world.locks.push((name.to_owned(), mode));
            Ok(Guard(name.to_owned()))
        })
    }

    impl Drop for Guard {
        fn drop(&mut self) {
            world::try_with(|world| {
                if let Some(position) = world.locks.iter().position(|(held, _)| *held == self.0) {
                    world.locks.remove(position);
                    world.steps.push(format!("unlock {}", self.0));
                }
            });
        }
    }
}

pub(crate) mod cache {
    use std::time::Duration;

    use super::with;

    pub(crate) fn get(key: &str) -> Option<Vec<u8>> {
        with(|world| world.cache.get(key).filter(|(_, end)| world.elapsed < *end).map(|(bytes, _)| bytes.clone()))
    }

    pub(crate) fn set(key: &str, bytes: &[u8], lifetime: u64) {
        with(|world| {
            world.cache.insert(key.to_owned(), (bytes.to_vec(), world.elapsed + Duration::from_nanos(lifetime)));
        });
    }
}

pub(crate) mod tls {
    pub(crate) use super::real::tls::Pem;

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

    use super::{with, world};
    use crate::testing::Failure;

    /// From the Unix epoch to 2030.
    const START: Duration = Duration::from_secs(1_893_456_000);

    pub(crate) fn since_epoch() -> Duration {
        START + monotonic()
    }

    pub(crate) fn monotonic() -> Duration {
        with(|world| world.elapsed)
    }

    pub(crate) fn sleep(time: Duration) {
        with(|world| {
            world.step(format!("sleep {time:?}"));
            world.elapsed = world.elapsed.saturating_add(time).min(world.deadline);
            if world.elapsed == world.deadline {
                world::end(Failure::of(Diagnostic::error(format!("timed out after {:?}", world.call.timeout))));
            }
        });
    }

    /// The same in every run of a test.
    pub(crate) fn random(count: usize) -> Vec<u8> {
        let byte = |world: &mut world::World| {
            let mut hasher = DefaultHasher::new();
            world.random += 1;
            world.random.hash(&mut hasher);
            hasher.finish() as u8
        };
        with(|world| (0..count).map(|_| byte(world)).collect())
    }
}
