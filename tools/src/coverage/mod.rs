//! Coverage: how often each statement, branch and function ran. The probes are compiled with the code that they count.

mod lcov;
mod probes;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use perigord_runtime::instrument::{self, Counter, Instrument, Place, Role, Span};
use perigord_runtime::observe::{Event, Observer};
use perigord_runtime::{CallTarget, Gc, Thread};

use self::probes::{Outcomes, Runs};

pub struct Coverage {
    /// With none, it only finds the lines that never ran, which costs compiled code nothing.
    path: Option<PathBuf>,
    files: RefCell<BTreeMap<PathBuf, Counts>>,
}

/// Those of one file, however often it is loaded.
#[derive(Default)]
struct Counts {
    statements: BTreeMap<Span, Counter>,
    conditions: BTreeMap<Span, Outcomes>,
    functions: BTreeMap<Span, (String, Counter)>,
}

impl Counts {
    /// A line has the count of the statement on it that ran most.
    fn lines(&self) -> BTreeMap<u32, u64> {
        let mut lines = BTreeMap::new();
        for (span, counter) in &self.statements {
            let most = lines.entry(span.line).or_default();
            *most = counter.get().max(*most);
        }
        lines
    }
}

impl Coverage {
    pub fn new(path: Option<PathBuf>) -> Coverage {
        Coverage { path, files: RefCell::default() }
    }

    pub fn never_ran(&self, file: &Path) -> Vec<u32> {
        let lines = self.files.borrow().get(file).map(Counts::lines).unwrap_or_default();
        lines.into_iter().filter_map(|(line, count)| (count == 0).then_some(line)).collect()
    }

    fn count(&self, counts: &mut Counts, function: &CallTarget, place: &Place<'_>) {
        let is_exact = self.path.is_some();
        for tag in place.tags() {
            if tag.role != Role::Function {
                place.attach(Runs::new(counts.statements.entry(tag.span).or_default(), is_exact));
            } else if is_exact {
                let new = || (function.name().to_owned(), Counter::default());
                place.attach(Runs::new(&counts.functions.entry(tag.span).or_insert_with(new).1, true));
            }
            if tag.role == Role::Condition && is_exact {
                place.attach(counts.conditions.entry(tag.span).or_default().clone());
            }
        }
    }
}

impl Instrument for Coverage {
    fn on_functions(&self, thread: &Thread, functions: &[Gc<CallTarget>]) {
        let mut files = self.files.borrow_mut();
        for &function in functions {
            let unit = function.unit();
            let Some(file) = unit.file() else { continue };
            let counts = files.entry(file.to_owned()).or_default();
            instrument::places(thread, function, |place| {
                if place.probe::<Runs>().is_none() {
                    self.count(counts, &function, place);
                }
            });
        }
    }
}

impl Observer for Coverage {
    fn observe(&self, _: &Thread, event: &Event<'_>) {
        if let (Event::Finished, Some(path)) = (event, &self.path) {
            let (records, summary) = lcov::write(&self.files.borrow());
            crate::save(path, &records);
            crate::print(&summary);
        }
    }

    fn instrument(&self) -> Option<&dyn Instrument> {
        Some(self)
    }
}
