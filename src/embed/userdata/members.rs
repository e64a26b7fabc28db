//! A type's fields, methods and operators, and the class that they make.

use std::any::TypeId;
use std::marker::PhantomData;

use perigord_runtime::host::{ForeignClass, Operator};
use perigord_runtime::{Gc, Object, Str, Thread, Value as Raw};

use super::Holder;
use crate::embed::UserData;
use crate::embed::callback::{Call, Fault, Outcome};
use crate::embed::{Engine, FromValue, FromValues, Function, IntoValue, IntoValues, MaybeSend, Result};

/// The name of a method or a function, made from a string or an [`Operator`].
#[derive(Clone, Debug)]
pub struct MemberName(Result<String, Operator>);

impl From<&str> for MemberName {
    fn from(name: &str) -> Self {
        MemberName(Ok(name.to_owned()))
    }
}

impl From<Operator> for MemberName {
    fn from(operator: Operator) -> Self {
        MemberName(Err(operator))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Method,
    Function,
    Getter,
    Setter,
}

/// What scripts can do with a `T`. See [`UserData::register`].
pub struct Members<T> {
    engine: Engine,
    members: Result<Vec<(Role, MemberName, Function)>>,
    of: PhantomData<fn(T)>,
}

impl<T: UserData> Members<T> {
    pub(super) fn of(engine: &Engine) -> Result<Self> {
        let mut members = Members { engine: engine.view(), members: Ok(Vec::new()), of: PhantomData };
        T::register(&mut members);
        members.members.as_ref().map_err(Clone::clone)?;
        Ok(members)
    }

    pub(super) fn into_functions(self) -> impl Iterator<Item = (String, Function)> {
        let functions = self.members.into_iter().flatten().filter(|(role, ..)| *role == Role::Function);
        functions.filter_map(|(_, name, function)| Some((name.0.ok()?, function)))
    }

    fn add(&mut self, role: Role, name: MemberName, body: impl Fn(&mut Call) -> Outcome + 'static) {
        let is_equality = name.0 == Err(Operator::Eq);
        let function = self.engine.create_callback(move |call| match body(call) {
            // Values of different types are simply unequal.
            Err(Fault::Argument(..)) if is_equality => call.give(false),
            outcome => outcome,
        });
        match (&mut self.members, function) {
            (Ok(members), Ok(function)) => members.push((role, name, function)),
            (members, Err(error)) => *members = Err(error),
            _ => {}
        }
    }

    /// Lets scripts read a field.
    pub fn add_field_getter<R: IntoValue>(
        &mut self,
        name: &str,
        getter: impl Fn(&Engine, &T) -> Result<R> + MaybeSend + 'static,
    ) {
        self.add(Role::Getter, name.into(), move |call| {
            let (engine, thread) = (call.engine, call.thread);
            let value =
                call.with_receiver(|_, this: &Holder<T>| Ok(this.with(engine, thread, |it| getter(engine, it))??))?;
            call.give(value)
        });
    }

    /// Lets scripts write a field.
    pub fn add_field_setter<A: FromValue>(
        &mut self,
        name: &str,
        setter: impl Fn(&Engine, &mut T, A) -> Result<()> + MaybeSend + 'static,
    ) {
        let place = format!("field '{name}' of {}", T::name());
        self.add(Role::Setter, name.into(), move |call| {
            call.with_receiver(|call, this: &Holder<T>| {
                let value = call.arguments().map_err(|fault| match fault {
                    Fault::Argument(_, error) => Fault::Error(error.within(&place)),
                    fault => fault,
                })?;
                Ok(this.with_mut(call.engine, call.thread, |it| setter(call.engine, it, value))??)
            })?;
            call.give(())
        });
    }

    /// Adds a method, or an operator whose left operand is a `T`.
    pub fn add_method<A: FromValues, R: IntoValues>(
        &mut self,
        name: impl Into<MemberName>,
        method: impl Fn(&Engine, &T, A) -> Result<R> + MaybeSend + 'static,
    ) {
        self.add(Role::Method, name.into(), move |call| {
            let results = call.with_receiver(|call, this: &Holder<T>| {
                let arguments = call.arguments()?;
                Ok(this.with(call.engine, call.thread, |it| method(call.engine, it, arguments))??)
            })?;
            call.give(results)
        });
    }

    /// The same for one that changes the value. While it runs, any other use of the object is an error.
    pub fn add_method_mut<A: FromValues, R: IntoValues>(
        &mut self,
        name: impl Into<MemberName>,
        method: impl Fn(&Engine, &mut T, A) -> Result<R> + MaybeSend + 'static,
    ) {
        self.add(Role::Method, name.into(), move |call| {
            let results = call.with_receiver(|call, this: &Holder<T>| {
                let arguments = call.arguments()?;
                Ok(this.with_mut(call.engine, call.thread, |it| method(call.engine, it, arguments))??)
            })?;
            call.give(results)
        });
    }

    /// Adds a function or an operator that takes its arguments as they come. A function is found on instances, where
    /// `object:name()` passes the object first, and in the table of [`Engine::create_proxy`].
    pub fn add_function<A: FromValues, R: IntoValues>(
        &mut self,
        name: impl Into<MemberName>,
        function: impl Fn(&Engine, A) -> Result<R> + MaybeSend + 'static,
    ) {
        self.add(Role::Function, name.into(), move |call| call.forward(&function));
    }
}

impl Engine {
    pub(super) fn class_of<T: UserData>(&self, thread: &Thread) -> Result<Gc<ForeignClass>> {
        let known = self.state().classes.borrow().get(&TypeId::of::<T>()).copied();
        if let Some(class) = known.and_then(|number| thread.handles().get(number).as_host()) {
            return Ok(class);
        }
        let (name, members) = (T::name(), Members::<T>::of(self)?.members?);
        let class = make_class(thread, name, &members)?;
        self.state().classes.borrow_mut().insert(TypeId::of::<T>(), thread.handles().add(Raw::host(class)));
        Ok(class)
    }
}

fn make_class(thread: &Thread, name: &str, members: &[(Role, MemberName, Function)]) -> Result<Gc<ForeignClass>> {
    let ([methods, getters, setters], mut operators) = ([(); 3].map(|()| Object::new(thread)), Vec::new());
    // A field or a method is meant for instances, so it wins over a function of the same name.
    let is_shadowed = |name: &MemberName| {
        members.iter().any(|(role, other, _)| matches!(role, Role::Method | Role::Getter) && other.0 == name.0)
    };
    for (role, name, function) in members {
        let function = function.0.raw(thread)?;
        match (&name.0, role) {
            (Err(operator), _) => {
                operators.retain(|(earlier, _)| earlier != operator);
                operators.extend(function.as_function().map(|function| (*operator, function)));
            }
            (Ok(name), Role::Method) => methods.define(thread, name, function),
            (Ok(name), Role::Getter) => getters.define(thread, name, function),
            (Ok(name), Role::Setter) => setters.define(thread, name, function),
            (Ok(_), Role::Function) if is_shadowed(name) => {}
            (Ok(name), Role::Function) => methods.define(thread, name, function),
        }
    }
    let (name, companion) = (Str::new(thread, name), Default::default());
    let class = thread.alloc_boxed(ForeignClass { name, methods, getters, setters, operators, companion });
    thread.embedded().adopt(thread, class);
    Ok(class)
}
