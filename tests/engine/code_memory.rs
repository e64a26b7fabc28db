//! Code memory is given back, stays flat while code comes and goes, and is not needed for a right answer.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use perigord::lox::Lox;
use perigord::runtime::source::Source;
use perigord::runtime::tiers::CompilerFactory;
use perigord_graph::abi::{Backend, CodeSpace, Emitter, Hooks, Stubs, ThreadLayout};

use crate::tiny::{EAGER, options};

#[derive(Default)]
struct Ledger {
    spaces: usize,
    /// The size of each piece of code, by address.
    installed: HashMap<usize, usize>,
    peak: usize,
    total: usize,
    /// Pieces beyond this many are refused.
    most_pieces: Option<usize>,
}

thread_local! {
    static LEDGER: RefCell<Ledger> = RefCell::default();
}

/// The machine's own code space, with all that it does in the ledger.
struct Audited(Box<dyn CodeSpace>);

fn audited(layout: ThreadLayout, hooks: Hooks, stress: bool) -> io::Result<Box<dyn CodeSpace>> {
    LEDGER.with_borrow_mut(|ledger| ledger.spaces += 1);
    Ok(Box::new(Audited((perigord::compiler().unwrap().backend)(layout, hooks, stress)?)))
}

impl CodeSpace for Audited {
    fn stubs(&self) -> Stubs {
        self.0.stubs()
    }

    fn emitter(&self) -> Arc<dyn Emitter> {
        self.0.emitter()
    }

    fn install(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LEDGER.with_borrow_mut(|ledger| {
            if ledger.most_pieces == Some(ledger.installed.len()) {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            let address = self.0.install(bytes)?;
            ledger.installed.insert(address, bytes.len());
            ledger.peak = ledger.peak.max(ledger.installed.values().sum());
            ledger.total += bytes.len();
            Ok(address)
        })
    }

    fn patch(&mut self, address: usize, patches: &[(u32, Box<[u8]>)]) -> io::Result<()> {
        self.0.patch(address, patches)
    }

    fn release(&mut self, address: usize) {
        LEDGER.with_borrow_mut(|ledger| ledger.installed.remove(&address)).expect("code is released once");
        self.0.release(address);
    }
}

impl Drop for Audited {
    fn drop(&mut self) {
        LEDGER.with_borrow_mut(|ledger| ledger.spaces -= 1);
    }
}

fn lox(words: &str, backend: Backend) -> Lox {
    Lox::new(options(words), perigord::compiler().map(|factory| CompilerFactory { backend, ..factory }), io::sink())
}

/// Makes two functions hot, replacing any earlier ones, and fails if their answer is wrong.
fn run_program(lox: &mut Lox) {
    let program = "fun twice(n) { return n + n; }
        fun sum(n) { var sum = 0; for (var i = 1; i <= n; i = i + 1) sum = sum + twice(i); return sum; }
        for (var i = 0; i < 5; i = i + 1) if (sum(10) != 110) nil();";
    lox.run(&Source::new("test", program)).unwrap();
}

#[test]
fn dropping_an_engine_drops_its_code_space() {
    for background in [false, true] {
        let mut lox = lox(&format!("{EAGER} --engine.BackgroundCompilation={background}"), audited);
        run_program(&mut lox);
        assert_eq!(LEDGER.with_borrow(|ledger| ledger.spaces), 1);
        drop(lox);
        assert_eq!(LEDGER.with_borrow(|ledger| ledger.spaces), 0);
    }
}

#[test]
fn the_interpreter_runs_where_executable_memory_is_refused() {
    let mut lox = lox(EAGER, |_, _, _| Err(io::ErrorKind::PermissionDenied.into()));
    run_program(&mut lox);
    assert_eq!(lox.engine().statistics().compilations, 0);
}

#[test]
fn code_that_finds_no_room_is_a_bailout() {
    for most_pieces in [0, 1] {
        LEDGER.set(Ledger { most_pieces: Some(most_pieces), ..Ledger::default() });
        let mut lox = lox(EAGER, audited);
        run_program(&mut lox);
        let statistics = lox.engine().statistics();
        assert!(statistics.bailouts > 0 && statistics.failures == 0, "{statistics:?}");
    }
}

/// The program allocates too little to call for a full collection.
#[test]
fn code_that_keeps_being_made_and_dropped_stays_flat() {
    let mut lox = lox(EAGER, audited);
    // It goes on until twice as much has been made as was ever held.
    while LEDGER.with_borrow(|ledger| ledger.total <= 2 * ledger.peak) {
        run_program(&mut lox);
        let peak = LEDGER.with_borrow(|ledger| ledger.peak);
        assert!((1..4 << 20).contains(&peak), "{peak} bytes were held at once");
    }
}
