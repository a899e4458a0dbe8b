//! The table of functions. Each declares its parameters, and what all have in common is done here,
//! once: counting and converting the arguments, and handling null, unknown and sensitive ones.

mod charsets;
mod collections;
mod conversions;
mod crypto;
mod csv;
mod encodings;
mod files;
mod fileset;
mod format;
mod gzip;
mod maps;
mod network;
mod numbers;
mod patterns;
mod sets;
mod strings;
mod time;
mod yaml;

use std::collections::HashMap;
use std::mem::discriminant;
use std::sync::LazyLock;

use bulkhead_model::{Fields, Mismatch, Number, NumberError, Type, Value};

pub(crate) use self::files::Files;
use crate::Phase;
use crate::limits::{self, Exceeded};
use crate::source::normalize;

const FAMILIES: [&[Function]; 18] = [
    charsets::FUNCTIONS,
    collections::FUNCTIONS,
    conversions::FUNCTIONS,
    crypto::FUNCTIONS,
    csv::FUNCTIONS,
    encodings::FUNCTIONS,
    files::FUNCTIONS,
    fileset::FUNCTIONS,
    format::FUNCTIONS,
    gzip::FUNCTIONS,
    maps::FUNCTIONS,
    network::FUNCTIONS,
    numbers::FUNCTIONS,
    patterns::FUNCTIONS,
    sets::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
    yaml::FUNCTIONS,
];

/// Functions that Terraform has, and neither OpenTofu nor Bulkhead.
pub(crate) const UNSUPPORTED: &[&str] = &["convert"];

pub(crate) fn find(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> =
        LazyLock::new(|| FAMILIES.into_iter().flatten().map(|function| (function.name, function)).collect());
    BY_NAME.get(name).copied()
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FAMILIES.into_iter().flatten().map(|function| function.name)
}

/// The type of a parameter or of a result.
#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Bool,
    Num,
    Text,
    /// A list of strings.
    Texts,
    /// A list of bools.
    Bools,
    /// A list of any one type.
    List,
    /// A set of any one type.
    Set,
    /// Anything but null.
    Any,
    /// Anything at all: it may be null or unknown.
    Open,
}

impl Sort {
    fn ty(self) -> Type {
        match self {
            Self::Bool => Type::Bool,
            Self::Num => Type::Number,
            Self::Text => Type::String,
            Self::Texts => Type::list(Type::String),
            Self::Bools => Type::list(Type::Bool),
            Self::List => Type::list(Type::Dynamic),
            Self::Set => Type::set(Type::Dynamic),
            Self::Any | Self::Open => Type::Dynamic,
        }
    }
}

/// Which sensitive marks are taken off the arguments, and put on the result as a whole.
#[derive(Clone, Copy, PartialEq)]
enum Marks {
    /// All, however deep.
    All,
    /// Those on an argument as a whole. Marks inside it stay with their parts.
    Outer,
    /// Those on a whole argument that is not [`Sort::Open`]. The function sees to the rest.
    Own,
}

pub(crate) struct Function {
    name: &'static str,
    parameters: &'static [Sort],
    /// The fewest and the most arguments. The last parameter stands for any beyond it.
    arity: (usize, usize),
    /// The type of an unknown result.
    result: Sort,
    /// Whether it can work on arguments with unknown parts.
    partial: bool,
    /// Whether its result differs from call to call, and so is unknown until apply.
    impure: bool,
    marks: Marks,
    run: fn(&Args) -> Answer,
}

type Answer<T = Value> = Result<T, Fault>;

const fn function(name: &'static str, parameters: &'static [Sort], result: Sort, run: fn(&Args) -> Answer) -> Function {
    let arity = (parameters.len(), parameters.len());
    Function { name, parameters, arity, result, partial: false, impure: false, marks: Marks::All, run }
}

impl Function {
    const fn arity(self, fewest: usize, most: usize) -> Self {
        Self { arity: (fewest, most), ..self }
    }

    const fn at_least(self, fewest: usize) -> Self {
        self.arity(fewest, usize::MAX)
    }

    const fn partial(self) -> Self {
        Self { partial: true, ..self }
    }

    const fn impure(self) -> Self {
        Self { impure: true, ..self }
    }

    /// For a function that moves the parts of its arguments about without looking into them.
    const fn structural(self) -> Self {
        Self { partial: true, marks: Marks::Outer, ..self }
    }

    const fn own_marks(self) -> Self {
        Self { partial: true, marks: Marks::Own, ..self }
    }

    pub(crate) fn call(&self, arguments: &[Value], files: &Files, phase: Phase) -> Answer {
        self.check_arity(arguments.len())?;
        self.convert_and_run(arguments, files, phase).map_err(|fault| {
            if arguments.iter().any(Value::is_sensitive)
                || (self.marks == Marks::All && arguments.iter().any(Value::has_sensitive))
            {
                return Fault { quote: None, ..fault };
            }
            fault
        })
    }

    fn check_arity(&self, given: usize) -> Answer<()> {
        let expected = match self.arity {
            (fewest, most) if (fewest..=most).contains(&given) => return Ok(()),
            (fewest, usize::MAX) => format!("at least {fewest}"),
            (fewest, most) if fewest == most => format!("{fewest}"),
            (fewest, most) => format!("{fewest} to {most}"),
        };
        let noun = if matches!(self.arity, (1, 1 | usize::MAX)) { "argument" } else { "arguments" };
        Err(Fault::new(format!("it takes {expected} {noun}, but has {given}")))
    }

    fn convert_and_run(&self, arguments: &[Value], files: &Files, phase: Phase) -> Answer {
        let (mut values, mut sensitive, mut unknown) = (Vec::with_capacity(arguments.len()), false, false);
        let sorts = self.parameters.iter().chain(self.parameters.last().into_iter().cycle());
        for (index, (argument, &sort)) in arguments.iter().zip(sorts).enumerate() {
            if argument.is_null() && sort != Sort::Open {
                return Err(Fault::new("the argument must not be null").of(index));
            }
            let value = argument.convert(&sort.ty()).map_err(|mismatch| Fault::from(mismatch).of(index))?;
            unknown |= if self.partial { value.is_unknown() && sort != Sort::Open } else { !value.is_wholly_known() };
            let (marked, bare) = match self.marks {
                Marks::All => (value.has_sensitive(), value.without_sensitivity()),
                Marks::Outer => (value.is_sensitive(), value.peel().clone()),
                Marks::Own => (sort != Sort::Open && value.is_sensitive(), value),
            };
            sensitive |= marked;
            values.push(bare);
        }
        if unknown || (self.impure && !matches!(phase, Phase::Applying(_))) {
            return Ok(Value::Unknown(self.result.ty()).sensitive_if(sensitive));
        }
        let result = (self.run)(&Args { values: &values, files, phase })?;
        Ok(result.sensitive_if(sensitive))
    }
}

/// The arguments of a call, counted and converted to the sorts of their parameters.
struct Args<'a> {
    values: &'a [Value],
    files: &'a Files,
    phase: Phase,
}

impl Args<'_> {
    fn get(&self, index: usize) -> &Value {
        static ABSENT: Value = Value::NULL;
        self.values.get(index).unwrap_or(&ABSENT)
    }

    fn text(&self, index: usize) -> &str {
        self.get(index).as_str().unwrap_or_default()
    }

    fn number(&self, index: usize) -> Answer<&Number> {
        self.get(index).as_number().ok_or_else(|| self.wrong(index, "a number"))
    }

    fn whole(&self, index: usize) -> Answer<i64> {
        self.number(index)?.to_i64().ok_or_else(|| Fault::new("a whole number is required").of(index))
    }

    fn natural(&self, index: usize) -> Answer<usize> {
        self.whole(index)?.try_into().map_err(|_| Fault::new("the number must not be negative").of(index))
    }

    /// The elements of a list, set or tuple.
    fn elements(&self, index: usize) -> Answer<&[Value]> {
        self.get(index).elements().ok_or_else(|| self.wrong(index, "a list, set or tuple"))
    }

    /// The elements of a list or tuple.
    fn ordered(&self, index: usize) -> Answer<&[Value]> {
        match self.get(index).peel() {
            Value::List(_, values) | Value::Tuple(values) => Ok(values),
            _ => Err(self.wrong(index, "a list or tuple")),
        }
    }

    fn texts(&self, index: usize) -> Answer<Vec<&str>> {
        let texts = self.elements(index)?.iter().map(Value::as_str).collect::<Option<_>>();
        texts.ok_or_else(|| Fault::new("the list must not hold null").of(index))
    }

    fn fields(&self, index: usize) -> Answer<&Fields> {
        self.get(index).fields().ok_or_else(|| self.wrong(index, "a map or object"))
    }

    fn wrong(&self, index: usize, expected: &str) -> Fault {
        let found = if self.get(index).is_null() { "null".to_owned() } else { self.get(index).ty().to_string() };
        Fault::new(format!("{expected} is required, but have {found}")).of(index)
    }
}

/// Why a function has no result.
#[derive(Debug)]
pub(crate) struct Fault {
    /// What is wrong, in words that give away nothing of any argument.
    pub(crate) problem: String,
    /// Anything taken from the arguments. It is dropped if one of them is sensitive.
    pub(crate) quote: Option<String>,
    /// The position of the argument at fault.
    pub(crate) argument: Option<usize>,
    /// Whether it is a limit or a refusal, which `try` must not hide.
    pub(crate) fatal: bool,
}

impl Fault {
    fn new(problem: impl Into<String>) -> Self {
        Self { problem: problem.into(), quote: None, argument: None, fatal: false }
    }

    fn of(self, index: usize) -> Self {
        Self { argument: Some(index), ..self }
    }

    fn quoting(self, quote: impl std::fmt::Display) -> Self {
        let mut quote = quote.to_string();
        if quote.len() > 200 {
            quote.replace_range(quote.floor_char_boundary(200).., "…");
        }
        Self { quote: Some(quote), ..self }
    }
}

impl From<Exceeded> for Fault {
    fn from(Exceeded(problem): Exceeded) -> Self {
        Self { fatal: true, ..Self::new(problem) }
    }
}

impl From<Mismatch> for Fault {
    fn from(Mismatch { path, problem, .. }: Mismatch) -> Self {
        if path.steps().is_empty() { Self::new(problem) } else { Self::new(problem).quoting(format!("at `{path}`")) }
    }
}

impl From<NumberError> for Fault {
    fn from(error: NumberError) -> Self {
        Self::new(error.to_string())
    }
}

/// A string that a function made.
fn string(text: impl AsRef<str>) -> Answer {
    limits::string(text.as_ref().len())?;
    Ok(Value::String(normalize(text.as_ref())))
}

/// A list of the strings that a function made.
fn strings<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Answer {
    let values: Vec<Value> = texts.into_iter().take(limits::ELEMENTS + 1).map(string).collect::<Answer<_>>()?;
    limits::elements(values.len())?;
    Ok(Value::list(Type::String, values))
}

fn count(count: usize) -> Value {
    (count as i64).into()
}

/// The language's `==`: nothing is converted, and all nulls are equal. `None` is unknown.
pub(crate) fn equals(a: &Value, b: &Value) -> Option<bool> {
    if a.is_null() || b.is_null() {
        return (!a.is_unknown() && !b.is_unknown()).then(|| a.is_null() && b.is_null());
    }
    let types = [a.ty(), b.ty()];
    if a.is_wholly_known() && b.is_wholly_known() {
        return Some(types[0] == types[1] && a.same(b));
    }
    // Two unknown values of different types could both be null.
    let may_be_equal = may_agree(&types[0], &types[1]) || (a.is_unknown() && b.is_unknown());
    (!may_be_equal).then_some(false)
}

/// Whether two types could be one, once all that is open in them is settled.
fn may_agree(a: &Type, b: &Type) -> bool {
    let same_shape = match (a, b) {
        (Type::Dynamic, _) | (_, Type::Dynamic) => return true,
        (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
        (Type::Object(a), Type::Object(b)) => a.keys().eq(b.keys()),
        _ => discriminant(a) == discriminant(b),
    };
    same_shape && a.members().zip(b.members()).all(|(a, b)| may_agree(a, b))
}
