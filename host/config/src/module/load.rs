//! Loads a module: parses its files, merges the override files into the others, and reads each top-level block.

use std::path::Path;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, Source};

use super::reader::BodyReader;
use super::{Module, files, overrides};
use crate::errors::ErrorCollector;
use crate::source::{self, FileRules};
use crate::syntax::{self, Block, Body};

/// A function that adds one block to a module. It returns an error that ends the reading of that block, and records
/// any others in the collector.
type ReadBlock = fn(&mut Module, Block, &mut ErrorCollector) -> Result<(), Diagnostic>;

/// The types of top-level block, in the order in which they are read.
const TOP_LEVEL_BLOCKS: [(&str, ReadBlock); 11] = [
    ("terraform", Module::read_settings),
    ("provider", Module::read_provider),
    ("variable", Module::read_variable),
    ("locals", Module::read_locals),
    ("data", Module::read_resource),
    ("resource", Module::read_resource),
    ("output", Module::read_output),
    ("module", Module::read_call),
    ("moved", Module::read_moved),
    ("removed", Module::read_removed),
    ("import", Module::read_import),
];
const UNSUPPORTED_BLOCKS: [&str; 3] = ["check", "ephemeral", "action"];

impl Module {
    /// Reads the configuration files of `dir`.
    pub fn load(dir: &Path) -> Result<Self, Diagnostics> {
        Self::load_with_rules(dir, FileRules::default())
    }

    /// Reads the configuration files of `dir` under a policy's `rules`, which later apply to the module's variable
    /// files too.
    pub fn load_with_rules(dir: &Path, rules: FileRules) -> Result<Self, Diagnostics> {
        Self::load_in_project(dir, Path::new(""), rules)
    }

    /// Reads the module in `dir`, which is relative to `project`. The names of its files are relative to `project` too.
    pub(crate) fn load_in_project(project: &Path, dir: &Path, rules: FileRules) -> Result<Self, Diagnostics> {
        let names = files::configuration_files(&project.join(dir))?;
        let sources = names.into_iter().map(|name| rules.read(project, &dir.join(name)));
        let module = Self::from_sources(sources)?;
        Ok(Self { rules, ..module })
    }

    /// Reads a module from one file that is already in memory.
    pub fn parse(name: &str, text: &str) -> Result<Self, Diagnostics> {
        Self::from_sources([source::decode(text.into(), name.into(), FileRules::default().limit)])
    }

    fn from_sources(sources: impl IntoIterator<Item = Result<Arc<Source>, Diagnostic>>) -> Result<Self, Diagnostics> {
        let mut errors = ErrorCollector::default();
        let mut file_bodies = Vec::new();
        for source in sources {
            let parsed = source.and_then(|source| syntax::parse_module(&source));
            if let Some(body) = errors.record(parsed) {
                file_bodies.push(body);
            }
        }

        let sources: Vec<_> = file_bodies.iter().map(|body| body.span().source.clone()).collect();
        let files = sources.iter().map(|source| source.name.clone()).collect();
        let mut module = Self { files, sources, ..Self::default() };
        if let Some(merged) = merge_files(file_bodies, &mut errors) {
            module.read_top_level_blocks(merged, &mut errors);
        }

        // References are checked only if all declarations were read. Otherwise, every reference to a missing
        // declaration would be one more error.
        errors.finish()?;
        module.check_names()?;
        Ok(module)
    }

    fn read_top_level_blocks(&mut self, body: Body, errors: &mut ErrorCollector) {
        let mut reader = BodyReader::new(body, errors);
        reader.reject_unsupported(&UNSUPPORTED_BLOCKS);
        for (block_type, read_block) in TOP_LEVEL_BLOCKS {
            for block in reader.take_blocks(block_type) {
                let result = read_block(self, block, reader.errors);
                reader.errors.record(result);
            }
        }
        reader.finish("at the top level of a file");
    }
}

/// Merges the bodies of all files into one, with the override files applied last. Returns `None` if there are no files.
fn merge_files(file_bodies: Vec<Body>, errors: &mut ErrorCollector) -> Option<Body> {
    let mut merged = Body::empty(file_bodies.first()?.span().clone());
    let mut override_bodies = Vec::new();
    for body in file_bodies {
        if files::is_override(&body.span().source.name) {
            override_bodies.push(body);
        } else {
            merged.arguments.extend(body.arguments);
            merged.blocks.extend(body.blocks);
        }
    }
    // If a file did not parse, an override would wrongly seem to have nothing to override.
    if errors.is_empty() {
        for body in override_bodies {
            overrides::apply_file(&mut merged, body, errors);
        }
    }
    Some(merged)
}
