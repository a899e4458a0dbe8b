//! Nested blocks, laid out as they are written rather than as the lists and maps that hold them.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_model::schema::{Nested, Nesting};
use bulkhead_model::{Fields, Step, Value};

use super::super::text::{name, quoted};
use super::{Place, Printer, Sign, forces_replacement};

/// One block before and after, and the step that leads to it if there can be several.
type Pair<'a> = (Option<Step>, Option<&'a Value>, Option<&'a Value>);

impl<'a> Place<'a> {
    /// The schema of the blocks under `key`, unless they are sensitive or unknown and have no parts to show.
    pub(super) fn blocks(&self, key: &str, sides: [Option<&Value>; 2]) -> Option<&'a Nested> {
        let nested = self.schema?.attributes().get(key)?.nested.as_ref().filter(|nested| nested.is_block)?;
        let is_opaque = |value: &Value| value.is_sensitive() || value.is_unknown();
        let has_opaque = |side: &Value| {
            is_opaque(side) || (nested.nesting != Nesting::Single && side.children().any(|(_, it)| is_opaque(it)))
        };
        (!sides.into_iter().flatten().any(has_opaque)).then_some(nested)
    }
}

impl Printer {
    /// Prints the blocks under `key` that change, and counts those that do not.
    pub(super) fn blocks(&mut self, place: &Place, key: &str, nested: &Nested, sides: [Option<&Value>; 2]) -> usize {
        let (all, none, mut unchanged) = (place.field(key, 0), Fields::new(), 0);
        for (step, before, after) in pairs(nested.nesting, sides) {
            let sign = match (before, after) {
                (Some(before), Some(after)) if before.same(after) => {
                    unchanged += 1;
                    continue;
                }
                (Some(_), Some(_)) => Sign::Update,
                (Some(_), None) => Sign::Remove,
                (None, _) => Sign::Add,
            };
            let replace = all.replace.iter().filter_map(|path| match (path.split_first(), &step) {
                (Some((own, rest)), Some(step)) => (own == step).then_some(rest),
                _ => Some(*path),
            });
            let one = Place { replace: replace.collect(), schema: Some(&nested.block), ..all.clone() };
            let label = if let Some(Step::Key(label)) = &step { format!(" {}", quoted(label)) } else { String::new() };
            let remark = forces_replacement(one.replace.iter().any(|path| path.is_empty()));
            self.line(one.depth, sign, &format!("{}{label} {{{remark}", name(key)));
            let [before, after] = [before, after].map(|block| block.and_then(Value::fields).unwrap_or(&none));
            self.fields(&one, before, after, true);
            self.line(one.depth, Sign::None, "}");
        }
        unchanged
    }
}

/// Blocks of a list go together by position, those of a map by label, and those of a set only if they are equal.
fn pairs(nesting: Nesting, sides: [Option<&Value>; 2]) -> Vec<Pair<'_>> {
    let [before, after] = sides.map(|side| side.into_iter().flat_map(Value::children).collect::<BTreeMap<_, _>>());
    match nesting {
        Nesting::Single => vec![(None, sides[0], sides[1])],
        Nesting::List | Nesting::Map => {
            let steps: BTreeSet<_> = before.keys().chain(after.keys()).collect();
            let pair = |step: &Step| (Some(step.clone()), before.get(step).copied(), after.get(step).copied());
            steps.into_iter().map(pair).collect()
        }
        Nesting::Set => {
            let [was, is] = [&before, &after].map(|side| side.values().copied().collect::<BTreeSet<_>>());
            let old = before.into_values().map(|block| (None, Some(block), is.get(block).copied()));
            let new = after.into_iter().filter(|(_, block)| !was.contains(block));
            old.chain(new.map(|(step, block)| (Some(step), None, Some(block)))).collect()
        }
    }
}
