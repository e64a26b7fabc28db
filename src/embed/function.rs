//! Calling the guest's functions, and giving it the host's.

use std::cell::RefCell;

use perigord_runtime::host::{FunctionInfo, InlinedFunction, inlined_function};
use perigord_runtime::{Closure, Gc, Thread, Value as Raw, Values, Variable};

use super::convert::{MAX_SCALARS, Scalars, Sealed};
use super::handle::Handle;
use super::{Engine, Error, ErrorKind, FromValues, IntoValues, MaybeSend, Result, Table};

/// A handle to anything that the guest's language calls a function.
#[derive(Clone, Debug, PartialEq)]
pub struct Function(pub(super) Handle);

impl Function {
    /// Calls it. Several arguments or results are a tuple.
    ///
    /// From within a callback, the guest may yield across this call: the callback then waits in its coroutine.
    #[inline]
    #[expect(clippy::needless_question_mark, reason = "a result that is made anew stays in registers")]
    pub fn call<R: FromValues>(&self, arguments: impl IntoValues) -> Result<R> {
        let engine = &self.0.engine;
        {
            let thread = engine.state().open_inline()?;
            let (mut scalars, mut values) = (Scalars::new(engine, &thread), Values::NONE);
            if arguments.add_scalars(&mut scalars) {
                match scalars.has_new_strings {
                    true => self.call_holding(&thread, scalars.list(), &mut values)?,
                    false => self.call_raw(&thread, scalars.list(), &mut values)?,
                }
                return Ok(engine.unpack(&thread, values.load())?);
            }
        }
        Ok(self.call_converted(arguments)?)
    }

    /// A function that calls this one with these arguments first, and then its own.
    pub fn bind(&self, arguments: impl IntoValues) -> Result<Function> {
        let engine = &self.0.engine;
        let (arguments, thread) = (arguments.into_values(engine)?, engine.state().open_to_allocate()?);
        let bound =
            engine.with_raw(&thread, &arguments, |arguments| Ok(thread.bind(self.0.raw(&thread)?, arguments)))?;
        Ok(Function(Handle::new(engine, &thread, Raw::function(bound))))
    }

    fn with_closure<R>(&self, body: impl FnOnce(&Thread, Gc<Closure>) -> Result<R>) -> Result<R> {
        let thread = self.0.engine.state().open()?;
        let closure = self.0.raw(&thread)?.as_function();
        body(&thread, closure.ok_or_else(|| Error::conversion("this value can be called, but is no function"))?)
    }

    /// Where it was defined, and what it takes. It fails for a Lox class or bound method.
    pub fn info(&self) -> Result<FunctionInfo> {
        self.with_closure(|thread, closure| Ok(thread.embedded().describe(closure)))
    }

    /// Its binary chunk, as `string.dump` gives it. [`Engine::load`] takes that where [`Libraries::BINARY_CHUNKS`] is
    /// granted. It fails for a built-in or a function of the host's, and in Lox.
    ///
    /// [`Libraries::BINARY_CHUNKS`]: crate::Libraries::BINARY_CHUNKS
    pub fn dump(&self, strip: bool) -> Result<Vec<u8>> {
        let refusal = || Error::runtime("unable to dump this function");
        self.with_closure(|thread, closure| thread.embedded().dump(thread, closure, strip).ok_or_else(refusal))
    }

    /// The table in which it finds its globals. None if it names none, is not a script's, or is Lox's.
    pub fn environment(&self) -> Result<Option<Table>> {
        self.with_closure(|thread, closure| {
            let value = thread.embedded().environment_capture(closure).map(|index| closure.capture(index).get());
            Ok(value.and_then(|value| self.0.engine.wrap(thread, value).as_table().cloned()))
        })
    }

    /// Replaces that table, for this function and those that it makes from now on. False if it has none.
    pub fn set_environment(&self, globals: Table) -> Result<bool> {
        self.with_closure(|thread, closure| {
            let Some(index) = thread.embedded().environment_capture(closure) else { return Ok(false) };
            closure.replace_capture(
                thread,
                index,
                Variable::constant(thread, globals.0.raw_in(&self.0.engine, thread)?),
            );
            Ok(true)
        })
    }

    #[inline(never)]
    fn call_converted<R: FromValues>(&self, arguments: impl IntoValues) -> Result<R> {
        let engine = &self.0.engine;
        arguments.with_values(engine, Sealed, |arguments| {
            let thread = engine.state().open()?;
            engine
                .unpack(&thread, engine.with_raw(&thread, arguments, |arguments| self.call_shared(&thread, arguments))?)
        })
    }

    fn call_shared(&self, thread: &Thread, arguments: &[Raw]) -> Result<Values> {
        let mut values = Values::NONE;
        self.call_raw(thread, arguments, &mut values).map(|()| values)
    }

    /// A language may reach a safepoint before it has put the arguments on a frame.
    fn call_holding(&self, thread: &Thread, arguments: &[Raw], values: &mut Values) -> Result<()> {
        struct Held<'a>(&'a Thread, [Option<u32>; MAX_SCALARS]);
        impl Drop for Held<'_> {
            fn drop(&mut self) {
                self.1.iter().flatten().for_each(|&number| self.0.handles().remove(number));
            }
        }
        let hold =
            |index| arguments.get(index).filter(|it: &&Raw| it.is_reference()).map(|&it| thread.handles().add(it));
        let _held = Held(thread, std::array::from_fn(hold));
        self.call_raw(thread, arguments, values)
    }

    #[inline(always)]
    fn call_raw(&self, thread: &Thread, arguments: &[Raw], values: &mut Values) -> Result<()> {
        let (engine, callee) = (&self.0.engine, self.0.raw(thread)?);
        let may_yield = engine.state().may_yield(thread);
        engine.run_protected(thread, values, |ended| {
            thread.embedded().call_protected(thread, may_yield, callee, arguments, ended)
        })
    }
}

/// The type that [`#[partial]`](crate::partial) declares beside a function, under the same name.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a function that scripts can inline",
    note = "mark it `#[perigord::partial]`, and give it only `f64`, `i64` and `bool` as parameters and result"
)]
pub trait PartialFunction: InlinedFunction + Default {
    #[doc(hidden)]
    const NAME: &'static str;
}

impl Engine {
    /// Gives scripts a Rust closure. Several parameters or results are a tuple. A missing argument is nil, an extra one is
    /// dropped, and one that does not convert is an error in the script.
    ///
    /// A panic stops the script, and goes on where the host called it.
    ///
    /// ```
    /// let engine = perigord::Engine::new();
    /// let divide = engine.create_function(|_, (a, b): (i64, i64)| Ok((a.checked_div(b), a.checked_rem(b))))?;
    /// engine.globals().set("divide", divide)?;
    /// assert_eq!(engine.load("divide(7, 2)").eval::<(i64, i64)>()?, (3, 1));
    /// # Ok::<(), perigord::Error>(())
    /// ```
    pub fn create_function<A: FromValues, R: IntoValues>(
        &self,
        function: impl Fn(&Engine, A) -> Result<R> + MaybeSend + 'static,
    ) -> Result<Function> {
        self.create_callback(move |call| call.forward(&function))
    }

    /// The same for a closure that changes its state. Calling it again while it runs is an error.
    pub fn create_function_mut<A: FromValues, R: IntoValues>(
        &self,
        function: impl FnMut(&Engine, A) -> Result<R> + MaybeSend + 'static,
    ) -> Result<Function> {
        let function = RefCell::new(function);
        self.create_function(move |engine, arguments| call_alone(&function, engine, arguments))
    }

    /// Gives scripts a function marked [`#[partial]`](crate::partial), which is compiled into the code that calls it.
    ///
    /// ```
    /// #[perigord::partial]
    /// fn lerp(from: f64, to: f64, share: f64) -> f64 {
    ///     from + (to - from) * share
    /// }
    ///
    /// let engine = perigord::Engine::new();
    /// engine.globals().set("lerp", engine.create_partial_function::<lerp>()?)?;
    /// assert_eq!(engine.load("lerp(10, 20, 0.25)").eval::<f64>()?, 12.5);
    /// # Ok::<(), perigord::Error>(())
    /// ```
    pub fn create_partial_function<F: PartialFunction>(&self) -> Result<Function> {
        let thread = self.state().open_to_allocate()?;
        Ok(Function(Handle::new(self, &thread, Raw::function(inlined_function::<F>(&thread, F::NAME)))))
    }
}

pub(super) fn call_alone<A, R>(
    function: &RefCell<impl FnMut(&Engine, A) -> Result<R>>,
    engine: &Engine,
    arguments: A,
) -> Result<R> {
    let busy = |_| Error::new(ErrorKind::Unavailable, "this host function is already running");
    function.try_borrow_mut().map_err(busy)?(engine, arguments)
}
