//! What a host can see of scripts while they run: their calls in progress, hooks, and its own use of coroutines.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use perigord_runtime::Value as Raw;
use perigord_runtime::host::{HookEvent, HookTriggers, MAX_STACK_TRACE, StackFrame, drop_quietly};

use super::{Coroutine, Engine, Error, MaybeSend, Result};

type Hook = Rc<dyn Fn(&Engine, HookEvent) -> Result<HookAction>>;
type Listener = Rc<dyn Fn(&Engine, CoroutineEvent) -> Result<()>>;

#[derive(Default)]
pub(super) struct Watchers {
    /// With its number, by which a coroutine that inherited an earlier one knows that to be gone.
    hook: RefCell<Option<(u64, Hook)>>,
    hooks_set: Cell<u64>,
    listener: RefCell<Option<Listener>>,
    /// The address of the coroutine that the listener is being told of.
    subject: Cell<Option<usize>>,
}

impl Watchers {
    pub(super) fn clear(&self) {
        drop_quietly(self.hook.take());
        drop_quietly(self.listener.take());
    }
}

/// What a script does after a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HookAction {
    /// It goes on.
    Continue,
    /// Its coroutine yields nothing, if it can yield there.
    Yield,
}

/// What the host is doing with a coroutine. See [`Engine::set_coroutine_listener`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CoroutineEvent {
    /// [`Engine::create_coroutine`] has made it.
    Create(Coroutine),
    /// The host is about to resume it, with or without awaiting.
    Resume(Coroutine),
    /// It has yielded to the host.
    Yield(Coroutine),
}

impl Engine {
    /// A call of a guest function that is in progress in the running coroutine. From a callback or a hook, 0 is the one that
    /// led to it, 1 that one's caller, and so on. Built-ins and the host's functions are left out.
    ///
    /// ```
    /// let engine = perigord::Engine::new();
    /// let place = engine.create_function(|engine, ()| Ok(engine.caller(0)?.map(|call| call.line)))?;
    /// assert_eq!(engine.load("local place = ...\nreturn (place())").call::<u32>(place)?, 2);
    /// # Ok::<(), perigord::Error>(())
    /// ```
    pub fn caller(&self, level: usize) -> Result<Option<StackFrame>> {
        let thread = self.state().open()?;
        Ok(thread.stack_frames(thread.activations()).nth(level))
    }

    /// The newest 64 of those calls, as in [`Error::stack_trace`].
    pub fn stack_trace(&self) -> Result<Vec<StackFrame>> {
        let thread = self.state().open()?;
        Ok(thread.stack_frames(thread.activations()).take(MAX_STACK_TRACE).collect())
    }

    /// Has scripts call `hook`, in place of any earlier one, also in the coroutines that are made from now on. Its error is
    /// raised in the script, which can catch it: to stop one, use a limit. Scripts run much slower meanwhile. It fails in Lox.
    pub fn set_hook(
        &self,
        when: HookTriggers,
        hook: impl Fn(&Engine, HookEvent) -> Result<HookAction> + MaybeSend + 'static,
    ) -> Result<()> {
        let (_open, watchers) = (self.state().open()?, &self.state().watchers);
        let number = watchers.hooks_set.get() + 1;
        self.install_hook(None, when, move |engine, event| {
            let current = engine.state().watchers.hook.borrow().clone().filter(|(current, _)| *current == number);
            current.map_or(Ok(HookAction::Continue), |(_, hook)| hook(engine, event))
        })?;
        watchers.hooks_set.set(number);
        watchers.hook.replace(Some((number, Rc::new(hook))));
        Ok(())
    }

    /// See [`Engine::set_hook`].
    pub fn remove_hook(&self) -> Result<()> {
        let _open = self.state().open()?;
        self.state().watchers.hook.take();
        self.install_hook(None, HookTriggers::new(), |_, _| Ok(HookAction::Continue))
    }

    pub(super) fn install_hook(
        &self,
        coroutine: Option<&Coroutine>,
        when: HookTriggers,
        hook: impl Fn(&Engine, HookEvent) -> Result<HookAction> + MaybeSend + 'static,
    ) -> Result<()> {
        let function = self.create_function(move |engine, (number, line): (i64, Option<u32>)| {
            Ok(hook(engine, HookEvent::of(number, line.unwrap_or(0)))? == HookAction::Yield)
        })?;
        let thread = self.state().open()?;
        let (coroutine, function) = (coroutine.map(|it| it.raw(&thread)).transpose()?, function.0.raw(&thread)?);
        let set = || {
            Ok(perigord_runtime::Values::one(Raw::bool(thread.embedded().set_hook(&thread, coroutine, function, when))))
        };
        let is_set = self.run(&thread, set)?.first().is_truthy();
        if is_set { Ok(()) } else { Err(Error::runtime("this language has no hooks")) }
    }

    /// Tells `listener` when the host makes or resumes a coroutine, and when that yields to it. Its error is that of the
    /// operation. It is not told of what it does itself, or of what scripts do, and cannot resume the coroutine that it
    /// is told of.
    pub fn set_coroutine_listener(
        &self,
        listener: impl Fn(&Engine, CoroutineEvent) -> Result<()> + MaybeSend + 'static,
    ) -> Result<()> {
        self.state().open().map(|_open| drop(self.state().watchers.listener.replace(Some(Rc::new(listener)))))
    }

    /// See [`Engine::set_coroutine_listener`].
    pub fn remove_coroutine_listener(&self) -> Result<()> {
        self.state().open().map(|_open| drop(self.state().watchers.listener.take()))
    }

    /// The engine is open.
    #[inline]
    pub(super) fn tell(&self, event: fn(Coroutine) -> CoroutineEvent, coroutine: &Coroutine) -> Result<()> {
        struct Telling<'a>(&'a Cell<Option<usize>>);
        impl Drop for Telling<'_> {
            fn drop(&mut self) {
                self.0.set(None);
            }
        }
        let watchers = &self.state().watchers;
        let Some(listener) = watchers.listener.borrow().clone() else { return Ok(()) };
        let (subject, event) = (coroutine.to_pointer().addr(), event(coroutine.clone()));
        match watchers.subject.get() {
            None => {
                watchers.subject.set(Some(subject));
                let _telling = Telling(&watchers.subject);
                listener(self, event)
            }
            Some(current) if current == subject => {
                Err(Error::runtime("cannot resume a coroutine from within its own event callback"))
            }
            Some(_) => Ok(()),
        }
    }
}
