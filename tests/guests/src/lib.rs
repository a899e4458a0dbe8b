//! What makes a test guest a few lines long. Each guest is a program in `bin/`, and has a test of
//! the same name in `tests/conformance`.
//!
//! A guest is one function from an input to an output. The macros here wrap it in a provider whose
//! resource and data source, both `case_subject`, run it in whichever export the test calls.

pub use bulkhead_sdk::__private::bindings::bulkhead::provider as wit;
pub use bulkhead_sdk::__private::bindings::exports::bulkhead::provider::resources;
pub use bulkhead_sdk::prelude::*;

/// Makes `act` a provider. It runs in every export that has a context: all but `describe`,
/// `validate` and `upgrade`.
///
/// `guest!(act)` calls `fn act(cx: &Cx, input: &str) -> Result<String>`, and
/// `guest!(act, provider { token: Secret })` gives the `provider` block attributes too.
#[macro_export]
macro_rules! guest {
    ($act:path $(, provider { $($attributes:tt)* })?) => {
        fn run(cx: Option<&Cx>, input: &str) -> $crate::Result<String> {
            cx.map_or(Ok(String::new()), |cx| $act(cx, input))
        }

        $crate::provider!(run, { $($($attributes)*)? });
    };
}

/// Makes `fn act(input: &str) -> Result<String>` a provider. With no context it can only use the
/// raw interfaces, but it runs in `validate` and `upgrade` too.
#[macro_export]
macro_rules! bare_guest {
    ($act:path $(, provider { $($attributes:tt)* })?) => {
        fn run(_: Option<&Cx>, input: &str) -> $crate::Result<String> {
            $act(input)
        }

        $crate::provider!(run, { $($($attributes)*)? });
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! provider {
    ($run:path, { $($attributes:tt)* } $(, $flag:ident)?) => {
        fn main() {}

        type Cx = $crate::Context<Case>;

        #[derive($crate::Provider)]
        #[provider(resources(Subject), data_sources(Subject))]
        struct Case { $($attributes)* }

        #[derive($crate::Schema)]
        #[schema(version = 1 $(, $flag)?)]
        struct Subject {
            input: String,
        }

        #[derive($crate::Schema)]
        struct Said {
            output: Option<String>,
        }

        impl Subject {
            fn run(&self, cx: Option<&Cx>) -> $crate::Result<Said> {
                $run(cx, &self.input).map(|output| Said { output: Some(output) })
            }
        }

        impl $crate::Resource for Subject {
            type Provider = Case;
            type Output = Said;

            fn create(&mut self, cx: &Cx) -> $crate::Result<Said> {
                self.run(Some(cx))
            }

            fn read(self, cx: &Cx, _: Said) -> $crate::Result<Option<(Self, Said)>> {
                self.run(Some(cx)).map(|said| Some((self, said)))
            }

            fn delete(&self, cx: &Cx, _: &Said) -> $crate::Result<()> {
                self.run(Some(cx)).map(drop)
            }
        }

        impl $crate::Update for Subject {
            fn update(&mut self, cx: &Cx, _: &Self, _: Said) -> $crate::Result<Said> {
                self.run(Some(cx))
            }
        }

        impl $crate::Import for Subject {
            fn import(cx: &Cx, id: &str) -> $crate::Result<Option<(Self, Said)>> {
                $crate::Resource::read(Self { input: id.into() }, cx, Said { output: None })
            }
        }

        impl $crate::Validate for Subject {
            fn validate(config: &$crate::Draft<Self>, problems: &mut $crate::Diagnostics) {
                if let Err(error) = $run(None, &config.get(Self::INPUT).unwrap_or_default()) {
                    problems.error(error);
                }
            }
        }

        impl $crate::Refine for Subject {
            fn refine(plan: &mut $crate::Plan<Self>, cx: Option<&Cx>) -> $crate::Result<()> {
                let output = $run(cx, &plan.get(Self::INPUT).unwrap_or_default())?;
                plan.set(Said::OUTPUT, Some(output));
                Ok(())
            }
        }

        impl $crate::Upgrade for Subject {
            fn upgrade(
                _: u64,
                stored: &mut ::bulkhead_sdk::serde_json::Map<String, ::bulkhead_sdk::serde_json::Value>,
            ) -> $crate::Result<()> {
                let output = $run(None, stored["input"].as_str().unwrap_or_default())?;
                stored.insert("output".into(), output.into());
                Ok(())
            }
        }

        impl $crate::DataSource for Subject {
            type Provider = Case;
            type Output = Said;

            fn read(&mut self, cx: &Cx) -> $crate::Result<Said> {
                self.run(Some(cx))
            }
        }
    };
}

/// An input's first word, and the rest of it.
pub fn words(input: &str) -> (&str, &str) {
    input.split_once(' ').unwrap_or((input, ""))
}

/// The error for a failed call to a raw interface. The host knows it by its message.
pub fn failed(error: wit::types::Error) -> Error {
    Error::new(error.message)
}
