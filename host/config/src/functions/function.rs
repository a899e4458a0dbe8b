//! The declaration of a built-in function, and the handling of arguments that all functions share.
//!
//! A *sensitive mark* is the [`Value::Sensitive`] wrapper, which can be around a whole value or around any part of one.

use bulkhead_model::{Type, Value};

use super::{Args, FileAccess, FunctionError, FunctionResult};
use crate::phase::Phase;

/// The kind of value that a parameter takes, or that a function returns.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Bool,
    Number,
    String,
    StringList,
    BoolList,
    /// A list with elements of any one type.
    List,
    /// A set with elements of any one type.
    Set,
    /// A value of any type that is not null.
    Any,
    /// A value of any type, which may be null. This is the only kind of argument that can be null. If the function
    /// [allows unknown values](Function::allow_unknown), it is also the only kind that can be unknown as a whole.
    AnyOrNull,
}

impl Kind {
    fn ty(self) -> Type {
        match self {
            Self::Bool => Type::Bool,
            Self::Number => Type::Number,
            Self::String => Type::String,
            Self::StringList => Type::list(Type::String),
            Self::BoolList => Type::list(Type::Bool),
            Self::List => Type::list(Type::Dynamic),
            Self::Set => Type::set(Type::Dynamic),
            Self::Any | Self::AnyOrNull => Type::Dynamic,
        }
    }
}

/// The way in which sensitive marks get from a function's arguments to its result.
#[derive(Clone, Copy, PartialEq)]
enum Sensitivity {
    /// All marks are removed from the arguments, however deep, and any of them makes the whole result sensitive.
    Deep,
    /// A mark on an argument as a whole is removed, and makes the whole result sensitive. Marks inside an argument
    /// stay on their parts.
    Shallow,
    /// No mark is removed. A mark on an argument as a whole makes the whole result sensitive, unless the parameter is
    /// [`Kind::AnyOrNull`]. The function takes care of all other marks.
    Manual,
}

type Implementation = fn(&Args) -> FunctionResult;

pub(crate) struct Function {
    pub(super) name: &'static str,
    /// The kind of each argument. The last parameter also stands for any arguments beyond it.
    parameters: &'static [Kind],
    min_arguments: usize,
    max_arguments: usize,
    /// The kind of the result, which gives an unknown result its type.
    result: Kind,
    /// Whether the implementation can work on arguments that have unknown parts.
    allows_unknown: bool,
    /// Whether the result differs from call to call, and so is unknown until apply.
    is_impure: bool,
    sensitivity: Sensitivity,
    implementation: Implementation,
}

impl Function {
    /// Declares a function that takes exactly one argument for each parameter. Its implementation sees only known
    /// values without sensitive marks, unless the methods below say otherwise.
    pub(super) const fn new(
        name: &'static str,
        parameters: &'static [Kind],
        result: Kind,
        implementation: Implementation,
    ) -> Self {
        Self {
            name,
            parameters,
            min_arguments: parameters.len(),
            max_arguments: parameters.len(),
            result,
            allows_unknown: false,
            is_impure: false,
            sensitivity: Sensitivity::Deep,
            implementation,
        }
    }

    /// Sets the fewest and the most arguments that the function takes.
    pub(super) const fn arity(self, min_arguments: usize, max_arguments: usize) -> Self {
        Self { min_arguments, max_arguments, ..self }
    }

    /// Lets the function take any number of arguments from `min_arguments` up.
    pub(super) const fn variadic(self, min_arguments: usize) -> Self {
        self.arity(min_arguments, usize::MAX)
    }

    /// Lets the implementation see arguments that have unknown parts.
    pub(super) const fn allow_unknown(self) -> Self {
        Self { allows_unknown: true, ..self }
    }

    /// Declares that the result differs from call to call.
    pub(super) const fn impure(self) -> Self {
        Self { is_impure: true, ..self }
    }

    /// Declares that the function only rearranges the parts of its arguments, without looking into them. Those parts
    /// may be unknown, and they keep their own sensitive marks.
    pub(super) const fn structural(self) -> Self {
        Self { allows_unknown: true, sensitivity: Sensitivity::Shallow, ..self }
    }

    /// Lets the implementation see sensitive marks, and arguments that have unknown parts.
    pub(super) const fn allow_sensitive_and_unknown(self) -> Self {
        Self { allows_unknown: true, sensitivity: Sensitivity::Manual, ..self }
    }

    /// Returns whether the function only rearranges the parts of its arguments, without looking into them.
    pub(crate) fn is_structural(&self) -> bool {
        self.sensitivity == Sensitivity::Shallow
    }

    pub(crate) fn call(&self, arguments: &[Value], files: &FileAccess, phase: Phase) -> FunctionResult {
        self.check_argument_count(arguments.len())?;
        match self.convert_and_run(arguments, files, phase) {
            Err(error) if self.could_quote_secret(arguments) => Err(error.without_quote()),
            result => result,
        }
    }

    /// Returns whether the implementation may have seen a sensitive value without its mark.
    fn could_quote_secret(&self, arguments: &[Value]) -> bool {
        match self.sensitivity {
            Sensitivity::Deep => arguments.iter().any(Value::has_sensitive),
            Sensitivity::Shallow | Sensitivity::Manual => arguments.iter().any(Value::is_sensitive),
        }
    }

    fn check_argument_count(&self, count: usize) -> FunctionResult<()> {
        let Self { min_arguments: min, max_arguments: max, .. } = *self;
        if (min..=max).contains(&count) {
            return Ok(());
        }
        let expected = if max == usize::MAX {
            format!("at least {min}")
        } else if min == max {
            min.to_string()
        } else {
            format!("{min} to {max}")
        };
        let noun = if min == 1 && matches!(max, 1 | usize::MAX) { "argument" } else { "arguments" };
        Err(FunctionError::new(format!("it takes {expected} {noun}, but has {count}")))
    }

    fn convert_and_run(&self, arguments: &[Value], files: &FileAccess, phase: Phase) -> FunctionResult {
        let mut values = Vec::with_capacity(arguments.len());
        let mut is_result_sensitive = false;
        let mut is_result_unknown = self.is_impure && !matches!(phase, Phase::Applying(_));
        for (index, argument) in arguments.iter().enumerate() {
            let kind = self.parameters[index.min(self.parameters.len() - 1)];
            if argument.is_null() && kind != Kind::AnyOrNull {
                return Err(FunctionError::new("the argument must not be null").at_argument(index));
            }
            let value =
                argument.convert(&kind.ty()).map_err(|mismatch| FunctionError::from(mismatch).at_argument(index))?;
            is_result_unknown |= self.makes_result_unknown(&value, kind);
            is_result_sensitive |= self.makes_result_sensitive(&value, kind);
            values.push(self.remove_marks(value));
        }
        let result = if is_result_unknown {
            Value::Unknown(self.result.ty())
        } else {
            (self.implementation)(&Args { values: &values, files, phase })?
        };
        Ok(result.sensitive_if(is_result_sensitive))
    }

    fn makes_result_unknown(&self, argument: &Value, kind: Kind) -> bool {
        if self.allows_unknown { argument.is_unknown() && kind != Kind::AnyOrNull } else { !argument.is_wholly_known() }
    }

    fn makes_result_sensitive(&self, argument: &Value, kind: Kind) -> bool {
        match self.sensitivity {
            Sensitivity::Deep => argument.has_sensitive(),
            Sensitivity::Shallow => argument.is_sensitive(),
            Sensitivity::Manual => argument.is_sensitive() && kind != Kind::AnyOrNull,
        }
    }

    fn remove_marks(&self, argument: Value) -> Value {
        match self.sensitivity {
            Sensitivity::Deep => argument.without_sensitivity(),
            Sensitivity::Shallow => argument.peel().clone(),
            Sensitivity::Manual => argument,
        }
    }
}
