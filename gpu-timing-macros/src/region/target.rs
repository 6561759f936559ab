//! Finds where a function's region is timed.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Error, Expr, FnArg, Pat, PatIdent, Result, Signature, Type};

use super::attr::Options;

pub enum Target<'a> {
    /// That of the region around it, or else the host.
    Inherited,
    Named(TokenStream),
    Encoder(&'a PatIdent),
}

pub fn of<'a>(options: &Options, signature: &'a Signature) -> Result<Target<'a>> {
    let parameters = || {
        signature.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(typed) if let Pat::Ident(binding) = &*typed.pat => Some((binding, &*typed.ty)),
            _ => None,
        })
    };
    // A future is entered for each poll, and cannot lend its encoder for that.
    let mut encoders = parameters().filter(|(_, held)| signature.asyncness.is_none() && is_encoder(held));
    if let Some(on) = &options.on {
        let encoder = encoders.find(|(binding, _)| matches!(on, Expr::Path(on) if on.path.is_ident(&binding.ident)));
        return Ok(encoder.map_or_else(|| Target::Named(on.to_token_stream()), |(binding, _)| Target::Encoder(binding)));
    }
    let encoder = encoders.map(|(binding, _)| binding).find(|binding| binding.ident == "encoder");
    // Beside an encoder, a `Queue` is wgpu's, and is there for its writes.
    let is_queue = |held| encoder.is_none() || !is_called(held, "Queue");
    let mut found = parameters().filter(|(it, held)| it.ident == "stream" || (it.ident == "queue" && is_queue(held)));
    match (found.next(), found.next()) {
        (_, Some((second, _))) => {
            Err(Error::new(second.ident.span(), "there is both a `stream` and a `queue`: choose one with `on = ...`"))
        }
        (Some((only, _)), None) => Ok(Target::Named(only.ident.to_token_stream())),
        (None, None) => Ok(encoder.map_or(Target::Inherited, Target::Encoder)),
    }
}

fn is_encoder(held: &Type) -> bool {
    matches!(held, Type::Reference(reference) if reference.mutability.is_some() && is_called(held, "CommandEncoder"))
}

/// Whether it is a reference to a type of this name.
fn is_called(held: &Type, name: &str) -> bool {
    let Type::Reference(reference) = held else { return false };
    matches!(&*reference.elem, Type::Path(it) if it.path.segments.last().is_some_and(|last| last.ident == name))
}
