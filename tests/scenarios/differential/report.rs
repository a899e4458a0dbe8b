//! What either tool says of a plan and an apply, in terms that the two share.

use std::collections::BTreeMap;

use bulkhead_tests::Finished;

use super::state::Snapshot;

/// The words of either tool for each action.
const ACTIONS: [(&str, &[&str]); 7] = [
    ("forget", &["will leave the state", "will be removed from"]),
    ("create", &["will be created"]),
    ("read", &["will be read"]),
    ("update", &["will be updated"]),
    ("replace", &["must be replaced", "will be replaced"]),
    ("delete", &["will be destroyed"]),
    ("keep", &["stays as it is", "will be imported", "has moved to"]),
];

/// Their words for the start and the end of each kind of work.
const WORK: [(&str, [&str; 2], [&str; 2]); 3] = [
    ("create", ["creating...", "Creating..."], ["created in", "Creation complete"]),
    ("update", ["updating...", "Modifying..."], ["updated in", "Modifications complete"]),
    ("delete", ["destroying...", "Destroying..."], ["destroyed in", "Destruction complete"]),
];

#[derive(Default)]
pub(super) struct Report {
    /// A line for each change, sorted.
    pub(super) plan: Vec<String>,
    /// By instance and kind of work: the lines on which it first started and last ended.
    work: BTreeMap<(String, &'static str), (usize, Option<usize>)>,
}

impl Report {
    pub(super) fn of(finished: &Finished) -> Self {
        let mut report = Self::default();
        for (number, line) in finished.stdout.lines().chain(finished.stderr.lines()).enumerate() {
            match line.strip_prefix("  # ") {
                Some(heading) => report.read_heading(heading),
                None if line.starts_with("+/- resource") => report.add_note("created first"),
                None => report.read_progress(number, line),
            }
        }
        report.plan.sort();
        report
    }

    fn read_heading(&mut self, heading: &str) {
        let (addr, rest) = heading.split_once(' ').unwrap_or_default();
        let action = ACTIONS.iter().find(|(_, words)| words.iter().any(|words| rest.contains(words)));
        match (addr, action) {
            ("(moved", _) => self.add_note(heading.trim_matches(['(', ')'])),
            ("(the", _) if rest.starts_with("new object is created before") => self.add_note("created first"),
            (_, Some((action, _))) if !addr.starts_with('(') => match rest.strip_prefix("has moved to ") {
                Some(to) => self.plan.push(format!("{to}: {action}, moved from {addr}")),
                None => self.plan.push(format!("{addr}: {action}")),
            },
            _ => {}
        }
        if heading.contains("imported") {
            self.add_note("imported");
        }
        if heading.contains("(deposed object") {
            self.add_note("deposed");
        }
    }

    fn add_note(&mut self, note: &str) {
        let change = self.plan.last_mut().expect("a change before its note");
        if !change.ends_with(note) {
            *change += &format!(", {note}");
        }
    }

    fn read_progress(&mut self, number: usize, line: &str) {
        let Some((subject, news)) = line.split_once(": ") else { return };
        let addr = subject.split(' ').next().unwrap_or_default();
        for (work, starts, ends) in WORK {
            if starts.iter().any(|words| news.starts_with(words)) {
                self.work.entry((addr.to_owned(), work)).or_insert((number, None));
            } else if ends.iter().any(|words| news.starts_with(words)) {
                self.work.entry((addr.to_owned(), work)).or_default().1 = Some(number);
            }
        }
    }

    pub(super) fn has_work(&self) -> bool {
        !self.work.is_empty()
    }

    /// Work that only one did, and work on related instances that the `judge` did in turn and this did not.
    pub(super) fn departures_from(&self, judge: &Self, before: &Snapshot, after: &Snapshot) -> Vec<String> {
        if !self.work.keys().eq(judge.work.keys()) {
            return vec![format!("did {:?}, not {:?}", self.work.keys(), judge.work.keys())];
        }
        let needs = |a: &str, b: &str| before.needs(a, b) || after.needs(a, b);
        let pairs = judge.work.keys().flat_map(|first| judge.work.keys().map(move |second| (first, second)));
        let departs = |(first, second): &(&(String, &'static str), &(String, &'static str))| {
            let in_turn = |report: &Self| report.work[*first].1.is_some_and(|end| end < report.work[*second].0);
            // Where OpenTofu went against a dependency, it was on another instance, and the order was chance.
            let is_related = match (first.1, second.1) {
                ("delete", "delete") => needs(&first.0, &second.0),
                ("delete", _) | (_, "delete") => {
                    first.0 == second.0 || needs(&first.0, &second.0) || needs(&second.0, &first.0)
                }
                // A dependency that the configuration has dropped orders only deletes.
                _ => after.needs(&second.0, &first.0),
            };
            is_related && in_turn(judge) && !in_turn(self)
        };
        pairs.filter(departs).map(|(first, second)| format!("{second:?} did not wait for {first:?}")).collect()
    }
}
