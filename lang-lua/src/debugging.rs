//! Lua, as a debugger sees it. Showing a value runs no metamethod.

use indexmap::IndexMap;
use perigord_runtime::instrument::{Debuggable, Local, Members, Scope, Storage, members};
use perigord_runtime::observe::Position;
use perigord_runtime::{Activation, Closure, Gc, Str, Thread, Value, Values};

use crate::inspect::{Layout, Prototype, upvalue_name};
use crate::nodes::packed::constant_value;
use crate::state::{self, Lua, Type, lua};
use crate::{chunk, semantics};

const ENVIRONMENT: &str = "_ENV";
const METATABLE: &str = "(metatable)";

/// With the environment, which a debugger shows as the globals.
fn all_locals(thread: &Thread, call: &Activation<'_>) -> Vec<Local> {
    let target = call.target();
    let Some(prototype) = Prototype::of(&target) else { return Vec::new() };
    let local = |name: &[u8], storage| Local { name: String::from_utf8_lossy(name).into(), storage };
    let mut locals: Vec<_> =
        (0..target.captures()).map(|index| local(upvalue_name(&target, index), Storage::Capture(index))).collect();
    let (layout, first) = (Layout::of(prototype.syntax()), locals.len());
    locals.extend(prototype.locals_at(call.site()).filter_map(|it| {
        let name = Some(prototype.text(it.name?)).filter(|name| !name.starts_with(b"("))?;
        Some(local(name, Storage::Slot(layout.slot(it.position.into()))))
    }));
    locals[first..].reverse();
    let (changes, line) =
        (&prototype.loaded.chunk.constant_changes, Position::line_of_site(thread, &target, call.site()));
    let latest: IndexMap<_, _> =
        (0..).zip(changes).take_while(|(_, it)| it.line < line).map(|(index, it)| (it.name.0, index)).collect();
    locals.extend(latest.into_values().filter(|&index: &usize| changes[index].value.is_some()).map(|index| {
        local(
            prototype.text(changes[index].name),
            Storage::Constant { index, is_own: changes[index].line >= target.line() },
        )
    }));
    locals.extend(layout.is_vararg.then(|| local(b"...", Storage::Slot(layout.vararg_slot()))));
    locals
}

/// A syntax error, as if the text had been parsed alone.
fn without_wrapper(fault: &[u8]) -> String {
    let fault = String::from_utf8_lossy(fault);
    fault.split_once(": ").map_or(&*fault, |(_, message)| message).replace("near 'end'", "near <eof>")
}

/// The extra arguments of a call are a list in one slot.
fn as_list(value: Value) -> Option<Values> {
    Some(Values::from_slot(value)).filter(|values| !values.is_single())
}

impl Debuggable for Lua {
    fn globals(&self, thread: &Thread, call: Option<&Activation<'_>>) -> Value {
        let of_call =
            call.and_then(|call| match all_locals(thread, call).iter().rfind(|it| &*it.name == ENVIRONMENT)?.storage {
                Storage::Slot(slot) => {
                    call.slot(slot).map(|value| value.as_variable().map_or(value, |cell| cell.get()))
                }
                Storage::Capture(index) => Some(call.function().capture(index).get()),
                _ => None,
            });
        of_call.unwrap_or_else(|| state::globals(thread))
    }

    fn show(&self, thread: &Thread, value: Value) -> String {
        if let Some(list) = as_list(value) {
            return format!("({} values)", list.len());
        }
        semantics::to_str(thread, value).map(|text| text.to_string()).unwrap_or_else(|| match Type::of(value) {
            Type::Nil => "nil".into(),
            Type::Boolean => value.is_truthy().to_string(),
            _ => format!("{}: {:#x}", semantics::type_name(thread, value), state::address(value)),
        })
    }

    fn compile(&self, thread: &Thread, text: &str, scope: &Scope<'_>) -> Result<Gc<Closure>, String> {
        let declarations: String = scope.locals.iter().map(|(name, _)| format!("local {name}; ")).collect();
        let load = |keyword| {
            let source = format!("{declarations}return function() {keyword} {text}\nend");
            chunk::load(thread, source.as_bytes(), b"=(debugger)", b"t", scope.globals)
        };
        let maker = load("return").or_else(|fault| load("").map_err(|_| without_wrapper(&fault)))?;
        let function = self.run(thread, maker).ok().and_then(|made| made.first().as_function());
        let function = function.ok_or("this is neither an expression nor a statement")?;
        for index in 0..function.target().captures() {
            let target = function.target();
            let local = scope.locals.iter().find(|(name, _)| name.as_bytes() == upvalue_name(&target, index));
            local.inspect(|(_, variable)| function.replace_capture(thread, index, *variable));
        }
        Ok(function)
    }

    fn run(&self, thread: &Thread, function: Gc<Closure>) -> Result<Values, Value> {
        let call = || semantics::call(thread, Value::function(function), &[]);
        let ending = lua(thread).control.context.get().hook.muted(|| semantics::protect(thread, Value::NIL, call));
        ending.unwrap_or_else(|thrown| Err(thread.catch(thrown)))
    }

    fn locals(&self, thread: &Thread, call: &Activation<'_>) -> Option<Vec<Local>> {
        Some(all_locals(thread, call).into_iter().filter(|local| &*local.name != ENVIRONMENT).collect())
    }

    fn constant(&self, thread: &Thread, call: &Activation<'_>, index: usize) -> Value {
        let target = call.target();
        let value = |prototype: &Prototype| {
            let constant = prototype.loaded.chunk.constant_changes[index].value?;
            Some(constant_value(constant, |id| Str::new(thread, prototype.text(id))))
        };
        Prototype::of(&target).and_then(value).unwrap_or_default()
    }

    fn type_name(&self, _thread: &Thread, value: Value) -> String {
        as_list(value).map_or_else(|| Type::of(value).name(), |_| "values").into()
    }

    fn members<'a>(&self, thread: &'a Thread, value: Value) -> Option<Members<'a>> {
        if let Some(list) = as_list(value) {
            return Some(Box::new((0..list.len()).map(move |index| (Value::int(index as i64 + 1), list.get(index)))));
        }
        let metatable =
            value.as_object()?.class().map(|table| (semantics::string(thread, METATABLE), Value::object(table)));
        Some(Box::new(members(thread, value)?.chain(metatable)))
    }

    fn set_member(&self, thread: &Thread, holder: Value, key: Value, value: Value) -> bool {
        let is_own = |table: &Gc<perigord_runtime::Object>| !table.is_read_only(thread) && !table.get(key).is_nil();
        holder.as_object().filter(is_own).map(|table| table.set(thread, key, value)).is_some()
    }

    fn flush(&self, _thread: &Thread) {
        self.library.files.flush_standard();
    }
}
