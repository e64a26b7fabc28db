//! Runs seeds in a row on several threads, and turns each difference into a small file.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crate::batch::{self, Batch, Place, Plan};
use crate::coverage::Coverage;
use crate::modes::{Kind, Mode};
use crate::process::{Commands, Outcome, Runner};
use crate::shrink::shrink;

/// The programs between two lines of progress.
const PROGRESS_INTERVAL: u64 = 1000;
/// The values of a stress option with which the shrinker tries each candidate.
const STRESS_RETRIES: u32 = 4;

pub struct Campaign {
    pub commands: Commands,
    pub seeds: Range<u64>,
    /// The batches of any other plan are skipped.
    pub only: Option<Plan>,
    pub time_limit: Option<Duration>,
    pub max_differences: u64,
    pub jobs: usize,
    pub findings: PathBuf,
}

#[derive(Default)]
pub struct Tally {
    /// The first seed that no thread has taken.
    pub next: u64,
    pub differences: u64,
    pub coverage: Coverage,
    has_failed: bool,
}

struct Finding {
    mode: Mode,
    difference: String,
    expected: Outcome,
}

impl Campaign {
    pub fn run(&self) -> io::Result<Tally> {
        let (tally, start) = (Mutex::new(Tally { next: self.seeds.start, ..Tally::default() }), Instant::now());
        let work = || self.work(&tally, start).inspect_err(|_| lock(&tally).has_failed = true);
        thread::scope(|scope| {
            let workers: Vec<_> = (0..self.jobs).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().map_err(|_| io::Error::other("a worker panicked"))?)
        })?;
        Ok(tally.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn work(&self, tally: &Mutex<Tally>, start: Instant) -> io::Result<()> {
        let runner = Runner::new(&self.commands)?;
        while let Some(seeds) = self.take(tally, start) {
            let place = batch::place(seeds.start);
            if self.only.is_some_and(|plan| plan != place.plan) {
                continue;
            }
            let batch = Batch::generate(seeds.clone());
            if let Some(finding) = examine(&runner, &batch, &place, tally)? {
                lock(tally).differences += 1;
                println!("seeds {seeds:?}, {}: {}", finding.mode.kind.name(), finding.difference);
                self.keep(&runner, batch, finding)?;
            }
            let tally = lock(tally);
            let done = tally.coverage.lua_programs + tally.coverage.lox_programs;
            if seeds.end % PROGRESS_INTERVAL == 0 {
                println!("{done} programs, {} differences, {} s", tally.differences, start.elapsed().as_secs());
            }
        }
        Ok(())
    }

    fn take(&self, tally: &Mutex<Tally>, start: Instant) -> Option<Range<u64>> {
        let mut tally = lock(tally);
        let is_late = self.time_limit.is_some_and(|limit| start.elapsed() >= limit);
        if is_late || tally.has_failed || tally.next >= self.seeds.end || tally.differences >= self.max_differences {
            return None;
        }
        let seeds = tally.next..batch::place(tally.next).seeds.end.min(self.seeds.end);
        tally.next = seeds.end;
        Some(seeds)
    }

    /// Shrinks a difference, and writes the source beside what the interpreter prints for it.
    fn keep(&self, runner: &Runner, batch: Batch, mut finding: Finding) -> io::Result<()> {
        let small = shrink(batch, |candidate| {
            Ok(recurrence(runner, candidate, &finding)?.map(|again| finding = again).is_some())
        })?;
        let (seed, language) = (small.programs[0].0, small.language);
        let path = self.findings.join(seed.to_string()).with_extension(language.extension());
        // Notes go last, since error messages hold line numbers.
        let notes = [finding.mode.kind.name(), &finding.mode.words().join(" "), &finding.difference];
        let notes: String = notes.map(|note| format!("{} {note}\n", language.comment())).concat();
        fs::create_dir_all(&self.findings)?;
        fs::write(&path, small.source().with_pause(finding.mode.pause) + &notes)?;
        fs::write(path.with_extension("out"), finding.expected.stdout.chars().map(|c| c as u8).collect::<Vec<_>>())?;
        println!("shrunk to {}: {}", path.display(), finding.difference);
        Ok(())
    }
}

fn lock(tally: &Mutex<Tally>) -> MutexGuard<'_, Tally> {
    tally.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a batch in each mode, up to the first that disagrees with the interpreter.
fn examine(runner: &Runner, batch: &Batch, place: &Place, tally: &Mutex<Tally>) -> io::Result<Option<Finding>> {
    let source = batch.source();
    let expected = runner.run(&source, &Mode::reference())?;
    lock(tally).coverage.add_batch(&source);
    if !ran_to_its_end(batch, &expected) {
        return Ok(Some(disorder(expected)));
    }
    for mode in Mode::all(place, runner.commands) {
        let outcome = runner.run(&source, &mode)?;
        lock(tally).coverage.add_run(&source, mode.kind, &outcome.trace);
        if let Some(difference) = outcome.difference(&expected, mode.kind) {
            return Ok(Some(Finding { mode, difference, expected }));
        }
    }
    Ok(None)
}

/// Every program starts by printing its seed, and only the last may end in an error.
fn ran_to_its_end(batch: &Batch, outcome: &Outcome) -> bool {
    let last = batch.programs.last().map_or(0, |program| program.0);
    outcome.is_orderly(batch.language) && outcome.stdout.lines().any(|line| line == format!("program {last}"))
}

fn disorder(expected: Outcome) -> Finding {
    let difference = format!("it stopped early with {}; {}", expected.status, expected.complaint());
    Finding { mode: Mode::reference(), difference, expected }
}

/// Whether a cut batch still fails in the mode of an earlier finding.
fn recurrence(runner: &Runner, batch: &Batch, earlier: &Finding) -> io::Result<Option<Finding>> {
    let source = batch.source();
    let expected = runner.run(&source, &Mode::reference())?;
    if earlier.mode.kind == Kind::Interpreter {
        // A cut can itself make a program stop, so the complaint has to stay, but for its line numbers.
        let gist = |outcome: &Outcome| (outcome.status, outcome.complaint().replace(|c: char| c.is_ascii_digit(), ""));
        let is_same = !ran_to_its_end(batch, &expected) && gist(&expected) == gist(&earlier.expected);
        return Ok(is_same.then(|| disorder(expected)));
    }
    if expected.is_orderly(batch.language) {
        for mode in earlier.mode.retries(STRESS_RETRIES) {
            if let Some(difference) = runner.run(&source, &mode)?.difference(&expected, mode.kind) {
                return Ok(Some(Finding { mode, difference, expected }));
            }
        }
    }
    Ok(None)
}
