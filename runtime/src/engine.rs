//! An engine: one heap, one language, and the code compiled for them.

use std::any::{Any, TypeId};
use std::mem::ManuallyDrop;

use crate::compiled::CompilerFactory;
use crate::options::Options;
use crate::{CallTarget, Coroutine, Gc, Str, Thread, Thrown, Trace, Value};

/// About what the compiler needs for each node of a graph. Under a limit on memory, graphs are smaller in proportion.
const COMPILER_BYTES_PER_NODE: usize = 1024;

/// A language's state in one engine, and what the runtime asks of it. Whatever it traces is a root, so its cells need
/// no barrier.
pub trait Language: Trace + Any {
    /// Raises the error for calls nested beyond [`MAX_CALL_DEPTH`](crate::MAX_CALL_DEPTH). There is room to run guest
    /// code; `nested` is true if that code overflows too, and then there is not.
    fn stack_overflow(&self, thread: &Thread, nested: bool) -> Thrown;

    /// Answers an [`Interrupter`](crate::Interrupter), at a safepoint.
    fn interrupted(&self, _thread: &Thread) -> Result<(), Thrown> {
        Ok(())
    }

    /// Raises the error for memory that the system has refused. There is room to run a handler.
    fn out_of_memory(&self, thread: &Thread) -> Thrown {
        thread.throw(Value::str(Str::new(thread, "not enough memory")))
    }

    /// Hears that a [`Stop`](crate::Stop) is being thrown, which its handlers must let pass.
    fn stopping(&self, _thread: &Thread) {}

    /// Unwinds a suspended coroutine that will never run again, under a stop. See [`Thread::holding_memory`].
    fn unwind(&self, thread: &Thread, coroutine: Gc<Coroutine>) {
        coroutine.resume_with_error(thread, thread.stopped());
    }

    /// Finalizes an unreachable object, which it must hold if it runs guest code. It deals with any error itself.
    fn finalize(&self, _thread: &Thread, _object: Value) {}

    /// What the language calls a class, for the text of a [`ClassProfile`](crate::ClassProfile).
    fn class_name(&self, _thread: &Thread, _class: crate::Gc<crate::Object>) -> Option<String> {
        None
    }

    /// Gives fresh nodes to the copy of a function whose callers pollute its caches, with
    /// [`CallTarget::replace_body`]. The copy has the original's unit and data, and its nodes
    /// must use the same slots and sites. It may not make a function or run guest code. False leaves the function whole.
    fn rebuild(&self, _thread: &Thread, _copy: crate::Gc<CallTarget>) -> bool {
        false
    }

    /// The source line of a [site](crate::Frame::at), for traces.
    fn line(&self, _target: &CallTarget, site: u32) -> u32 {
        site
    }
}

/// Owns a [`Thread`]. Dropping it frees the heap and the code, without running finalizers.
pub struct Engine {
    thread: ManuallyDrop<Box<Thread>>,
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
        let thread = Thread::new(options, compiler);
        let language = Box::new(language(&thread));
        thread.language_address.set(std::ptr::from_ref::<L>(&language) as usize);
        thread.language_type.set(Some(TypeId::of::<L>()));
        let _ = thread.language.set(language);
        thread.set_limits(thread.options.limits);
        Engine { thread: ManuallyDrop::new(thread) }
    }

    /// Runs `body` on the engine's own stack, where it may call guest code. The options' limits on time and steps hold for
    /// the whole of it.
    pub fn run<R>(&mut self, body: impl FnOnce(&Thread) -> R) -> R {
        let thread = self.thread();
        thread.enter(&mut thread.allowance(), || body(thread))
    }

    #[doc(hidden)]
    #[inline]
    pub fn thread(&self) -> &Thread {
        &self.thread
    }

    /// The counts so far.
    pub fn statistics(&self) -> crate::Statistics {
        self.thread.statistics()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if !std::thread::panicking() && self.thread.collector().has_coroutines_to_unwind() {
            self.run(|thread| thread.collector().unwind_all_coroutines());
        }
        // SAFETY: the thread is taken here and nowhere else.
        unsafe { ManuallyDrop::take(&mut self.thread) }.drop_on_own_stack();
    }
}
