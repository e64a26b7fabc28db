//! Expressions that have a value. Each becomes an expression of the shadow whose type is `Sym` of the original's.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{BinOp, Expr, Result, Type, UnOp};

use super::control::steers;
use super::pattern::{is_capitalized, last_name};
use super::{Destination, Translator, dead, refuse, unwrap_parentheses};
use crate::signature::{line, static_type, twin};

const PRIMITIVES: [&str; 15] =
    ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "usize", "isize", "f32", "f64", "bool", "char", "str"];

/// The builder's method and operator for a binary operator, and whether it assigns.
fn operator(op: BinOp) -> (Ident, Ident, bool) {
    let text = op.to_token_stream().to_string();
    let assigns = text.ends_with('=') && !matches!(op, BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Le(_) | BinOp::Ge(_));
    let (method, name) = match &text[..text.len() - usize::from(assigns)] {
        "+" => ("arithmetic", "Add"),
        "-" => ("arithmetic", "Sub"),
        "*" => ("arithmetic", "Mul"),
        "/" => ("arithmetic", "Div"),
        "%" => ("arithmetic", "Rem"),
        "&" => ("arithmetic", "And"),
        "|" => ("arithmetic", "Or"),
        "^" => ("arithmetic", "Xor"),
        "<<" => ("shift", "Shl"),
        ">>" => ("shift", "Shr"),
        "==" => ("equality", "Eq"),
        "!=" => ("equality", "Ne"),
        "<" => ("order", "Lt"),
        "<=" => ("order", "Le"),
        ">" => ("order", "Gt"),
        _ => ("order", "Ge"),
    };
    (Ident::new(method, syn::spanned::Spanned::span(&op)), format_ident!("{name}"), assigns)
}

fn is_constructor(function: &Expr) -> bool {
    matches!(unwrap_parentheses(function), Expr::Path(path) if last_name(&path.path).starts_with(char::is_uppercase))
}

pub(super) fn is_trait_object(ty: &Type) -> bool {
    match ty {
        Type::Reference(syn::TypeReference { elem, .. })
        | Type::Ptr(syn::TypePtr { elem, .. })
        | Type::Paren(syn::TypeParen { elem, .. }) => is_trait_object(elem),
        other => matches!(other, Type::TraitObject(_)),
    }
}

/// What a chain of fields and elements starts from.
fn root(expression: &Expr) -> &Expr {
    match unwrap_parentheses(expression) {
        Expr::Field(syn::ExprField { base, .. }) | Expr::Index(syn::ExprIndex { expr: base, .. }) => root(base),
        other => other,
    }
}

impl Translator<'_> {
    /// Whether an expression has the same value in every call, so that the shadow can simply evaluate it.
    pub(super) fn is_closed(&self, expression: &Expr) -> bool {
        match unwrap_parentheses(expression) {
            Expr::Lit(_) | Expr::Const(_) => true,
            Expr::Path(path) => self.local(path).is_none(),
            Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && self.is_closed(&unary.expr),
            // A division could panic, in code that is never reached.
            Expr::Binary(binary) => {
                let risky =
                    matches!(binary.op, BinOp::Div(_) | BinOp::Rem(_)) && !matches!(*binary.right, Expr::Lit(_));
                !risky && !operator(binary.op).2 && self.is_closed(&binary.left) && self.is_closed(&binary.right)
            }
            Expr::Cast(syn::ExprCast { expr, .. })
            | Expr::Repeat(syn::ExprRepeat { expr, .. })
            | Expr::Field(syn::ExprField { base: expr, .. }) => self.is_closed(expr),
            Expr::Reference(reference) => reference.mutability.is_none() && self.is_closed(&reference.expr),
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
                elems.iter().all(|element| self.is_closed(element))
            }
            Expr::Call(call) if is_constructor(&call.func) => call.args.iter().all(|argument| self.is_closed(argument)),
            Expr::Call(call) => {
                matches!(&*call.func, Expr::Path(f) if ["size_of", "align_of"].contains(&&*last_name(&f.path)))
            }
            Expr::Macro(invocation) => {
                ["cfg", "concat", "stringify", "offset_of", "line", "file"].contains(&&*last_name(&invocation.mac.path))
            }
            _ => false,
        }
    }

    /// A symbol that later assignments do not change.
    pub(super) fn value(&mut self, expression: &Expr) -> Result<TokenStream> {
        self.snapshot(expression, false)
    }

    /// The same, for an expression that Rust may borrow without a `&`.
    pub(super) fn snapshot(&mut self, expression: &Expr, may_borrow: bool) -> Result<TokenStream> {
        let tokens = self.place(expression)?;
        Ok(if self.is_assignable(expression) { quote!(__b.snapshot(#tokens, #may_borrow)) } else { tokens })
    }

    fn is_assignable(&self, expression: &Expr) -> bool {
        matches!(root(expression), Expr::Path(path) if self.local(path) == Some(true))
    }

    /// What is indexed. A constant table is used by reference.
    pub(super) fn base(&mut self, expression: &Expr) -> Result<TokenStream> {
        if self.is_closed(expression) { Ok(quote!(__b.constant(&#expression))) } else { self.place(expression) }
    }

    /// Evaluates expressions in order, into temporaries.
    pub(super) fn operands<'e>(
        &mut self,
        expressions: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<(TokenStream, Vec<Ident>)> {
        let (mut tokens, mut names) = (TokenStream::new(), Vec::new());
        for expression in expressions {
            let (value, name) = (self.value(expression)?, self.temporary());
            tokens.extend(quote!(let #name = #value;));
            names.push(name);
        }
        Ok((tokens, names))
    }

    fn place(&mut self, expression: &Expr) -> Result<TokenStream> {
        let expression = unwrap_parentheses(expression);
        if self.is_closed(expression) {
            return Ok(quote!(__b.constant(#expression)));
        }
        if steers(expression) {
            let result = self.temporary();
            let code = self.run(expression, &Destination::Give(result.clone()))?;
            return Ok(quote!({ let #result = __b.unset(); #code #result }));
        }
        Ok(match expression {
            Expr::Path(path) if path.path.is_ident("self") => quote!(__self),
            Expr::Path(path) => path.to_token_stream(),
            Expr::Field(syn::ExprField { base, member, .. }) => {
                let (base, name) = (self.place(base)?, member.to_token_stream().to_string());
                let ty = dead(quote!(__s::type_at(&__s::peek(__v).#member)));
                quote!({ let __v = #base; __b.field(__v.0, #name, #ty) })
            }
            Expr::Index(index) if matches!(*index.index, Expr::Range(_)) => {
                return refuse(index, "partial code cannot take a subslice: loop over a range of indices");
            }
            Expr::Index(index) => {
                let (base, position) = (self.base(&index.expr)?, self.value(&index.index)?);
                let ty = element_type(quote!(__v), index.bracket_token.span.join());
                quote!({ let (__v, __i) = (#base, #position); __b.index(__v.0, __i, true, #ty) })
            }
            Expr::Unary(unary) => {
                let (operand, ty) = (self.value(&unary.expr)?, dead(quote!(__s::type_at(&**__s::peek(__v)))));
                match unary.op {
                    UnOp::Deref(_) => quote!({ let __v = #operand; __b.deref(__v.0, #ty) }),
                    UnOp::Not(_) => quote!(__b.not(#operand)),
                    _ => quote!(__b.negate(#operand)),
                }
            }
            Expr::Reference(reference) if reference.mutability.is_some() => {
                return refuse(reference, "partial code has no `&mut`: return the new value, or keep it in a `Cell`");
            }
            Expr::Reference(reference) => self.place(&reference.expr).map(|place| quote!(__b.borrow(#place)))?,
            Expr::Binary(binary) => self.binary(binary)?,
            Expr::Assign(assignment) => {
                let (value, target) = (self.value(&assignment.right)?, self.target_of(&assignment.left)?);
                quote!({ let __r = #value; __b.assign(#target, __r); __b.unit() })
            }
            Expr::Cast(cast) => {
                let (value, ty, line) = (self.value(&cast.expr)?, static_type(&cast.ty), line(cast.as_token.span));
                if is_trait_object(&ty) {
                    quote!(__b.convert(#line, #value, |__p| __p as #ty))
                } else {
                    quote!(__b.cast::<#ty>(#value.0))
                }
            }
            Expr::Try(attempt) => {
                let (value, result) = (self.value(&attempt.expr)?, self.result);
                let method = Ident::new("attempt", attempt.question_token.span);
                quote!(__b.#method(#value, __s::Sym::<#result>::NONE))
            }
            Expr::Tuple(tuple) => {
                let (operands, names) = self.operands(&tuple.elems)?;
                construct(operands, quote!((#(#names.fake(),)*)), "", (0..).map(|index| index.to_string()), &names)
            }
            Expr::Struct(literal) => self.structure(literal)?,
            Expr::Call(call) => self.call(call)?,
            Expr::MethodCall(call) => {
                let (first, name) = (self.snapshot(&call.receiver, true)?, self.temporary());
                let (operands, mut names) = self.operands(&call.args)?;
                let operands = quote!(let #name = #first; #operands);
                names.insert(0, name);
                let (twin, generics, receiver, others) = (twin(&call.method), &call.turbofish, &names[0], &names[1..]);
                // A place without a size cannot be faked by value.
                let explicit = matches!(
                    unwrap_parentheses(&call.receiver),
                    Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. })
                );
                let receiver = if explicit { quote!((*__s::peek(#receiver))) } else { quote!(#receiver.fake()) };
                self.resolve(operands, quote!(#receiver.#twin #generics(#(#others.fake()),*)), &call.method, &names)
            }
            Expr::Closure(_) => {
                return refuse(expression, "partial code has no closures: write a `#[partial]` function");
            }
            Expr::Array(array) => {
                let (operands, names) = self.operands(&array.elems)?;
                let ty = dead(quote!(__s::type_of([#(#names.fake()),*])));
                quote!({ #operands __b.array(#ty, &[#(#names.0),*]) })
            }
            Expr::Repeat(syn::ExprRepeat { expr, len, .. }) => {
                let (value, ty) = (self.value(expr)?, dead(quote!(__s::type_of([__v.fake(); #len]))));
                quote!({ let __v = #value; __b.array(#ty, &[__v.0]) })
            }
            Expr::Range(_) => {
                return refuse(expression, "in partial code a range can only head a `for` loop: compare with its ends");
            }
            _ => {
                return refuse(
                    expression,
                    "partial code does not have this kind of expression: move it to a `#[boundary]` function",
                );
            }
        })
    }

    fn target_of(&mut self, target: &Expr) -> Result<TokenStream> {
        if self.is_assignable(target) {
            return self.place(target);
        }
        refuse(target, "partial code assigns only to one `mut` local or a part of it: keep other state in a `Cell`")
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Result<TokenStream> {
        let (method, operator, assigns) = operator(binary.op);
        if assigns {
            let (value, target) = (self.value(&binary.right)?, self.target_of(&binary.left)?);
            return Ok(quote!({
                let (__r, __l) = (#value, #target);
                __b.assign(__l, __b.#method(__s::Operator::#operator, __l, __r));
                __b.unit()
            }));
        }
        let (left, right) = (self.value(&binary.left)?, self.value(&binary.right)?);
        Ok(quote!(__b.#method(__s::Operator::#operator, #left, #right)))
    }

    fn structure(&mut self, literal: &syn::ExprStruct) -> Result<TokenStream> {
        let (operands, names) =
            self.operands(literal.fields.iter().map(|field| &field.expr).chain(literal.rest.as_deref()))?;
        let (path, members) = (&literal.path, literal.fields.iter().map(|field| &field.member));
        let fields = members.clone().map(|member| member.to_token_stream().to_string()).chain(["..".into()]);
        let rest = names.get(literal.fields.len()).map(|base| quote!(..#base.fake()));
        Ok(construct(operands, quote!(#path { #(#members: #names.fake(),)* #rest }), &last_name(path), fields, &names))
    }

    fn call(&mut self, call: &syn::ExprCall) -> Result<TokenStream> {
        let function = match unwrap_parentheses(&call.func) {
            Expr::Path(path) if self.local(path).is_none() => path,
            other => {
                return refuse(
                    other,
                    "partial code calls only named functions: use a trait, or a `#[boundary]` function",
                );
            }
        };
        let (operands, names) = self.operands(&call.args)?;
        let (arguments, mut path) = (quote!((#(#names.fake()),*)), function.clone());
        if is_constructor(&call.func) {
            let fields = (0..).map(|index| index.to_string());
            let (name, mut native) = (last_name(&function.path), quote!(#function #arguments));
            if !["Some", "Ok", "Err"].contains(&&*name) {
                // A function with such a name is no pattern.
                native = quote!(match #native { __v @ #function(..) => __v, __v => __v });
            }
            return Ok(construct(operands, native, &name, fields, &names));
        }
        let owner = function.path.segments.iter().rev().nth(1).map(|segment| &segment.ident);
        let is_type = |owner: &Ident| is_capitalized(owner) || PRIMITIVES.iter().any(|name| owner == name);
        let Some(last) = path.path.segments.last_mut() else { return refuse(function, "expected a function") };
        let name = last.ident.clone();
        let call = if name == "eq" && owner.is_some_and(|owner| owner == "ptr") {
            let method = self.method;
            quote!(#method::raw::same_address::in_partial_code #arguments)
        } else if function.qself.is_some() || owner.is_some_and(is_type) {
            last.ident = twin(&name);
            quote!(#path #arguments)
        } else {
            // A function with no twin brings in no type, which leaves the prelude's `__callee` to explain that.
            let (generics, member) = (std::mem::take(&mut last.arguments), Ident::new("in_partial_code", name.span()));
            quote!(use #path as __callee; __callee::#member #generics #arguments)
        };
        Ok(self.resolve(operands, call, &name, &names))
    }

    fn resolve(&self, operands: TokenStream, twin: TokenStream, name: &Ident, arguments: &[Ident]) -> TokenStream {
        let (method, line) = (self.method, line(name.span()));
        let on = arguments.first().map(|receiver| quote_spanned!(name.span()=> .on(#receiver)));
        let resolve = Ident::new("__resolve", name.span());
        quote!({
            #operands
            let __answer = if false { #twin } else { #method::twin::Answer::NEW };
            __b.call(#line, __answer #on.#resolve(), &[#(#arguments.0),*])
        })
    }
}

fn construct(
    operands: TokenStream,
    native: TokenStream,
    name: &str,
    fields: impl Iterator<Item = String>,
    values: &[Ident],
) -> TokenStream {
    let ty = dead(quote!(__s::type_of(#native)));
    let names = fields.take(values.len()).fold(name.to_owned(), |names, field| names + " " + &field);
    quote!({ #operands __b.construct(#ty, #names, &[#(#values.0),*]) })
}

/// The type of the elements of the slice that a symbol derefs to.
pub(super) fn element_type(symbol: TokenStream, span: proc_macro2::Span) -> TokenStream {
    let method = Ident::new("indexing_that_partial_code_can_do", span);
    dead(quote!(__s::peek(#symbol).#method()))
}
