//! Lending borrowed data to the guest for a while.

#![expect(unsafe_code, reason = "a scope erases lifetimes, and takes back what it lent before they end")]

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::rc::Rc;

use perigord_runtime::host::completes;

use super::callback::{Call, Outcome};
use super::function::call_alone;
use super::userdata::Content;
use super::userdata::class::{Kind, short_name};
use super::{AnyUserData, Engine, Error, ErrorKind, FromValues, Function, IntoValues, Members, Result, UserData};

/// Makes guest values from what lives for `'scope`, which includes the scope itself. A script may keep them, but using one after the scope is an error.
pub struct Scope<'scope, 'env: 'scope> {
    engine: Engine,
    endings: RefCell<Vec<Ending<'static>>>,
    is_ending: Cell<bool>,
    borrows: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// [`UserData`] for a type that borrows, whose values only [`Scope::create_userdata`] takes.
pub trait ScopedUserData: Sized {
    /// Adds its fields, methods and operators. It is called once for each object.
    fn register(members: &mut Members<Self>);
}

impl<T: UserData> ScopedUserData for T {
    fn register(members: &mut Members<Self>) {
        <T as UserData>::register(members);
    }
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
    pub fn scope<'env, R>(&self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<R>) -> Result<R> {
        let thread = self.state().open()?;
        self.state().without_yielding(&thread, || {
            let (endings, is_ending) = Default::default();
            let scope = Scope { engine: self.view(), endings, is_ending, borrows: PhantomData };
            let _end = End(&scope.endings, &scope.is_ending);
            body(&scope)
        })
    }
}

type Ending<'env> = Box<dyn FnOnce() + 'env>;

struct End<'a>(&'a RefCell<Vec<Ending<'static>>>, &'a Cell<bool>);

impl Drop for End<'_> {
    fn drop(&mut self) {
        self.1.set(true);
        // If one panics, the rest must still end, and one may add another.
        std::iter::from_fn(|| self.0.borrow_mut().pop()).for_each(|ending| _ = completes(ending));
    }
}

type Body<'env> = Box<dyn Fn(&mut Call) -> Outcome + 'env>;

impl<'scope> Scope<'scope, '_> {
    /// Lends an object for reading. Its setters and the methods that take `&mut self` fail.
    pub fn create_userdata_ref<T: UserData>(&self, value: &'scope T) -> Result<AnyUserData> {
        self.until_end(self.engine()?.create_own::<T>(Content::lent(NonNull::from(value), false), 0)?)
    }

    /// Lends an object.
    pub fn create_userdata_ref_mut<T: UserData>(&self, value: &'scope mut T) -> Result<AnyUserData> {
        self.until_end(self.engine()?.create_own::<T>(Content::lent(NonNull::from(value), true), 0)?)
    }

    /// [`Scope::create_userdata_ref`] with the members of [`Engine::register_userdata_type`].
    pub fn create_any_userdata_ref<T: 'static>(&self, value: &'scope T) -> Result<AnyUserData> {
        self.until_end(self.engine()?.create_registered::<T>(Content::lent(NonNull::from(value), false))?)
    }

    /// [`Scope::create_userdata_ref_mut`] with the members of [`Engine::register_userdata_type`].
    pub fn create_any_userdata_ref_mut<T: 'static>(&self, value: &'scope mut T) -> Result<AnyUserData> {
        self.until_end(self.engine()?.create_registered::<T>(Content::lent(NonNull::from(value), true))?)
    }

    /// Makes an object of a value that borrows, and drops that as the scope ends.
    pub fn create_userdata<T: ScopedUserData + 'scope>(&self, value: T) -> Result<AnyUserData> {
        self.create_any_userdata(value, T::register)
    }

    /// The same for any type. Each such object has a class of its own, so it costs more to make than one that is lent.
    pub fn create_any_userdata<T: 'scope>(
        &self,
        value: T,
        register: impl FnOnce(&mut Members<T>),
    ) -> Result<AnyUserData> {
        let (thread, kind) = (self.engine()?.state().open_to_allocate()?, Kind::new(None, short_name::<T>()));
        let class = self.engine.new_class(&thread, kind, register)?;
        self.until_end(self.engine.create_object(&thread, (kind, class), Content::scoped(value), 0))
    }

    /// The engine, for making something.
    fn engine(&self) -> Result<&Engine> {
        if self.is_ending.get() {
            Err(Error::new(ErrorKind::Unavailable, "the scope has ended"))
        } else {
            Ok(&self.engine)
        }
    }

    fn until_end(&self, object: AnyUserData) -> Result<AnyUserData> {
        let kept = object.clone();
        self.add_destructor(move || {
            // The scope keeps the engine open, and no borrow that began in it can have been suspended.
            if kept.with_holder(|_, holder| holder.destroy()).is_err() {
                std::process::abort();
            }
        });
        Ok(object)
    }

    /// Has `destructor` run as the scope ends, before what was lent earlier is taken back. A panic in it goes no further.
    pub fn add_destructor(&self, destructor: impl FnOnce() + 'scope) {
        let ending: Ending<'scope> = Box::new(destructor);
        // SAFETY: it is run, and so dropped, when the scope ends.
        self.endings.borrow_mut().push(unsafe { std::mem::transmute::<Ending<'scope>, Ending<'static>>(ending) });
    }

    /// [`Engine::create_function`] for a closure that borrows.
    pub fn create_function<A: FromValues, R: IntoValues>(
        &self,
        function: impl Fn(&Engine, A) -> Result<R> + 'scope,
    ) -> Result<Function> {
        let engine = self.engine()?;
        let body: Body<'scope> = Box::new(move |call| call.forward(&function));
        // SAFETY: the closure is dropped when the scope ends, and no call of it is in progress then.
        let body = Rc::new(RefCell::new(Some(unsafe { std::mem::transmute::<Body<'scope>, Body<'static>>(body) })));
        let kept = body.clone();
        self.add_destructor(move || drop(kept.take()));
        engine.create_callback(move |call| match &*body.borrow() {
            Some(body) => call.engine.state().without_yielding(call.thread, || body(call)),
            None => Err(Error::new(ErrorKind::Unavailable, "the scope of this function has ended").into()),
        })
    }

    /// [`Engine::create_function_mut`] for a closure that borrows.
    pub fn create_function_mut<A: FromValues, R: IntoValues>(
        &self,
        function: impl FnMut(&Engine, A) -> Result<R> + 'scope,
    ) -> Result<Function> {
        let function = RefCell::new(function);
        self.create_function(move |engine, arguments| call_alone(&function, engine, arguments))
    }
}
