//! What a host can learn of a function, and what it can ask to be told while scripts run.

use crate::core::function::target::CallTarget;

/// Where a function comes from, and what it takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// The name under which it was defined, if any. A built-in and a function of the host's have neither this nor a source.
    pub name: Option<String>,
    /// The name of its source.
    pub source: Option<String>,
    /// The line on which it starts.
    pub line_defined: Option<u32>,
    /// The line on which it ends, if the language keeps that.
    pub last_line_defined: Option<u32>,
    /// How many named parameters it has.
    pub num_params: usize,
    /// How many variables it captures.
    pub num_upvalues: usize,
    /// Whether it takes further arguments.
    pub is_vararg: bool,
}

impl FunctionInfo {
    /// What the runtime knows.
    pub fn of(target: &CallTarget) -> FunctionInfo {
        let guest = Some(target).filter(|target| !target.is_native());
        FunctionInfo {
            name: guest.map(|target| target.name().to_owned()),
            source: guest.map(|target| target.unit().name().to_owned()),
            line_defined: guest.map(CallTarget::line),
            last_line_defined: None,
            num_params: target.parameters(),
            num_upvalues: guest.map_or(0, |target| target.captures() + target.captured_values()),
            is_vararg: target.is_variadic(),
        }
    }
}

/// When a hook is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HookTriggers {
    /// As a function starts.
    pub on_calls: bool,
    /// As a function returns.
    pub on_returns: bool,
    /// As a new line starts.
    pub every_line: bool,
    /// After this many statements and passes of loops, or never for 0.
    pub every_nth_step: u32,
}

impl HookTriggers {
    /// None of them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds [`HookEvent::Call`] and [`HookEvent::TailCall`].
    pub fn on_calls(self) -> Self {
        HookTriggers { on_calls: true, ..self }
    }

    /// Adds [`HookEvent::Return`].
    pub fn on_returns(self) -> Self {
        HookTriggers { on_returns: true, ..self }
    }

    /// Adds [`HookEvent::Line`].
    pub fn every_line(self) -> Self {
        HookTriggers { every_line: true, ..self }
    }

    /// Adds [`HookEvent::Count`].
    pub fn every_nth_step(self, steps: u32) -> Self {
        HookTriggers { every_nth_step: steps, ..self }
    }
}

/// Why a hook is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HookEvent {
    /// A function has started.
    Call,
    /// A function is returning.
    Return,
    /// This line is starting. It is 0 in code that was stripped of its lines.
    Line(u32),
    /// The steps have passed.
    Count,
    /// A function has started in place of its caller.
    TailCall,
}

impl HookEvent {
    /// From the two arguments that a language gives a hook: the variant's place in this list, and the line.
    #[doc(hidden)]
    pub fn of(number: i64, line: u32) -> HookEvent {
        match number {
            0 => HookEvent::Call,
            1 => HookEvent::Return,
            2 => HookEvent::Line(line),
            3 => HookEvent::Count,
            _ => HookEvent::TailCall,
        }
    }
}
