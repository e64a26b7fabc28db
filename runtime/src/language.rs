//! What every layer may ask of the engine's language.

use std::any::{Any, TypeId};
use std::cell::{Cell, OnceCell};

use perigord_macros::{Fields, partial};
use perigord_method::Reflect;
use perigord_method::raw::{self, stable};

use crate::core::coroutine::Coroutine;
use crate::core::function::target::CallTarget;
use crate::core::value::Value;
use crate::core::values::Thrown;
use crate::heap::pointer::Gc;
use crate::heap::trace::Trace;
use crate::instruments::instrument::Debuggable;
use crate::objects::object::Object;
use crate::objects::string::Str;
use crate::thread::Thread;

/// A language's state in one engine, and what the runtime asks of it. Whatever it traces is a root.
///
/// # Safety
/// The language keeps no reference to the heap or to a node where its engine's collector cannot see it: in a field that is
/// `#[untraced]`, a static, a Rust collection that no traced value owns, or another engine. It may do so between two
/// safepoints. A borrow of what an object owns outside the heap, such as the items of its `Vec`, is such a reference too.
///
/// Coroutines share native stacks. So while a coroutine is suspended, or has resumed another, nothing reads or writes its Rust
/// locals, unless they were made within [`Thread::on_large_stack`].
///
/// If it is embedded with `perigord`'s feature `send`, its state and objects also share nothing with the thread that made them.
///
/// These duties are not checked in full either:
///
/// - Each boundary declares all of its effects. Many omissions panic, but not the use of a bare `Cell` or `RefCell`, nor a
///   write under `allocates` to a young object that the boundary did not make.
/// - Each capture of a closure is initialized at most once, before it is read, before the next safepoint, and on the same side
///   of a boundary as `Closure::new`.
/// - The result of `tail_call` is returned unread, and nothing runs between that call and the end of the function.
/// - No function's tree is so deep that it overflows 8 MiB of native stack. The parser must limit nesting.
/// - One engine sees the `value_kinds!` of only one crate.
pub unsafe trait Language: Trace + Any {
    /// True promises more: that no reference is kept across a safepoint in a Rust local alone. The collector then ignores
    /// native stacks, so that no stale word on one keeps an object alive, and what is freed is the same in every run.
    fn holds_every_local() -> bool
    where
        Self: Sized,
    {
        false
    }

    /// Raises the error for calls nested beyond [`MAX_CALL_DEPTH`](crate::MAX_CALL_DEPTH). There is room to run guest
    /// code; `nested` is true if that code overflows too, and then there is not.
    fn stack_overflow(&self, thread: &Thread, nested: bool) -> Thrown;

    /// Raises the error for a call with a number of arguments that is outside the target's [arity](crate::Signature::arity).
    fn wrong_arity(&self, thread: &Thread, target: &CallTarget, arguments: usize) -> Thrown {
        thread.throw(Value::str(Str::new(thread, format!("{} cannot take {arguments} arguments", target.name()))))
    }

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

    /// Otherwise objects that die together are finalized in the order of their registration.
    fn finalizes_newest_first(&self) -> bool {
        false
    }

    /// What the language calls a class, for the text of a [`ClassProfile`](crate::ClassProfile).
    fn class_name(&self, _thread: &Thread, _class: Gc<Object>) -> Option<String> {
        None
    }

    /// Gives fresh nodes to the copy of a function whose callers pollute its caches, with
    /// [`CallTarget::replace_body`]. The copy has the original's unit and data, and its nodes
    /// must use the same slots and sites. It may not make a function or run guest code. False leaves the function whole.
    fn rebuild(&self, _thread: &Thread, _copy: Gc<CallTarget>) -> bool {
        false
    }

    /// What a debugger needs to show variables and run expressions. Without it, one can only stop and step.
    fn debuggable(&self) -> Option<&dyn Debuggable> {
        None
    }

    /// The source line of a [site](crate::Frame::at), for traces.
    fn line(&self, _target: &CallTarget, site: u32) -> u32 {
        site
    }
}

#[derive(Default, Fields)]
pub(crate) struct Guest {
    address: Cell<usize>,
    type_id: Cell<Option<TypeId>>,
    pub(crate) state: OnceCell<Box<dyn Language>>,
}

impl Guest {
    pub(crate) fn set<L: Language>(&self, language: L) {
        let language = Box::new(language);
        self.address.set(std::ptr::from_ref::<L>(&language) as usize);
        self.type_id.set(Some(TypeId::of::<L>()));
        let _ = self.state.set(language);
    }
}

#[partial]
impl Thread {
    /// The state of the engine's language, which is a constant in compiled code. Panics if `L` is not its type.
    #[inline(always)]
    pub fn language<L: Language + Reflect>(&self) -> &L {
        self.check_language::<L>();
        // SAFETY: the type was checked.
        unsafe { raw::reference::<L>(stable(&self.guest.address)) }
    }

    #[boundary(pure)]
    #[inline(always)]
    fn check_language<L: Language + Reflect>(&self) {
        assert!(self.guest.type_id.get() == Some(TypeId::of::<L>()), "the engine runs another language");
    }
}

impl Thread {
    /// Whether `L` is the engine's language.
    pub fn runs<L: Language>(&self) -> bool {
        self.guest.type_id.get() == Some(TypeId::of::<L>())
    }

    pub(crate) fn has_language(&self) -> bool {
        self.guest.state.get().is_some()
    }

    pub(crate) fn any_language(&self) -> &dyn Language {
        &**self.guest.state.get().expect("no guest code runs before the language exists")
    }
}
