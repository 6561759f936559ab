//! `#[derive(AxisValue)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Ident, Result};

pub fn expand(input: &DeriveInput) -> TokenStream {
    // After an error the trait is still implemented, so that uses of the type add no errors.
    let (variants, error) = match variants(input) {
        Ok(variants) => (variants, None),
        Err(error) => (Vec::new(), Some(error.into_compile_error())),
    };
    let stand_in = error.is_some().then(|| quote!(_ => "",));
    let names: Vec<_> = variants.iter().map(|variant| variant.unraw().to_string()).collect();
    let (name, (implementation, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    quote! {
        #error

        #[automatically_derived]
        impl #implementation ::gpu_timing::AxisValue for #name #arguments #bounds {
            const CHOICES: &'static [&'static str] = &[#(#names),*];

            fn to_value(&self) -> ::gpu_timing::Value {
                ::core::convert::From::from(match *self {
                    #(Self::#variants => #names,)*
                    #stand_in
                })
            }

            fn from_value(value: &::gpu_timing::Value) -> ::core::option::Option<Self> {
                match ::std::string::ToString::to_string(value).as_str() {
                    #(#names => ::core::option::Option::Some(Self::#variants),)*
                    _ => ::core::option::Option::None,
                }
            }
        }
    }
}

fn variants(input: &DeriveInput) -> Result<Vec<&Ident>> {
    let Data::Enum(data) = &input.data else {
        return Err(Error::new_spanned(
            &input.ident,
            "only an enum can be an axis: for several fields, zip them, as in `(m, n) = [...]`",
        ));
    };
    if data.variants.is_empty() {
        return Err(Error::new_spanned(&input.ident, "an axis needs at least one variant"));
    }
    match data.variants.iter().find(|variant| !matches!(variant.fields, syn::Fields::Unit)) {
        Some(variant) => {
            Err(Error::new_spanned(&variant.fields, "a variant of an axis cannot have fields: make them another axis"))
        }
        None => Ok(data.variants.iter().map(|variant| &variant.ident).collect()),
    }
}
