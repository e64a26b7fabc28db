//! The hidden items that describe a function: its twin, which call sites resolve, and its `MethodInfo`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Block, Error, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Meta, Result, TraitItem, parse_quote};

use crate::shadow;
use crate::signature::{Signature, arguments, joined, line, marker, replace_self, static_generics, static_type};

/// How the evaluator treats a function.
pub enum Mode {
    Partial,
    Boundary(Ident),
    /// A boundary that has a graph too.
    Crossable(Ident),
    Intrinsic(Ident),
    Native,
}

impl Mode {
    pub fn boundary(effects: Option<Ident>) -> Result<Mode> {
        let Some(effects) = effects else { return Ok(Mode::Boundary(format_ident!("Guest"))) };
        let name = effects.to_string();
        if !["pure", "reads", "allocates", "writes", "invalidates", "guest"].contains(&name.as_str()) {
            let message = "expected `pure`, `reads`, `allocates`, `writes`, `invalidates` or `guest`";
            return Err(Error::new_spanned(effects, message));
        }
        Ok(Mode::Boundary(format_ident!("{}{}", name[..1].to_uppercase(), name[1..])))
    }

    /// Reads `effects`, or `effects, graph`.
    fn parse_boundary(input: syn::parse::ParseStream) -> Result<Mode> {
        let mode = Mode::boundary(Some(input.parse()?))?;
        if input.parse::<Option<syn::Token![,]>>()?.is_none() {
            return Ok(mode);
        }
        match (input.parse::<Ident>()?, mode) {
            (word, Mode::Boundary(effects)) if word == "graph" => Ok(Mode::Crossable(effects)),
            (word, _) => Err(Error::new_spanned(word, "expected `graph`")),
        }
    }

    /// Removes the attribute that gives the mode.
    fn take(attributes: &mut Vec<Attribute>) -> Result<Mode> {
        let mut mode = Mode::Partial;
        for attribute in std::mem::take(attributes) {
            match attribute.path().segments.last().map(|segment| segment.ident.to_string()).as_deref() {
                Some("boundary") if matches!(attribute.meta, Meta::Path(_)) => mode = Mode::boundary(None)?,
                Some("boundary") => mode = attribute.parse_args_with(Mode::parse_boundary)?,
                Some("intrinsic") => mode = Mode::Intrinsic(attribute.parse_args()?),
                Some("native") => mode = Mode::Native,
                _ => attributes.push(attribute),
            }
        }
        Ok(mode)
    }
}

/// A statement that holds the rest of a boundary's block to the effects that it declares.
fn ceiling(method: &TokenStream, mode: &Mode) -> Option<syn::Stmt> {
    let (Mode::Boundary(effects) | Mode::Crossable(effects)) = mode else { return None };
    (effects != "Guest" && !crate::is_runtime())
        .then(|| parse_quote!(let __ceiling = #method::Ceiling::lower(#method::Effects::#effects);))
}

/// The attributes of a generated item, which exists when the original does.
pub fn quiet(original: &[Attribute]) -> TokenStream {
    let conditions = original.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote! {
        #(#conditions)*
        #[doc(hidden)]
        #[allow(unused, nonstandard_style, private_interfaces, irrefutable_let_patterns, clippy::all, clippy::pedantic)]
    }
}

/// Expands one item. It goes on after an error, so that one mistake gives one message.
pub struct Expander {
    /// The path of the method crate.
    method: TokenStream,
    errors: TokenStream,
}

struct Function<'a> {
    owner: Option<&'a str>,
    /// The path that calls it natively.
    path: TokenStream,
    signature: &'a Signature,
    original: &'a syn::Signature,
    mode: &'a Mode,
    body: &'a Block,
    /// Whether `Self` is a trait's, of which nothing is known.
    abstract_self: bool,
}

impl Expander {
    pub fn expand(runtime: &syn::Path, mode: Option<Mode>, mut item: Item) -> TokenStream {
        let mut expander = Expander { method: quote!(#runtime::__method), errors: TokenStream::new() };
        let hidden = match (&mut item, mode) {
            (Item::Fn(function), mode) => expander.free_function(function, mode),
            (Item::Impl(block), None) => expander.implementation(block),
            (Item::Trait(definition), None) => expander.definition(definition),
            (_, None) => {
                Error::new_spanned(&item, "`#[partial]` goes on a function, an impl or a trait").into_compile_error()
            }
            _ => Error::new_spanned(&item, "this goes on a function, or on a method of a `#[partial]` impl")
                .into_compile_error(),
        };
        let errors = expander.errors;
        quote!(#item #hidden #errors)
    }

    fn report<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.errors.extend(error.into_compile_error())).ok()
    }

    fn read(&mut self, attributes: &mut Vec<Attribute>, signature: &syn::Signature) -> (Mode, Signature) {
        match self.report(Mode::take(attributes)).unwrap_or(Mode::Native) {
            Mode::Native => (Mode::Native, Signature::of(signature)),
            mode => self
                .report(Signature::checked(signature))
                .map_or((Mode::Native, Signature::of(signature)), |s| (mode, s)),
        }
    }

    /// An expression for the function's `&'static MethodInfo`.
    fn info(&mut self, function: &Function) -> TokenStream {
        let method = self.method.clone();
        let body = match function.mode {
            Mode::Boundary(effects) => quote!(#method::Body::Boundary(#method::Effects::#effects)),
            Mode::Intrinsic(name) => quote!(#method::Body::Intrinsic(#method::Intrinsic::#name)),
            _ => {
                let shadow = shadow::translate(&method, function.original, function.signature, function.body);
                let shadow = self.report(shadow).unwrap_or_default();
                match function.mode {
                    Mode::Crossable(effects) => {
                        quote!(#method::Body::Crossable(#method::Effects::#effects, |__b| { #shadow }))
                    }
                    _ => quote!(#method::Body::Partial(|__b| { #shadow })),
                }
            }
        };
        self.info_with(function, body)
    }

    fn info_with(&self, function: &Function, body: TokenStream) -> TokenStream {
        let (method, signature, path) = (&self.method, function.signature, &function.path);
        let Signature { name, result, .. } = signature;
        let full_name = function.owner.map_or_else(|| name.to_string(), |owner| format!("{owner}::{name}"));
        let (line, generics) = (line(name.span()), arguments(&signature.generics));
        let (mut types, mut reads) = (Vec::new(), Vec::new());
        for (index, ty) in signature.types.iter().enumerate() {
            let opaque = index == 0 && function.abstract_self && signature.borrows_self;
            types.push(if opaque {
                quote!(#method::Type::receiver::<Self>)
            } else {
                quote!(<#ty as #method::Reflect>::describe)
            });
            reads.push(if opaque { quote!(__w.receiver::<Self>()) } else { quote!(__w.read::<#ty>()) });
        }
        // An implementation may declare more than its trait does, which is all that a virtual call knows.
        let ceiling = ceiling(method, function.mode).filter(|_| function.abstract_self);
        let safety = signature.is_unsafe.then(|| quote!(unsafe));
        quote! {
            #method::described(|| #method::MethodInfo::new(
                #full_name,
                ::core::file!(),
                #line,
                #method::shim(|__w| {
                    #ceiling
                    let __result = #safety { #path::<#(#generics),*>(#(#reads),*) };
                    __w.answer::<#result>(__result);
                }),
                #body,
                [#(#types),*],
                <#result as #method::Reflect>::describe,
            ))
        }
    }

    fn register(
        &self,
        attributes: &[Attribute],
        mode: &Mode,
        generics: &syn::Generics,
        info: TokenStream,
    ) -> TokenStream {
        let method = &self.method;
        let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        if !matches!(mode, Mode::Partial | Mode::Crossable(_)) || !generics.params.is_empty() {
            return TokenStream::new();
        }
        quote!(#(#conditions)* #[cfg(debug_assertions)] #method::inventory::submit! { #method::Registered(#info) })
    }

    /// The twin and the info of a free function or an inherent method.
    fn direct(&mut self, function: &Function, item: DirectItem) -> TokenStream {
        let (info, method, signature) = (self.info(function), &self.method, function.signature);
        let DirectItem { attributes, visibility, owner, outer, twin, hash } = item;
        let Signature { generics, result, .. } = signature;
        let (quiet, marker, parameters) = (quiet(attributes), marker(generics, method), signature.twin_parameters());
        let all = joined(outer, generics);
        let (outer_where, own_where, all_where) = (&outer.where_clause, &generics.where_clause, &all.where_clause);
        let has = quote!(#method::twin::Has<#hash, #marker>);
        let registration = self.register(attributes, function.mode, &all, quote!(<#owner as #has>::info));
        quote! {
            #quiet
            impl #outer #owner #outer_where {
                #visibility fn #twin #generics(#parameters)
                    -> #method::twin::Callee<#result, #method::twin::Of<Self, #hash, #marker>> #own_where
                {
                    #method::twin::Answer::NEW
                }
            }
            #quiet
            impl #all #has for #owner #all_where {
                fn info() -> &'static #method::MethodInfo {
                    #info
                }
            }
            #registration
        }
    }

    fn free_function(&mut self, item: &mut ItemFn, given: Option<Mode>) -> TokenStream {
        let (mode, signature) = self.read(&mut item.attrs, &item.sig);
        if let Mode::Native = mode {
            return TokenStream::new();
        }
        if let Some(receiver) = item.sig.receiver() {
            return Error::new_spanned(receiver, "put `#[partial]` on this method's whole impl").into_compile_error();
        }
        let (name, visibility, mode) = (&item.sig.ident, &item.vis, given.unwrap_or(mode));
        let path = name.to_token_stream();
        let function = Function {
            owner: None,
            path,
            signature: &signature,
            original: &item.sig,
            mode: &mode,
            body: &item.block,
            abstract_self: false,
        };
        let (owner, outer) = (&parse_quote!(#name), &syn::Generics::default());
        let direct = DirectItem {
            attributes: &item.attrs,
            visibility,
            owner,
            outer,
            twin: format_ident!("in_partial_code"),
            hash: quote!(0),
        };
        let (quiet, hidden) = (quiet(&item.attrs), self.direct(&function, direct));
        let expanded = quote!(#quiet #visibility struct #name {} #hidden);
        item.block.stmts.splice(..0, ceiling(&self.method, &mode));
        expanded
    }

    fn implementation(&mut self, block: &mut ItemImpl) -> TokenStream {
        let (owner, outer) = (static_type(&block.self_ty), static_generics(&block.generics));
        let (owner_name, method) = (type_name(&owner), self.method.clone());
        let implemented = block.trait_.as_ref().map(|(_, path, _)| path);
        let (mut inside, mut outside) = (Vec::new(), TokenStream::new());
        for item in &mut block.items {
            let ImplItem::Fn(item) = item else { continue };
            let (mode, signature) = self.read(&mut item.attrs, &item.sig);
            let (name, quiet, visibility) = (&signature.name, quiet(&item.attrs), &item.vis);
            let path = implemented.map_or_else(|| quote!(Self::#name), |path| quote!(<Self as #path>::#name));
            let (original, body) = (&item.sig, &item.block);
            let function = Function {
                owner: Some(&owner_name),
                path,
                signature: &signature,
                original,
                mode: &mode,
                body,
                abstract_self: false,
            };
            match (&mode, implemented) {
                (Mode::Native, Some(_)) => {
                    let marker = signature.hidden("native_in_the_trait_too");
                    inside.push(quote!(#quiet fn #marker() {}));
                }
                (Mode::Native, None) => {
                    let (twin, receiver, clause) = (signature.twin(), &signature.receiver, &outer.where_clause);
                    let refusal = quote!(#method::twin::PartialCodeCannotCallANativeMethod);
                    let receiver = receiver.iter();
                    let others =
                        signature.types[receiver.len()..].iter().map(|_| quote!(_: impl ::core::marker::Sized));
                    outside.extend(quote! {
                        #quiet impl #outer #owner #clause { #visibility fn #twin(#(#receiver,)* #(#others),*) -> #refusal { #refusal } }
                    });
                }
                (_, Some(implemented)) => {
                    let (info, generics, direct) =
                        (self.info(&function), &signature.generics, signature.hidden("info"));
                    let clause = &generics.where_clause;
                    inside
                        .push(quote!(#quiet fn #direct #generics() -> &'static #method::MethodInfo #clause { #info }));
                    if signature.is_dispatchable() {
                        let dispatched = signature.hidden("find");
                        let found = quote!(<Self as #implemented>::#direct());
                        inside.push(quote!(#quiet fn #dispatched(&self) -> &'static #method::MethodInfo { #found }));
                    }
                    let info = quote!(<#owner as #implemented>::#direct);
                    outside.extend(self.register(&item.attrs, &mode, &joined(&outer, generics), info));
                }
                (_, None) => {
                    let (twin, hash) = (signature.twin(), self.hash(name));
                    let direct =
                        DirectItem { attributes: &item.attrs, visibility, owner: &owner, outer: &outer, twin, hash };
                    outside.extend(self.direct(&function, direct));
                }
            }
            item.block.stmts.splice(..0, ceiling(&method, &mode));
        }
        if implemented.is_some() {
            inside.push(quote!(
                fn __put_the_partial_attribute_on_this_impl() {}
            ));
        }
        block.items.extend(inside.into_iter().map(ImplItem::Verbatim));
        outside
    }

    fn hash(&self, name: &Ident) -> TokenStream {
        let (method, name) = (&self.method, name.to_string());
        quote!({ #method::name_hash(#name) })
    }

    fn definition(&mut self, definition: &mut ItemTrait) -> TokenStream {
        definition.supertraits.push(parse_quote!('static));
        let (name, visibility, method) = (&definition.ident, &definition.vis, self.method.clone());
        let (owner, key, outer) =
            (name.to_string(), format_ident!("__Partial{}", name), static_generics(&definition.generics));
        let names = arguments(&outer);
        let (implemented, quiet_trait) = (quote!(#name<#(#names),*>), quiet(&definition.attrs));
        // An impl without the attribute could override a default method and keep its graph.
        let mut inside = vec![quote!(
            #[doc(hidden)]
            fn __put_the_partial_attribute_on_this_impl()
            where
                Self: Sized;
        )];
        let mut outside =
            quote!(#quiet_trait #visibility struct #key<const NAME: u64, G>(::core::marker::PhantomData<G>););
        for item in &mut definition.items {
            let TraitItem::Fn(item) = item else { continue };
            let (mode, signature) = self.read(&mut item.attrs, &item.sig);
            let (name, empty) = (&signature.name, parse_quote!({}));
            if let Mode::Native = mode {
                let (quiet, marker) = (quiet(&item.attrs), signature.hidden("native_in_the_trait_too"));
                inside.push(quote!(#quiet fn #marker() where Self: Sized {}));
                continue;
            }
            let (path, body) = (quote!(<Self as #implemented>::#name), item.default.as_ref().unwrap_or(&empty));
            let function = Function {
                owner: Some(&owner),
                path,
                signature: &signature,
                original: &item.sig,
                mode: &mode,
                body,
                abstract_self: true,
            };
            let default = item.default.is_some().then(|| self.info(&function));
            let default = default.map_or_else(|| quote!(;), |info| quote!({ #info }));
            let (hash, outer_marker, own_marker) =
                (self.hash(name), marker(&outer, &method), marker(&signature.generics, &method));
            let receiver = (!signature.is_dispatchable()).then(|| quote!(Self));
            let key = quote!(#key<#hash, (#outer_marker, #own_marker, #receiver)>);
            let item =
                TraitMethod { quiet: quiet(&item.attrs), implemented: &implemented, outer: &outer, key, default };
            let (members, keys) = self.trait_method(&function, item);
            inside.push(members);
            outside.extend(replace_self(keys, &format_ident!("__Receiver")));
        }
        definition.items.extend(inside.into_iter().map(TraitItem::Verbatim));
        outside
    }

    /// The hidden members of the trait for one method, and the impls of its key, in which `Self` is the receiver.
    fn trait_method(&self, function: &Function, item: TraitMethod) -> (TokenStream, TokenStream) {
        let TraitMethod { quiet, implemented, outer, key, default } = item;
        let (method, signature) = (&self.method, function.signature);
        let Signature { generics, result, .. } = signature;
        let (twin, direct, dispatched) = (signature.twin(), signature.hidden("info"), signature.hidden("find"));
        let (parameters, names, all) = (signature.twin_parameters(), arguments(generics), joined(outer, generics));
        let (clause, all_clause, all_parameters) = (&generics.where_clause, &all.where_clause, &all.params);
        let predicates = clause.iter().flat_map(|clause| &clause.predicates);
        let sized = quote!(where Self: Sized, #(#predicates),*);
        let info = quote!(&'static #method::MethodInfo);
        let mut members = quote!(#quiet fn #direct #generics() -> #info #sized #default);
        let direct_info = quote!(fn info() -> #info { <Self as #implemented>::#direct::<#(#names),*>() });
        if !signature.is_dispatchable() {
            members.extend(quote! {
                #quiet fn #twin #generics(#parameters) -> #method::twin::Callee<#result, #key> #sized { #method::twin::Answer::NEW }
            });
            let keys = quote!(#quiet impl<Self: #implemented, #all_parameters> #method::twin::Direct for #key #all_clause { #direct_info });
            return (members, keys);
        }
        members.extend(quote! {
            #quiet fn #twin(#parameters) -> #method::twin::Dispatch<#result, #key> #clause { #method::twin::Answer::NEW }
            #quiet fn #dispatched(&self) -> #info #clause #default
        });
        let effects = if let Mode::Boundary(effects) | Mode::Crossable(effects) = function.mode {
            effects.clone()
        } else {
            format_ident!("Guest")
        };
        let resolver = quote!(#method::Resolver {
            find: |__w| <Self as #implemented>::#dispatched(__w.receiver::<Self>()),
            receiver_words: ::core::mem::size_of::<&Self>() / 8,
        });
        let virtual_info =
            self.info_with(function, quote!(#method::Body::Virtual(#resolver, #method::Effects::#effects)));
        let keys = quote! {
            #quiet
            impl<Self: #implemented, #all_parameters> #method::twin::Implemented<Self> for #key #all_clause { #direct_info }
            #quiet
            impl<Self: ?Sized + #implemented, #all_parameters> #method::twin::Dispatched<Self> for #key #all_clause {
                fn info() -> #info { #virtual_info }
            }
        };
        (members, keys)
    }
}

struct DirectItem<'a> {
    attributes: &'a [Attribute],
    visibility: &'a syn::Visibility,
    owner: &'a syn::Type,
    outer: &'a syn::Generics,
    twin: Ident,
    hash: TokenStream,
}

struct TraitMethod<'a> {
    quiet: TokenStream,
    implemented: &'a TokenStream,
    outer: &'a syn::Generics,
    key: TokenStream,
    /// The body that gives the default method's info, or a semicolon.
    default: TokenStream,
}

fn type_name(ty: &syn::Type) -> String {
    match ty {
        syn::Type::Path(path) => path.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default(),
        syn::Type::Group(group) => type_name(&group.elem),
        _ => ty.to_token_stream().to_string(),
    }
}
