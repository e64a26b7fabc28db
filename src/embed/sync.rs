//! What the feature `send` changes: the count of references, the lock, and the bound on what an engine holds.

pub(super) use imp::{Held, Lock, Ptr};
pub use imp::{MaybeSend, MaybeSync};

#[cfg(not(feature = "send"))]
mod imp {
    use std::cell::Cell;
    pub(crate) use std::rc::Rc as Ptr;

    /// `Send` with the feature `send`, and otherwise every type.
    pub trait MaybeSend {}
    impl<T: ?Sized> MaybeSend for T {}

    /// `Sync` with the feature `send`, and otherwise every type.
    pub trait MaybeSync {}
    impl<T: ?Sized> MaybeSync for T {}

    #[derive(Default)]
    pub(crate) struct Lock(Cell<bool>);

    pub(crate) struct Held<'a>(&'a Lock);

    impl Lock {
        /// None if a caller further out holds it.
        #[inline]
        pub(crate) fn acquire(&self, _if_orphaned: impl FnOnce()) -> Option<Held<'_>> {
            (!self.0.replace(true)).then(|| Held(self))
        }
    }

    impl Drop for Held<'_> {
        #[inline]
        fn drop(&mut self) {
            self.0.0.set(false);
        }
    }
}

#[cfg(feature = "send")]
mod imp {
    pub(crate) use std::sync::Arc as Ptr;
    use std::sync::Condvar;
    use std::sync::atomic::Ordering::{Relaxed, SeqCst};
    use std::sync::atomic::{AtomicU32, AtomicU64};

    use perigord_runtime::host::{delay_forks, this_thread, was_left_behind};

    /// `Send` with the feature `send`, and otherwise every type.
    pub trait MaybeSend: Send {}
    impl<T: ?Sized + Send> MaybeSend for T {}

    /// `Sync` with the feature `send`, and otherwise every type.
    pub trait MaybeSync: Sync {}
    impl<T: ?Sized + Sync> MaybeSync for T {}

    /// Only the outermost caller on a thread holds it. An inner one may be suspended in a coroutine, and a count of
    /// holders would then keep every other thread out. It is taken by naming the holder, so that the child of a `fork`
    /// can tell one that it does not have.
    #[derive(Default)]
    pub(crate) struct Lock {
        holder: AtomicU64,
        waiters: AtomicU32,
        /// It is used with [`delay_forks`], since a `fork` could catch a mutex of its own locked.
        released: Condvar,
    }

    pub(crate) struct Held<'a>(&'a Lock);

    impl Lock {
        /// None if a caller further out holds it. If a `fork` left its holder behind, it is taken, and `if_orphaned` runs.
        #[inline]
        pub(crate) fn acquire(&self, if_orphaned: impl FnOnce()) -> Option<Held<'_>> {
            let this = this_thread();
            (self.holder.load(Relaxed) != this).then(|| {
                if !self.pass(0, this) && self.wait(this) {
                    if_orphaned();
                }
                Held(self)
            })
        }

        #[inline]
        fn pass(&self, from: u64, to: u64) -> bool {
            self.holder.compare_exchange(from, to, SeqCst, SeqCst).is_ok()
        }

        /// Takes the lock, and returns whether it was orphaned.
        #[cold]
        fn wait(&self, this: u64) -> bool {
            let holder = self.holder.load(SeqCst);
            if holder != 0 && was_left_behind(holder) && self.pass(holder, this) {
                return true;
            }
            let queue = delay_forks();
            self.waiters.fetch_add(1, SeqCst);
            drop(self.released.wait_while(queue, |()| !self.pass(0, this)));
            self.waiters.fetch_sub(1, SeqCst);
            false
        }

        #[cold]
        fn wake(&self) {
            drop(delay_forks());
            self.released.notify_one();
        }
    }

    impl Drop for Held<'_> {
        #[inline]
        fn drop(&mut self) {
            self.0.holder.store(0, SeqCst);
            if self.0.waiters.load(SeqCst) != 0 {
                self.0.wake();
            }
        }
    }
}
