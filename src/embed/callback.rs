//! A call from the guest to the host: converting its arguments, its results and its error.

use std::panic::{AssertUnwindSafe, catch_unwind};

use perigord_runtime::host::{Callback, Failure, Foreign, Operator, host_function};
use perigord_runtime::{Closure, Gc, Str as RawStr, Thread, Value as Raw, Values};

use super::convert::{Scalars, Sealed};
use super::handle::Handle;
use super::userdata::Holder;
use super::userdata::class::Kind;
use super::{
    AnyUserData, Engine, Error, ErrorKind, FromValues, Function, IntoValues, Members, Result, UserData, Value,
};

/// The arguments are held for its whole length. As an iterator it gives those that have not been taken.
pub(super) struct Call<'a> {
    pub(super) engine: &'a Engine,
    pub(super) thread: &'a Thread,
    arguments: &'a [Raw],
    taken: usize,
}

pub(super) enum Fault {
    Error(Error),
    /// With the argument's number. The callback has not begun.
    Argument(usize, Error),
    /// It goes on in this function, once its future wakes.
    Pending(Function),
}

impl From<Error> for Fault {
    #[inline]
    fn from(error: Error) -> Fault {
        Fault::Error(error)
    }
}

/// Its values are not rooted, so none of the host's code may run after they are made.
pub(super) type Outcome = Result<Values, Fault>;

impl Iterator for Call<'_> {
    type Item = Value;

    #[inline(always)]
    fn next(&mut self) -> Option<Value> {
        self.taken += 1;
        Some(self.engine.wrap(self.thread, *self.arguments.get(self.taken - 1)?))
    }
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub(super) fn arguments<A: FromValues>(&mut self) -> Result<A, Fault> {
        A::from_scalars(&self.arguments[self.taken..], Sealed).map_or_else(|| self.converted_arguments(), Ok)
    }

    #[inline(never)]
    fn converted_arguments<A: FromValues>(&mut self) -> Result<A, Fault> {
        let (takings, before) = (&self.engine.state().takings, self.engine.state().takings.get());
        A::from_values(self, self.engine).map_err(|error| match error.kind() {
            _ if takings.get() != before => Fault::Error(error.within(format_args!("bad argument #{}", self.taken))),
            ErrorKind::Conversion => Fault::Argument(self.taken.max(1), error),
            _ => Fault::Error(error),
        })
    }

    /// Converts the arguments after the first, lends `body` the address of the value that the first holds, and gives its results.
    #[inline(always)]
    pub(super) fn on_receiver<A: FromValues, R: IntoValues>(
        &mut self,
        kind: &Kind,
        writes: bool,
        body: impl FnOnce(&Engine, usize, A) -> Result<R>,
    ) -> Outcome {
        let foreign = self.arguments.first().and_then(|receiver| receiver.as_host::<Foreign>());
        let holder = foreign.as_deref().and_then(Foreign::data::<Holder>).filter(|holder| holder.is_of(kind.number));
        let Some(holder) = holder else { return Err(self.wrong_receiver(kind.name)) };
        self.taken = 1;
        let arguments = self.arguments()?;
        // The results may borrow from the value's scope too.
        let _unyielding = holder.unyielding(self.thread);
        self.give(holder.lend(self.thread, writes, |address| body(self.engine, address, arguments))??)
    }

    #[cold]
    fn wrong_receiver(&mut self, wanted: &str) -> Fault {
        Fault::Argument(1, Error::expected(wanted, &self.next().unwrap_or_default()))
    }

    #[inline(always)]
    pub(super) fn give(&self, results: impl IntoValues) -> Outcome {
        let mut scalars = Scalars::new(self.engine, self.thread);
        if results.add_scalars(&mut scalars) {
            return Ok(self.engine.pack(self.thread, scalars.list()));
        }
        self.give_converted(results)
    }

    #[inline(never)]
    fn give_converted(&self, results: impl IntoValues) -> Outcome {
        let (engine, thread) = (self.engine, self.thread);
        Ok(results
            .with_values(engine, Sealed, |all| engine.with_raw(thread, all, |all| Ok(engine.pack(thread, all))))?)
    }

    #[inline(always)]
    pub(super) fn forward<A: FromValues, R: IntoValues>(
        &mut self,
        function: impl FnOnce(&Engine, A) -> Result<R>,
    ) -> Outcome {
        let arguments = self.arguments()?;
        self.give(function(self.engine, arguments)?)
    }
}

struct Body<F> {
    engine: Engine,
    body: F,
}

impl<F: Fn(&mut Call) -> Outcome> Callback for Body<F> {
    fn call(&self, thread: &Thread, arguments: &[Raw], has_frame: bool) -> Values {
        let engine = &self.engine;
        let call = || match (self.body)(&mut Call { engine, thread, arguments, taken: 0 }) {
            Ok(values) if !engine.state().is_unwinding.get() => values,
            outcome => engine.failure(thread, outcome.err(), has_frame).unwrap_or_else(|it| thread.fail_callback(it)),
        };
        catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|payload| {
            thread.stop_for_panic(payload);
            thread.fail_callback(Failure::Unwinding)
        })
    }
}

impl Engine {
    pub(super) fn create_callback(&self, body: impl Fn(&mut Call) -> Outcome + 'static) -> Result<Function> {
        let thread = self.state().open_to_allocate()?;
        Ok(Function(Handle::new(self, &thread, Raw::function(self.raw_callback(&thread, body)))))
    }

    pub(super) fn raw_callback(&self, thread: &Thread, body: impl Fn(&mut Call) -> Outcome + 'static) -> Gc<Closure> {
        host_function(thread, std::rc::Rc::new(Body { engine: self.view(), body }))
    }

    /// The host's error is dropped before anything raw is made, since its destructor may collect.
    #[cold]
    fn failure(&self, thread: &Thread, fault: Option<Fault>, has_frame: bool) -> Result<Values, Failure> {
        let fault = fault.filter(|_| !self.state().is_unwinding.get());
        self.state().is_unwinding.set(false);
        let Some(fault) = fault.filter(|_| !thread.is_stopping()) else { return Err(Failure::Unwinding) };
        let text = |error: Error| {
            let message = error.to_string();
            drop(error);
            RawStr::new(thread, &message.as_bytes()[..message.len().min(perigord_runtime::MAX_STRING_LENGTH / 2)])
        };
        Err(match fault {
            Fault::Argument(..) if !has_frame => return Ok(Values::DECLINED),
            Fault::Argument(number, error) => Failure::Argument(number, text(error)),
            Fault::Pending(rest) => match rest.0.raw(thread).ok().and_then(Raw::as_function) {
                Some(rest) => Failure::Pending(rest),
                None => Failure::Unwinding,
            },
            Fault::Error(error) => match (error.raw_value(self, thread), error.kind()) {
                (Some(value), _) => Failure::Value(value),
                (_, ErrorKind::Runtime | ErrorKind::Conversion | ErrorKind::Unavailable) => {
                    Failure::Message(text(error))
                }
                _ => match self.create_userdata(HostError(error)).and_then(|object| object.0.raw(thread)) {
                    Ok(object) => Failure::Value(object),
                    Err(error) => Failure::Message(text(error)),
                },
            },
        })
    }
}

/// An error on its way through the guest, where it prints and concatenates as its message.
pub(super) struct HostError(Error);

impl HostError {
    pub(super) fn within(value: Raw) -> Option<Error> {
        value.as_host::<Foreign>()?.data::<Holder>()?.peek(|error: &HostError| error.0.clone())
    }
}

impl UserData for HostError {
    fn name() -> &'static str {
        "error"
    }

    fn register(members: &mut Members<Self>) {
        members.add_field_getter("message", |_, this| Ok(this.0.to_string()));
        members.add_method(Operator::Display, |_, this, ()| Ok(this.0.to_string()));
        members.add_function(Operator::Concat, |engine, parts: (Value, Value)| {
            let bytes = |part| match part {
                Value::String(text) => text.to_bytes(),
                other => engine.display(other).map(String::into_bytes),
            };
            engine.create_string([bytes(parts.0)?, bytes(parts.1)?].concat())
        });
    }
}

impl super::FromValue for Error {
    /// The error that a script caught and passed on: the host's own, or else one with the value's text.
    fn from_value(value: Value, engine: &Engine) -> Result<Error> {
        if let Value::UserData(object) = &value
            && let Ok(error) = AnyUserData::borrow_scoped(object, |error: &HostError| error.0.clone())
        {
            return Ok(error);
        }
        let (error, thread) = (Error::runtime(engine.display(&value)?), engine.state().open()?);
        Ok(error.with_value(engine, &thread, engine.raw(&thread, &value)?))
    }
}
