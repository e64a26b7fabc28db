//! A `#[partial]` method, for compiled code. That takes what a reference leads to for constant, so the method is restated as a
//! function of the object's address, in which each use of a field is a load or a store.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Error, Expr, FnArg, Ident, ImplItemFn, Result, ReturnType, Type, parse_quote};

use super::inlined::{is_scalar, partial};

pub fn function_name(method: &Ident) -> Ident {
    format_ident!("__partial_{}", method)
}

struct Restate<'a> {
    owner: &'a Type,
    siblings: &'a [&'a ImplItemFn],
    writes: bool,
    error: Option<Error>,
}

pub fn writes(method: &ImplItemFn) -> bool {
    method.sig.receiver().is_some_and(|receiver| receiver.mutability.is_some())
}

/// One that could hide the object's address, or call a restated method with another.
fn reserved_name(tokens: TokenStream) -> Option<Ident> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Ident(name) => {
            Some(name).filter(|name| syn::ext::IdentExt::unraw(name).to_string().starts_with("__"))
        }
        TokenTree::Group(group) => reserved_name(group.stream()),
        _ => None,
    })
}

fn is_self(expression: &Expr) -> bool {
    matches!(expression, Expr::Path(path) if path.path.is_ident("self"))
}

/// The `a.b` of `self.a.b`.
fn fields(expression: &Expr) -> Option<TokenStream> {
    let Expr::Field(syn::ExprField { base, member, .. }) = expression else { return None };
    if is_self(base) { Some(quote!(#member)) } else { fields(base).map(|outer| quote!(#outer.#member)) }
}

/// The `+` of `+=`.
fn operator_of(assignment: BinOp) -> Option<BinOp> {
    let text = assignment.to_token_stream().to_string();
    let is_comparison = matches!(assignment, BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Le(_) | BinOp::Ge(_));
    syn::parse_str(text.strip_suffix('=').filter(|_| !is_comparison)?).ok()
}

impl Restate<'_> {
    fn place(&self, expression: &Expr) -> Option<TokenStream> {
        let (owner, fields) = (self.owner, fields(expression)?);
        Some(quote! {
            (const { ::perigord::runtime::host::Place::of::<#owner>(::core::mem::offset_of!(#owner, #fields), |it| &it.#fields) })
        })
    }
}

impl VisitMut for Restate<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        if let Some(place) = self.place(expression) {
            *expression = parse_quote!((unsafe { #place.get(__this) }));
            return;
        }
        match expression {
            Expr::Assign(syn::ExprAssign { left, right, .. }) if fields(left).is_some() => {
                self.visit_expr_mut(right);
                let place = self.place(left);
                *expression = parse_quote!(({ let __value = #right; unsafe { #place.set(__this, __value) } }));
            }
            Expr::Binary(syn::ExprBinary { left, op, right, .. })
                if fields(left).is_some() && operator_of(*op).is_some() =>
            {
                self.visit_expr_mut(right);
                let (place, operator) = (self.place(left), operator_of(*op));
                *expression = parse_quote!(({
                    let __value = #right;
                    unsafe { #place.set(__this, #place.get(__this) #operator __value) }
                }));
            }
            Expr::MethodCall(call)
                if is_self(&call.receiver) && self.siblings.iter().any(|it| it.sig.ident == call.method) =>
            {
                // Rust has found some other method of that name.
                if !self.writes && self.siblings.iter().any(|it| it.sig.ident == call.method && writes(it)) {
                    self.error.get_or_insert_with(|| Error::new_spanned(&*call, "this method takes `&mut self`"));
                }
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
                let (function, arguments) = (function_name(&call.method), &call.args);
                *expression = parse_quote!(#function(__this, #arguments));
            }
            _ if is_self(expression) => {
                let reason = "a `#[partial]` method can use `self` only for a field, or to call another such method of this impl";
                self.error.get_or_insert_with(|| Error::new_spanned(&*expression, reason));
            }
            _ => visit_mut::visit_expr_mut(self, expression),
        }
    }

    /// Only the first argument of `matches!` is an expression.
    fn visit_macro_mut(&mut self, invocation: &mut syn::Macro) {
        let count = if invocation.path.is_ident("matches") { 1 } else { usize::MAX };
        let restated = invocation.parse_body_with(|input: syn::parse::ParseStream| {
            let mut tokens = TokenStream::new();
            for _ in (0..count).take_while(|_| !input.is_empty()) {
                let mut argument: Expr = input.parse()?;
                self.visit_expr_mut(&mut argument);
                let comma: Option<syn::Token![,]> = input.parse()?;
                tokens.extend(quote!(#argument #comma));
            }
            input.parse().map(|rest: TokenStream| quote!(#tokens #rest))
        });
        invocation.tokens = restated.unwrap_or_else(|_| invocation.tokens.clone());
    }

    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        if let Type::Path(owner) = self.owner
            && path.segments[0].ident == "Self"
        {
            let rest: Vec<_> = path.segments.iter().skip(1).cloned().collect();
            *path = owner.path.clone();
            path.segments.extend(rest);
        }
        visit_mut::visit_path_mut(self, path);
    }
}

/// The function, whose name is also that of a type that implements `InlinedFunction`.
pub fn restate(owner: &Type, method: &ImplItemFn, siblings: &[&ImplItemFn]) -> Result<TokenStream> {
    let (signature, mut body) = (&method.sig, method.block.clone());
    let typed = |input: &FnArg| if let FnArg::Typed(typed) = input { Some(typed.clone()) } else { None };
    let parameters: Vec<_> = signature.inputs.iter().filter_map(typed).collect();
    let result = if let ReturnType::Type(_, ty) = &signature.output { Some(&**ty) } else { None };
    let is_plain =
        signature.asyncness.is_none() && signature.generics.params.is_empty() && signature.receiver().is_some();
    if !is_plain || !parameters.iter().map(|parameter| &*parameter.ty).chain(result).all(is_scalar) {
        let reason = "a `#[partial]` method takes `&self` or `&mut self`, and otherwise takes and gives only `f64`, `i64` and `bool`";
        return Err(Error::new_spanned(signature, reason));
    }
    if let Some(name) = reserved_name(quote!(#signature #body)) {
        return Err(Error::new_spanned(name, "a name in a `#[partial]` method cannot start with two underscores"));
    }
    let mut restate = Restate { owner, siblings, writes: writes(method), error: None };
    restate.visit_block_mut(&mut body);
    restate.error.map_or(Ok(()), Err)?;

    let (function, output, partial) = (function_name(&signature.ident), &signature.output, partial());
    let types: Vec<_> = parameters.iter().map(|parameter| (*parameter.ty).clone()).collect();
    let glue = super::inlined::implementation(&function, &types, result, true);
    let conditions: Vec<_> = method.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect();
    Ok(quote! {
        #(#conditions)*
        #partial
        #[allow(unused_parens, unused_braces, unused_unsafe, clippy::all)]
        fn #function(__this: usize, #(#parameters),*) #output #body
        #(#conditions)*
        #glue
    })
}
