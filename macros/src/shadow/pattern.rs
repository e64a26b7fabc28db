//! A pattern goes to the builder as data. The original, in a `match` that never runs, gives its bindings their types.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Expr, Lit, Pat, Result, Token};

use super::{Translator, refuse};

/// The names that a pattern binds, in order, and whether each is `mut`.
type Bindings = Vec<(Ident, bool)>;

pub fn is_capitalized(name: &Ident) -> bool {
    name.to_string().starts_with(char::is_uppercase)
}

pub fn last_name(path: &syn::Path) -> String {
    path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

/// Whether a pattern says `ref` anywhere.
pub fn has_ref(pattern: &Pat) -> bool {
    fn search(tokens: TokenStream) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Group(group) => search(group.stream()),
            token => matches!(token, TokenTree::Ident(word) if word == "ref"),
        })
    }
    search(pattern.to_token_stream())
}

/// The name of a pattern that is nothing more, and whether it is `mut`.
pub fn plain_name(pattern: &Pat) -> Option<(&Ident, bool)> {
    let Pat::Ident(syn::PatIdent { ident, by_ref: None, subpat: None, mutability, .. }) = pattern else { return None };
    (!is_capitalized(ident)).then_some((ident, mutability.is_some()))
}

impl Translator<'_> {
    /// Binds a pattern that cannot fail.
    pub(super) fn declare(&mut self, pattern: &Pat, value: TokenStream) -> Result<TokenStream> {
        if let Some((ident, mutable)) = plain_name(pattern) {
            self.locals.push((ident.to_string(), mutable));
            let hold = Ident::new(if mutable { "variable" } else { "read" }, ident.span());
            return Ok(quote!(let #ident = __b.#hold(#value);));
        }
        let subject = self.temporary();
        let (test, _) = self.pattern(pattern, &subject, &quote!(__s::Label::NEVER))?;
        Ok(quote!(let #subject = #value; #test))
    }

    /// Statements that go on if the subject matches, and bring the returned names into scope.
    pub(super) fn pattern(
        &mut self,
        pattern: &Pat,
        subject: &Ident,
        otherwise: &TokenStream,
    ) -> Result<(TokenStream, Vec<Ident>)> {
        let mut bindings = Bindings::new();
        let data = describe(pattern, &mut bindings)?;
        let mut tokens = quote!(__b.test(#subject.0, &#data, #otherwise););
        let names: Vec<_> = bindings.iter().map(|binding| binding.0.clone()).collect();
        if !names.is_empty() {
            let indices = 0..names.len();
            // Every reference in a shadow is `'static`.
            let fake = if has_ref(pattern) { quote!(*__s::peek(#subject)) } else { quote!(#subject.fake()) };
            tokens.extend(quote! {
                let (#(#names,)*) = if false {
                    match #fake { #pattern => (#(__s::type_of(#names),)*), _ => loop {} }
                } else {
                    (#(__b.binding(#indices),)*)
                };
            });
        }
        for (name, mutable) in bindings {
            tokens.extend(mutable.then(|| quote!(let #name = __b.variable(#name);)));
            self.locals.push((name.to_string(), mutable));
        }
        Ok((tokens, names))
    }
}

fn describe(pattern: &Pat, bindings: &mut Bindings) -> Result<TokenStream> {
    Ok(match pattern {
        Pat::Wild(_) => quote!(__s::Pattern::Any),
        Pat::Paren(inner) => describe(&inner.pat, bindings)?,
        Pat::Ident(binding) if binding.by_ref.is_some() && binding.mutability.is_some() => {
            return refuse(binding, "partial code has no `ref mut`: assign the whole local, or use a `Cell`");
        }
        Pat::Ident(binding) if is_capitalized(&binding.ident) => named(&binding.ident.to_string(), &binding.ident),
        Pat::Ident(binding) => {
            bindings.push((binding.ident.clone(), binding.mutability.is_some()));
            let inner = match &binding.subpat {
                Some((_, inner)) => describe(inner, bindings)?,
                None => quote!(__s::Pattern::Any),
            };
            let kind = if binding.by_ref.is_some() { quote!(Reference) } else { quote!(Bind) };
            quote!(__s::Pattern::#kind(&#inner))
        }
        Pat::Path(path) => named(&last_name(&path.path), path),
        Pat::Lit(literal) => bound(Some(&Expr::Lit(literal.clone())))?,
        Pat::Range(range) => {
            let (low, high) = (bound(range.start.as_deref())?, bound(range.end.as_deref())?);
            let inclusive = matches!(range.limits, syn::RangeLimits::Closed(_));
            quote!(__s::Pattern::Range(&#low, &#high, #inclusive))
        }
        Pat::Tuple(tuple) => positional("", &tuple.elems, bindings)?,
        Pat::TupleStruct(tuple) => positional(&last_name(&tuple.path), &tuple.elems, bindings)?,
        Pat::Struct(structure) => {
            let name = last_name(&structure.path);
            let fields = structure.fields.iter().map(|field| field.member.to_token_stream().to_string());
            let patterns =
                structure.fields.iter().map(|field| describe(&field.pat, bindings)).collect::<Result<Vec<_>>>()?;
            quote!(__s::Pattern::Parts(#name, &[#((#fields, #patterns)),*]))
        }
        Pat::Reference(reference) if reference.mutability.is_none() => {
            let inner = describe(&reference.pat, bindings)?;
            quote!(__s::Pattern::Deref(&#inner))
        }
        Pat::Or(alternatives) => {
            let before = bindings.len();
            let cases = alternatives.cases.iter().map(|case| describe(case, bindings)).collect::<Result<Vec<_>>>()?;
            if bindings.len() != before {
                return refuse(
                    pattern,
                    "in partial code an or-pattern cannot bind: write one arm for each alternative",
                );
            }
            quote!(__s::Pattern::Or(&[#(#cases),*]))
        }
        _ => return refuse(pattern, "partial code does not have this kind of pattern: use `if` and indexing"),
    })
}

/// A constant, or a variant or struct without fields, which may be generic and so cannot be evaluated.
fn named(name: &str, path: impl ToTokens) -> TokenStream {
    if name.contains(char::is_lowercase) {
        quote!(__s::Pattern::Parts(#name, &[]))
    } else {
        quote!(__s::Pattern::Constant(__b.constant(#path).0))
    }
}

fn bound(expression: Option<&Expr>) -> Result<TokenStream> {
    Ok(match expression {
        None => quote!(__s::Pattern::Any),
        Some(Expr::Lit(syn::ExprLit { lit, .. })) => match lit {
            Lit::Int(integer) => {
                let word = integer.base10_parse::<i128>()? as u64;
                quote!(__s::Pattern::Literal(#word))
            }
            Lit::Bool(_) | Lit::Byte(_) | Lit::Char(_) => quote!(__s::Pattern::Literal(#lit as u64)),
            Lit::Float(float) => {
                let (double, single) =
                    (float.base10_parse::<f64>()?.to_bits(), f64::from(float.base10_parse::<f32>()?).to_bits());
                quote!(__s::Pattern::Float(#double, #single))
            }
            Lit::Str(_) => quote!(__s::Pattern::Constant(__b.constant(#lit).0)),
            _ => return refuse(lit, "partial code cannot match this literal: use a `#[boundary]` function"),
        },
        Some(other) => quote!(__s::Pattern::Constant(__b.constant(#other).0)),
    })
}

fn positional(name: &str, elements: &Punctuated<Pat, Token![,]>, bindings: &mut Bindings) -> Result<TokenStream> {
    let (mut parts, mut from_end) = (Vec::new(), false);
    for (index, element) in elements.iter().enumerate() {
        if let Pat::Rest(_) = element {
            from_end = true;
            continue;
        }
        let field = if from_end { format!("-{}", elements.len() - index) } else { index.to_string() };
        let pattern = describe(element, bindings)?;
        parts.push(quote!((#field, #pattern)));
    }
    Ok(quote!(__s::Pattern::Parts(#name, &[#(#parts),*])))
}
