//! Reads the top-level blocks of a file into declarations.

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, Mode, ResourceAddr, Source};

use super::reader::{Errors, NAME_HINT, Reader, is_identifier, labels, unsupported};
use super::{
    Condition, Lifecycle, Local, Module, Output, Provider, ProviderRef, Repetition, Resource, files, overrides,
};
use crate::syntax::{self, Access, Block, Kind};
use crate::{Body, Expr, Reference, Variable};

type Read = fn(&mut Module, Block, &mut Errors) -> Result<(), Diagnostic>;

const TOP_LEVEL: [(&str, Read); 11] = [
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
const UNSUPPORTED: [&str; 3] = ["check", "ephemeral", "action"];

impl Module {
    pub(super) fn assemble(
        sources: impl IntoIterator<Item = Result<Arc<Source>, Diagnostic>>,
    ) -> Result<Self, Diagnostics> {
        let (mut module, mut errors) = (Self::default(), Errors::default());
        let mut bodies = Vec::new();
        for source in sources {
            bodies.extend(errors.keep(source.and_then(|source| syntax::parse_module(&source))));
        }
        module.sources = bodies.iter().map(|body| body.span().source.clone()).collect();
        module.files = module.sources.iter().map(|source| source.name.clone()).collect();
        if let Some(mut all) = bodies.first().map(|first| Body::empty(first.span().clone())) {
            for file in bodies.extract_if(.., |body| !files::is_override(&body.span().source.name)) {
                all.arguments.extend(file.arguments);
                all.blocks.extend(file.blocks);
            }
            // What an override seems to lack a base for may be in a file that did not parse.
            if errors.is_empty() {
                bodies.into_iter().for_each(|file| overrides::apply(&mut all, file, &mut errors));
            }
            module.read_blocks(all, &mut errors);
        }
        // With a declaration missing, every reference to it would be one more error.
        errors.finish()?;
        module.check()?;
        Ok(module)
    }

    fn read_blocks(&mut self, body: Body, errors: &mut Errors) {
        let mut file = Reader::new(body, errors);
        file.refuse(&UNSUPPORTED);
        for (name, read) in TOP_LEVEL {
            for block in file.blocks(name) {
                let outcome = read(self, block, file.errors);
                file.errors.keep(outcome);
            }
        }
        file.finish("at the top level of a file");
    }

    fn read_provider(&mut self, block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        let [name] = labels(&block, ["NAME"])?;
        let span = block.body.span().clone();
        let mut reader = Reader::new(block.body, errors);
        reader.refuse(&["for_each", "count", "depends_on", "source", "lifecycle"]);
        // The old place for a constraint, which numbers releases of a Go provider.
        reader.text("version");
        let alias = reader.text("alias");
        if let Some(alias) = alias.as_ref().filter(|alias| !is_identifier(alias)) {
            return Err(Diagnostic::error(format!("{alias:?} is not a valid alias")).hint(NAME_HINT).at(&span));
        }
        let body = reader.rest();
        let entry = (ProviderRef { name, alias }, Provider { body, span });
        errors.declare(&mut self.providers, entry, |provider| &provider.span, |name| format!("provider `{name}`"));
        Ok(())
    }

    fn read_variable(&mut self, block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        let variable = Variable::read(block, errors)?;
        let entry = (variable.name.clone(), variable);
        errors.declare(&mut self.variables, entry, |variable| &variable.span, |name| format!("variable `{name}`"));
        Ok(())
    }

    fn read_locals(&mut self, mut block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        labels(&block, [])?;
        for argument in block.body.arguments.drain(..) {
            let entry = (argument.name, Local { value: argument.value, span: argument.name_span });
            errors.declare(&mut self.locals, entry, |local| &local.span, |name| format!("`local.{name}`"));
        }
        Reader::new(block.body, errors).finish("in `locals`");
        Ok(())
    }

    fn read_resource(&mut self, block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        let [type_name, name] = labels(&block, ["TYPE", "NAME"])?;
        let mode = if &*block.name == "data" { Mode::Data } else { Mode::Managed };
        let span = block.body.span().clone();
        if &*type_name == "terraform_remote_state" {
            return Err(unsupported(&format!("`{type_name}`"), &span));
        }
        if mode == Mode::Managed && ["data", "module"].contains(&&*type_name) {
            let error = Diagnostic::error(format!("`{type_name}` is reserved, and cannot be a resource type"));
            return Err(error.detail("Its address would be that of something else.").at(&span));
        }
        let mut reader = Reader::new(block.body, errors);
        reader.refuse(&["provisioner", "connection"]);
        let (lifecycle, repetition) = (Lifecycle::read(&mut reader, mode)?, repetition(&mut reader)?);
        let provider = match reader.optional("provider") {
            Some(expr) => provider_ref(&expr)?,
            None => ProviderRef { name: type_name.split('_').next().unwrap_or_default().into(), alias: None },
        };
        let depends_on = depends_on(&mut reader)?;
        let body = reader.rest();
        let addr = ResourceAddr { mode, type_name, name };
        let entry = (addr.clone(), Resource { addr, provider, repetition, depends_on, lifecycle, body, span });
        errors.declare(&mut self.resources, entry, |resource| &resource.span, |addr| format!("`{addr}`"));
        Ok(())
    }

    fn read_output(&mut self, block: Block, errors: &mut Errors) -> Result<(), Diagnostic> {
        let [name] = labels(&block, ["NAME"])?;
        let span = block.body.span().clone();
        let mut reader = Reader::new(block.body, errors);
        reader.refuse(&["ephemeral", "deprecated", "type"]);
        let sensitive = reader.flag("sensitive").unwrap_or(false);
        let description = reader.text("description");
        let depends_on = depends_on(&mut reader)?;
        let preconditions = Condition::read_all(&mut reader, "precondition")?;
        let value = reader.required("value");
        reader.finish("in an `output` block");
        if let Some(value) = value {
            let entry = (name, Output { value, sensitive, description, preconditions, depends_on, span });
            errors.declare(&mut self.outputs, entry, |output| &output.span, |name| format!("output `{name}`"));
        }
        Ok(())
    }
}

/// Reads `provider = NAME` or `provider = NAME.ALIAS`, which only look like references.
pub(super) fn provider_ref(expr: &Expr) -> Result<ProviderRef, Diagnostic> {
    let text = expr.as_text().unwrap_or(expr.source_text());
    let (name, alias) = text.split_once('.').map_or((text, None), |(name, alias)| (name, Some(alias)));
    if is_identifier(name) && alias.is_none_or(is_identifier) {
        return Ok(ProviderRef { name: name.into(), alias: alias.map(Into::into) });
    }
    let error = Diagnostic::error("`provider` must name a provider configuration").at(expr.span());
    Err(error.hint("write `provider = NAME` or `provider = NAME.ALIAS`"))
}

pub(super) fn depends_on(reader: &mut Reader) -> Result<Vec<Expr>, Diagnostic> {
    let error = |expr: &Expr| {
        Diagnostic::error("`depends_on` must be a list of references to whole objects")
            .hint("write it like `depends_on = [local_file.page]`, with no attribute")
            .at(expr.span())
    };
    let is_object = |entry: &Expr| match &entry.kind {
        Kind::Traversal(base, steps) => match (&base.kind, &steps[..]) {
            (Kind::Reference(_), [Access::Index(key)]) => matches!(key.kind, Kind::Literal(_)),
            (Kind::Reference(Reference::Module { .. }), [Access::Attribute(..)]) => true,
            (Kind::Reference(Reference::Module { .. }), [Access::Index(key), Access::Attribute(..)]) => {
                matches!(key.kind, Kind::Literal(_))
            }
            // Not a valid reference either, and the check of references has the better words.
            (kind, _) => matches!(kind, Kind::Name(_)),
        },
        kind => matches!(kind, Kind::Reference(_)),
    };
    let mut list = reader.optional("depends_on");
    list.iter_mut().try_for_each(syntax::unquote)?;
    match list {
        None => Ok(Vec::new()),
        Some(Expr { kind: Kind::Tuple(entries), .. }) => match entries.iter().find(|entry| !is_object(entry)) {
            Some(entry) => Err(error(entry)),
            None => Ok(entries.into()),
        },
        Some(other) => Err(error(&other)),
    }
}

pub(super) fn repetition(reader: &mut Reader) -> Result<Repetition, Diagnostic> {
    match (reader.optional("count"), reader.optional("for_each")) {
        (None, None) => Ok(Repetition::Single),
        (Some(count), None) => Ok(Repetition::Count(count)),
        (None, Some(for_each)) => Ok(Repetition::ForEach(for_each)),
        (Some(_), Some(for_each)) => {
            Err(Diagnostic::error("`count` and `for_each` cannot both be set").at(for_each.span()))
        }
    }
}
