//! The process's pool of compiler threads, which finishes the compilations of every engine, hottest first. A thread starts
//! when a task finds none idle, and ends when it has long had nothing to do. Exit never waits for one.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::system::pages::small_address_space;
use crate::system::process::{LINGER, cores, lock, spawn_helper, wake};
use crate::system::requests::{Interrupter, Request};

const STACK_SIZE: usize = 16 * 1024 * 1024;
/// The most threads in the pool, however many cores there are.
const MAX_COMPILER_THREADS: usize = 4;

pub(crate) struct Work {
    /// 0 once the result is no longer wanted.
    pub(crate) heat: Arc<AtomicU64>,
    pub(crate) run: Box<dyn FnOnce() -> Outcome + Send>,
}

pub(crate) type Outcome = Box<dyn Any + Send>;

/// What the pool keeps for one engine.
struct Client {
    guest: Interrupter,
    running: usize,
    done: Vec<Outcome>,
}

struct Pool {
    clients: BTreeMap<u64, Client>,
    next_client: u64,
    /// Each with the number of its client, oldest first.
    waiting: Vec<(u64, Work)>,
    threads: usize,
    running: usize,
    /// While a `fork` waits for the running tasks, no other begins.
    forks: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    clients: BTreeMap::new(),
    next_client: 0,
    waiting: Vec::new(),
    threads: 0,
    running: 0,
    forks: 0,
});
static TASK_CAME: Condvar = Condvar::new();
static TASK_ENDED: Condvar = Condvar::new();
/// The tasks that wait or run, for those who ask without the lock.
static LOAD: AtomicUsize = AtomicUsize::new(0);

/// Whether the process may use more than one core. The system is asked once.
pub(crate) fn has_spare_core() -> bool {
    cores() > 1
}

/// Whether a task that came now would begin at once. It takes no lock.
pub(crate) fn has_idle_compiler() -> bool {
    LOAD.load(Ordering::Relaxed) < most_threads()
}

/// One core is left to the guest.
fn most_threads() -> usize {
    (cores() - 1).clamp(1, MAX_COMPILER_THREADS)
}

impl Pool {
    fn publish_load(&self) {
        LOAD.store(self.waiting.len() + self.running, Ordering::Relaxed);
    }

    /// Starts the threads that the waiting tasks need. False if the system leaves them with none.
    fn start_threads(&mut self) -> bool {
        while self.threads < (self.waiting.len() + self.running).min(most_threads()) {
            // With its stack and its arena, a thread takes 80 MiB of addresses.
            if small_address_space().is_some() || spawn_helper("perigord-compiler", STACK_SIZE, work).is_err() {
                return self.threads > 0;
            }
            self.threads += 1;
        }
        true
    }

    fn begin_hottest(&mut self) -> Option<(u64, Work)> {
        let heat = |(_, task): &(u64, Work)| task.heat.load(Ordering::Relaxed);
        self.waiting.retain(|waiting| heat(waiting) != 0);
        self.publish_load();
        let hottest = (0..self.waiting.len()).rev().max_by_key(|&index| heat(&self.waiting[index]));
        let (number, task) = self.waiting.remove(hottest.filter(|_| self.forks == 0)?);
        let client = self.clients.get_mut(&number).expect("a client takes its tasks with it");
        client.running += 1;
        self.running += 1;
        Some((number, task))
    }

    /// Returns whom to tell, unless the engine has gone.
    fn end(&mut self, number: u64, done: Outcome) -> Option<Interrupter> {
        self.running -= 1;
        self.publish_load();
        let client = self.clients.get_mut(&number)?;
        client.running -= 1;
        client.done.push(done);
        Some(client.guest.clone())
    }
}

fn work() {
    let (mut pool, mut has_lingered) = (lock(&POOL), false);
    loop {
        if let Some((client, task)) = pool.begin_hottest() {
            drop(pool);
            let done = (task.run)();
            let guest = lock(&POOL).end(client, done);
            TASK_ENDED.notify_all();
            guest.inspect(|guest| guest.raise(Request::INSTALL_CODE));
            (pool, has_lingered) = (lock(&POOL), false);
        } else if has_lingered && pool.waiting.is_empty() {
            pool.threads -= 1;
            return pool.waiting.shrink_to_fit();
        } else {
            let (guard, wait) = TASK_CAME.wait_timeout(pool, LINGER).unwrap_or_else(PoisonError::into_inner);
            (pool, has_lingered) = (guard, wait.timed_out());
        }
    }
}

/// One engine's place in the pool. Dropping it drops the tasks that have not begun.
pub(crate) struct Queue(u64);

impl Queue {
    pub(crate) fn new(guest: Interrupter) -> Queue {
        let mut pool = lock(&POOL);
        pool.next_client += 1;
        let number = pool.next_client;
        pool.clients.insert(number, Client { guest, running: 0, done: Vec::new() });
        Queue(number)
    }

    /// Gives the task back if no thread can be started for it.
    pub(crate) fn push(&self, task: Work) -> Option<Work> {
        let mut pool = lock(&POOL);
        pool.waiting.push((self.0, task));
        let refused = if pool.start_threads() { None } else { pool.waiting.pop() };
        pool.publish_load();
        drop(pool);
        wake(&TASK_CAME);
        refused.map(|(_, task)| task)
    }

    /// How many of this engine's tasks have not begun.
    pub(crate) fn waiting(&self) -> usize {
        lock(&POOL).waiting.iter().filter(|(client, _)| *client == self.0).count()
    }

    /// After a `fork`, this is also where the tasks that were waiting get their threads.
    pub(crate) fn take_done(&self) -> Vec<Outcome> {
        let mut pool = lock(&POOL);
        pool.start_threads();
        pool.clients.get_mut(&self.0).map(|client| std::mem::take(&mut client.done)).unwrap_or_default()
    }

    /// Drops the tasks that have not begun, and waits for the others.
    pub(crate) fn drain(&self) {
        self.withdraw();
        let is_busy = |pool: &mut Pool| pool.clients.get(&self.0).is_some_and(|client| client.running > 0);
        drop(TASK_ENDED.wait_while(lock(&POOL), is_busy));
    }

    fn withdraw(&self) {
        let mut pool = lock(&POOL);
        let tasks: Vec<_> = pool.waiting.extract_if(.., |(client, _)| *client == self.0).collect();
        pool.publish_load();
        drop((pool, tasks));
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.withdraw();
        let _client = lock(&POOL).clients.remove(&self.0);
    }
}

/// The pool, held still across a `fork`. No task is running, so none is lost and no lock of a task's is held.
#[cfg(unix)]
pub(crate) struct PausedPool(std::sync::MutexGuard<'static, Pool>);

#[cfg(unix)]
impl PausedPool {
    pub(crate) fn new() -> Self {
        let mut pool = lock(&POOL);
        pool.forks += 1;
        PausedPool(TASK_ENDED.wait_while(pool, |pool| pool.running > 0).unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn forget_threads(mut self) {
        (self.0.threads, self.0.forks) = (0, 1);
    }
}

#[cfg(unix)]
impl Drop for PausedPool {
    fn drop(&mut self) {
        self.0.forks -= 1;
        if !self.0.waiting.is_empty() {
            TASK_CAME.notify_all();
        }
    }
}
