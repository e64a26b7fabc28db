//! The class that a type's members make, and an engine's record of its types.

use std::any::{TypeId, type_name};
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use perigord_runtime::host::{ForeignClass, Operator, PlainField};
use perigord_runtime::{Gc, Object, Str, Thread, Value as Raw};
use rustc_hash::FxHashMap;

use super::members::{MemberName, Members};
use crate::embed::{Engine, Result, Value};

/// The type of a holder's value.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    /// No two types have the same, and in one engine a type that has an `id` always does.
    pub(crate) number: u64,
    /// None for a type that may borrow.
    pub(super) id: Option<TypeId>,
    pub(crate) name: &'static str,
}

impl Kind {
    pub(crate) fn new(id: Option<TypeId>, name: &'static str) -> Kind {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Kind { number: NEXT.fetch_add(1, Ordering::Relaxed), id, name }
    }
}

/// Without its path and its parameters.
pub(crate) fn short_name<T: ?Sized>() -> &'static str {
    let name = type_name::<T>();
    name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(name)
}

/// Where a type's members come from.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Trait,
    Registration,
}

/// A type's kind, and the handle of its class of each origin.
type Known = (Kind, [Option<u32>; 2]);

#[derive(Default)]
pub(crate) struct Classes(RefCell<FxHashMap<TypeId, Known>>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Method,
    Function,
    Getter,
    Setter,
    /// It is for the proxy. Instances have a getter for it.
    Constant,
    MetaField,
}

pub(super) struct Member {
    pub(super) role: Role,
    pub(super) name: MemberName,
    pub(super) value: Value,
    pub(super) plain: Option<PlainField>,
}

// The engine is locked in each of these.
impl Engine {
    pub(crate) fn kind_of<T: 'static>(&self, name: &'static str) -> Kind {
        self.kind_by_id(TypeId::of::<T>(), name)
    }

    fn kind_by_id(&self, id: TypeId, name: &'static str) -> Kind {
        let mut classes = self.state().classes.0.borrow_mut();
        Kind { name, ..classes.entry(id).or_insert_with(|| (Kind::new(Some(id), name), [None; 2])).0 }
    }

    /// What messages call a type.
    pub(super) fn name_of<T: 'static>(&self) -> &'static str {
        self.state().classes.0.borrow().get(&TypeId::of::<T>()).map_or_else(short_name::<T>, |(kind, _)| kind.name)
    }

    /// `register` is called unless the engine has the class.
    pub(crate) fn class_of<T: 'static>(
        &self,
        thread: &Thread,
        (origin, name): (Origin, fn() -> &'static str),
        register: impl FnOnce(&mut Members<T>),
    ) -> Result<(Kind, Gc<ForeignClass>)> {
        let known = self.state().classes.0.borrow().get(&TypeId::of::<T>()).copied();
        let class = |(kind, classes): Known| Some((kind, thread.handles().get(classes[origin as usize]?).as_host()?));
        known.and_then(class).map_or_else(|| self.replace_class(thread, (origin, name), register), Ok)
    }

    #[cold]
    pub(super) fn replace_class<T: 'static>(
        &self,
        thread: &Thread,
        (origin, name): (Origin, fn() -> &'static str),
        register: impl FnOnce(&mut Members<T>),
    ) -> Result<(Kind, Gc<ForeignClass>)> {
        let kind = self.kind_of::<T>(name());
        let class = self.new_class(thread, kind, register)?;
        if let Some((_, classes)) = self.state().classes.0.borrow_mut().get_mut(&TypeId::of::<T>()) {
            let before = classes[origin as usize].replace(thread.handles().add(Raw::host(class)));
            before.into_iter().for_each(|number| thread.handles().remove(number));
        }
        Ok((kind, class))
    }

    /// The kind must be that of `T`. The class is not rooted.
    pub(crate) fn new_class<T>(
        &self,
        thread: &Thread,
        kind: Kind,
        register: impl FnOnce(&mut Members<T>),
    ) -> Result<Gc<ForeignClass>> {
        self.make_class(thread, kind.name, &Members::gather(self, kind, register)?)
    }

    fn make_class(&self, thread: &Thread, name: &str, members: &[Member]) -> Result<Gc<ForeignClass>> {
        let [methods, getters, setters] = [(); 3].map(|()| Object::new(thread));
        let (mut operators, mut plain_fields) = (Vec::<(Operator, _)>::new(), Vec::new());
        // A field or a method is meant for instances, so it wins over a function of the same name.
        let is_shadowed = |name: &MemberName| {
            members.iter().any(|other| matches!(other.role, Role::Method | Role::Getter) && other.name.0 == name.0)
        };
        for Member { role, name, value, plain } in members {
            let value = self.raw(thread, value)?;
            plain_fields.extend(plain.map(|plain| (value.payload() as usize, plain)));
            match (&name.0, role) {
                (Err(operator), _) => {
                    operators.retain(|(earlier, _)| earlier != operator);
                    operators.extend(value.as_function().map(|function| (*operator, function)));
                }
                (Ok(name), Role::Method) => methods.define(thread, name, value),
                (Ok(name), Role::Getter) => getters.define(thread, name, value),
                (Ok(name), Role::Setter) => setters.define(thread, name, value),
                (Ok(text), Role::Function) if !is_shadowed(name) => methods.define(thread, text, value),
                (Ok(_), Role::Function | Role::Constant | Role::MetaField) => {}
            }
        }
        let (name, companion) = (Str::new(thread, name), Default::default());
        let class = ForeignClass { name, methods, getters, setters, operators, plain_fields, companion };
        let class = thread.alloc_boxed(class);
        thread.embedded().adopt(thread, class);
        for member in members.iter().filter(|member| member.role == Role::MetaField) {
            match (&member.name.0, class.companion.get().filter(|_| thread.embedded().has_open_classes())) {
                (Ok(name), Some(metatable)) => metatable.define(thread, name, self.raw(thread, &member.value)?),
                _ => return Err(crate::embed::table::no_metatables()),
            }
        }
        Ok(class)
    }
}
