//! The runtime asks for a function's nodes again when it splits it. That is rare, so no tree is kept: the source is
//! parsed once more, and the function is found by where its name is.

use std::rc::Rc;

use perigord_runtime::host::Globals;
use perigord_runtime::instrument::Lines;
use perigord_runtime::{CallTarget, Gc, Nodes, Thread};

use super::Builder;
use crate::syntax::tree::{Function, Statement};
use crate::syntax::{self, Mode};

/// What a program was parsed from.
pub struct Script {
    pub text: Box<[u8]>,
    pub lines: Lines,
    pub mode: Mode,
    /// The unit keeps them alive.
    pub globals: Gc<Globals>,
}

/// The data of a target that can be built again.
pub(super) struct Declaration {
    pub(super) script: Rc<Script>,
    /// 0 for the top-level code.
    pub(super) name_address: usize,
}

/// The globals that a function uses.
pub fn globals_of(target: &CallTarget) -> Option<Gc<Globals>> {
    Some(target.data::<Declaration>()?.script.globals)
}

/// Gives a copy fresh nodes, and returns whether it could.
pub fn rebuild(thread: &Thread, copy: Gc<CallTarget>) -> bool {
    let Some(Declaration { script, name_address }) = copy.data() else { return false };
    let Ok(program) = syntax::parse(&script.text, script.mode) else { return false };
    let is_wanted = |function: &Function<'_>| function.name.text.as_ptr().addr() == *name_address;
    let Some(function) = find(&program.body, &is_wanted) else { return false };
    // The closures that a copy made would have other targets, and so pollute the sites that call them.
    if find(&function.body, &|_| true).is_some() {
        return false;
    }
    let body = Builder::new(Nodes::of(thread, copy.unit()), script, &program.locals).function_body(function);
    copy.replace_body(thread, body);
    true
}

fn find<'t, 's>(body: &'t [Statement<'s>], is_wanted: &dyn Fn(&Function<'_>) -> bool) -> Option<&'t Function<'s>> {
    let within = |statement: &'t Statement<'s>| find(std::slice::from_ref(statement), is_wanted);
    let search = |function: &'t Function<'s>| {
        if is_wanted(function) { Some(function) } else { find(&function.body, is_wanted) }
    };
    body.iter().find_map(|statement| match statement.bare() {
        Statement::Fun(_, function) => search(function),
        Statement::Class(class) => class.methods.iter().find_map(search),
        Statement::Block(body) => find(body, is_wanted),
        Statement::If { arms, otherwise } => arms.iter().map(|arm| &arm.1).chain(otherwise.as_deref()).find_map(within),
        Statement::While { body, .. } => within(body),
        _ => None,
    })
}
