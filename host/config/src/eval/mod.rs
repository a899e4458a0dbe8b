//! Evaluates expressions, with unknown and sensitive values carried through as Terraform does.
//!
//! An error never quotes a value directly, only through [`Run::show`].

mod access;
mod bindings;
mod branches;
mod call;
mod comprehension;
mod operators;
mod pace;
mod phase;

use std::path::PathBuf;
use std::time::Duration;

use bulkhead_model::{Diagnostic, Fields, Span, Str, Type, Value};

pub(crate) use self::call::check_function;
use self::pace::Pace;
pub use self::phase::Phase;
use crate::functions::Files;
use crate::limits::{self, Exceeded, Meter};
use crate::source::normalize;
use crate::syntax::Kind;
use crate::{Expr, Output, Reference};

/// Gives the values of whatever expressions refer to.
pub trait Scope {
    /// The value of `reference`. This is asked at every mention, so hand back a clone of a value
    /// that is already built. The evaluator adds the span to an error, and `try` does not catch it.
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic>;

    /// How far the run has come. A scope that wraps another must pass this on.
    fn phase(&self) -> Phase {
        Phase::Validating
    }

    /// Whether a slow expression should be given up, because the run is ending.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// Calls `work` once, in a way that lets it take long without holding up anything else.
    fn run_blocking(&self, work: &mut dyn FnMut()) {
        work();
    }

    /// Hears what a function found at a path: its `name` and `arguments`, and its result unless it failed.
    fn read_file(&self, _name: &str, _arguments: &[Value], _found: Option<&Value>) {}
}

impl<F: Fn(&Reference) -> Result<Value, Diagnostic>> Scope for F {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        self(reference)
    }
}

/// The scope of what must be known before anything else, such as a backend's settings.
#[derive(Debug, Clone, Copy)]
pub struct NoScope;

impl Scope for NoScope {
    fn resolve(&self, _: &Reference) -> Result<Value, Diagnostic> {
        Err(Diagnostic::error("a reference cannot be used here: the value must be a constant"))
    }
}

/// Turns the expressions of one project into values.
#[derive(Debug, Clone)]
pub struct Evaluator {
    files: Files,
    timeout: Duration,
}

impl Evaluator {
    /// An evaluator whose file functions take relative paths to be under `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { files: Files { root: root.into(), confined: false }, timeout: Duration::MAX }
    }

    /// Ends any one expression that takes longer than this.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Whether file functions must stay inside the root, as they must under an operator's policy.
    pub fn confined(mut self, confined: bool) -> Self {
        self.files.confined = confined;
        self
    }

    /// The value of `expr`.
    pub fn evaluate(&self, expr: &Expr, scope: &dyn Scope) -> Result<Value, Diagnostic> {
        self.evaluate_paced(expr, scope, &[])
    }

    /// The value of an output of the root module, which must own up to anything sensitive in it.
    pub fn output(&self, output: &Output, scope: &dyn Scope) -> Result<Value, Diagnostic> {
        let value = self.evaluate(&output.value, scope)?;
        if value.has_sensitive() && !output.sensitive {
            let error = Diagnostic::error("the output holds a sensitive value").at(output.value.span());
            return Err(error.hint("add `sensitive = true` to confirm that it may be stored and asked for"));
        }
        Ok(value.sensitive_if(output.sensitive))
    }

    /// The value of an expression that may neither refer to anything nor call a function. It
    /// may be a sensitive variable's, so errors quote nothing of it.
    pub(crate) fn constant(expr: &Expr) -> Result<Value, Diagnostic> {
        Run { discreet: true, ..Run::new(&NoScope, None) }.finish(expr)
    }
}

/// Why an expression has no value. It is small, because every level of recursion holds several.
struct Failure {
    diagnostic: Box<Diagnostic>,
    /// Whether `try` and `can` must pass it on: it is Bulkhead's refusal, not the expression's
    /// fault, and a fallback would quietly give another value than Terraform's.
    fatal: bool,
}

type Outcome<T = Value> = Result<T, Failure>;

impl Failure {
    fn new(summary: impl Into<String>, span: &Span) -> Self {
        Diagnostic::error(summary).at(span).into()
    }

    fn fatal(diagnostic: Diagnostic) -> Self {
        Self { diagnostic: Box::new(diagnostic), fatal: true }
    }

    fn exceeded(Exceeded(summary): Exceeded, span: &Span) -> Self {
        Self::fatal(Diagnostic::error(summary).at(span))
    }

    fn hint(mut self, hint: impl Into<String>) -> Self {
        self.diagnostic.hint = Some(hint.into());
        self
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic: Box::new(diagnostic), fatal: false }
    }
}

/// The evaluation of one expression.
struct Run<'a> {
    scope: &'a dyn Scope,
    /// Absent where functions may not be called.
    files: Option<&'a Files>,
    /// The variables of the enclosing `for`s and template file, innermost last.
    bindings: Vec<(Str, Value)>,
    /// Whether values without a mark may be sensitive too, as in a `for` over a sensitive list.
    discreet: bool,
    /// Whether a template file is being rendered.
    in_template: bool,
    depth: usize,
    iterations: usize,
    /// Bytes in the strings that wait to become part of something.
    held: usize,
    pace: Pace,
}

impl<'a> Run<'a> {
    fn new(scope: &'a dyn Scope, files: Option<&'a Files>) -> Self {
        Self {
            scope,
            files,
            bindings: Vec::new(),
            discreet: false,
            in_template: false,
            depth: 0,
            iterations: 0,
            held: 0,
            pace: Pace::new(Duration::MAX, false),
        }
    }

    fn finish(mut self, expr: &Expr) -> Result<Value, Diagnostic> {
        self.measured(expr).map_err(|failure| *failure.diagnostic)
    }

    /// Evaluates what is about to get a name, from which something bigger could be built.
    fn measured(&mut self, expr: &Expr) -> Outcome {
        let value = self.eval(expr)?;
        // What already has a name was measured when it got it.
        if !matches!(expr.kind, Kind::Reference(_) | Kind::Bound(_) | Kind::Literal(_)) {
            Meter::default().add(&value).map_err(|limit| Failure::exceeded(limit, &expr.span))?;
        }
        Ok(value)
    }

    fn eval(&mut self, expr: &Expr) -> Outcome {
        let (span, held) = (&expr.span, self.held);
        let outcome = self.deeper(span, |run| match &expr.kind {
            Kind::Literal(value) => Ok(value.clone()),
            Kind::Template(parts) => run.template(parts, span),
            Kind::Join(each) => run.join(each),
            Kind::Tuple(elements) => run.all(elements).map(Value::tuple),
            Kind::Object(entries) => run.object(entries),
            Kind::Reference(reference) => run.reference(reference, span),
            Kind::Bound(name) | Kind::Name(name) => run.bound(name, span),
            Kind::Traversal(base, steps) => run.eval(base).and_then(|value| run.traverse(value, steps)),
            Kind::Call(call) => run.call(call, span),
            Kind::Unary(operator, operand) => run.unary(*operator, operand),
            Kind::Binary(operator, operands) => run.binary(*operator, operands, span),
            Kind::Conditional(parts) => run.conditional(parts, span),
            Kind::For(each) => run.comprehension(each, span),
        });
        self.hold(held, outcome, span)
    }

    /// Counts text as it is made, since a value that is measured only when whole may never fit in memory.
    fn hold(&mut self, before: usize, outcome: Outcome, span: &Span) -> Outcome {
        match &outcome {
            Ok(value) if value.elements().is_some() || value.fields().is_some() => {}
            Ok(value) => self.held = before + value.as_str().map_or(0, str::len),
            Err(_) => self.held = before,
        }
        limits::all_text(self.held).map_err(|limit| Failure::exceeded(limit, span))?;
        outcome
    }

    fn deeper(&mut self, span: &Span, run: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        if self.depth >= limits::EVALUATION_DEPTH {
            return Err(too_deep(span));
        }
        self.depth += 1;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }

    /// Counts work that repeats against the limit for one expression.
    fn spend(&mut self, rounds: usize, span: &Span) -> Outcome<()> {
        self.check_pace(false, span)?;
        self.iterations += rounds;
        if self.iterations <= limits::ITERATIONS {
            return Ok(());
        }
        let summary = format!("the expression takes more than the limit of {} rounds of work", limits::ITERATIONS);
        Err(Failure::exceeded(Exceeded(summary), span))
    }

    /// Runs `run` with errors quoting no value at all, if `sensitive`.
    fn discreetly<T>(&mut self, sensitive: bool, run: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.discreet;
        self.discreet |= sensitive;
        let outcome = run(self);
        self.discreet = before;
        outcome
    }

    /// A key or an index, as an error may quote it.
    fn show(&self, value: &Value) -> String {
        value.clone().sensitive_if(self.discreet).to_string()
    }

    fn all(&mut self, exprs: &[Expr]) -> Outcome<Vec<Value>> {
        let mut values = Vec::with_capacity(exprs.len());
        for expr in exprs {
            values.push(self.eval(expr)?);
        }
        Ok(values)
    }

    /// Evaluates `expr` to a value of a primitive type that is not null. `role` names it in errors.
    fn primitive(&mut self, expr: &Expr, ty: &Type, role: &str) -> Outcome {
        primitive(&self.eval(expr)?, ty, role, &expr.span)
    }

    fn reference(&self, reference: &Reference, span: &Span) -> Outcome {
        self.scope
            .resolve(reference)
            .map_err(|error| Failure::fatal(if error.span.is_none() { error.at(span) } else { error }))
    }

    fn bound(&self, name: &Str, span: &Span) -> Outcome {
        let binding = self.bindings.iter().rfind(|(bound, _)| bound == name);
        binding.map(|(_, value)| value.clone()).ok_or_else(|| Failure::fatal(invalid_name(name, span)))
    }

    fn template(&mut self, parts: &[Expr], span: &Span) -> Outcome {
        let mut pieces = Vec::with_capacity(parts.len());
        for part in parts {
            pieces.push(self.primitive(part, &Type::String, "an interpolated value")?);
        }
        concatenate(&pieces, span)
    }

    fn join(&mut self, each: &Expr) -> Outcome {
        let pieces = self.eval(each)?;
        let joined = pieces.elements().map_or(Ok(Value::Unknown(Type::String)), |all| concatenate(all, &each.span))?;
        Ok(joined.sensitive_if(pieces.is_sensitive()))
    }

    fn object(&mut self, entries: &[(Expr, Expr)]) -> Outcome {
        let (mut fields, mut known, mut sensitive) = (Fields::new(), true, false);
        for (key, value) in entries {
            let (key, value) = (self.primitive(key, &Type::String, "a key")?, self.eval(value)?);
            sensitive |= key.is_sensitive();
            match key.peel() {
                Value::String(key) => drop(fields.insert(key.clone(), value)),
                _ => known = false,
            }
        }
        Ok(if known { Value::Object(fields.into()) } else { Value::UNKNOWN }.sensitive_if(sensitive))
    }
}

fn primitive(value: &Value, ty: &Type, role: &str, span: &Span) -> Outcome {
    if value.is_null() {
        return Err(Failure::new(format!("{role} must be a {ty}, but is null"), span));
    }
    value.convert(ty).map_err(|_| Failure::new(format!("{role} must be a {ty}, but is {}", describe(value)), span))
}

/// "a list of string", "an object" or "null".
fn describe(value: &Value) -> String {
    match value.ty() {
        _ if value.is_null() => "null".to_owned(),
        Type::Object(_) => "an object".to_owned(),
        ty => format!("a {ty}"),
    }
}

/// Joins strings, any of which may be unknown or sensitive.
fn concatenate(pieces: &[Value], span: &Span) -> Outcome {
    let joined = match pieces.iter().map(Value::as_str).collect::<Option<Vec<_>>>() {
        Some(texts) => {
            limits::string(texts.iter().map(|text| text.len()).sum())
                .map_err(|limit| Failure::exceeded(limit, span))?;
            Value::String(normalize(&texts.concat()))
        }
        None => Value::Unknown(Type::String),
    };
    Ok(joined.sensitive_if(pieces.iter().any(Value::is_sensitive)))
}

fn too_deep(span: &Span) -> Failure {
    let summary = format!("evaluation goes deeper than the limit of {} levels", limits::EVALUATION_DEPTH);
    Failure::exceeded(Exceeded(summary), span)
}

/// The error for a name that is neither a reference nor a variable of a `for`.
pub(crate) fn invalid_name(name: &str, span: &Span) -> Diagnostic {
    match Reference::misuse(name) {
        Some(problem) => Diagnostic::error(problem).at(span),
        None if name.contains('.') => Diagnostic::error("this key could be a reference, or a name with dots in it")
            .hint("put a reference in parentheses, and a name in quotes")
            .at(span),
        None => Diagnostic::error("this name refers to nothing")
            .hint("put text in double quotes; a reference looks like `var.NAME`, `local.NAME` or `TYPE.NAME`")
            .at(span),
    }
}
