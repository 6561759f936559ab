//! Tells a constant name, which can be listed when the program is linked, from one that is made at run time.

use proc_macro2::{Group, TokenStream};
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Token};

const CONSTANT_MACROS: [&str; 5] = ["concat", "env", "file", "module_path", "stringify"];

/// Takes `name, { if constant } { if not }`, and gives what is in one pair of braces.
pub fn choose(input: TokenStream) -> TokenStream {
    let parse = |input: ParseStream| {
        let (name, _, constant, other): (Expr, Token![,], Group, Group) =
            (input.parse()?, input.parse()?, input.parse()?, input.parse()?);
        Ok(if is_constant(&name) { constant.stream() } else { other.stream() })
    };
    parse.parse2(input).unwrap_or_else(syn::Error::into_compile_error)
}

/// By its spelling, which is all that a macro has. A constant that is not recognised works as a run-time name.
fn is_constant(name: &Expr) -> bool {
    match name {
        Expr::Group(group) => is_constant(&group.expr),
        Expr::Paren(inner) => is_constant(&inner.expr),
        Expr::Lit(literal) => matches!(literal.lit, syn::Lit::Str(_)),
        Expr::Macro(call) => {
            call.mac.path.segments.last().is_some_and(|last| CONSTANT_MACROS.iter().any(|known| last.ident == known))
        }
        Expr::Path(path) => {
            let names: Vec<_> = path.path.segments.iter().map(|segment| segment.ident.to_string()).collect();
            // `Self::NAME` and `T::NAME` depend on the function, which a static cannot.
            let is_generic = path.qself.is_some() || names.len() > 1 && (names[0] == "Self" || names[0].len() == 1);
            !is_generic && names.last().is_some_and(|last| !last.chars().any(char::is_lowercase))
        }
        _ => false,
    }
}
