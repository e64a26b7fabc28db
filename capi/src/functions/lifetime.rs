//! Making, tuning and closing a whole state.

use std::ffi::c_int;

use perigord_lang_lua::extending::collector::{self, Request};
use perigord_lang_lua::extending::{allow_c_modules, close_state, report_incremental_mode};
use perigord_lang_lua::semantics::{self, MAX_HOST_DEPTH};
use perigord_lang_lua::state::{Lua, lua};
use perigord_runtime::host::Lender;
use perigord_runtime::options::Options;
use perigord_runtime::tiers::CompilerFactory;
use perigord_runtime::{Engine, Thread};

use crate::allocator::Allocate;
use crate::entering::report_panic;
use crate::linker::link;
use crate::machine::{Arguments, variadic};
use crate::state::State;
use crate::types::{CFunction, Opaque, Out, Text, Warner};
use crate::world::Warnings;

pub(crate) const VERSION: f64 = 504.0;

/// What the engine of a new state is made with. The error is a message.
pub trait Setup {
    fn choose() -> Result<(Options, Option<CompilerFactory>), String>;
}

fn new_state<S: Setup>() -> Option<&'static State> {
    let (options, compiler) = S::choose().inspect_err(|message| eprintln!("perigord: {message}")).ok()?;
    perigord_runtime::has_room_for_engine().then(|| start(Engine::new(options, compiler, Lua::new)))?
}

fn start(engine: Engine) -> Option<&'static State> {
    // SAFETY: the thread is boxed, and C uses no state after it has closed it.
    let thread = unsafe { &*std::ptr::from_ref::<Thread>(engine.thread()) };
    thread.map_stack().then_some(())?;
    allow_c_modules(thread, link);
    report_incremental_mode(thread);
    let state = State::running(thread);
    state.world().engine.set(Some(engine));
    Some(state)
}

#[expect(non_snake_case)]
pub extern "C-unwind" fn luaL_newstate<S: Setup>() -> Option<&'static State> {
    new_state::<S>().inspect(|state| state.world().panic.set(Some(report_panic)))
}

pub extern "C-unwind" fn lua_newstate<S: Setup>(allocate: Allocate, data: Opaque) -> Option<&'static State> {
    let state = new_state::<S>()?;
    let (thread, world) = (state.thread(), state.world());
    world.warnings.set(Warnings::Dropped);
    world.allocator.function.set(allocate);
    world.allocator.data.set(data);
    if world.allocator.grow(thread.collector().bytes()) == 0 {
        drop(world.engine.take());
        return None;
    }
    thread.borrow_memory_from(world.allocator.clone());
    Some(state)
}

/// The state is gone when this returns, so it cannot be passed as a reference.
#[repr(transparent)]
pub struct Doomed(*const State);

pub extern "C-unwind" fn lua_close(state: Doomed) {
    // SAFETY: only C makes one, and the reference is not used once the engine is dropped.
    let thread = unsafe { &*state.0 }.thread();
    let (main, is_idle) = (State::of(thread, lua(thread).main), !thread.is_running());
    // Errors have nowhere to go.
    let _ = main.enter_engine(|thread| {
        let _ = is_idle.then(|| main.reset(Ok(())));
        close_state(thread);
        Ok(())
    });
    // Otherwise this code runs on the engine's stack, and its caller can only exit.
    if is_idle {
        drop(main.world().engine.take());
    }
}

pub extern "C-unwind" fn lua_version(_: Option<&State>) -> f64 {
    VERSION
}

pub extern "C-unwind" fn lua_atpanic(state: &State, function: Option<CFunction>) -> Option<CFunction> {
    state.world().panic.replace(function)
}

pub extern "C-unwind" fn lua_getallocf(state: &State, data: Out<Opaque>) -> Allocate {
    let allocator = &state.world().allocator;
    data.set(allocator.data.get());
    allocator.function.get()
}

pub extern "C-unwind" fn lua_setallocf(state: &State, allocate: Allocate, data: Opaque) {
    let allocator = &state.world().allocator;
    // What is in use already comes from the old one.
    state.thread().borrow_memory_from(allocator.clone());
    allocator.function.set(allocate);
    allocator.data.set(data);
}

pub extern "C-unwind" fn lua_setwarnf(state: &State, function: Option<Warner>, data: Opaque) {
    state.world().warnings.set(function.map_or(Warnings::Dropped, |function| Warnings::Sent(function, data)));
}

pub extern "C-unwind" fn lua_warning(state: &State, message: Text, continues: c_int) {
    state.attempt(|| state.operate(|thread| semantics::warn(thread, message.bytes(), continues != 0)));
}

/// As since Lua 5.4.2, the limit is fixed.
pub extern "C-unwind" fn lua_setcstacklimit(_: &State, _limit: u32) -> c_int {
    MAX_HOST_DEPTH as c_int
}

const COUNT_KILOBYTES: c_int = 3;
const COUNT_REMAINDER: c_int = 4;
const GENERATIONAL: c_int = 10;
const INCREMENTAL: c_int = 11;

extern "C-unwind" fn control_collector(state: &State, code: c_int, mut arguments: Arguments) -> c_int {
    let request = match code {
        0 | 1 => Request::SetStopped(code == 0),
        2 => Request::Collect,
        COUNT_KILOBYTES | COUNT_REMAINDER => Request::Count,
        5 => Request::Step,
        6 => Request::SetPause,
        7 => Request::SetStepMultiplier,
        9 => Request::IsRunning,
        GENERATIONAL | INCREMENTAL => Request::SetGenerational(code == GENERATIONAL),
        _ => return -1,
    };
    let mut numbers = [0; 3];
    numbers.iter_mut().take(request.numbers()).for_each(|number| *number = (arguments.word() as c_int).into());
    let answer = state.attempt(|| state.operate(|thread| Ok(collector::control(thread, request, numbers))));
    answer.map_or(-1, |answer| match code {
        COUNT_KILOBYTES => (answer / 1024) as c_int,
        COUNT_REMAINDER => (answer % 1024) as c_int,
        GENERATIONAL | INCREMENTAL => {
            if answer != 0 {
                GENERATIONAL
            } else {
                INCREMENTAL
            }
        }
        _ => answer as c_int,
    })
}

variadic!(lua_gc = control_collector);
