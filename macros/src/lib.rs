//! The attribute and derive macros of the Perigord runtime.
//!
//! They take an interpreter's ordinary Rust, leave it as it is, and add hidden items from which `perigord-method` builds
//! method graphs. Generated code is sound for any input, and names only `::perigord_runtime`, or the path given as
//! `crate = path`. Those of the embedding API are in `host`.

#![forbid(unsafe_code)]

mod describe;
mod host;
mod partial;
mod shadow;
mod signature;
mod specialize;
mod walk;

use proc_macro::TokenStream;
use syn::parse::Parser;
use syn::{DeriveInput, Ident, Result};

use crate::partial::{Expander, Mode};

fn default_runtime() -> syn::Path {
    syn::parse_quote!(::perigord_runtime)
}

/// The runtime's own code places its barriers by hand, and has been checked for the effects that it declares.
fn is_runtime() -> bool {
    std::env::var_os("CARGO_CRATE_NAME").is_some_and(|name| name == "perigord_runtime")
        // An example in its docs is compiled under its name, but is a user's code.
        && std::env::var_os("UNSTABLE_RUSTDOC_TEST_PATH").is_none()
}

/// Expands an attribute whose arguments are at most one word and `crate = path`.
fn attribute(
    arguments: TokenStream,
    item: TokenStream,
    mode: fn(Option<Ident>) -> Result<Option<Mode>>,
) -> TokenStream {
    let (mut runtime, mut word) = (default_runtime(), None);
    let parser = syn::meta::parser(|meta| {
        if meta.path.is_ident("crate") {
            runtime = meta.value()?.parse()?;
        } else if word.replace(meta.path.require_ident()?.clone()).is_some() {
            return Err(meta.error("expected one word at most"));
        }
        Ok(())
    });
    let expanded =
        parser.parse(arguments).and_then(|()| Ok(Expander::expand(&runtime, mode(word)?, syn::parse(item)?)));
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

fn derive(input: TokenStream, expand: fn(&DeriveInput) -> Result<proc_macro2::TokenStream>) -> TokenStream {
    syn::parse(input).and_then(|input| expand(&input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Lets the partial evaluator see into a function, or into the methods of an impl or a trait.
///
/// A method may instead be marked [`#[boundary]`](macro@boundary), or `#[native]` if partial code never calls it. Every
/// impl of a partial trait must be partial.
#[proc_macro_attribute]
pub fn partial(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute(arguments, item, |word| {
        word.map_or(Ok(None), |word| Err(syn::Error::new_spanned(word, "expected `crate = path`")))
    })
}

/// Makes compiled code call a function, whose body can be any Rust.
///
/// The argument says what it may do, each level including those before: `pure`, `reads`, `allocates`, `writes`,
/// `invalidates`, or `guest`, which is the default.
///
/// Under `#[partial]`, `#[boundary(reads, graph)]` keeps the body within the subset and gives it a graph, which
/// `compiler.InlineAcrossTruffleBoundary` inlines.
#[proc_macro_attribute]
pub fn boundary(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute(arguments, item, |effects| Mode::boundary(effects).map(Some))
}

/// Marks a function of the runtime to which the partial evaluator gives a meaning of its own.
#[proc_macro_attribute]
pub fn intrinsic(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute(arguments, item, |name| match name {
        Some(name) => Ok(Some(Mode::Intrinsic(name))),
        None => Err(syn::Error::new(proc_macro2::Span::call_site(), "expected the intrinsic's name")),
    })
}

/// Makes a node from one method for each case of its operands. The impl, which may be generic, is also
/// [`#[partial]`](macro@partial).
///
/// The node gets `execute(&self, frame, operands…)`. A case that runs guest code must hold what it needs afterwards.
///
/// | Argument | Effect |
/// |---|---|
/// | `cases = Name` | names the state that the node keeps in its field `cases`, and which starts as `Default` |
/// | `children(a, b)` | makes it an `Expression` whose operands are those fields' values |
/// | `operands = expression` | the same, with an expression over `self` and `frame` that gives a tuple of them |
/// | `result = Type` | what `execute` returns, if not a `Value`. `bool` gives `test`, `Values` gives `evaluate_all`, and `Flow` makes a `Statement` |
/// | `intrinsic` | makes it an `Intrinsic`. A case takes as many leading arguments as it likes, and `arguments` is in scope. What no case takes is declined |
/// | `given(name: Type, …)` | further parameters of `execute`, which a case takes by name |
/// | `uncached = name` | adds `name(thread, operands…)`, which runs the cases that take neither `self`, the frame nor anything cached |
/// | `holds(name: Type, …)` | small constants that are kept beside the set, in `cases`, which is then made by `Name::new(…)`. The frame is set to a held `site: u32` before a case that takes the thread and can fail |
///
/// The state has those of the impl's type parameters that the cached types name.
///
/// A `#[case]` takes `&self`, the frame and the thread if it likes, each operand as a type that implements `FromValue`,
/// and anything that it has cached. It may return a `Result`. If it returns an `Option`, `None` *declines*: the case has
/// had no effect, and the next one is tried. A result is converted through `IntoValue`, and `()` is no values, or
/// `Flow::Normal`. The attribute may be repeated, and takes:
///
/// | | |
/// |---|---|
/// | `guard = expression` | a further condition, on the parameters, `self`, `frame` and `thread` |
/// | `cached(name: Type = expression, …)` | values that are computed on activation, and are constants from then on |
/// | `limit = 3` | how many sets of cached values to keep |
/// | `child(name: Type = expression)` | a node that is made on activation, from `self`, `thread` and what is `given`. The case takes a reference |
/// | `replaces(case, …)` | earlier cases that it covers, and that are dropped once it is active |
/// | `rare` | the interpreter has this case, and all later ones, out of line. A fallback takes it too |
/// | `independent` | its result is right for all that it accepts, so it need not check that no inactive earlier case applies |
///
/// The first case that applies is run, whichever are active, and the `#[fallback]` only when none applies. A case that
/// caches or is replaced may lose its operands to a later one, which must then give the same result. So may any case to
/// an `independent` one, and, in a node with an `uncached` form, any case that is not part of that form.
#[proc_macro_attribute]
pub fn specialize(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = syn::parse(item).and_then(|block| specialize::expand(arguments.into(), block));
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Lets partial code hold a struct or an enum by value.
///
/// `#[flat(control)]` on the type keeps apart the paths on which its first word differs. `#[flat(unsafe(payload))]` on a
/// field marks a word that is a heap reference when the word before it is a reference's tag.
///
/// `#[flat(eq)]` on a struct implements `PartialEq` and `Eq` by its fields, so that compiled code compares it with no call.
/// For a struct of numbers whose constants are to be patterns, derive `PartialEq` and write `#[flat(derived_eq)]`.
#[proc_macro_derive(Flat, attributes(flat, fields, perigord))]
pub fn flat(input: TokenStream) -> TokenStream {
    derive(input, |input| Ok([describe::flat(input)?, walk::plain(input)?].into_iter().collect()))
}

/// Lets partial code reach the fields of a struct or an enum through a reference. One that is not a `Cell` is taken
/// never to change.
///
/// With `#[fields(deref = method)]`, auto-deref calls that partial method, which must agree with the type's `Deref`.
/// Without it, compiled code calls the `Deref`.
#[proc_macro_derive(Fields, attributes(fields, perigord))]
pub fn fields(input: TokenStream) -> TokenStream {
    derive(input, |input| describe::fields(input, false))
}

/// Derives [`Fields`], and makes the type a node. Each field is a `Part` or a `Node`, or else as for [`Trace`].
///
/// A field `line: u32`, or `site: u32`, tells inspection and reports where in the source the node is.
/// They call it by the name of its type, unless `#[node(name = expression)]` gives another, as a generic node may.
#[proc_macro_derive(Node, attributes(fields, node, perigord, untraced))]
pub fn node(input: TokenStream) -> TokenStream {
    derive(input, walk::node)
}

/// Makes a struct or an enum a part of the node that holds it.
#[proc_macro_derive(Part, attributes(perigord, untraced))]
pub fn part(input: TokenStream) -> TokenStream {
    derive(input, walk::part)
}

/// Shows the collector every field. One that it cannot see into is a compile error, unless it is marked `#[untraced]`,
/// which promises that it holds no reference to the heap. On the type, that marks every field. An `OutsideBytes`
/// beside it counts the memory that it owns towards the engine's limit.
///
/// A destructor could follow a reference to an object that has gone, so `Drop` belongs on the type of such a field.
#[proc_macro_derive(Trace, attributes(perigord, untraced))]
pub fn trace(input: TokenStream) -> TokenStream {
    derive(input, walk::trace)
}

/// Lets scripts hold a Rust type, and read and write each of its named fields. A field is copied when it is read.
///
/// | `#[userdata(…)]` | On | Effect |
/// |---|---|---|
/// | `name = "…"` | the type, a field | what scripts call it |
/// | `get`, `set` | a field | only reading, or only writing |
/// | `skip` | a field | hides it |
///
/// Every field that has the trait `Trace` is traced, hidden or not. If the type is `Clone`, it can also be taken from the
/// guest by value. [`#[methods]`](macro@methods) adds methods and operators.
#[proc_macro_derive(UserData, attributes(userdata))]
pub fn user_data(input: TokenStream) -> TokenStream {
    derive(input, host::userdata::expand)
}

/// Gives scripts every function of one impl of a type that derives `UserData`. Those with no receiver are in
/// `Engine::create_proxy`.
///
/// A parameter is any `FromValue`, or `&str`, `&[T]`, a reference to a handle or to another host object, an `Option` of
/// such a reference, or `&Engine`, which the script does not pass. A result is any `IntoValues`, or a `Result` of one. A
/// function may be `async`.
///
/// A method marked `#[partial]` is compiled into the scripts that call it. It takes and gives only `f64`, `i64` and `bool`,
/// and uses `self` only for fields that are numbers or booleans, and to call other such methods.
///
/// | `#[userdata(…)]` | Effect |
/// |---|---|
/// | `name = "…"` | what scripts call it |
/// | `operator = Add` | makes it that `Operator` |
/// | `get`, `set` | makes it a field's getter or setter; a setter's name loses a leading `set_` |
/// | `skip` | hides it |
#[proc_macro_attribute]
pub fn methods(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let block = syn::parse::<syn::parse::Nothing>(arguments).and_then(|_| syn::parse(item));
    block.and_then(host::methods::expand).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Lets the compiler see into a host's function, so that `Engine::create_partial_function` can inline it in scripts.
///
/// One that scripts call takes and returns `f64`, `i64` and `bool`. It can call other partial functions of any signature.
/// The body is in the subset of Rust that nodes are written in, and anything else is a compile error that says what to
/// write. Use the `wrapping_` or `checked_` operations where integers may overflow: compiled code wraps.
#[proc_macro_attribute]
pub fn host_partial(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = syn::parse::<syn::parse::Nothing>(arguments).and_then(|_| syn::parse(item));
    item.map(|item| host::inlined::expand(&item)).unwrap_or_else(syn::Error::into_compile_error).into()
}
