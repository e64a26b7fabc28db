//! Engines in a process that forks, and that handles signals.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use perigord::{Engine, ErrorKind, Function, runtime};

use crate::engines::{Output, eval, failure};
use crate::futures::poll;

/// Gives 0 in the child, which an alarm ends if it hangs.
fn fork() -> libc::pid_t {
    // SAFETY: the child uses only engines and the allocator, which are ready for it, and ends with `end_child`.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0);
        if child == 0 {
            libc::alarm(120);
        }
        child
    }
}

fn end_child(body: impl FnOnce()) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into()) }
}

fn status_of(child: libc::pid_t) -> i32 {
    let mut status = 0;
    // SAFETY: the call writes only the status.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    status
}

fn status_in_child(body: impl FnOnce()) -> i32 {
    match fork() {
        0 => end_child(body),
        child => status_of(child),
    }
}

fn stops_an_endless_loop(engine: &Engine) {
    engine.set_time_limit(Some(Duration::from_millis(20))).unwrap();
    assert_eq!(failure(engine, "while true do end").kind(), ErrorKind::TimeLimit);
    engine.set_time_limit(None).unwrap();
}

const MANY_HOT_FUNCTIONS: &str = "for n = 1, 30 do
    local f = load('local x = ... return x * 2 + ' .. n)
    for i = 1, 300 do assert(f(i) == i * 2 + n) end
end";

#[test]
fn limits_compilation_awaiting_and_dropping_work_after_a_fork() {
    let engine = Engine::builder().sandboxed().option("engine.FirstTierCompilationThreshold", "200").build().unwrap();
    stops_an_endless_loop(&engine);
    for _ in 0..5 {
        // This leaves compilations waiting and running.
        engine.load(MANY_HOT_FUNCTIONS).exec().unwrap();
        let test = || {
            stops_an_endless_loop(&engine);
            let before = engine.statistics().compilations;
            while engine.statistics().compilations < before + 20 {
                engine.load(MANY_HOT_FUNCTIONS).exec().unwrap();
            }
            assert!(poll(pin!(engine.load("while true do end").exec_async())).is_pending());
            stops_an_endless_loop(&Engine::sandboxed());
        };
        assert_eq!(status_in_child(test), 0);
    }
    engine.load(MANY_HOT_FUNCTIONS).exec().unwrap();
    match fork() {
        0 => end_child(|| drop(engine)),
        child => assert_eq!(status_of(child), 0),
    }
    stops_an_endless_loop(&engine);
}

#[test]
fn a_call_that_forks_keeps_its_limit_in_the_child() {
    let engine = Engine::builder().time_limit(Duration::from_millis(500)).build().unwrap();
    static CHILD: AtomicUsize = AtomicUsize::new(usize::MAX);
    let fork = engine.create_function(|_, ()| {
        CHILD.store(fork() as usize, SeqCst);
        Ok(())
    });
    let ended = engine.load("(...)() while true do end").call::<()>(fork.unwrap());
    let check = || assert_eq!(ended.unwrap_err().kind(), ErrorKind::TimeLimit);
    match CHILD.load(SeqCst) {
        0 => end_child(check),
        child => assert_eq!((status_of(child as libc::pid_t), check()), (0, ())),
    }
}

#[test]
fn a_fork_catches_no_lock_of_other_threads() {
    let (engine, is_over) = (Engine::sandboxed(), AtomicBool::new(false));
    let handle = engine.interrupt_handle();
    let statuses = std::thread::scope(|scope| {
        scope.spawn(|| (0..).take_while(|_| !is_over.load(SeqCst)).for_each(|_: u64| handle.withdraw()));
        scope.spawn(|| {
            while !is_over.load(SeqCst) {
                Engine::sandboxed().load(MANY_HOT_FUNCTIONS).exec().unwrap();
            }
        });
        let statuses = [(); 10].map(|()| status_in_child(|| stops_an_endless_loop(&engine)));
        is_over.store(true, SeqCst);
        statuses
    });
    assert_eq!(statuses, [0; 10]);
}

#[test]
#[cfg(feature = "send")]
fn an_engine_that_another_thread_was_running_is_an_error_in_the_child() {
    let (engine, barrier) = (Engine::new(), std::sync::Arc::new(std::sync::Barrier::new(2)));
    let shared = barrier.clone();
    let wait = engine.create_function(move |_, ()| Ok([(); 2].map(|()| shared.wait()).len())).unwrap();
    let caller = std::thread::spawn(move || wait.call::<i64>(()));
    barrier.wait();
    let child = fork();
    if child == 0 {
        end_child(move || assert!(failure(&engine, "return 1").message().contains("at the fork")));
    }
    barrier.wait();
    assert_eq!((status_of(child), caller.join().unwrap().unwrap()), (0, 2));
}

#[test]
fn a_fork_catches_no_lock_of_an_error_that_is_being_dropped() {
    let engine = Engine::new();
    for _ in 0..20 {
        let errors: Vec<_> = (0..5000).map(|_| failure(&engine, "error({})")).collect();
        let has_begun = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| errors.into_iter().for_each(|_| has_begun.store(true, SeqCst)));
            while !has_begun.load(SeqCst) {
                std::thread::yield_now();
            }
            assert_eq!(status_in_child(|| drop(failure(&engine, "error({})"))), 0);
        });
    }
}

/// Allows the process this much more memory, or any amount. qemu-user ignores the limit.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn allow_more_memory(bytes: Option<u64>) {
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = sizes.split(' ').nth(5).unwrap().parse().unwrap();
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the calls use only the structure.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_DATA, &mut limit), 0);
        limit.rlim_cur = bytes.map_or(limit.rlim_max, |bytes| limit.rlim_max.min(pages * 4096 + bytes));
        assert_eq!(libc::setrlimit(libc::RLIMIT_DATA, &limit), 0);
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_pool_that_the_system_has_no_memory_for_gives_errors() {
    let functions =
        "local function f(a) return a + 1 end\ndo local function g(a) return f(a) * 2 end G = { G, g } end\n";
    let large = format!("do {functions} end ").repeat(300);
    type Job<'a> = &'a dyn Fn(&Engine) -> perigord::Result<()>;
    let jobs: [Job<'_>; 4] = [
        &|engine| engine.load("T = {} for i = 1, 300 do T[i] = { i } end").exec(),
        &|engine| engine.load("T = {} for i = 1, 3000 do T[i] = { i, tostring(i) } end").exec(),
        &|engine| engine.load(&large).exec(),
        &|engine| engine.globals().set("T", engine.create_string([b'x'; 200_000])?),
    ];
    for job in jobs {
        let test = || {
            let mut pool = Vec::with_capacity(10_000);
            allow_more_memory(Some(200 << 20));
            let refusal = loop {
                match Engine::builder().sandboxed().build() {
                    Ok(engine) => pool.push(engine),
                    Err(error) => break error,
                }
            };
            let failures: Vec<_> = pool.iter().filter_map(|engine| job(engine).err()).collect();
            assert!(pool.len() > 500 && !failures.is_empty());
            for failure in failures.iter().chain([&refusal]) {
                assert!(failure.message().contains("not enough memory"), "{failure}");
            }
            pool.truncate(1);
            job(&pool[0]).unwrap();
            job(&Engine::sandboxed()).unwrap();
        };
        assert_eq!(status_in_child(test), 0);
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn an_engine_that_is_refused_its_first_stack_fails_calls_and_can_be_dropped() {
    let test = || {
        let [(dropped, _), (_kept, function)] = [(); 2].map(|()| {
            let engine = Engine::new();
            let function = engine.create_function(|_, ()| Ok(1)).unwrap();
            (engine, function)
        });
        allow_more_memory(Some(4 << 20));
        assert_eq!(function.call::<i64>(()).unwrap_err().message(), "not enough memory");
        drop(dropped);
        allow_more_memory(None);
        assert_eq!(function.call::<i64>(()).unwrap(), 1);
    };
    assert_eq!(status_in_child(test), 0);
}

static HANDLED: AtomicUsize = AtomicUsize::new(0);

/// Handles SIGUSR1, with these flags.
fn count_signals(flags: i32) {
    extern "C" fn count(_: libc::c_int) {
        HANDLED.fetch_add(1, SeqCst);
    }
    // SAFETY: zeros are an action, and the handler only counts.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (count as *const () as usize, flags);
        assert_eq!(libc::sigaction(libc::SIGUSR1, &action, std::ptr::null_mut()), 0);
    }
}

/// Runs `body`, and on another thread signals it for a while and then runs `unblock`.
fn under_signals<R>(body: impl FnOnce() -> R, unblock: impl FnOnce() + Send) -> R {
    // SAFETY: it has no preconditions.
    let target = unsafe { libc::pthread_self() } as usize;
    std::thread::scope(|scope| {
        scope.spawn(move || {
            for _ in 0..10 {
                std::thread::sleep(Duration::from_millis(10));
                // SAFETY: the target waits for this thread.
                unsafe { libc::pthread_kill(target as libc::pthread_t, libc::SIGUSR1) };
            }
            unblock();
        });
        body()
    })
}

#[test]
fn a_handled_signal_fails_no_read_or_write() {
    let test = |flags| {
        count_signals(flags);
        let (engine, (mut reader, mut writer)) = (Engine::new(), io::pipe().unwrap());
        // SAFETY: this is a child, whose standard input nothing else uses.
        assert_eq!(unsafe { libc::dup2(reader.as_raw_fd(), 0) }, 0);
        for source in ["io.read()", "io.read('L'):sub(1, -2)", "io.read(3):sub(1, 2)", "io.open('/dev/stdin'):read()"] {
            let line: String = under_signals(|| eval(&engine, source), || writer.write_all(b"42\n").unwrap());
            assert_eq!(line, "42");
        }
        let source =
            "local file = io.open('/dev/fd/' .. ..., 'w') assert(file:write(('x'):rep(1 << 18))) return file:close()";
        let write: Function = engine.load(source).into_function().unwrap();
        let drain = || reader.read_exact(&mut vec![0; 1 << 18]).unwrap();
        assert!(under_signals(|| write.call::<bool>(writer.as_raw_fd()), drain).unwrap());
    };
    assert_eq!([libc::SA_RESTART, 0].map(|flags| status_in_child(|| test(flags))), [0, 0]);
}

#[test]
fn nor_does_it_fail_a_stream_of_the_hosts() {
    /// Every other call is interrupted.
    struct Disturbed(Output, bool);

    impl Disturbed {
        fn disturb(&mut self) -> io::Result<()> {
            self.1 ^= true;
            if self.1 { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
        }
    }

    impl Write for Disturbed {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.disturb().and_then(|()| self.0.write(&bytes[..1]))
        }

        fn flush(&mut self) -> io::Result<()> {
            self.disturb()
        }
    }

    let output = Output::default();
    let engine = Engine::builder().stdout(Disturbed(output.clone(), false)).build().unwrap();
    engine.load("assert(io.write('one ')) assert(io.flush()) print('two')").exec().unwrap();
    assert_eq!(output.take(), "one two\n");
}

#[test]
fn a_dropped_engine_gives_a_signal_back() {
    #[derive(runtime::Trace)]
    struct Guest;

    // SAFETY: it keeps no reference where the collector cannot see it.
    unsafe impl runtime::Language for Guest {
        fn stack_overflow(&self, thread: &runtime::Thread, _: bool) -> runtime::Thrown {
            thread.throw(runtime::Value::NIL)
        }

        fn interrupted(&self, thread: &runtime::Thread) -> Result<(), runtime::Thrown> {
            Err(thread.throw(runtime::Value::NIL))
        }
    }

    // SAFETY: only children call this, and they expect the signal.
    let raise = || assert_eq!(unsafe { libc::raise(libc::SIGUSR1) }, 0);
    let listen_and_drop = || {
        let mut engines = Vec::from([(); 2].map(|()| runtime::Engine::new(Default::default(), None, |_| Guest)));
        engines.iter_mut().for_each(|engine| engine.run(|thread| thread.interrupt_on_signal(libc::SIGUSR1)).unwrap());
        while let Some(mut engine) = engines.pop() {
            raise();
            assert!(engine.run(|thread| thread.safepoint()).is_err());
        }
    };
    let with_a_handler = || {
        count_signals(0);
        listen_and_drop();
        listen_and_drop();
        raise();
        assert_eq!(HANDLED.load(SeqCst), 5);
    };
    assert_eq!(status_in_child(with_a_handler), 0);
    let (mut reader, mut writer) = io::pipe().unwrap();
    let status = status_in_child(|| {
        listen_and_drop();
        writer.write_all(b"alive").unwrap();
        raise();
    });
    writer.write_all(b"ended").unwrap();
    let mut first = [0; 5];
    reader.read_exact(&mut first).unwrap();
    assert_eq!((&first, libc::WTERMSIG(status)), (b"alive", libc::SIGUSR1));
}
