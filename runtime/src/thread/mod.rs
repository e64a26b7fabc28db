//! An engine as its running code sees it. It only joins the parts, each of which belongs to one layer.

mod collection;

use std::cell::RefCell;

use perigord_macros::Fields;

use crate::core::assumption::Assumption;
use crate::core::calls::Calls;
use crate::core::function::variable::Variable;
use crate::core::limits::Limiter;
use crate::core::root::Roots;
use crate::core::stack::Stacks;
use crate::core::statistics::Statistics;
use crate::heap::allocate::Allocator;
use crate::heap::collect::Heap;
use crate::host::Host;
use crate::instruments::observe::Observers;
use crate::language::Guest;
use crate::objects::shared::Objects;
use crate::options::Options;
use crate::system::requests::Requests;
use crate::tiers::CompilerFactory;
use crate::tiers::jit::Jit;

/// An engine, as the code that runs in it sees it. It is a constant in compiled code. Coroutines take turns on it.
#[derive(Fields)]
#[repr(C)]
pub struct Thread {
    // Compiled code reaches the first 128 bytes with short instructions.
    pub(crate) allocator: Allocator,
    pub(crate) requests: Requests,
    pub(crate) stacks: Stacks,
    pub(crate) calls: Calls,
    pub(crate) limiter: Limiter,
    pub(crate) roots: Roots,
    /// Until the guest makes a finalizer or a weak table, it cannot tell how much garbage there is.
    pub(crate) garbage_is_unobserved: Assumption,
    pub(crate) options: Options,
    pub(crate) statistics: RefCell<Statistics>,
    pub(crate) host: Host,
    pub(crate) objects: Objects,
    pub(crate) observers: Observers,
    pub(crate) jit: Jit,
    pub(crate) guest: Guest,
    /// It is dropped last.
    pub(crate) heap: Heap,
}

impl Thread {
    pub(crate) fn new(options: Options, compiler: Option<CompilerFactory>, keeps_locals: bool) -> Box<Thread> {
        let mut thread = Box::new(Thread {
            allocator: Allocator::default(),
            requests: Requests::new(),
            stacks: Stacks::default(),
            calls: Calls::default(),
            limiter: Limiter::default(),
            roots: Roots::default(),
            garbage_is_unobserved: Assumption::new("no finalizer or weak table exists"),
            statistics: RefCell::default(),
            host: Host::default(),
            objects: Objects::new(),
            observers: Observers::default(),
            jit: Jit::new(compiler.filter(|_| options.engine.compilation)),
            guest: Guest::default(),
            heap: Heap::new(keeps_locals, options.engine.stress_gc.is_some()),
            options,
        });
        thread.requests.connect();
        thread.start_observers();
        thread.collector().start();
        thread.objects.start(&thread);
        thread.calls.unset_variable.set(Some(Variable::unset(&thread)));
        thread
    }

    /// The options that the engine was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The counts so far.
    pub fn statistics(&self) -> Statistics {
        self.statistics.borrow().clone()
    }

    /// Writes `engine.StatisticsFile`, if that is set, has the observers finish and prints the reports that are due at
    /// exit. Dropping the engine does too; call this before exiting without.
    pub fn write_statistics(&self) -> std::io::Result<()> {
        self.finish_observers();
        self.report_at_exit();
        let Some(path) = &self.options.engine.statistics_file else { return Ok(()) };
        std::fs::write(path, self.statistics.borrow().to_json())
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.requests.disconnect();
        if let Err(error) = self.write_statistics() {
            tracing::error!(target: "engine", "cannot write the statistics: {error}");
        }
    }
}
