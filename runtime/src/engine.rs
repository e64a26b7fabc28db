//! An engine: one heap, one language, and the code compiled for them.

use crate::core::statistics::Statistics;
use crate::language::Language;
use crate::options::Options;
use crate::thread::Thread;
use crate::tiers::CompilerFactory;

/// About what the compiler needs for each node of a graph. Under a limit on memory, graphs are smaller in proportion.
const COMPILER_BYTES_PER_NODE: usize = 1024;

/// What [`Engine::run`] can return: any type that is `Send`, which no reference to the heap is.
///
/// ```compile_fail,E0277
/// # use perigord_runtime::*;
/// let dangling = inspect::with_bare_engine(|thread| Value::str(Str::new(thread, "text")));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` may refer to the engine's heap, so it cannot leave `Engine::run`",
    note = "return a copy of what it refers to, such as a `String`, or keep it in a `Root` outside the closure"
)]
pub trait Detached {}

#[diagnostic::do_not_recommend]
impl<T: Send> Detached for T {}

/// Owns a [`Thread`]. Dropping it frees the heap and the code, without running finalizers.
pub struct Engine {
    /// None only while it is dropped.
    thread: Option<Box<Thread>>,
}

impl Engine {
    /// Without a compiler, or where it cannot start, everything is interpreted. `language` may allocate, but not run
    /// guest code.
    pub fn new<L: Language>(
        options: Options,
        compiler: Option<CompilerFactory>,
        language: impl FnOnce(&Thread) -> L,
    ) -> Engine {
        let mut options = options;
        if let Some(memory) = options.limits.memory {
            let size = &mut options.compiler.maximum_graal_graph_size;
            *size = (*size).min((memory / COMPILER_BYTES_PER_NODE).clamp(1, u32::MAX as usize) as u32);
        }
        let thread = Thread::new(options, compiler, !L::holds_every_local());
        thread.guest.set(language(&thread));
        thread.set_limits(thread.options.limits);
        Engine { thread: Some(thread) }
    }

    /// Runs `body` on the engine's own stack, where it may call guest code. The options' limits on time and steps hold for
    /// the whole of it.
    pub fn run<R: Detached>(&mut self, body: impl FnOnce(&Thread) -> R) -> R {
        let thread = self.thread();
        thread.enter(&mut thread.allowance(), || body(thread))
    }

    #[doc(hidden)]
    #[inline]
    pub fn thread(&self) -> &Thread {
        self.thread.as_ref().expect("the engine is alive")
    }

    /// The counts so far.
    pub fn statistics(&self) -> Statistics {
        self.thread().statistics()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if !std::thread::panicking() && self.thread().collector().has_holders() {
            self.run(|thread| {
                thread.collector().doom_all_holders();
                thread.collector().unwind_doomed();
            });
        }
        self.thread.take().into_iter().for_each(Thread::drop_on_own_stack);
    }
}
