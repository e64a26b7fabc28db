//! The attribute and derive macros of the Perigord runtime.
//!
//! They take an interpreter's ordinary Rust, leave it as it is, and add hidden items from which `perigord-method` builds
//! method graphs. Generated code has no `unsafe` of its own, and names only `::perigord_runtime`, or the path given as
//! `crate = path`.

#![forbid(unsafe_code)]

mod describe;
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

/// Makes a node from one method for each case of its operands. The impl is also [`#[partial]`](macro@partial).
///
/// `cases = Name` names the state that the node keeps in its field `cases`, and which starts as `Default`. The node gets
/// `execute(&self, frame, operands…)`, which returns a `Value` unless `result = Type`. With `children(a, b)` it is also
/// an `Expression` whose operands are those fields' values. A case that runs guest code must hold what it needs after.
///
/// A `#[case]` takes `&self` and the frame if it likes, then each operand as a type that implements `FromValue`, and
/// any of its cached values. It may return a `Result`. Its attribute takes:
///
/// | | |
/// |---|---|
/// | `guard = expression` | a further condition, on the parameters and `self` |
/// | `cached(name: Type = expression, …)` | values that are computed on activation, and are constants from then on |
/// | `limit = 3` | how many sets of cached values to keep |
/// | `replaces(case, …)` | earlier cases that it covers, and that are dropped once it is active |
///
/// The `#[fallback]` runs only when no case applies.
#[proc_macro_attribute]
pub fn specialize(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = syn::parse(item).and_then(|block| specialize::expand(arguments.into(), block));
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Lets partial code hold a struct or an enum by value.
///
/// `#[flat(control)]` on the type keeps apart the paths on which its first word differs. `#[flat(payload)]` on a field
/// marks a word that is a heap reference when the word before it is a reference's tag.
#[proc_macro_derive(Flat, attributes(flat, fields, perigord))]
pub fn flat(input: TokenStream) -> TokenStream {
    derive(input, describe::flat)
}

/// Lets partial code reach a struct's fields through a reference. A field that is not a `Cell` is taken never to change.
///
/// With `#[fields(deref = method)]`, auto-deref calls that partial method, which must agree with the type's `Deref`.
#[proc_macro_derive(Fields, attributes(fields, perigord))]
pub fn fields(input: TokenStream) -> TokenStream {
    derive(input, |input| describe::fields(input, false))
}

/// Derives [`Fields`], and makes the type a node whose parts are the fields that implement `Part`, `Node` or `Trace`.
///
/// A field `line: u32`, or `site: u32`, tells inspection and reports where in the source the node is.
#[proc_macro_derive(Node, attributes(fields, perigord))]
pub fn node(input: TokenStream) -> TokenStream {
    derive(input, walk::node)
}

/// Makes a struct or an enum a part of the node that holds it.
#[proc_macro_derive(Part, attributes(perigord))]
pub fn part(input: TokenStream) -> TokenStream {
    derive(input, walk::part)
}

/// Shows the collector the fields that implement `Trace`.
#[proc_macro_derive(Trace, attributes(perigord))]
pub fn trace(input: TokenStream) -> TokenStream {
    derive(input, walk::trace)
}
