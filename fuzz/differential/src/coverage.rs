//! A run that finds nothing means little unless its programs were compiled. This reads from the traces what was.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::batch::{Language, Source};
use crate::modes::Kind;

/// Two of the trace's reasons for discarding code. The second is what happens to a program that has ended.
const GUARD: &str = "a guess failed";
const GARBAGE: &str = "was collected";

#[derive(Default)]
pub struct Coverage {
    pub lua_programs: u64,
    pub lox_programs: u64,
    modes: BTreeMap<Kind, Counts>,
    operations: BTreeMap<String, u64>,
}

#[derive(Default)]
struct Counts {
    programs: u64,
    /// Programs that had code compiled, that failed a guard, and that broke an assumption of compiled code.
    compiled: u64,
    deoptimized: u64,
    invalidated: u64,
    compilations: u64,
    deoptimizations: u64,
    bailouts: u64,
}

impl Coverage {
    pub fn add_batch(&mut self, source: &Source) {
        *match source.language {
            Language::Lua => &mut self.lua_programs,
            Language::Lox => &mut self.lox_programs,
        } += source.starts.len() as u64;
    }

    pub fn add_run(&mut self, source: &Source, kind: Kind, trace: &str) {
        let programs = |event: &str, is_wanted: fn(&str) -> bool| {
            let lines = trace.lines().filter(|line| line.starts_with(event) && is_wanted(line));
            lines.filter_map(|line| program_of(source, line)).collect::<BTreeSet<_>>().len() as u64
        };
        let after = |label: &str| trace.lines().find_map(|line| line.strip_prefix(label));
        let total = |label| after(label).and_then(|count| count.parse().ok()).unwrap_or(0);
        let counts = self.modes.entry(kind).or_default();
        counts.programs += source.starts.len() as u64;
        counts.compiled += programs("engine: compiled ", |_| true);
        counts.deoptimized += programs("engine: discarded ", |line| line.contains(GUARD));
        counts.invalidated += programs("engine: discarded ", |line| !line.contains(GUARD) && !line.contains(GARBAGE));
        counts.compilations += total("  compilations: ");
        counts.deoptimizations += total("  deoptimizations: ");
        counts.bailouts += total("  bailouts: ");
        let operations = after("engine: graph operations emitted:").unwrap_or_default().split_whitespace();
        for (name, count) in operations.filter_map(|word| word.split_once('=')) {
            *self.operations.entry(name.to_owned()).or_default() += count.parse().unwrap_or(0);
        }
    }

    pub fn has_compiled(&self) -> bool {
        self.modes.values().any(|counts| counts.compiled > 0)
    }
}

/// The program in which the function of a traced event is written. Those of the prelude are in none.
fn program_of(source: &Source, event: &str) -> Option<usize> {
    let (_, place) = event.split_once(&format!("(case.{}:", source.language.extension()))?;
    let line: usize = place.split_once(')')?.0.parse().ok()?;
    source.starts.partition_point(|&start| start <= line).checked_sub(1)
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "mode            programs  compiled  deoptimized  invalidated  compilations  deoptimizations  bailouts"
        )?;
        for (kind, counts) in &self.modes {
            let share = |part| 100.0 * part as f64 / counts.programs as f64;
            let (name, compiled, deoptimized) = (kind.name(), share(counts.compiled), share(counts.deoptimized));
            let Counts { programs, compilations, deoptimizations, bailouts, .. } = counts;
            write!(
                f,
                "{name:<15}{programs:>9}{compiled:>9.1}%{deoptimized:>12.1}%{:>12.1}%",
                share(counts.invalidated)
            )?;
            writeln!(f, "{compilations:>14}{deoptimizations:>17}{bailouts:>10}")?;
        }
        if self.operations.is_empty() {
            return write!(f, "the command reported no graph operations");
        }
        let missed: Vec<_> = self.operations.iter().filter(|entry| *entry.1 == 0).map(|entry| &**entry.0).collect();
        write!(f, "graph operations never reached, {} of {}: {}", missed.len(), self.operations.len(), missed.join(" "))
    }
}
