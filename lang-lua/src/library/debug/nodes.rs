//! Loggers and debuggers look at their callers all the time, so the functions for that run without a frame.

use perigord_runtime::{Arguments, Frame, Intrinsic, Node, Thread, Thrown, Value, Values, explode, partial};

use crate::library::call::{Call, Function};

/// Like [`Leaf`](crate::library::builtin::Leaf), for a built-in that walks the stack.
#[derive(Node)]
pub struct Walk {
    #[untraced]
    pub function: Function,
}

#[partial]
impl Walk {
    #[boundary(invalidates)]
    #[inline(always)]
    fn run(&self, thread: &Thread, count: usize, a: Value, b: Value, c: Value, d: Value) -> Values {
        Call::without_frame(thread, &[a, b, c, d][..count], self.function)
    }
}

#[partial]
impl Intrinsic for Walk {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let (window, top) = (arguments.window(), frame.top());
        if arguments.len() > 4 {
            return Ok(Values::DECLINED);
        }
        let (function, a, b) = (frame.get(window), arguments.get(frame, 0), arguments.get(frame, 1));
        let (c, d) = (arguments.get(frame, 2), arguments.get(frame, 3));
        // They would show as temporaries of the caller.
        frame.truncate(window);
        let results = self.run(frame.thread(), arguments.len(), a, b, c, d);
        if results.is_declined() {
            for index in explode(0..top - window) {
                frame.push(match index {
                    0 => function,
                    1 => a,
                    2 => b,
                    3 => c,
                    _ => d,
                });
            }
        }
        Ok(results)
    }
}
