//! Checks a configuration against its schema. Whatever is still unknown passes for now.

use regex::RegexBuilder;
use serde::de::IgnoredAny;

use super::block::{Attribute, Block, Equivalence, Presence, Rules};
use crate::{Diagnostic, Diagnostics, Number, Path, Step, Str, Value};

impl Block {
    /// Everything that is wrong with `config`, each with the path of its attribute.
    pub fn validate(&self, config: &Value) -> Diagnostics {
        let mut found = Diagnostics::default();
        self.validate_at(config, &Path::default(), &mut found);
        found
    }

    fn validate_at(&self, config: &Value, path: &Path, found: &mut Diagnostics) {
        if config.fields().is_none() {
            return;
        }
        for (name, attribute) in self.attributes() {
            let value = config.field(name);
            if !attribute.is_absent(value) || attribute.presence == Presence::Required {
                attribute.validate(name, value, &path.join(Step::Attribute(name.clone())), found);
            }
        }
        let exact = self.exactly_one_of.iter().map(|group| (group, true));
        for (group, needs_one) in exact.chain(self.at_most_one_of.iter().map(|group| (group, false))) {
            let present = |name: &&Str| !self.attributes()[*name].is_absent(config.field(name));
            let set: Vec<&Str> = group.iter().filter(present).filter(|name| !config.field(name).is_unknown()).collect();
            if let [first, second, ..] = set[..] {
                let error = Diagnostic::error(format!("`{first}` and `{second}` cannot both be set"));
                found.push(error.path(path.join(Step::Attribute(second.clone()))));
            } else if needs_one && !group.iter().any(|name| present(&name)) {
                let error = Diagnostic::error(format!("one of `{}` must be set", group.join("`, `")));
                found.push(error.path(path.clone()));
            }
        }
    }
}

impl Attribute {
    fn validate(&self, name: &str, value: &Value, path: &Path, found: &mut Diagnostics) {
        let problem = match self.presence {
            Presence::Required if self.is_absent(value) => Some("is required".to_owned()),
            Presence::Computed => Some("is set by the provider and cannot be configured".to_owned()),
            Presence::Unsupported => Some("is not supported by this provider".to_owned()),
            _ => self.rules.broken_by(value).or_else(|| self.malformed(value)),
        };
        if let Some(problem) = problem {
            return found.push(Diagnostic::error(format!("`{name}` {problem}")).path(path.clone()));
        }
        if let Some(advice) = &self.deprecated {
            found.push(Diagnostic::warning(format!("`{name}` is deprecated")).hint(advice).path(path.clone()));
        }
        for (element, (step, child)) in self.rules.elements.iter().cycle().zip(value.children()) {
            // The keys of a sensitive map are sensitive too.
            let path = if value.is_sensitive() { path.clone() } else { path.join(step) };
            match element.presence {
                Presence::Required if child.is_null() => {
                    found.push(Diagnostic::error(format!("`{name}` cannot hold null")).path(path));
                }
                _ if child.is_null() => {}
                _ => element.validate(name, child, &path, found),
            }
        }
        let Some(nested) = &self.nested else { return };
        for (step, object) in nested.objects(value) {
            nested.block.validate_at(object, &step.map_or_else(|| path.clone(), |step| path.join(step)), found);
        }
    }

    fn malformed(&self, value: &Value) -> Option<String> {
        if self.equivalence != Some(Equivalence::Json) {
            return None;
        }
        let texts = strings_in(value).into_iter().filter(|text| !text.is_empty());
        let error = texts.filter_map(|text| serde_json::from_str::<IgnoredAny>(text).err()).next()?;
        Some(format!("is not valid JSON: {error}"))
    }
}

/// A string itself, or the strings that a collection holds.
fn strings_in(value: &Value) -> Vec<&str> {
    match value.as_str() {
        Some(text) => vec![text],
        None => value.children().flat_map(|(_, element)| strings_in(element)).collect(),
    }
}

impl Rules {
    fn broken_by(&self, value: &Value) -> Option<String> {
        if !self.one_of.is_empty() && value.is_wholly_known() && !self.one_of.iter().any(|choice| choice.same(value)) {
            let choices: Vec<String> = self.one_of.iter().map(Value::to_string).collect();
            return Some(format!("must be one of {}", choices.join(", ")));
        }
        if let Some(pattern) = &self.pattern {
            let compile = || RegexBuilder::new(&pattern.text).size_limit(1 << 20).build().ok();
            match pattern.regex.get_or_init(compile) {
                Some(regex) if strings_in(value).iter().all(|text| regex.is_match(text)) => {}
                Some(_) => return Some(format!("must match the pattern {}", pattern.text)),
                None => return Some(format!("cannot be checked: the provider's pattern {} is invalid", pattern.text)),
            }
        }
        let count = |count: usize| Number::from(count as i64);
        let (size, verb, unit) = match value.peel() {
            Value::Number(number) if self.integer && !number.is_whole() => {
                return Some("must be a whole number".into());
            }
            Value::Number(number) => (number.clone(), "be", ""),
            Value::String(text) => (count(text.chars().count()), "have", " characters"),
            Value::Set(..) if !value.is_wholly_known() => return None,
            Value::List(..) | Value::Set(..) | Value::Map(..) => (count(value.children().count()), "have", " items"),
            _ => return None,
        };
        match (&self.min, &self.max) {
            (Some(min), _) if size < *min => Some(format!("must {verb} at least {min}{unit}")),
            (_, Some(max)) if size > *max => Some(format!("must {verb} at most {max}{unit}")),
            _ => None,
        }
    }
}
