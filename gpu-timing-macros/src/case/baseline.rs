//! `baseline = (axis = value, ...)`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, Result, Token, Type};

use super::expand::{at, compiled_dimension, typed_constant};
use super::valid::{Case, Compiled, CompiledValues};

pub struct Choice {
    parameter: Ident,
    /// A type or an expression. Which of them depends on the function.
    value: TokenStream,
}

impl Parse for Choice {
    fn parse(input: ParseStream) -> Result<Self> {
        let help = |error: Error| Error::new(error.span(), "write a baseline as `parameter = value`");
        let parameter = input.parse().map_err(help)?;
        input.parse::<Token![=]>().map_err(help)?;
        let ahead = input.fork();
        let is_type = ahead.parse::<Type>().is_ok() && (ahead.is_empty() || ahead.peek(Token![,]));
        let value = if is_type {
            input.parse::<Type>()?.into_token_stream()
        } else {
            input.parse::<Expr>().map_err(help)?.into_token_stream()
        };
        Ok(Self { parameter, value })
    }
}

/// For each choice, an expression for a dimension that starts with its value, which the compiler checks as it does an axis.
pub fn dimensions(choices: &[Choice], case: &Case) -> Result<Vec<TokenStream>> {
    let dimension = |(index, Choice { parameter, value }): (usize, &Choice)| {
        let is_it = |other: &Ident| other.unraw() == parameter.unraw();
        if choices[..index].iter().any(|earlier| is_it(&earlier.parameter)) {
            return Err(Error::new_spanned(parameter, format!("`{parameter}` is given twice: keep one")));
        }
        if let Some(axis) = case.compiled.iter().find(|axis| is_it(&axis.name.parameter)) {
            let values = match &axis.values {
                // A type's label depends on the types beside it.
                CompiledValues::Types(all) => {
                    CompiledValues::Types([&[syn::parse2(value.clone())?], &all[..]].concat())
                }
                CompiledValues::Constants(ty, _) => {
                    CompiledValues::Constants(ty.clone(), vec![syn::parse2(value.clone())?])
                }
            };
            return Ok(compiled_dimension(&Compiled { values, ..*axis }));
        }
        let Some(position) = case.parameters.iter().position(|known| is_it(&known.name.parameter)) else {
            return Err(Error::new_spanned(
                parameter,
                format!("`{parameter}` is not an axis: name one from `axes = (...)`"),
            ));
        };
        let (constant, item) = (typed_constant(position), Ident::new("__gpu_timing_value", at(value)));
        Ok(quote_spanned! {at(value)=>
            ::gpu_timing::__private::Dimension::new([#constant.spec()], [#value], |#item| [#constant.value(#item)])
        })
    };
    choices.iter().enumerate().map(dimension).collect()
}
