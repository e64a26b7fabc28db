//! Functions with some of their arguments given. No frame of the host's is in the call, so it may yield and await.

use crate::core::frame::Frame;
use crate::core::function::closure::Closure;
use crate::core::function::variable::Variable;
use crate::core::value::Value;
use crate::core::values::{MAX_VALUES, Thrown, Values};
use crate::heap::pointer::Gc;
use crate::objects::object::Object;
use crate::thread::Thread;

impl Thread {
    #[doc(hidden)]
    pub fn bind(&self, callee: Value, arguments: &[Value]) -> Gc<Closure> {
        // Nil may be among them, so the count is kept too.
        let (closure, bound) = (Closure::new(self, self.shared_code().call_bound), Object::new(self));
        bound.set_int(self, 1, callee);
        bound.set_int(self, 2, Value::int(arguments.len() as i64));
        (3..).zip(arguments).for_each(|(key, &argument)| bound.set_int(self, key, argument));
        closure.initialize(0, Variable::constant(self, Value::object(bound)));
        closure
    }
}

pub(super) fn call_bound(frame: &Frame) -> Result<Values, Thrown> {
    let (thread, rest) = (frame.thread(), frame.slots_from(1));
    let bound = frame.function().capture(0).get().as_object();
    let counted = bound.and_then(|bound| Some((bound, usize::try_from(bound.get_int(2).as_int()?).ok()?)));
    let Some((bound, count)) = counted.filter(|(_, count)| count + rest.len() <= MAX_VALUES) else {
        return Err(thread.embedded().raise_message(thread, "too many arguments"));
    };
    thread.with_inner_frame(count + rest.len(), |all| {
        (3..).take(count).map(|key| bound.get_int(key)).chain(rest.iter().copied()).for_each(|value| all.push(value));
        thread.embedded().call(thread, bound.get_int(1), all.slots_from(0))
    })
}
