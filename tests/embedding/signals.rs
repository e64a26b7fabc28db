//! A signal that the host handles, and that does not restart system calls, fails nothing in Lua's files.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use perigord::Engine;

extern "C" fn handle(_signal: libc::c_int) {}

#[test]
fn a_handled_signal_fails_no_open_read_write_or_wait() {
    let source = "local fifo = ...
        assert(os.execute('mkfifo ' .. fifo .. '; (sleep 0.1; exec >' .. fifo .. '; sleep 0.1; echo late) &'))
        local line = assert(assert(io.open(fifo)):read())
        local slow = assert(io.popen('sleep 0.1; test $(wc -c) = 1000000', 'w'))
        assert(slow:write(('x'):rep(1e6)))
        return line, slow:close()";
    // SAFETY: zeros are an action with no flags, and the handler does nothing.
    let guest = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        assert_eq!(libc::sigaction(libc::SIGUSR2, &raw const action, std::ptr::null_mut()), 0);
        libc::pthread_self() as usize
    };
    let (folder, is_done) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::SeqCst) {
                // SAFETY: the guest's thread outlives this scope.
                unsafe { libc::pthread_kill(guest as libc::pthread_t, libc::SIGUSR2) };
                std::thread::sleep(Duration::from_millis(2));
            }
        });
        let outcome = Engine::new().load(source).call::<(String, bool)>(folder.path().join("fifo").to_str().unwrap());
        is_done.store(true, Ordering::SeqCst);
        outcome
    });
    assert_eq!(outcome.unwrap(), ("late".to_owned(), true));
}
