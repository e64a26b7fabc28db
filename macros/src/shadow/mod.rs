//! Translates a function's body into its shadow: code of the same shape that calls the builder, `__b`.
//!
//! The macro knows no types. Where the shadow needs one, it repeats the original operation on fake values behind
//! `if false`, and hands the builder what rustc inferred.

mod control;
mod expression;
mod panics;
mod pattern;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{Block, Error, Expr, FnArg, Local, Pat, Result, Stmt};

use self::expression::is_trait_object;
use self::pattern::plain_name;
use crate::signature::{Signature, line, static_type};

/// Where the value of an expression goes.
#[derive(Clone)]
enum Destination {
    Discard,
    /// To the result of a conditional.
    Give(Ident),
    Return,
}

/// Statements of the shadow, and whether control never gets past the code that they record.
struct Code {
    tokens: TokenStream,
    diverges: bool,
}

impl Code {
    fn continuing(tokens: TokenStream) -> Code {
        Code { tokens, diverges: false }
    }

    fn diverging(tokens: TokenStream) -> Code {
        Code { tokens, diverges: true }
    }
}

impl ToTokens for Code {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.tokens.to_tokens(tokens);
    }
}

struct Translator<'a> {
    method: &'a TokenStream,
    result: &'a syn::Type,
    /// The locals in scope, and whether each can be assigned.
    locals: Vec<(String, bool)>,
    targets: Vec<control::Target>,
    temporaries: usize,
}

pub fn translate(
    method: &TokenStream,
    original: &syn::Signature,
    signature: &Signature,
    body: &Block,
) -> Result<TokenStream> {
    let mut translator =
        Translator { method, result: &signature.result, locals: Vec::new(), targets: Vec::new(), temporaries: 0 };
    let mut tokens = quote!(use #method::prelude::*; use #method::shadow as __s;);
    for (index, (input, ty)) in (0u32..).zip(original.inputs.iter().zip(&signature.types)) {
        let value = quote!(__b.parameter::<#ty>(#index));
        tokens.extend(match input {
            FnArg::Typed(typed) => match plain_name(&typed.pat) {
                Some((name, false)) => {
                    translator.locals.push((name.to_string(), false));
                    let read = Ident::new("read_parameter", name.span());
                    quote!(let #name = __b.#read::<#ty>(#index);)
                }
                _ => translator.declare(&typed.pat, value)?,
            },
            FnArg::Receiver(receiver) => {
                let mutable = receiver.mutability.is_some();
                translator.locals.push(("self".into(), mutable));
                if mutable { quote!(let __self = __b.variable(#value);) } else { quote!(let __self = #value;) }
            }
        });
    }
    let body = translator.block(body, &Destination::Return)?;
    Ok(quote!(#tokens #body))
}

fn refuse<T>(tokens: impl ToTokens, message: &str) -> Result<T> {
    Err(Error::new_spanned(tokens, message))
}

/// The type of an expression over fake values, as a symbol.
fn dead(expression: TokenStream) -> TokenStream {
    quote!(if false { #expression } else { __s::Sym::NONE })
}

fn unwrap_parentheses(mut expression: &Expr) -> &Expr {
    while let Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) = expression {
        expression = expr;
    }
    expression
}

impl Translator<'_> {
    fn temporary(&mut self) -> Ident {
        self.temporaries += 1;
        format_ident!("__t{}", self.temporaries)
    }

    /// Whether the path is a local, and if so whether that can be assigned.
    fn local(&self, path: &syn::ExprPath) -> Option<bool> {
        let name = path.path.get_ident().filter(|_| path.qself.is_none())?;
        self.locals.iter().rev().find(|local| *name == local.0).map(|local| local.1)
    }

    fn scoped<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.locals.len();
        let result = translate(self);
        self.locals.truncate(depth);
        result
    }

    fn deliver(&self, value: TokenStream, destination: &Destination) -> TokenStream {
        let result = self.result;
        match destination {
            Destination::Discard => quote!(let _ = #value;),
            Destination::Give(target) => quote!(__b.give(#target, #value);),
            Destination::Return if is_trait_object(result) => {
                quote!(__b.ret(__b.unsize(#value, |__p| -> #result { __p }).0);)
            }
            Destination::Return => {
                quote!({ let __v = #value; if false { let _: #result = __v.fake(); } __b.ret(__v.0); })
            }
        }
    }

    fn deliver_unit(&self, destination: &Destination) -> TokenStream {
        if let Destination::Discard = destination { quote!() } else { self.deliver(quote!(__b.unit()), destination) }
    }

    fn block(&mut self, block: &Block, destination: &Destination) -> Result<Code> {
        self.scoped(|this| {
            let (mut tokens, mut diverges, mut delivered) = (TokenStream::new(), false, false);
            for (index, statement) in block.stmts.iter().enumerate() {
                let last = index + 1 == block.stmts.len();
                let mut run = |this: &mut Self, expression: &Expr, tail: bool| {
                    delivered = tail;
                    this.run(expression, if tail { destination } else { &Destination::Discard })
                };
                let code = match statement {
                    Stmt::Item(item) => Code::continuing(item.to_token_stream()),
                    Stmt::Local(local) => Code::continuing(this.local_statement(local)?),
                    Stmt::Expr(expression, semicolon) => run(this, expression, last && semicolon.is_none())?,
                    Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token }) => {
                        let expression = Expr::Macro(syn::ExprMacro { attrs: attrs.clone(), mac: mac.clone() });
                        run(this, &expression, last && semi_token.is_none())?
                    }
                };
                let first = statement.to_token_stream().into_iter().next();
                if first.as_ref().is_some_and(|token| token.to_string() == "#") && is_conditional(statement) {
                    return refuse(statement, "partial code has no `#[cfg]` on statements: write `if cfg!(…)`");
                }
                let line = line(first.map_or_else(|| block.span(), |token| token.span()));
                tokens.extend(quote!(__b.line(#line); #code));
                diverges |= code.diverges;
            }
            if !delivered && !diverges {
                tokens.extend(this.deliver_unit(destination));
            }
            Ok(Code { tokens: quote!({ #tokens }), diverges })
        })
    }

    fn local_statement(&mut self, local: &Local) -> Result<TokenStream> {
        let (pattern, ty) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(static_type(&typed.ty))),
            pattern => (pattern, None),
        };
        let Some(initializer) = &local.init else {
            let Pat::Ident(syn::PatIdent { ident, .. }) = pattern else {
                return refuse(local, "give this `let` a value");
            };
            self.locals.push((ident.to_string(), true));
            let ty = ty.map_or_else(|| quote!(_), ToTokens::into_token_stream);
            return Ok(quote!(let #ident = __b.unset::<#ty>();));
        };
        let mut value = self.snapshot(&initializer.expr, true)?;
        if let Some(ty) = ty.as_ref().filter(|ty| is_trait_object(ty)) {
            value = quote!(__b.unsize(#value, |__p| -> #ty { __p }));
        } else if let Some(ty) = ty {
            value = quote!({
                let __v = #value;
                if false { let __c: #ty = __v.fake(); __s::type_of(__c) } else { __b.coerce(__v.0) }
            });
        }
        let Some((_, otherwise)) = &initializer.diverge else { return self.declare(pattern, value) };
        // The `else` block goes first, where the pattern's names are not yet in scope.
        let (subject, failed, matched) = (self.temporary(), self.temporary(), self.temporary());
        let otherwise = self.run(otherwise, &Destination::Discard)?;
        let (test, bindings) = self.pattern(pattern, &subject, &quote!(#failed))?;
        let (names, kept) = (bindings.iter(), self.temporary());
        let names = quote!((#(#names,)*));
        Ok(quote! {
            let (#subject, #failed, #matched) = (#value, __b.label(), __b.label());
            let #kept = { #test #names };
            __b.jump_and_bind(#matched, #failed);
            #otherwise
            __b.bind(#matched);
            let #names = #kept;
        })
    }
}

fn is_conditional(statement: &Stmt) -> bool {
    !matches!(statement, Stmt::Item(_))
        && statement.to_token_stream().to_string().replace(' ', "").starts_with("#[cfg(")
}
