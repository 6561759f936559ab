//! Checks the function, and writes it out with its guard.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{Error, Ident, PatIdent, Result, ReturnType, Signature, Type};

use super::attr::Options;
use super::function::Function;
use super::target::{self, Target};

pub fn guarded(options: &Options, function: &Function) -> Result<TokenStream> {
    let Function { attributes, visibility, signature, braces, inner_attributes, statements } = function;
    if let Some(token) = &signature.constness {
        return Err(Error::new(
            token.span,
            "a `const fn` cannot be a region, since it cannot read a clock: remove `const`",
        ));
    }
    let name = options
        .name
        .as_ref()
        .map_or_else(|| signature.ident.unraw().to_string().to_token_stream(), |name| quote!(#name));
    let target = target::of(options, signature)?;
    let on = if let Target::Named(on) = &target { Some(quote!(, on = #on)) } else { None };
    let label = options.label.as_ref().map(|label| quote!(, label = #label));
    let guard = Ident::new("_region", Span::mixed_site());
    let body = match (target, signature.asyncness) {
        (Target::Encoder(PatIdent { mutability, ident, .. }), _) => quote! {
            #[allow(unused_imports)]
            use ::gpu_timing::__private::region::Hold as _;
            let #guard = ::gpu_timing::__region!(
                [::gpu_timing::__private::region::Opening::on, ::gpu_timing::__private::region::Opening::off] #name #label
            );
            let mut #guard = ::gpu_timing::__private::region::Lent(#ident).hold(#guard);
            #[allow(unused_variables)]
            let #mutability #ident = #guard.lend();
            { #statements }
        },
        (_, None) => quote! {
            let #guard = ::gpu_timing::region!(#name #on #label);
            { #statements }
        },
        (_, Some(_)) => {
            let output = typed_return(signature);
            quote!(::gpu_timing::in_region!(async move { #output { #statements } }, #name #on #label).await)
        }
    };
    let mut tokens = quote!(#(#attributes)* #visibility #signature);
    braces.surround(&mut tokens, |tokens| tokens.extend(quote!(#(#inner_attributes)* #body)));
    Ok(tokens)
}

/// An `async` block has no declared type to which its `return`s and `?`s could convert. A first `return` gives it one.
fn typed_return(signature: &Signature) -> Option<TokenStream> {
    struct Inferred;
    impl VisitMut for Inferred {
        fn visit_type_mut(&mut self, part: &mut Type) {
            match part {
                Type::ImplTrait(_) | Type::Never(_) => *part = syn::parse_quote!(_),
                _ => syn::visit_mut::visit_type_mut(self, part),
            }
        }
    }
    let ReturnType::Type(_, output) = &signature.output else { return None };
    let mut output = (**output).clone();
    Inferred.visit_type_mut(&mut output);
    let value = Ident::new("output", Span::mixed_site());
    Some(quote! {
        if let ::core::option::Option::Some(#value) = ::core::option::Option::None::<#output> {
            return #value;
        }
    })
}
