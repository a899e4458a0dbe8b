//! Versions, and Terraform's constraints on them, such as `>= 1.2, < 2` or `~> 1.2.0`.

use std::fmt;

pub use semver::Version;
use serde::Deserialize;

/// Parses a version as Terraform does, which allows a `v` before it and fewer than three numbers.
pub fn parse_version(text: &str) -> Option<Version> {
    let (version, _) = parse_counting_numbers(text)?;
    Some(version)
}

/// Parses the tag of a release, such as `1.2.3` or `v1.2.3-beta`. A tag such as `1.2` or `latest` is meant to move, so
/// it names no version.
pub fn parse_release_tag(tag: &str) -> Option<Version> {
    Version::parse(tag.strip_prefix('v').unwrap_or(tag)).ok()
}

/// Returns the version in `text`, and how many numbers it was written with.
fn parse_counting_numbers(text: &str) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let number_count = numbers.split('.').count();
    let padding = ".0".repeat(3_usize.checked_sub(number_count)?);
    let version = Version::parse(&format!("{numbers}{padding}{suffix}")).ok()?;
    Some((version, number_count))
}

/// A list of conditions that a version must all meet. The default has none.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Constraint {
    clauses: Vec<Clause>,
}

/// One condition, such as `>= 1.2`.
#[derive(Debug, Clone)]
struct Clause {
    text: String,
    operator: Operator,
    bound: Version,
    /// The number of numbers that the bound was written with, which decides what `~>` lets grow.
    number_count: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
    Pessimistic,
}

impl Constraint {
    /// Parses a list of conditions with commas between them.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        match text.split(',').map(Clause::parse).collect() {
            Some(clauses) => Ok(Self { clauses }),
            None => Err(format!("{text:?} is not a version constraint, such as \"~> 1.2\" or \">= 1.2, < 2\"")),
        }
    }

    /// Adds the conditions of `other` to this constraint.
    pub fn add(&mut self, other: &Self) {
        for clause in &other.clauses {
            if !self.clauses.iter().any(|own| own.text == clause.text) {
                self.clauses.push(clause.clone());
            }
        }
    }

    /// Returns whether the constraint has no condition.
    pub fn is_empty(&self) -> bool {
        self.clauses.is_empty()
    }

    /// Returns whether `version` meets every condition.
    pub fn allows(&self, version: &Version) -> bool {
        self.clauses.iter().all(|clause| clause.allows(version))
    }

    /// Returns the newest of `versions` that is allowed. A pre-release is chosen only if a condition names it exactly.
    pub fn newest<'a>(&self, versions: impl IntoIterator<Item = &'a Version>) -> Option<&'a Version> {
        let is_exact = self.clauses.iter().any(|clause| clause.operator == Operator::Equal);
        versions.into_iter().filter(|version| self.allows(version) && (is_exact || version.pre.is_empty())).max()
    }
}

impl TryFrom<String> for Constraint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text)
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<&str> = self.clauses.iter().map(|clause| clause.text.as_str()).collect();
        f.write_str(&texts.join(", "))
    }
}

impl Clause {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (operator, bound) = text.split_at(text.find(|character: char| character.is_ascii_alphanumeric())?);
        let operator = match operator.trim() {
            "" | "=" => Operator::Equal,
            "!=" => Operator::NotEqual,
            ">" => Operator::Greater,
            ">=" => Operator::GreaterOrEqual,
            "<" => Operator::Less,
            "<=" => Operator::LessOrEqual,
            "~>" => Operator::Pessimistic,
            _ => return None,
        };
        let (bound, number_count) = parse_counting_numbers(bound)?;
        Some(Self { text: text.to_owned(), operator, bound, number_count })
    }

    fn allows(&self, version: &Version) -> bool {
        let order = version.cmp_precedence(&self.bound);
        match self.operator {
            Operator::Equal => order.is_eq(),
            Operator::NotEqual => order.is_ne(),
            Operator::Greater => order.is_gt(),
            Operator::GreaterOrEqual => order.is_ge(),
            // Whoever writes `< 2` does not mean 2.0.0-rc.1.
            Operator::Less if self.bound.pre.is_empty() => {
                Version::new(version.major, version.minor, version.patch) < self.bound
            }
            Operator::Less => order.is_lt(),
            Operator::LessOrEqual => order.is_le(),
            Operator::Pessimistic => {
                // Only the last number of the bound may grow, and never the major version.
                let may_minor_grow = self.number_count < 3;
                order.is_ge()
                    && version.major == self.bound.major
                    && (may_minor_grow || version.minor == self.bound.minor)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_held_to_their_constraints() {
        let version = Version::new(1, 4, 2);
        for text in ["1.4.2", "= v1.4.2", ">= 1.2, < 2", "~> 1", "~> 1.2", "~>1.4.0", "!= 1.4.1", "> 1.4.2-rc.1", ""] {
            assert!(Constraint::parse(text).unwrap().allows(&version), "{text}");
        }
        for text in ["1.4", "~> 1.3.0", "~> 1.5", "~> 0", "> 1.4.2", ">= 1, < 1.4"] {
            assert!(!Constraint::parse(text).unwrap().allows(&version), "{text}");
        }
        for text in ["latest", "^1.2", "1.2.3.4", ">= 1,", "=> 1", "1.x"] {
            assert!(Constraint::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn the_newest_version_is_a_pre_release_only_on_request() {
        let versions = ["1.9.0", "1.10.0", "2.0.0-rc.1"].map(|text| parse_version(text).unwrap());
        let newest = |text| Constraint::parse(text).unwrap().newest(&versions).map(Version::to_string);
        assert_eq!(newest("").unwrap(), "1.10.0");
        assert_eq!(newest("< 1.10").unwrap(), "1.9.0");
        assert_eq!(newest("2.0.0-rc.1").unwrap(), "2.0.0-rc.1");
        assert_eq!(newest("> 1.10"), None);
        assert_eq!(newest("2.0.0-rc.1, < 2"), None);
    }
}
