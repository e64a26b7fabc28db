//! Counts as LCOV's tracefile, and as a table.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::Counts;
use crate::on_one_line;

/// How many things there are of a kind, and how many of them ran.
#[derive(Clone, Copy, Default)]
struct Tally {
    found: usize,
    hit: usize,
}

impl Tally {
    fn count(&mut self, runs: u64) -> u64 {
        *self = Tally { found: self.found + 1, hit: self.hit + usize::from(runs > 0) };
        runs
    }

    /// The share is rounded down, so that only everything is 100%.
    fn cell(self) -> String {
        let share = (1000 * self.hit).checked_div(self.found).map(|it| format!("{}.{}%", it / 10, it % 10));
        format!("{:>7} {:<13}", share.as_deref().unwrap_or("-"), format!("{}/{}", self.hit, self.found))
    }
}

/// The file's text, and the summary.
pub fn write(files: &BTreeMap<PathBuf, Counts>) -> (String, String) {
    let (mut text, mut total) = (String::new(), [Tally::default(); 3]);
    let mut summary = format!("Coverage:\n{:>7}{:>25}{:>20}{:>17}\n", "lines", "functions", "branches", "file");
    let mut row =
        |tallies: [Tally; 3], name: &str| _ = writeln!(summary, "{}{name}", tallies.map(Tally::cell).concat());
    let here = std::env::current_dir().and_then(dunce::canonicalize).unwrap_or_default();
    for (path, counts) in files {
        let _ = writeln!(text, "TN:\nSF:{}", on_one_line(&path.to_string_lossy()));
        let tallies = record(&mut text, counts);
        row(tallies, &on_one_line(&path.strip_prefix(&here).unwrap_or(path).to_string_lossy()));
        for (sum, tally) in total.iter_mut().zip(tallies) {
            *sum = Tally { found: sum.found + tally.found, hit: sum.hit + tally.hit };
        }
    }
    if files.len() != 1 {
        row(total, "total");
    }
    (text, summary)
}

fn record(text: &mut String, counts: &Counts) -> [Tally; 3] {
    let [mut lines, mut functions, mut branches] = [Tally::default(); 3];
    let names = unique_names(counts);
    for (span, name) in counts.functions.keys().zip(&names) {
        let _ = writeln!(text, "FN:{},{name}", span.line);
    }
    for ((_, counter), name) in counts.functions.values().zip(&names) {
        let _ = writeln!(text, "FNDA:{},{name}", functions.count(counter.get()));
    }
    let _ = writeln!(text, "FNF:{}\nFNH:{}", functions.found, functions.hit);
    let mut blocks = FxHashMap::<u32, u32>::default();
    for (span, outcomes) in &counts.conditions {
        let block = *blocks.entry(span.line).and_modify(|block| *block += 1).or_default();
        let runs = [&outcomes.held, &outcomes.failed].map(|counter| branches.count(counter.get()));
        for (branch, taken) in runs.iter().enumerate() {
            let taken = if runs == [0, 0] { "-".into() } else { taken.to_string() };
            let _ = writeln!(text, "BRDA:{},{block},{branch},{taken}", span.line);
        }
    }
    let _ = writeln!(text, "BRF:{}\nBRH:{}", branches.found, branches.hit);
    for (line, runs) in counts.lines() {
        let _ = writeln!(text, "DA:{line},{}", lines.count(runs));
    }
    let _ = writeln!(text, "LF:{}\nLH:{}\nend_of_record", lines.found, lines.hit);
    [lines, functions, branches]
}

/// The format knows a function by its name, which a comma would end.
fn unique_names(counts: &Counts) -> Vec<String> {
    let plain = |name: &str| if name.is_empty() { "?".into() } else { on_one_line(name).replace(',', " ") };
    let mut uses = FxHashMap::<String, usize>::default();
    counts.functions.values().for_each(|(name, _)| *uses.entry(plain(name)).or_default() += 1);
    let names = counts.functions.iter().map(|(span, (name, _))| match plain(name) {
        name if uses[&name] == 1 => name,
        name => format!("{name}@{}:{}", span.line, span.column),
    });
    names.collect()
}
