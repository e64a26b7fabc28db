//! What the `perigord` crate's embedding API stands on: what it asks of a language, which is [`Embedded`], and the host's
//! functions and objects as the runtime sees them. Nothing here is rooted.

pub(crate) mod bound;
pub(crate) mod embedded;
pub(crate) mod foreign;
pub(crate) mod function;
pub(crate) mod handles;
pub(crate) mod inlined;
pub(crate) mod lease;
pub(crate) mod members;
pub(crate) mod reflection;
pub(crate) mod stack_trace;
pub(crate) mod tasks;

use std::cell::{Cell, OnceCell};

use perigord_macros::{Fields, Trace};
use perigord_method::Reflect;

use crate::core::coroutine::Coroutine;
use crate::core::function::closure::Closure;
use crate::core::function::target::CallTarget;
use crate::core::hooks::Hosted;
use crate::core::limits::Stop;
use crate::core::nodes::unit::Nodes;
use crate::core::value::Value;
use crate::core::values::Thrown;
use crate::engine::Engine;
use crate::heap::pointer::Gc;
use crate::host::function::host_function_target;
use crate::host::handles::Handles;
use crate::host::members::accessors;
use crate::host::stack_trace::Traces;
use crate::host::tasks::call_value;
use crate::objects::object::rules::ObjectRules;
use crate::options::Options;
use crate::thread::Thread;
use crate::tiers::CompilerFactory;

pub use crate::objects::globals::Globals;
pub use embedded::{Embedded, Ended, Kind, Parsed, READ_ONLY, Script, Streams, Unloaded};
pub use foreign::{Foreign, ForeignClass, Member, Operator};
pub use function::is_host_function;
pub use reflection::{FunctionInfo, HookEvent, HookTriggers};
pub use stack_trace::{MAX_STACK_TRACE, StackFrame};

// For the `perigord` crate alone.
#[doc(hidden)]
pub use crate::core::limits::lender::Lender;
#[doc(hidden)]
pub use crate::core::limits::{Allowance, TIME_SLICE};
#[doc(hidden)]
pub use crate::host::foreign::ForeignData;
#[doc(hidden)]
pub use crate::host::function::{Callback, Failure, host_function};
#[doc(hidden)]
pub use crate::host::inlined::{InlinedCall, InlinedFunction, Scalar, inlined_function, inlined_method};
#[doc(hidden)]
pub use crate::host::lease::{Lease, Place, Plain, PlainField};
#[doc(hidden)]
pub use crate::host::tasks::{MAX_HOST_CALLS, Turn};
#[doc(hidden)]
pub use crate::system::panics::{completes, drop_quietly};
#[doc(hidden)]
pub use crate::system::process::{delay_forks, this_thread, was_left_behind};

/// The code that all the host's functions and classes share.
#[derive(Clone, Copy, Trace)]
struct Shared {
    host_function: Gc<CallTarget>,
    read_member: Gc<Closure>,
    write_member: Gc<Closure>,
    call_value: Gc<CallTarget>,
    call_bound: Gc<CallTarget>,
}

type Downcast = fn(&Thread) -> &dyn Embedded;

#[derive(Default, Fields, Trace)]
pub(crate) struct Host {
    #[untraced]
    pub(crate) handles: Handles,
    has_integers: Cell<bool>,
    #[untraced]
    language: Cell<Option<Downcast>>,
    shared: OnceCell<Shared>,
    #[untraced]
    traces: Traces,
    /// The coroutine whose future is being polled.
    task: Cell<Option<Gc<Coroutine>>>,
    is_preempted: Cell<bool>,
    /// Between a callback's return and its raising, where nothing collects.
    #[untraced]
    failure: Cell<Option<Failure>>,
}

impl Engine {
    #[doc(hidden)]
    pub fn embedding<L: Embedded + Reflect>(
        options: Options,
        compiler: Option<CompilerFactory>,
        streams: Streams,
    ) -> Engine {
        let engine = Engine::new(options, compiler, |thread| L::start(thread, streams));
        let (thread, embedding) = (engine.thread(), &engine.thread().host);
        embedding.language.set(Some(|thread| thread.language::<L>()));
        embedding.has_integers.set(thread.embedded().has_integers());
        if !embedding.has_integers.get() {
            // The host's integer keys arrive as floats.
            thread.set_object_rules(ObjectRules { float_key: Value::integer_if_exact, ..thread.objects.rules.get() });
        }
        engine
    }
}

impl Thread {
    /// Panics unless the engine came from [`Engine::embedding`].
    #[doc(hidden)]
    #[inline]
    pub fn embedded(&self) -> &dyn Embedded {
        self.host.language.get().expect("only an embedded engine has a host")(self)
    }

    fn shared_code(&self) -> Shared {
        *self.host.shared.get_or_init(|| {
            let nodes = Nodes::new(self, "[host]");
            let (read_member, write_member) = accessors(nodes);
            let call_value = nodes.native_target("call", 1, call_value);
            let call_bound = nodes.native_target("bound function", 1, bound::call_bound);
            Shared { host_function: host_function_target(nodes), read_member, write_member, call_value, call_bound }
        })
    }
}

impl Hosted for Thread {
    fn on_stop_thrown(&self) {
        self.record_stack_trace_of_stop();
        if let (Some(witness), Some(stop)) = (&self.options().stop_witness, self.stop_reason())
            && !matches!(stop, Stop::Cancelled | Stop::Interrupted)
        {
            witness.record(stop.to_string());
        }
    }

    fn on_stop_ended(&self) {
        self.forget_stack_trace_of_stop();
    }

    fn can_give_turn(&self) -> bool {
        self.can_wait()
    }

    fn holds_host_code(&self) -> bool {
        self.host.shared.get().is_some() || self.handles().has_owners()
    }

    fn give_executor_a_turn(&self) -> Result<(), Thrown> {
        if !self.can_wait() {
            return Ok(());
        }
        self.host.is_preempted.set(true);
        self.embedded().wait(self)
    }
}
