//! Checks a configuration against its schema. An unknown value passes, since it may turn out to be valid.

use serde::de::IgnoredAny;

use super::{Attribute, Block, Equivalence, Presence, Rules};
use crate::{Diagnostic, Diagnostics, Number, Path, Step, Str, Value};

impl Block {
    /// Checks `config` against this schema, and returns every error and warning, each with the path of its attribute.
    pub fn validate(&self, config: &Value) -> Diagnostics {
        let mut diagnostics = Diagnostics::default();
        self.validate_at(config, &Path::default(), &mut diagnostics);
        diagnostics
    }

    /// Checks `config`, which is the object at `path`.
    fn validate_at(&self, config: &Value, path: &Path, diagnostics: &mut Diagnostics) {
        if config.fields().is_none() {
            return;
        }
        for (name, attribute) in self.attributes() {
            let value = config.field(name);
            if !attribute.is_absent(value) || attribute.presence == Presence::Required {
                attribute.validate(name, value, &path.join(Step::Attribute(name.clone())), diagnostics);
            }
        }
        for group in &self.exactly_one_of {
            if let Some(conflict) = self.find_conflict(group, config, path) {
                diagnostics.push(conflict);
            } else if !group.iter().any(|name| self.is_set(name, config)) {
                let error = Diagnostic::error(format!("one of `{}` must be set", group.join("`, `")));
                diagnostics.push(error.path(path.clone()));
            }
        }
        for group in &self.at_most_one_of {
            if let Some(conflict) = self.find_conflict(group, config, path) {
                diagnostics.push(conflict);
            }
        }
    }

    fn is_set(&self, name: &Str, config: &Value) -> bool {
        !self.attributes()[name].is_absent(config.field(name))
    }

    /// Returns an error if `config` sets two attributes of `group`. An attribute whose value is unknown does not count:
    /// it may yet be null.
    fn find_conflict(&self, group: &[Str], config: &Value, path: &Path) -> Option<Diagnostic> {
        let mut set_names = group.iter().filter(|name| self.is_set(name, config) && !config.field(name).is_unknown());
        let first = set_names.next()?;
        let second = set_names.next()?;
        let error = Diagnostic::error(format!("`{first}` and `{second}` cannot both be set"));
        Some(error.path(path.join(Step::Attribute(second.clone()))))
    }
}

impl Attribute {
    /// Checks `value`, which is at `path`. Messages call it `name`.
    fn validate(&self, name: &str, value: &Value, path: &Path, diagnostics: &mut Diagnostics) {
        if let Some(problem) = self.find_problem(value) {
            diagnostics.push(Diagnostic::error(format!("`{name}` {problem}")).path(path.clone()));
            return;
        }
        if let Some(advice) = &self.deprecated {
            diagnostics.push(Diagnostic::warning(format!("`{name}` is deprecated")).hint(advice).path(path.clone()));
        }
        if let Some(element) = &self.rules.elements {
            element.validate_elements(name, value, path, diagnostics);
        }
        if let Some(nested) = &self.nested {
            for (step, object) in nested.objects(value) {
                match step {
                    Some(step) => nested.block.validate_at(object, &path.join(step), diagnostics),
                    None => nested.block.validate_at(object, path, diagnostics),
                }
            }
        }
    }

    /// Checks each element of `collection` against `self`, which is the schema of one element.
    fn validate_elements(&self, name: &str, collection: &Value, path: &Path, diagnostics: &mut Diagnostics) {
        for (step, element) in collection.children() {
            // The keys of a sensitive map are sensitive too.
            let element_path = if collection.is_sensitive() { path.clone() } else { path.join(step) };
            if !element.is_null() {
                self.validate(name, element, &element_path, diagnostics);
            } else if self.presence == Presence::Required {
                diagnostics.push(Diagnostic::error(format!("`{name}` cannot hold null")).path(element_path));
            }
        }
    }

    /// Returns what is wrong with `value` as a whole, in words that follow the attribute's name in a message.
    fn find_problem(&self, value: &Value) -> Option<String> {
        match self.presence {
            Presence::Required if self.is_absent(value) => Some("is required".to_owned()),
            Presence::Computed => Some("is set by the provider and cannot be configured".to_owned()),
            Presence::Unsupported => Some("is not supported by this provider".to_owned()),
            _ => self.check_value(value).err(),
        }
    }

    fn check_value(&self, value: &Value) -> Result<(), String> {
        self.rules.check_one_of(value)?;
        self.rules.check_pattern(value)?;
        self.rules.check_size(value)?;
        if self.equivalence == Some(Equivalence::Json) {
            check_json_syntax(value)?;
        }
        Ok(())
    }
}

impl Rules {
    fn check_one_of(&self, value: &Value) -> Result<(), String> {
        if self.one_of.is_empty() || !value.is_wholly_known() || self.one_of.iter().any(|choice| choice.same(value)) {
            return Ok(());
        }
        let choices: Vec<String> = self.one_of.iter().map(Value::to_string).collect();
        Err(format!("must be one of {}", choices.join(", ")))
    }

    fn check_pattern(&self, value: &Value) -> Result<(), String> {
        let Some(pattern) = &self.pattern else { return Ok(()) };
        let Some(regex) = pattern.regex() else {
            return Err(format!("cannot be checked: the provider's pattern {} is invalid", pattern.text));
        };
        if strings_in(value).iter().all(|text| regex.is_match(text)) {
            return Ok(());
        }
        Err(format!("must match the pattern {}", pattern.text))
    }

    /// Checks the rules `integer`, `min` and `max`.
    fn check_size(&self, value: &Value) -> Result<(), String> {
        let from_count = |count: usize| Number::from(count as i64);
        let (size, verb, unit) = match value.peel() {
            Value::Number(number) if self.integer && !number.is_whole() => return Err("must be a whole number".into()),
            Value::Number(number) => (number.clone(), "be", ""),
            Value::String(text) => (from_count(text.chars().count()), "have", " characters"),
            // Unknown elements may turn out to be equal, so the size of the set is not known.
            Value::Set(..) if !value.is_wholly_known() => return Ok(()),
            Value::List(_, values) | Value::Set(_, values) => (from_count(values.len()), "have", " items"),
            Value::Map(_, entries) => (from_count(entries.len()), "have", " items"),
            _ => return Ok(()),
        };
        if let Some(min) = &self.min
            && size < *min
        {
            return Err(format!("must {verb} at least {min}{unit}"));
        }
        if let Some(max) = &self.max
            && size > *max
        {
            return Err(format!("must {verb} at most {max}{unit}"));
        }
        Ok(())
    }
}

/// Checks that each string in `value` is either empty or valid JSON.
fn check_json_syntax(value: &Value) -> Result<(), String> {
    for text in strings_in(value) {
        if !text.is_empty()
            && let Err(error) = serde_json::from_str::<IgnoredAny>(text)
        {
            return Err(format!("is not valid JSON: {error}"));
        }
    }
    Ok(())
}

/// Returns `value` itself if it is a string, and otherwise the strings inside it at any depth.
fn strings_in(value: &Value) -> Vec<&str> {
    match value.as_str() {
        Some(text) => vec![text],
        None => value.children().flat_map(|(_, child)| strings_in(child)).collect(),
    }
}
