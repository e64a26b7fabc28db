//! `panic!`, `assert!` and their families. The shadow hands over a closure that runs the macro itself, so that the payload
//! and the place are those of the native function.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Result, Token};

use super::pattern::last_name;
use super::{Code, Destination, Translator, dead, refuse};

impl Translator<'_> {
    pub(super) fn invocation(&mut self, invocation: &syn::Macro, destination: &Destination) -> Result<Code> {
        let (name, span) = (last_name(&invocation.path), invocation.path.span());
        let source = format!("{name}!({})", invocation.tokens);
        let plain = name.strip_prefix("debug_").filter(|plain| plain.starts_with("assert"));
        let kind = Ident::new(plain.unwrap_or(&name), span);
        if ["panic", "unreachable", "unimplemented", "todo"].contains(&&*name) {
            return Ok(Code::diverging(self.raise(&source, invocation.to_token_stream(), Vec::new())));
        }
        if !["assert", "assert_eq", "assert_ne"].iter().any(|name| kind == name) {
            return refuse(invocation, "partial code cannot expand this macro: move it to a `#[boundary]` function");
        }
        let operands: Vec<_> =
            invocation.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?.into_iter().collect();
        let holds = self.temporary();
        let (test, raise) = match (kind == "assert", &operands[..]) {
            (true, [condition, message @ ..]) => {
                let failure = match message {
                    [] => {
                        let text = quote_spanned!(span=> const __TEXT: &str = concat!("assertion failed: ", stringify!(#condition)););
                        let raise =
                            self.raise(&source, quote_spanned!(span=> ::std::panic::panic_any(__TEXT)), Vec::new());
                        quote!({ #text #raise })
                    }
                    _ => self.raise(&source, quote_spanned!(span=> ::core::panic!(#(#message),*)), Vec::new()),
                };
                (self.condition(condition, false, &quote!(#holds))?, failure)
            }
            (false, [left, right, message @ ..]) => {
                let (values, names) = self.operands([left, right])?;
                let operator = if kind == "assert_eq" { quote!(Eq) } else { quote!(Ne) };
                let test =
                    quote!(#values __b.branch(__b.equality(__s::Operator::#operator, #(#names),*), false, #holds););
                let failure = quote_spanned!(span=> ::core::#kind!(#(#names),* #(, #message)*));
                (test, self.raise(&source, failure, names))
            }
            _ => return refuse(invocation, "this assertion lacks an operand"),
        };
        let check = quote!(let #holds = __b.label(); #test #raise __b.bind(#holds););
        let unit = self.deliver_unit(destination);
        Ok(Code::continuing(match plain {
            Some(_) => quote!(if __b.keeps_assertions() { #check } #unit),
            None => quote!(#check #unit),
        }))
    }

    /// Records a failure, whose closure takes these symbols and the locals that it names.
    fn raise(&self, source: &str, failure: TokenStream, mut names: Vec<Ident>) -> TokenStream {
        let Some(failure) = self.capture(failure, &mut names) else { return quote!(__b.panic(#source);) };
        let pattern = names.iter().rfold(quote!(()), |rest, name| quote!((mut #name, #rest)));
        let values = names.iter().rfold(quote!(()), |rest, name| quote!((#name.fake(), #rest)));
        let ty = dead(quote!(__s::type_of(#values)));
        quote!(__b.raise(#source, &[#(#names.0),*], #ty, |#pattern| { #failure; });)
    }

    /// Adds the locals that the tokens may name, and renames `self`. None if they cannot be the body of a closure.
    fn capture(&self, tokens: TokenStream, names: &mut Vec<Ident>) -> Option<TokenStream> {
        let (mut renamed, mut is_member) = (TokenStream::new(), false);
        let mut tokens = tokens.into_iter().peekable();
        while let Some(mut token) = tokens.next() {
            let (text, next) = (token.to_string(), tokens.peek());
            let is_path = matches!(next, Some(TokenTree::Punct(it)) if it.as_char() == ':' && it.spacing() == proc_macro2::Spacing::Joint);
            let mut words = Vec::new();
            match &token {
                _ if ["?", "return", "break", "continue"].contains(&&*text) => return None,
                TokenTree::Group(group) => {
                    let mut inner = Group::new(group.delimiter(), self.capture(group.stream(), names)?);
                    inner.set_span(group.span());
                    token = inner.into();
                }
                TokenTree::Ident(_) if text == "self" && !is_path => {
                    let name = Ident::new("__self", proc_macro2::Span::call_site());
                    names.extend((!names.contains(&name)).then(|| name.clone()));
                    token = name.into();
                }
                TokenTree::Ident(_) if !is_member && !is_path => words.push(&*text),
                TokenTree::Literal(_) => words.extend(placeholder_words(&text)),
                _ => {}
            }
            for word in words.into_iter().filter(|word| self.locals.iter().any(|local| local.0 == *word)) {
                if word == "self" {
                    return None;
                }
                let name =
                    if let TokenTree::Ident(name) = &token { name.clone() } else { Ident::new(word, token.span()) };
                names.extend((!names.contains(&name)).then_some(name));
            }
            // The second dot of a range is followed by an operand.
            is_member = text == "." && !is_member;
            renamed.extend([token]);
        }
        Some(renamed)
    }
}

/// The words within the braces of a format string.
fn placeholder_words(literal: &str) -> impl Iterator<Item = &str> {
    let placeholders = literal.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let words = placeholders.flat_map(|inside| inside.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
    // A width may follow the flag `0`.
    words.map(|word| word.trim_start_matches('0'))
}
