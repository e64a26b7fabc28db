//! Lending borrowed data to the guest for a while.

#![expect(unsafe_code, reason = "a scope erases lifetimes, and takes back what it lent before they end")]

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::rc::Rc;

use perigord_runtime::host::drop_quietly;

use super::callback::{Call, Outcome};
use super::function::call_alone;
use super::userdata::Content;
use super::{AnyUserData, Engine, Error, ErrorKind, FromValues, Function, IntoValues, Result, UserData};

/// Makes guest values from what lives for `'env`. A script may keep them, but using one after the scope is an error.
pub struct Scope<'env> {
    engine: Engine,
    endings: RefCell<Vec<Box<dyn FnOnce()>>>,
    borrows: PhantomData<&'env mut &'env ()>,
}

impl Engine {
    /// Runs `body` with a scope. The guest cannot yield out of it, or out of a call that uses what it lends.
    ///
    /// ```
    /// #[derive(perigord::UserData)]
    /// struct Player {
    ///     score: i64,
    /// }
    ///
    /// let (engine, mut player) = (perigord::Engine::new(), Player { score: 1 });
    /// engine.scope(|scope| {
    ///     let lent = scope.create_userdata_ref_mut(&mut player)?;
    ///     engine.load("local player = ...; player.score = player.score + 9").call::<()>(lent)
    /// })?;
    /// assert_eq!(player.score, 10);
    /// # Ok::<(), perigord::Error>(())
    /// ```
    pub fn scope<'env, R>(&self, body: impl FnOnce(&Scope<'env>) -> Result<R>) -> Result<R> {
        let thread = self.state().open()?;
        self.state().without_yielding(&thread, || {
            let scope = Scope { engine: self.view(), endings: RefCell::default(), borrows: PhantomData };
            let _end = End(&scope.endings);
            body(&scope)
        })
    }
}

struct End<'a>(&'a RefCell<Vec<Box<dyn FnOnce()>>>);

impl Drop for End<'_> {
    fn drop(&mut self) {
        self.0.take().into_iter().rev().for_each(|ending| ending());
    }
}

type Body<'env> = Box<dyn Fn(&mut Call) -> Outcome + 'env>;

impl<'env> Scope<'env> {
    /// Lends an object for reading. Its setters and the methods that take `&mut self` fail.
    pub fn create_userdata_ref<T: UserData>(&self, value: &'env T) -> Result<AnyUserData> {
        self.lend(Content::Lent { value: NonNull::from(value), is_mutable: false })
    }

    /// Lends an object.
    pub fn create_userdata_ref_mut<T: UserData>(&self, value: &'env mut T) -> Result<AnyUserData> {
        self.lend(Content::Lent { value: NonNull::from(value), is_mutable: true })
    }

    fn lend<T: UserData>(&self, content: Content<T>) -> Result<AnyUserData> {
        let object = self.engine.create_holder(content)?;
        let kept = object.clone();
        self.endings.borrow_mut().push(Box::new(move || {
            // The scope keeps the engine open, and no borrow that began in it can have been suspended.
            if kept.with_holder(|_, holder| holder.take().map(drop::<Content<T>>)).is_err() {
                std::process::abort();
            }
        }));
        Ok(object)
    }

    /// [`Engine::create_function`] for a closure that borrows.
    pub fn create_function<A: FromValues, R: IntoValues>(
        &self,
        function: impl Fn(&Engine, A) -> Result<R> + 'env,
    ) -> Result<Function> {
        let body: Body<'env> = Box::new(move |call| call.forward(&function));
        // SAFETY: the closure is dropped when the scope ends, and no call of it is in progress then.
        let body = Rc::new(RefCell::new(Some(unsafe { std::mem::transmute::<Body<'env>, Body<'static>>(body) })));
        let kept = body.clone();
        // If the destructor of a closure panics, the rest must still end.
        self.endings.borrow_mut().push(Box::new(move || drop_quietly(kept.take())));
        self.engine.create_callback(move |call| match &*body.borrow() {
            Some(body) => call.engine.state().without_yielding(call.thread, || body(call)),
            None => Err(Error::new(ErrorKind::Unavailable, "the scope of this function has ended").into()),
        })
    }

    /// [`Engine::create_function_mut`] for a closure that borrows.
    pub fn create_function_mut<A: FromValues, R: IntoValues>(
        &self,
        function: impl FnMut(&Engine, A) -> Result<R> + 'env,
    ) -> Result<Function> {
        let function = RefCell::new(function);
        self.create_function(move |engine, arguments| call_alone(&function, engine, arguments))
    }
}
