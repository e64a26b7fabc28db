//! Lending borrowed data to the guest for a while.

#![expect(unsafe_code, reason = "a scope erases lifetimes, and takes back what it lent before they end")]

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::rc::Rc;

use perigord_runtime::host::completes;

use super::callback::{Call, Outcome};
use super::function::call_alone;
use super::userdata::Content;
use super::userdata::class::{Kind, short_name};
use super::{AnyUserData, Engine, Error, ErrorKind, FromValues, Function, IntoValues, Members, Result, UserData};

/// Makes guest values from what lives for `'env`. A script may keep them, but using one after the scope is an error.
pub struct Scope<'env> {
    engine: Engine,
    endings: RefCell<Vec<Ending<'static>>>,
    borrows: PhantomData<&'env mut &'env ()>,
}

/// [`UserData`] for a type that borrows, whose values only [`Scope::create_userdata`] takes.
pub trait ScopedUserData: Sized {
    /// Adds its fields, methods and operators. It is called once for each object.
    fn register(members: &mut Members<Self>);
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

type Ending<'env> = Box<dyn FnOnce() + 'env>;

struct End<'a>(&'a RefCell<Vec<Ending<'static>>>);

impl Drop for End<'_> {
    fn drop(&mut self) {
        // If one panics, the rest must still end.
        self.0.take().into_iter().rev().for_each(|ending| _ = completes(ending));
    }
}

type Body<'env> = Box<dyn Fn(&mut Call) -> Outcome + 'env>;

impl<'env> Scope<'env> {
    /// Lends an object for reading. Its setters and the methods that take `&mut self` fail.
    pub fn create_userdata_ref<T: UserData>(&self, value: &'env T) -> Result<AnyUserData> {
        self.until_end(self.engine.create_own::<T>(Content::lent(NonNull::from(value), false), 0)?)
    }

    /// Lends an object.
    pub fn create_userdata_ref_mut<T: UserData>(&self, value: &'env mut T) -> Result<AnyUserData> {
        self.until_end(self.engine.create_own::<T>(Content::lent(NonNull::from(value), true), 0)?)
    }

    /// [`Scope::create_userdata_ref`] with the members of [`Engine::register_userdata_type`].
    pub fn create_any_userdata_ref<T: 'static>(&self, value: &'env T) -> Result<AnyUserData> {
        self.until_end(self.engine.create_registered::<T>(Content::lent(NonNull::from(value), false))?)
    }

    /// [`Scope::create_userdata_ref_mut`] with the members of [`Engine::register_userdata_type`].
    pub fn create_any_userdata_ref_mut<T: 'static>(&self, value: &'env mut T) -> Result<AnyUserData> {
        self.until_end(self.engine.create_registered::<T>(Content::lent(NonNull::from(value), true))?)
    }

    /// Makes an object of a value that borrows, and drops that as the scope ends.
    pub fn create_userdata<T: ScopedUserData + 'env>(&self, value: T) -> Result<AnyUserData> {
        self.create_any_userdata(value, T::register)
    }

    /// The same for any type. Each such object has a class of its own, so it costs more to make than one that is lent.
    pub fn create_any_userdata<T: 'env>(
        &self,
        value: T,
        register: impl FnOnce(&mut Members<T>),
    ) -> Result<AnyUserData> {
        let (thread, kind) = (self.engine.state().open_to_allocate()?, Kind::new(None, short_name::<T>()));
        let class = self.engine.new_class(&thread, kind, register)?;
        self.until_end(self.engine.create_object(&thread, (kind, class), Content::scoped(value), 0))
    }

    fn until_end(&self, object: AnyUserData) -> Result<AnyUserData> {
        let kept = object.clone();
        self.add_destructor(move || {
            // The scope keeps the engine open, and no borrow that began in it can have been suspended.
            if kept.destroy().is_err() {
                std::process::abort();
            }
        });
        Ok(object)
    }

    /// Has `destructor` run as the scope ends, before what was lent earlier is taken back. A panic in it goes no further.
    pub fn add_destructor(&self, destructor: impl FnOnce() + 'env) {
        let ending: Ending<'env> = Box::new(destructor);
        // SAFETY: it is run, and so dropped, when the scope ends.
        self.endings.borrow_mut().push(unsafe { std::mem::transmute::<Ending<'env>, Ending<'static>>(ending) });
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
        self.add_destructor(move || drop(kept.take()));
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
