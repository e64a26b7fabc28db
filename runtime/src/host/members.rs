//! Reading and writing a host object's members, as two functions that a language can use for handlers. Each call site
//! remembers the class and the name that it first saw, so a method is a constant and a field is one call of the host,
//! or for a number or a boolean one load or store.

use std::cell::Cell;

use perigord_macros::{Node, boundary, partial};
use perigord_method::raw::stable;

use crate::core::directives::unexpected;
use crate::core::frame::Frame;
use crate::core::function::closure::Closure;
use crate::core::nodes::intrinsic::{Arguments, Intrinsic};
use crate::core::nodes::unit::Nodes;
use crate::core::profiles::branch::BranchProfile;
use crate::core::value::Value;
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::{Gc, Weak};
use crate::host::foreign::{Foreign, ForeignClass, Member};
use crate::host::function::call_host_quickly;
use crate::host::lease::PlainField;
use crate::objects::string::Str;
use crate::thread::Thread;

impl Thread {
    /// The functions `(object, key)` and `(object, key, value)`.
    #[doc(hidden)]
    pub fn member_accessors(&self) -> (Gc<Closure>, Gc<Closure>) {
        (self.shared_code().read_member, self.shared_code().write_member)
    }
}

pub(super) fn accessors(nodes: Nodes<'_>) -> (Gc<Closure>, Gc<Closure>) {
    let read = nodes.native("read member", |frame| {
        read_member(frame.thread(), receiver(frame)?, frame.argument(2).unwrap_or_default())
    });
    let write = nodes.native("write member", |frame| {
        let (key, value) = (frame.argument(2).unwrap_or_default(), frame.argument(3).unwrap_or_default());
        receiver(frame)?.set_member(frame.thread(), key, value).map(|()| Values::NONE)
    });
    read.target().set_intrinsic(|nodes| nodes.add(Access::default()));
    write.target().set_intrinsic(|nodes| nodes.add(Access { writes: true, ..Access::default() }));
    (read, write)
}

fn receiver(frame: &Frame) -> Result<Gc<Foreign>, Thrown> {
    let thread = frame.thread();
    let foreign = frame.argument(1).and_then(Value::as_host);
    foreign.ok_or_else(|| thread.embedded().bad_argument(thread, 1, "host object expected"))
}

#[boundary]
fn read_member(thread: &Thread, foreign: Gc<Foreign>, key: Value) -> Result<Values, Thrown> {
    Ok(Values::one(match foreign.member(thread, key)? {
        Member::Field(value) => value,
        Member::Method(method) => Value::function(method),
        Member::Missing => Value::NIL,
    }))
}

#[derive(Default, Node)]
struct Access {
    writes: bool,
    has_learned: Cell<bool>,
    /// The class keeps the key and the function alive.
    class: Weak<ForeignClass>,
    key: Weak<Str>,
    function: Weak<Closure>,
    is_method: Cell<bool>,
    #[untraced]
    plain: Cell<PlainField>,
    calls: BranchProfile,
    misses: BranchProfile,
}

#[partial]
impl Intrinsic for Access {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let (thread, object) = (frame.thread(), arguments.get(frame, 0));
        let (key, value) = (arguments.get(frame, 1), arguments.get(frame, 2));
        let Some(foreign) = object.as_host::<Foreign>() else { return Ok(Values::DECLINED) };
        if !stable(&self.has_learned) {
            unexpected();
            self.learn(thread, foreign.class(), key);
        }
        if self.class.is(foreign.class())
            && let Some(name) = key.as_str()
            && self.key.is(name)
            && let Some(function) = self.function.get()
        {
            if stable(&self.is_method) {
                return Ok(Values::one(Value::function(function)));
            }
            let plain = stable(&self.plain);
            if plain.exists() {
                if self.writes {
                    if plain.write(foreign.lease(), value) {
                        return Ok(Values::NONE);
                    }
                } else if let Some(value) = plain.read(foreign.lease()) {
                    return Ok(Values::one(value));
                }
            }
            self.calls.enter();
            return Ok(Access::call_accessor(
                thread,
                function.capture(0).get(),
                1 + usize::from(self.writes),
                object,
                value,
            ));
        }
        self.misses.enter();
        if !self.writes {
            return read_member(thread, foreign, key);
        }
        foreign.set_member(thread, key, value)?;
        Ok(Values::NONE)
    }
}

#[partial]
impl Access {
    #[boundary(allocates)]
    #[cold]
    fn learn(&self, thread: &Thread, class: Gc<ForeignClass>, key: Value) {
        if self.has_learned.replace(true) {
            return;
        }
        let method = class.methods.get(key).as_function().filter(|_| !self.writes);
        let accessor = if self.writes { class.setters } else { class.getters }.get(key).as_function();
        let plain = class.plain_fields.iter().find(|(address, _)| accessor.is_some_and(|it| it.address() == *address));
        self.plain.set(plain.map(|&(_, plain)| plain).unwrap_or_default());
        self.is_method.set(method.is_some());
        self.function.set(thread, method.or(accessor));
        self.class.set(thread, Some(class));
        self.key.set(thread, key.as_str());
    }

    #[boundary]
    #[inline(always)]
    fn call_accessor(thread: &Thread, body: Value, count: usize, object: Value, value: Value) -> Values {
        call_host_quickly(thread, [body, object, value], count, true)
    }
}
