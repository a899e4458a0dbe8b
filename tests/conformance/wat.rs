//! Guests in WebAssembly text, for what Rust cannot express. Each file in `wat/` is a part of a
//! component, which does its worst when it is loaded or instantiated.

use std::path::Path;

use bulkhead_tests::harness::{Case, Setup};

const PROVIDER: &str = include_str!("provider.wat");

pub(crate) struct Wat {
    text: String,
    schema: String,
}

impl Wat {
    /// A provider that does nothing wrong.
    pub(crate) fn plain() -> Self {
        Self { text: PROVIDER.into(), schema: r#"{"format": 1, "name": "plain"}"#.into() }
    }

    /// A provider with `wat/NAME.wat` in it.
    pub(crate) fn guest(name: &str) -> Self {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("conformance/wat/{name}.wat"));
        Self::plain().replace("(; GUEST ;)", &std::fs::read_to_string(file).unwrap())
    }

    /// Repeats the line that is marked for it.
    pub(crate) fn repeat(self, times: usize) -> Self {
        let line = self.text.lines().find(|line| line.contains("(; REPEAT ;)")).unwrap().to_owned();
        self.replace(&line, &line.repeat(times))
    }

    pub(crate) fn replace(self, old: &str, new: &str) -> Self {
        assert!(self.text.contains(old), "{old}");
        Self { text: self.text.replace(old, new), ..self }
    }

    pub(crate) fn schema(self, schema: &str) -> Self {
        Self { schema: schema.into(), ..self }
    }

    pub(crate) fn bytes(self) -> Vec<u8> {
        let escaped: String = self.schema.bytes().map(|byte| format!("\\{byte:02x}")).collect();
        let text = self.text.replace("LENGTH", &self.schema.len().to_string()).replace("SCHEMA", &escaped);
        wat::parse_str(text).unwrap_or_else(|error| panic!("{error}"))
    }

    pub(crate) fn case(self) -> Setup {
        Case::of_component(self.bytes())
    }
}
