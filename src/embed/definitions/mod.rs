//! A description of the host's API for the Lua Language Server.

pub(super) mod types;

use std::any::TypeId;
use std::fmt::{self, Write};

use perigord_runtime::host::Operator;
use types::{ScriptType, ScriptTypes};

use super::UserData;

const KEYWORDS: [&str; 22] = [
    "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if", "in", "local", "nil",
    "not", "or", "repeat", "return", "then", "true", "until", "while",
];

/// The text of a definition file for the Lua Language Server, which gives a script's author completion and checking.
/// A type that another mentions is included by itself.
///
/// ```
/// /// A place on the map.
/// #[derive(perigord::UserData)]
/// struct Point {
///     /// In metres.
///     x: f64,
/// }
///
/// let mut definitions = perigord::Definitions::new();
/// definitions.global::<Point>("origin", "Where the game starts.");
/// assert!(definitions.to_string().contains("---@class Point\n---@field x number In metres.\n"));
/// ```
#[derive(Default)]
pub struct Definitions {
    seen: Vec<TypeId>,
    classes: String,
    globals: String,
}

/// What a function takes and gives, in the language server's words.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    /// Its description.
    pub docs: String,
    /// The name and the type of each. A type that ends in `...` takes all the rest.
    pub parameters: Vec<(String, String)>,
    /// The type of each.
    pub results: Vec<String>,
    /// Whether it needs an awaited call.
    pub is_async: bool,
}

/// The members of one type. See [`UserData::define`].
pub struct ClassDefinition<'a> {
    definitions: &'a mut Definitions,
    docs: String,
    /// What follows the line that names the class.
    annotations: String,
    /// With whether each takes a receiver.
    functions: Vec<(String, bool, Signature)>,
}

impl Definitions {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    fn class_of<T: UserData>(&mut self) -> ClassDefinition<'_> {
        let (docs, annotations, functions) = Default::default();
        let mut class = ClassDefinition { definitions: self, docs, annotations, functions };
        T::define(&mut class);
        class
    }

    /// Adds a type.
    pub fn class<T: UserData>(&mut self) -> &mut Self {
        if !self.seen.contains(&TypeId::of::<T>()) {
            self.seen.push(TypeId::of::<T>());
            let ClassDefinition { docs, annotations, functions, .. } = self.class_of::<T>();
            let (name, local) = (T::name(), local_name(T::name()));
            // The block keeps the local from hiding a global of the same name.
            _ = write!(self.classes, "\ndo\n{}---@class {name}\n{annotations}local {local} = {{}}\n", comment(&docs));
            for (name, is_method, signature) in &functions {
                self.classes += &function(&local, name, *is_method, signature);
            }
            self.classes += "end\n";
        }
        self
    }

    /// Adds a global variable of this type.
    pub fn global<T: ScriptType>(&mut self, name: &str, docs: &str) -> &mut Self {
        let ty = T::script_type(self);
        _ = write!(self.globals, "\n{}---@type {ty}\n{} = nil\n", comment(docs), place("", name));
        self
    }

    /// Adds a global variable that holds the [proxy](crate::Engine::create_proxy) of a type. That of a unit struct serves as
    /// a module of functions.
    pub fn proxy<T: UserData>(&mut self, name: &str) -> &mut Self {
        let ClassDefinition { docs, functions, .. } = self.class_of::<T>();
        _ = write!(self.globals, "\n{}{} = {{}}\n", comment(&docs), place("", name));
        for (member, _, signature) in functions.iter().filter(|(_, is_method, _)| !is_method) {
            self.globals += &function(&place("", name), member, false, signature);
        }
        self
    }

    /// Adds a global function, with the types that [`Engine::create_function`](crate::Engine::create_function) was given.
    pub fn function<A: ScriptTypes, R: ScriptTypes>(
        &mut self,
        name: &str,
        parameters: &[&str],
        docs: &str,
    ) -> &mut Self {
        let unnamed = (parameters.len() + 1..).map(|number| format!("argument{number}"));
        let parameters =
            parameters.iter().map(|&name| name.to_owned()).chain(unnamed).zip(A::script_types(self)).collect();
        let signature =
            Signature { docs: docs.to_owned(), parameters, results: R::script_types(self), is_async: false };
        self.globals += &function("", name, false, &signature);
        self
    }
}

impl fmt::Display for Definitions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "---@meta\n{}{}", self.classes, self.globals)
    }
}

impl ClassDefinition<'_> {
    /// For [`ScriptType::script_type`].
    pub fn definitions(&mut self) -> &mut Definitions {
        self.definitions
    }

    /// Describes the type itself.
    pub fn docs(&mut self, docs: &str) {
        docs.clone_into(&mut self.docs);
    }

    /// Adds a field, unless there is one of this name.
    pub fn field(&mut self, name: &str, ty: &str, docs: &str) {
        let is_plain = is_name(name) && !["public", "protected", "private", "package"].contains(&name);
        let start = format!("---@field {} ", if is_plain { name.to_owned() } else { format!("[{}]", quoted(name)) });
        if !self.annotations.lines().any(|line| line.starts_with(&start)) {
            let words: Vec<_> = [ty].into_iter().chain(docs.split_whitespace()).collect();
            _ = writeln!(self.annotations, "{start}{}", words.join(" "));
        }
    }

    /// Adds a method, or a function that takes no receiver.
    pub fn function(&mut self, name: &str, is_method: bool, signature: Signature) {
        self.functions.push((name.to_owned(), is_method, signature));
    }

    /// Adds an operator, if the language server knows it. The signature leaves out the left operand.
    pub fn operator(&mut self, operator: Operator, signature: Signature) {
        let result = signature.results.first().map_or("nil", |ty| ty.trim_end_matches("..."));
        let operand = signature.parameters.first().map_or("any", |(_, ty)| ty.trim_end_matches("..."));
        _ = match (operator, event(operator)) {
            (Operator::Index, _) => writeln!(self.annotations, "---@field [{operand}] {result}"),
            (Operator::Call, _) => writeln!(self.annotations, "---@operator call: {result}"),
            (Operator::Neg | Operator::BitNot | Operator::Len, Some(event)) => {
                writeln!(self.annotations, "---@operator {event}: {result}")
            }
            (_, Some(event)) => writeln!(self.annotations, "---@operator {event}({operand}): {result}"),
            (_, None) => Ok(()),
        };
    }
}

fn event(operator: Operator) -> Option<&'static str> {
    use Operator::*;
    let operators = [Add, Sub, Mul, Div, FloorDiv, Rem, Pow, Neg, BitAnd, BitOr, BitXor, BitNot, Shl, Shr, Concat, Len];
    let events = "add sub mul div idiv mod pow unm band bor bxor bnot shl shr concat len".split(' ');
    operators.into_iter().zip(events).find_map(|(other, event)| (other == operator).then_some(event))
}

fn is_name(text: &str) -> bool {
    let is_word = text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_word && text.starts_with(|first: char| !first.is_ascii_digit()) && !KEYWORDS.contains(&text)
}

fn local_name(text: &str) -> String {
    let word: String = text.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect();
    if is_name(&word) { word } else { format!("_{word}") }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.as_bytes().escape_ascii())
}

/// A field of a table, or with no table a global.
fn place(table: &str, name: &str) -> String {
    match (table, is_name(name)) {
        ("", true) => name.to_owned(),
        ("", false) => place("_G", name),
        (_, true) => format!("{table}.{name}"),
        (_, false) => format!("{table}[{}]", quoted(name)),
    }
}

fn comment(docs: &str) -> String {
    docs.split(['\n', '\r'])
        .filter(|_| !docs.is_empty())
        .map(|line| format!("--- {line}").trim_end().to_owned() + "\n")
        .collect()
}

fn function(table: &str, name: &str, is_method: bool, signature: &Signature) -> String {
    let mut text = format!("\n{}{}", comment(&signature.docs), if signature.is_async { "---@async\n" } else { "" });
    let mut names = Vec::new();
    for (name, ty) in &signature.parameters {
        let (name, ty) = ty.strip_suffix("...").map_or_else(|| (local_name(name), &**ty), |ty| ("...".to_owned(), ty));
        _ = writeln!(text, "---@param {name} {ty}");
        names.push(name);
    }
    signature.results.iter().for_each(|ty| _ = writeln!(text, "---@return {}", ty.replace("...", " ...")));
    let is_plain = is_name(name) && (table.is_empty() || is_name(table));
    _ = match (is_plain, is_method) {
        (true, true) => writeln!(text, "function {table}:{name}({}) end", names.join(", ")),
        (true, false) => writeln!(text, "function {}({}) end", place(table, name), names.join(", ")),
        (false, _) => {
            let names: Vec<_> = is_method.then(|| "self".to_owned()).into_iter().chain(names).collect();
            writeln!(text, "{} = function({}) end", place(table, name), names.join(", "))
        }
    };
    text
}
