//! Calls from C into Lua. The C code may be a function that Lua has called, or the host.

use perigord_lang_lua::extending::protect_outermost;
use perigord_lang_lua::semantics::{self, in_host, run_as};
use perigord_runtime::{Gc, MAX_STRING_LENGTH, Str, Thread, Thrown, Value};

use crate::calling::Leaving;
use crate::machine;
use crate::state::State;

pub type Outcome<T = ()> = Result<T, Leaving>;

impl State {
    /// The outermost frame of a function of the API that may not return. It must own nothing.
    #[inline(always)]
    pub(crate) fn attempt<T>(&self, body: impl FnOnce() -> Outcome<T>) -> T {
        body().unwrap_or_else(|leaving| self.leave(leaving))
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn leave(&self, leaving: Leaving) -> ! {
        let world = self.world();
        if world.landing.get() != 0 {
            world.leaving.set(Some(leaving));
            // SAFETY: the landing is that of the call that C is running in, and the Rust frames above C's own nothing.
            unsafe { machine::jump(world.landing.get()) };
        }
        self.stack.push(match leaving {
            Leaving::Raise(error) => error,
            other => self.thread().catch(self.throw(other)),
        });
        world.panic.get().unwrap_or(report_panic)(self);
        std::process::abort()
    }

    /// Runs `body` on the engine's stack. An error that ends the host's call comes back as one to raise.
    pub(crate) fn enter_engine<T>(&self, body: impl FnOnce(&Thread) -> Result<T, Thrown>) -> Outcome<T> {
        let (mut body, mut result) = (Some(body), None);
        self.enter_once(&mut |thread| {
            result = body.take().map(|body| body(thread)).transpose()?;
            Ok(())
        })?;
        Ok(result.expect("the body has run"))
    }

    fn enter_once(&self, body: &mut dyn FnMut(&Thread) -> Result<(), Thrown>) -> Outcome {
        let (thread, world) = (self.thread(), self.world());
        // Coroutines may call C, and stop in it, meanwhile.
        let landing = world.landing.get();
        let run = || {
            world.hooks.apply();
            body(thread)
        };
        let result = match thread.is_running() {
            true => thread.on_unknown_stack(run).map_err(Leaving::Thrown),
            false => thread.enter(&mut thread.allowance(), || protect_outermost(thread, run)).map_err(Leaving::Raise),
        };
        world.landing.set(landing);
        result
    }

    /// Runs `body` as this state's coroutine. It may yield if that is running, and could.
    pub(crate) fn enter(&self, body: impl FnOnce(&Thread) -> Result<(), Thrown>) -> Outcome {
        let mut body = Some(body);
        let run: &mut dyn FnMut(&Thread) -> _ = &mut |thread| body.take().map_or(Ok(()), |body| body(thread));
        self.enter_as_owner(run)
    }

    fn enter_as_owner(&self, body: &mut dyn FnMut(&Thread) -> Result<(), Thrown>) -> Outcome {
        if self.is_running() {
            return self.enter_once(body);
        }
        self.enter_once(&mut |thread| run_as(thread, self.coroutine, || body(thread)))
    }

    /// [`State::enter`] for an operation that cannot yield.
    #[inline(never)]
    pub(crate) fn operate<T>(&self, body: impl FnOnce(&Thread) -> Result<T, Thrown>) -> Outcome<T> {
        let mut result = None;
        self.enter(|thread| in_host(thread, || body(thread)).map(|value| result = Some(value)))?;
        Ok(result.expect("the body has run"))
    }

    /// The error that `raise` starts.
    #[cold]
    pub(crate) fn fail(&self, raise: impl FnOnce(&Thread) -> Thrown) -> Leaving {
        self.operate::<()>(|thread| Err(raise(thread))).expect_err("it only raises")
    }

    /// An error with no position.
    #[cold]
    pub(crate) fn error(&self, message: impl AsRef<[u8]>) -> Leaving {
        Leaving::Raise(semantics::string(self.thread(), message))
    }

    /// A safepoint, for the functions in which PUC Lua may collect. All values must be on the stack.
    #[inline(always)]
    pub(crate) fn poll(&self) -> Outcome {
        self.thread().watch_loan();
        if self.thread().wants_safepoint() { self.pause() } else { Ok(()) }
    }

    #[cold]
    #[inline(never)]
    fn pause(&self) -> Outcome {
        let outcome = self.enter_engine(Thread::safepoint_for_memory);
        // The memory has been had already, so its lack is no reason to end the host.
        if self.world().landing.get() == 0 { Ok(()) } else { outcome }
    }

    /// It may collect, if the room is not there at once.
    #[inline(always)]
    pub(crate) fn ensure_room(&self, bytes: usize) -> Outcome {
        if self.thread().has_room(bytes) { Ok(()) } else { self.make_room(bytes) }
    }

    #[cold]
    fn make_room(&self, bytes: usize) -> Outcome {
        self.enter_engine(|thread| {
            thread.safepoint_for_memory()?;
            if thread.has_room(bytes) { Ok(()) } else { Err(thread.out_of_memory()) }
        })
    }

    /// Pushes a new string, and polls.
    #[inline]
    pub(crate) fn push_bytes(&self, bytes: &[u8]) -> Outcome<Gc<Str>> {
        if bytes.len() > MAX_STRING_LENGTH {
            return Err(self.error(semantics::NO_MEMORY));
        }
        self.ensure_room(bytes.len())?;
        let string = Str::new(self.thread(), bytes);
        self.push_new(Value::str(string)).map(|()| string)
    }

    /// Pushes an object that has just been made, and polls.
    #[inline(always)]
    pub(crate) fn push_new(&self, value: Value) -> Outcome {
        self.stack.push(value);
        self.poll()
    }
}

pub extern "C-unwind" fn report_panic(state: &State) -> std::ffi::c_int {
    let message = semantics::to_str(state.thread(), state.value(-1));
    let message = message.map_or("error object is not a string".into(), |message| message.to_string());
    eprintln!("PANIC: unprotected error in call to Lua API ({message})");
    0
}
