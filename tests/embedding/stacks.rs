//! The stacks on which the host's code runs, its panics there, and a system that refuses to protect memory.

use std::hint::black_box;
use std::io::{self, Write};
use std::panic::panic_any;

use perigord::{Engine, Tracer, UserData};

use crate::engines::{Drops, Witness, eval};

/// Uses nearly 1 MiB of stack.
fn recurse(levels: u32) {
    let mut scratch = [0_u8; 4096];
    black_box(&mut scratch);
    if levels > 0 {
        recurse(levels - 1);
    }
    black_box(&mut scratch);
}

/// All of its code is deep.
struct Deep {
    _witness: Witness,
}

impl UserData for Deep {
    fn trace(&self, _: &mut Tracer<'_>) {
        recurse(220);
    }
}

impl Drop for Deep {
    fn drop(&mut self) {
        recurse(220);
    }
}

impl Write for Deep {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush().map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        recurse(220);
        Ok(())
    }
}

#[test]
fn the_hosts_code_has_a_large_stack_in_a_coroutine_and_on_a_small_thread() {
    let test = || {
        let drops = Drops::default();
        let engine = Engine::builder().stdout(Deep { _witness: drops.witness() }).build().unwrap();
        let counted = drops.clone();
        let make = engine.create_function(move |_, ()| {
            recurse(220);
            Ok(Deep { _witness: counted.witness() })
        });
        engine.globals().set("make", make.unwrap()).unwrap();
        let source = "local other = coroutine.wrap(function() local x = 42 coroutine.yield() return x end)
            other()
            coroutine.wrap(function() kept = make(); make(); print(1); io.flush(); collectgarbage() end)()
            return other()";
        assert_eq!((eval::<i64>(&engine, source), drops.count()), (42, 1));
        engine.load("print(2)").exec().unwrap();
        drop(engine);
        assert_eq!(drops.count(), 3);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}

/// Dropping one panics, with another as the payload.
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic_any(Bomb);
    }
}

impl UserData for Bomb {
    fn trace(&self, _: &mut Tracer<'_>) {
        panic_any(Bomb);
    }
}

impl Write for Bomb {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_payload_that_panics_goes_no_further() {
    let engine = Engine::builder().stdout(Bomb).build().unwrap();
    for name in ["collected", "kept"] {
        let bomb = Bomb;
        let function = engine.create_function(move |_, ()| Ok(size_of_val(&bomb))).unwrap();
        engine.globals().set(name, engine.convert::<perigord::Table>(vec![function]).unwrap()).unwrap();
        eval::<perigord::Table>(&engine, name).push(Bomb).unwrap();
    }
    engine
        .globals()
        .set("explode", engine.create_function(|_, ()| -> perigord::Result<()> { panic_any(Bomb) }).unwrap())
        .unwrap();
    let source = "at_the_end = setmetatable({}, { __gc = explode }); collected = nil; collectgarbage(); return #kept";
    assert_eq!(eval::<i64>(&engine, source), 2);
}

#[test]
fn a_scope_ends_although_the_destructors_of_its_closures_panic() {
    let engine = Engine::new();
    let lent = engine.scope(|scope| {
        let lend = |bomb: Bomb| scope.create_function(move |_, ()| Ok(size_of_val(&bomb)));
        Ok([lend(Bomb)?, lend(Bomb)?, lend(Bomb)?])
    });
    for function in lent.unwrap() {
        assert!(function.call::<()>(()).unwrap_err().message().ends_with("the scope of this function has ended"));
    }
}

/// qemu-user has no seccomp filters.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod refused {
    use perigord::{Engine, ErrorKind};

    use crate::engines::{compiled, eval, failure};

    /// Has this thread's `mprotect` fail from now on whenever it asks for this protection.
    fn refuse(protection: i32) {
        use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
        let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
        let mut filter = [
            step(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(libc::seccomp_data, nr) as u32, 0),
            step(BPF_JMP | BPF_JEQ, libc::SYS_mprotect as u32, 3),
            step(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(libc::seccomp_data, args) as u32 + 2 * 8, 0),
            step(BPF_JMP | BPF_JEQ, protection as u32, 1),
            step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOMEM as u32, 0),
            step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        ];
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        // SAFETY: the kernel copies the program during the call, and both settings bind only this thread.
        unsafe {
            assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize), 0);
            assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &raw const program), 0);
        }
    }

    #[test]
    fn a_stack_without_a_guard_is_an_error() {
        let test = || {
            let started = Engine::builder().option("engine.Compilation", "false").build().unwrap();
            let source = "local function deep(n) return n == 0 and 0 or 1 + deep(n - 1) end return deep(150000)";
            let deep = started.load(source).into_function().unwrap();
            let shallow = started.load("return 1").into_function().unwrap();
            shallow.call::<()>(()).unwrap();
            refuse(libc::PROT_NONE);
            assert_eq!(deep.call::<i64>(()).unwrap_err().kind(), ErrorKind::MemoryLimit);
            assert_eq!(shallow.call::<i64>(()).unwrap(), 1);
        };
        std::thread::spawn(test).join().unwrap();
        let test = || {
            refuse(libc::PROT_NONE);
            assert_eq!(failure(&Engine::new(), "return 1").message(), "not enough memory");
        };
        std::thread::spawn(test).join().unwrap();
    }

    /// `sum` adds up `step()` a thousand times, and pauses half way by giving its argument to the function `pause`.
    fn sum_across_a_change(pause: &'static str, training: &'static str, ending: &'static str) -> i64 {
        let test = move || {
            let engine = compiled().option("engine.Splitting", "false").build().unwrap();
            let source = format!(
                "function step() return 1 end
                function sum(argument)
                    local total = 0
                    for i = 1, 1000 do total = total + step(); if i == 500 then {pause}(argument) end end
                    return total
                end
                function change()
                    function step() return 2 end
                    collectgarbage()
                end
                for _ = 1, 100 do {training} end"
            );
            engine.load(source).exec().unwrap();
            let before = engine.statistics().deoptimizations;
            refuse(libc::PROT_READ | libc::PROT_EXEC);
            let total = eval(&engine, ending);
            assert!(engine.statistics().deoptimizations > before);
            total
        };
        std::thread::spawn(test).join().unwrap()
    }

    #[test]
    fn code_that_cannot_be_written_is_still_invalidated() {
        assert_eq!(sum_across_a_change("load", "sum(function() end)", "sum(change)"), 1500);
        let training = "if resume then resume() end; resume = coroutine.wrap(sum); resume()";
        assert_eq!(sum_across_a_change("coroutine.yield", training, "change(); return resume()"), 1500);
    }
}
