//! Values that need no engine until they are passed to one.

use super::{Engine, Error, FromValues, Function, IntoValue, IntoValues, MaybeSend, Result, Value};

pub(super) struct Deferred<F>(pub(super) F);

impl<F: FnOnce(&Engine) -> Result<Value>> IntoValue for Deferred<F> {
    fn into_value(self, engine: &Engine) -> Result<Value> {
        self.0(engine)
    }
}

/// A closure of up to eight parameters, which take the arguments `A`.
pub trait Spread<A> {
    /// What it gives.
    type Output;

    /// Calls it.
    fn apply(&self, arguments: A) -> Self::Output;
}

/// The same for a closure that changes its state.
pub trait SpreadMut<A> {
    /// What it gives.
    type Output;

    /// Calls it.
    fn apply_mut(&mut self, arguments: A) -> Self::Output;
}

macro_rules! spreads {
    ($(($($type:ident $name:ident)*))*) => {$(
        impl<Body: Fn($($type),*) -> R, R, $($type),*> Spread<($($type,)*)> for Body {
            type Output = R;

            fn apply(&self, ($($name,)*): ($($type,)*)) -> R {
                self($($name),*)
            }
        }

        impl<Body: FnMut($($type),*) -> R, R, $($type),*> SpreadMut<($($type,)*)> for Body {
            type Output = R;

            fn apply_mut(&mut self, ($($name,)*): ($($type,)*)) -> R {
                self($($name),*)
            }
        }
    )*};
}

spreads! {
    ()
    (A a)
    (A a B b)
    (A a B b C c)
    (A a B b C c D d)
    (A a B b C c D d E e)
    (A a B b C c D d E e F f)
    (A a B b C c D d E e F f G g)
    (A a B b C c D d E e F f G g H h)
}

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// These make a function of a closure that takes its parameters one by one, and no engine. Each becomes a [`Function`] when it
/// is passed to an engine. With those named `raw`, a `Result` is no error: it becomes the value, or nil and the reason.
impl Function {
    /// ```
    /// let engine = perigord::Engine::new();
    /// engine.globals().set("parse", perigord::Function::wrap(|text: String| text.parse::<i64>()))?;
    /// assert!(engine.load("parse('12') == 12 and not pcall(parse, 'x')").eval::<bool>()?);
    /// # Ok::<(), perigord::Error>(())
    /// ```
    pub fn wrap<A: FromValues, R: IntoValues, E: Into<AnyError>>(
        body: impl Spread<A, Output = Result<R, E>> + MaybeSend + 'static,
    ) -> impl IntoValue {
        deferred(|engine| engine.create_function(move |_, arguments| body.apply(arguments).map_err(Error::external)))
    }

    /// See [`Engine::create_function_mut`].
    pub fn wrap_mut<A: FromValues, R: IntoValues, E: Into<AnyError>>(
        mut body: impl SpreadMut<A, Output = Result<R, E>> + MaybeSend + 'static,
    ) -> impl IntoValue {
        deferred(|engine| engine.create_function_mut(move |_, given| body.apply_mut(given).map_err(Error::external)))
    }

    /// See [`Engine::create_async_function`].
    pub fn wrap_async<A: FromValues, R: IntoValues, E: Into<AnyError>, F>(
        body: impl Spread<A, Output = F> + MaybeSend + 'static,
    ) -> impl IntoValue
    where
        F: Future<Output = Result<R, E>> + MaybeSend + 'static,
    {
        deferred(|engine| {
            engine.create_async_function(move |_, arguments| {
                let future = body.apply(arguments);
                async { future.await.map_err(Error::external) }
            })
        })
    }

    /// For a closure that cannot fail.
    pub fn wrap_raw<A: FromValues>(body: impl Spread<A, Output: IntoValues> + MaybeSend + 'static) -> impl IntoValue {
        deferred(|engine| engine.create_function(move |_, arguments| Ok(body.apply(arguments))))
    }

    /// See [`Engine::create_function_mut`].
    pub fn wrap_raw_mut<A: FromValues>(
        mut body: impl SpreadMut<A, Output: IntoValues> + MaybeSend + 'static,
    ) -> impl IntoValue {
        deferred(|engine| engine.create_function_mut(move |_, arguments| Ok(body.apply_mut(arguments))))
    }

    /// See [`Engine::create_async_function`].
    pub fn wrap_raw_async<A: FromValues, F: Future<Output: IntoValues> + MaybeSend + 'static>(
        body: impl Spread<A, Output = F> + MaybeSend + 'static,
    ) -> impl IntoValue {
        deferred(|engine| {
            engine.create_async_function(move |_, arguments| {
                let future = body.apply(arguments);
                async { Ok(future.await) }
            })
        })
    }
}

fn deferred(make: impl FnOnce(&Engine) -> Result<Function>) -> impl IntoValue {
    Deferred(|engine: &Engine| make(engine).map(Value::Function))
}
