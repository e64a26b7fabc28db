//! The variables of a call, and expressions that run among them.

use std::cell::RefCell;
use std::rc::Rc;

use perigord_runtime::instrument::{Debuggable, Local, Scope, Storage, Tagged};
use perigord_runtime::observe::Position;
use perigord_runtime::{Activation, Root, Thread, Value, Values, Variable};
use rustc_hash::FxHashMap;

use super::{halts, values};

/// This many compiled expressions are kept, for the conditions and log messages that run again.
const MAX_EXPRESSIONS: usize = 256;

pub fn language(thread: &Thread) -> Result<&dyn Debuggable, String> {
    thread.debuggable().ok_or_else(|| "this language does not show its values to a debugger".into())
}

/// A call on the stack. It is found again for each use, as guest code may have run.
pub struct Call<'a> {
    thread: &'a Thread,
    index: usize,
    /// What is in scope and not hidden, in order of declaration.
    pub locals: Vec<Local>,
}

/// The statement that a call is in. `line` is that of the statement which the newest call is about to run.
pub fn statement_of(thread: &Thread, call: &Activation<'_>, line: Option<u32>) -> Option<Rc<Tagged>> {
    let line = line.unwrap_or_else(|| Position::line_of_site(thread, &call.target(), call.site()));
    let statements = halts::statements(thread, call.target()).into_iter().filter(|tag| tag.span.line <= line);
    statements.max_by_key(|tag| (tag.span.line, tag.site == call.site(), std::cmp::Reverse(tag.span.column)))
}

impl<'a> Call<'a> {
    /// The newest has the index 0. For `line`, see [`statement_of`].
    pub fn at(thread: &'a Thread, index: usize, line: Option<u32>) -> Option<Call<'a>> {
        let call = thread.all_activations().nth(index)?;
        let tagged = || Some(statement_of(thread, &call, line.filter(|_| index == 0))?.locals.to_vec());
        let all =
            thread.debuggable().and_then(|language| language.locals(thread, &call)).or_else(tagged).unwrap_or_default();
        let last: FxHashMap<_, _> = all.iter().enumerate().map(|(index, local)| (&local.name, index)).collect();
        let locals = all.iter().enumerate().filter(|(index, local)| last[&local.name] == *index);
        Some(Call { thread, index, locals: locals.map(|(_, local)| local.clone()).collect() })
    }

    pub fn activation(&self) -> Activation<'a> {
        self.thread.all_activations().nth(self.index).expect("the stack stays while the guest is stopped")
    }

    /// The value of a local, or the variable that holds it.
    fn place(&self, storage: Storage) -> Option<Value> {
        let call = self.activation();
        match storage {
            Storage::Slot(slot) => call.slot(slot),
            Storage::Capture(index) => Some(Value::variable(call.function().capture(index))),
            Storage::CapturedValue(index) => Some(call.function().value(index)),
            Storage::Constant { index, .. } => Some(self.thread.debuggable()?.constant(self.thread, &call, index)),
            _ => None,
        }
    }

    /// None for one that has not been declared yet.
    pub fn get(&self, local: &Local) -> Option<Value> {
        self.place(local.storage).map(|place| place.as_variable().map_or(place, |variable| variable.get()))
    }

    pub fn set(&self, local: &Local, value: Value) -> Result<(), String> {
        match (self.place(local.storage).map(Value::as_variable), local.storage) {
            (Some(Some(variable)), _) => variable.assign(self.thread, value),
            (Some(None), Storage::Slot(slot)) if Values::from_slot(self.get(local).unwrap_or_default()).is_single() => {
                self.activation().set_slot(slot, value);
            }
            _ => return Err(format!("'{}' cannot be changed here", local.name)),
        }
        Ok(())
    }
}

struct Compiled {
    function: Root,
    globals: Root,
    variables: Vec<Root>,
}

/// An expression's text, and the locals that it names.
type Key = (String, Vec<Box<str>>);

#[derive(Default)]
pub struct Expressions(RefCell<FxHashMap<Key, Rc<Compiled>>>);

impl Expressions {
    /// The first value of [`Expressions::run`].
    pub fn value(&self, thread: &Thread, call: Option<&Call<'_>>, text: &str) -> Result<Value, String> {
        self.run(thread, call, text).map(|values| values.first().map(Root::get).unwrap_or_default())
    }

    /// Runs text among the variables of a call, or among the globals. The error is a message.
    pub fn run(&self, thread: &Thread, call: Option<&Call<'_>>, text: &str) -> Result<Vec<Root>, String> {
        let language = language(thread)?;
        let words: Vec<_> =
            text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|it| !it.is_empty()).collect();
        let named = call.into_iter().flat_map(|call| call.locals.iter().map(move |local| (call, local)));
        let named = named.filter(|(_, local)| words.contains(&&*local.name));
        let named: Vec<_> =
            named.filter_map(|(call, local)| Some((call, local, Root::new(thread, call.get(local)?)))).collect();
        let globals = Root::new(thread, language.globals(thread, call.map(Call::activation).as_ref()));
        let key = (text.to_owned(), named.iter().map(|(_, local, _)| local.name.clone()).collect::<Vec<_>>());
        let known = self.0.borrow().get(&key).filter(|it| it.globals.get().is_identical(globals.get())).cloned();
        let compiled = match known {
            Some(compiled) => compiled,
            None => {
                let locals: Vec<_> =
                    key.1.iter().map(|name| (name.clone(), Variable::mutable(thread, Value::NIL))).collect();
                let variables =
                    locals.iter().map(|&(_, variable)| Root::new(thread, Value::variable(variable))).collect();
                let function = language.compile(
                    thread,
                    text,
                    &Scope { locals: &locals, words: &words, globals: globals.get() },
                )?;
                let compiled =
                    Rc::new(Compiled { function: Root::new(thread, Value::function(function)), globals, variables });
                let mut all = self.0.borrow_mut();
                if all.len() == MAX_EXPRESSIONS {
                    all.clear();
                }
                all.insert(key, compiled.clone());
                compiled
            }
        };
        let variables = || compiled.variables.iter().filter_map(|root| root.get().as_variable()).zip(&named);
        variables().for_each(|(variable, (_, _, before))| variable.assign(thread, before.get()));
        let function = compiled.function.get().as_function().expect("it is held");
        let results = match language.run(thread, function) {
            Ok(values) => Ok(values.iter().map(|value| Root::new(thread, value)).collect()),
            Err(error) => Err(values::plain(thread, error)),
        };
        let changes = variables().filter(|(variable, named)| !variable.get().is_identical(named.2.get()));
        let changed =
            changes.map(|(variable, (call, local, _))| call.set(local, variable.get())).fold(Ok(()), Result::and);
        // The expression is kept, and must keep nothing of the program's alive.
        variables().for_each(|(variable, _)| variable.assign(thread, Value::NIL));
        changed.and(results)
    }
}
