//! `#[methods]`: registers each function of an impl, with conversions read off its signature.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Error, FnArg, ImplItem, ImplItemFn, ItemImpl, Result, ReturnType, Type, parse_quote};

use super::{Settings, definitions, partial_method};

pub fn expand(mut block: ItemImpl) -> Result<TokenStream> {
    if let Some((_, path, _)) = &block.trait_ {
        return Err(Error::new_spanned(path, "`#[methods]` goes on an impl of the type itself, not of a trait"));
    }
    let (mut registrations, mut descriptions, mut partials) = (Vec::new(), Vec::new(), Vec::new());
    for item in &mut block.items {
        let ImplItem::Fn(function) = item else { continue };
        Ungroup.visit_signature_mut(&mut function.sig);
        let settings = Settings::read(&function.attrs, &["skip", "get", "set", "name", "operator"])?;
        let is_partial =
            |attribute: &Attribute| attribute.path().segments.last().is_some_and(|last| last.ident == "partial");
        let inlining = function.attrs.iter().any(is_partial).then(|| {
            partials.push(function.clone());
            inline(function, &settings)
        });
        function.attrs.retain(|attribute| !attribute.path().is_ident("userdata") && !is_partial(attribute));
        if !settings.skip {
            let conditions: Vec<_> = function.attrs.iter().filter(|it| it.path().is_ident("cfg")).collect();
            let ((registration, description), inlining) = (register(function, &settings)?, inlining.transpose()?);
            registrations.push(quote!(#(#conditions)* { #registration #inlining }));
            descriptions.push(quote!(#(#conditions)* { #description }));
        }
    }
    let partials: Vec<_> = partials.iter().collect();
    if let Some(first) = partials.first().filter(|_| !block.generics.params.is_empty()) {
        return Err(Error::new_spanned(&first.sig, "a generic impl cannot have a `#[partial]` method"));
    }
    let restated = partials.iter().map(|method| partial_method::restate(&block.self_ty, method, &partials));
    let restated = restated.collect::<Result<TokenStream>>()?;
    block.items.push(parse_quote! {
        #[doc(hidden)]
        #[allow(unused_variables, unused_mut, non_local_definitions, clippy::all)]
        pub fn __perigord_methods(members: &mut ::perigord::Members<Self>) {
            #restated
            #(#registrations)*
        }
    });
    block.items.push(parse_quote! {
        #[doc(hidden)]
        #[allow(unused_variables, clippy::all)]
        pub fn __perigord_define(class: &mut ::perigord::ClassDefinition<'_>) {
            #(#descriptions)*
        }
    });
    Ok(block.into_token_stream())
}

/// The code that follows the registration of a `#[partial]` method.
fn inline(function: &ImplItemFn, settings: &Settings) -> Result<TokenStream> {
    if settings.get || settings.set {
        return Err(Error::new_spanned(&function.sig, "a getter or a setter cannot be `#[partial]`: make it a method"));
    }
    let (restated, name) = (partial_method::function_name(&function.sig.ident), settings.name_or(&function.sig.ident));
    let writes = partial_method::writes(function);
    Ok(quote!(unsafe { ::perigord::__derived::mark_inlined::<Self, #restated, #writes>(members, #name) };))
}

/// Takes off what `macro_rules!` puts around a type.
struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        while let Type::Group(group) = ty {
            *ty = (*group.elem).clone();
        }
        syn::visit_mut::visit_type_mut(self, ty);
    }
}

fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

/// A reference to one of these is to a value that the call owns, and a reference to any other name is to a host object.
const TAKEN_BY_VALUE: [&str; 7] = ["String", "Value", "Str", "Table", "Function", "Coroutine", "AnyUserData"];

/// How the parameters are taken from the guest, and passed on.
#[derive(Default)]
struct Parameters {
    names: Vec<syn::Ident>,
    types: Vec<TokenStream>,
    passed: Vec<TokenStream>,
    /// For each that is a reference to a host object, the start of the call that lends it.
    borrows: Vec<(syn::Ident, TokenStream, TokenStream)>,
    /// For definitions: each one's own name, and the type that it stands for.
    shown: Vec<(String, TokenStream)>,
    is_async: bool,
}

impl Parameters {
    fn add(&mut self, syn::PatType { pat, ty, .. }: &syn::PatType) {
        let mut object = None;
        let name = format_ident!("argument{}", self.names.len());
        let optional = is_named(ty, "Option").then(|| first_argument(ty)).flatten();
        let wrap = |ty| if optional.is_some() { quote!(::core::option::Option<#ty>) } else { ty };
        let lent = |ty, whole, within| (wrap(ty), if optional.is_some() { quote!(#name.#within()) } else { whole });
        let (taken, passed) = match optional.unwrap_or(ty) {
            Type::Reference(syn::TypeReference { elem, mutability, .. }) => match &**elem {
                engine if is_named(engine, "Engine") => return self.passed.push(quote!(engine)),
                text if is_named(text, "str") => lent(quote!(::std::string::String), quote!(&#name), quote!(as_deref)),
                Type::Slice(syn::TypeSlice { elem, .. }) => {
                    lent(quote!(::std::vec::Vec<#elem>), quote!(&#name), quote!(as_deref))
                }
                owned if TAKEN_BY_VALUE.iter().any(|it| is_named(owned, it)) => {
                    lent(quote!(#owned), quote!(&#name), quote!(as_ref))
                }
                referent if self.is_async && mutability.is_some() => {
                    lent(quote!(::perigord::UserDataRefMut<#referent>), quote!(&mut *#name), quote!(as_deref_mut))
                }
                referent if self.is_async => {
                    lent(quote!(::perigord::UserDataRef<#referent>), quote!(&*#name), quote!(as_deref))
                }
                referent => {
                    object = Some(wrap(quote!(#referent)));
                    let lend = match (optional, mutability) {
                        (None, None) => quote!(#name.0.borrow_scoped),
                        (None, Some(_)) => quote!(#name.0.borrow_mut_scoped),
                        (Some(_), None) => quote!(::perigord::__derived::Optional(#name).borrow_scoped),
                        (Some(_), Some(_)) => quote!(::perigord::__derived::Optional(#name).borrow_mut_scoped),
                    };
                    self.borrows.push((name.clone(), lend, wrap(quote!(&#mutability #referent))));
                    (wrap(quote!(::perigord::__derived::Borrowed<#referent>)), quote!(#name))
                }
            },
            _ => (quote!(#ty), quote!(#name)),
        };
        let own = if let syn::Pat::Ident(own) = &**pat { syn::ext::IdentExt::unraw(&own.ident) } else { name.clone() };
        self.shown.push((own.to_string(), object.unwrap_or_else(|| taken.clone())));
        self.names.push(name);
        self.types.push(taken);
        self.passed.push(passed);
    }
}

fn first_argument(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = ty else { return None };
    let syn::PathArguments::AngleBracketed(given) = &path.path.segments.last()?.arguments else { return None };
    if let syn::GenericArgument::Type(first) = given.args.first()? { Some(first) } else { None }
}

/// What a function gives when it does not fail.
fn success(result: Option<&Type>) -> TokenStream {
    let result = result.and_then(|ty| if is_named(ty, "Result") { first_argument(ty) } else { Some(ty) });
    result.map_or(quote!(()), ToTokens::to_token_stream)
}

fn describe(
    function: &ImplItemFn,
    settings: &Settings,
    name: &str,
    shown: &[(String, TokenStream)],
    result: TokenStream,
) -> TokenStream {
    if settings.get || settings.set {
        return definitions::field(name, shown.first().map_or(&result, |(_, ty)| ty), &function.attrs);
    }
    let (is_method, is_async) = (function.sig.receiver().is_some(), function.sig.asyncness.is_some());
    let shown = shown.iter().skip(usize::from(settings.operator.is_some() && !is_method));
    let (names, types): (Vec<_>, Vec<_>) = shown.map(|(name, ty)| (name, definitions::names(ty))).unzip();
    let (docs, results) = (definitions::docs(&function.attrs), definitions::names(&result));
    let signature = quote! {
        let parameters = ::perigord::__derived::parameters(::std::vec![#((#names, #types)),*]);
        let signature = ::perigord::Signature { docs: #docs.into(), parameters, results: #results, is_async: #is_async };
    };
    match &settings.operator {
        Some(operator) => quote!(#signature class.operator(::perigord::Operator::#operator, signature);),
        None => quote!(#signature class.function(#name, #is_method, signature);),
    }
}

/// The code that registers a function, and the code that describes it.
fn register(function: &ImplItemFn, settings: &Settings) -> Result<(TokenStream, TokenStream)> {
    let (signature, ident) = (&function.sig, &function.sig.ident);
    let refuse = |reason| Err(Error::new_spanned(signature, format!("{reason}, or mark it `#[userdata(skip)]`")));
    let is_async = signature.asyncness.is_some();
    if is_async && (settings.get || settings.set) {
        return refuse("a getter or a setter cannot be `async`: make it a method");
    } else if signature.receiver().is_some_and(|receiver| receiver.reference.is_none()) {
        return refuse("a script keeps its object: take `&self` or `&mut self`");
    } else if signature.generics.type_params().next().is_some() {
        return refuse("a script cannot choose a type parameter: name the type");
    }
    let mut parameters = Parameters { is_async, ..Parameters::default() };
    for input in &signature.inputs {
        match input {
            FnArg::Receiver(syn::Receiver { mutability, .. }) if is_async => {
                parameters.passed.push(quote!(&#mutability *this));
            }
            FnArg::Receiver(_) => parameters.passed.push(quote!(this)),
            FnArg::Typed(typed) => parameters.add(typed),
        }
    }
    let Parameters { names, types, passed, borrows, shown, .. } = parameters;
    let result = if let ReturnType::Type(_, ty) = &signature.output { Some(&**ty) } else { None };
    let call = if is_async { quote!(Self::#ident(#(#passed),*).await) } else { quote!(Self::#ident(#(#passed),*)) };
    let mut body = match result {
        Some(ty) if is_named(ty, "Result") => quote!(#call.map_err(::perigord::Error::external)),
        _ => quote!(::perigord::Result::<_>::Ok(#call)),
    };
    // A result that borrows is converted before the borrow ends.
    if ["&", "'", "Cow", "impl "].iter().any(|sign| result.to_token_stream().to_string().contains(sign)) {
        let convert = if settings.get { quote!(IntoValue::into_value) } else { quote!(IntoValues::into_values) };
        body = quote!(#body.and_then(|result| ::perigord::#convert(result, engine)));
    }
    for (name, lend, ty) in borrows {
        body = quote!(#lend(|#name: #ty| #body)?);
    }

    let name = settings.name_or(ident);
    let name = if settings.set && settings.name.is_none() { name.strip_prefix("set_").unwrap_or(&name) } else { &name };
    let member = settings.operator.as_ref().map_or(quote!(#name), |operator| quote!(::perigord::Operator::#operator));
    let list = quote!((#(#names,)*): (#(#types,)*));
    let awaited = |add, this| {
        quote!(members.#add(#member, |engine, #this (#(mut #names,)*): (#(#types,)*)| async move {
            let engine = &engine;
            let results = #body;
            results
        });)
    };
    let registration =
        match (signature.receiver().map(|it| it.mutability.is_some()), settings.get, settings.set, &types[..]) {
            (None, ..) if is_async => awaited(quote!(add_async_function), quote!()),
            (Some(false), ..) if is_async => awaited(quote!(add_async_method), quote!(this,)),
            (Some(true), ..) if is_async => awaited(quote!(add_async_method_mut), quote!(mut this,)),
            (None, false, false, _) => quote!(members.add_function(#member, |engine, #list| #body);),
            (Some(false), false, false, _) => quote!(members.add_method(#member, |engine, this, #list| #body);),
            (Some(true), false, false, _) => quote!(members.add_method_mut(#member, |engine, this, #list| #body);),
            _ if settings.operator.is_some() => return refuse("an operator is no field: remove `get` or `set`"),
            (Some(false), true, false, []) => quote!(members.add_field_getter(#name, |engine, this| #body);),
            (Some(_), false, true, [ty]) => {
                quote!(members.add_field_setter(#name, |engine, this, argument0: #ty| #body);)
            }
            _ => return refuse("give a getter only `&self`, and a setter `&mut self` and the value"),
        };
    Ok((registration, describe(function, settings, name, &shown, success(result))))
}
