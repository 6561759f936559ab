//! Calls an annotated function in the way that its first parameter asks for.

use std::hint::black_box;

use base::{Outcome, Result};
use device::Backend;
use device::api::WorkOutput;
use measure::Bench;

use crate::suite::Call;

/// The first parameter of an annotated function.
#[diagnostic::on_unimplemented(
    message = "the first parameter must be `&mut Bench<_>` or a reference to a device, not `{Self}`",
    label = "write `&mut Bench<Cuda>` to call `run` yourself, or `&Cuda`, `&OpenCl` or `&Host` to time the whole body"
)]
pub trait Subject {
    const BACKEND: &'static str;
    type Lent<'a>;

    /// `arguments` makes the other parameters' values.
    ///
    /// # Errors
    /// If the device cannot be opened.
    fn drive<A: Clone>(call: &mut Call, arguments: A, function: impl FnMut(Self::Lent<'_>, A) -> Outcome)
    -> Result<()>;
}

#[diagnostic::do_not_recommend]
impl<B: Backend> Subject for &mut Bench<B> {
    const BACKEND: &'static str = device::api::entry_of::<B>().name;
    type Lent<'a> = &'a mut Bench<B>;

    fn drive<A: Clone>(
        call: &mut Call,
        arguments: A,
        mut function: impl FnMut(&mut Bench<B>, A) -> Outcome,
    ) -> Result<()> {
        call.with_bench(|bench| function(bench, arguments))
    }
}

#[diagnostic::do_not_recommend]
impl<B: Backend> Subject for &B
where
    (): WorkOutput<B>,
{
    const BACKEND: &'static str = device::api::entry_of::<B>().name;
    type Lent<'a> = &'a B;

    fn drive<A: Clone>(call: &mut Call, arguments: A, mut function: impl FnMut(&B, A) -> Outcome) -> Result<()> {
        call.with_bench::<B>(|bench| {
            let device = bench.device();
            if device::api::opened(&device).target().is_host() && std::mem::needs_drop::<A>() {
                // Copying a `String` argument is not the user's work, so it happens in the reset.
                let copy = |next: &mut Option<A>| Ok(next.replace(arguments.clone()));
                bench.run_with_reset(&mut None, copy, |next| next.take().map_or(Ok(()), |next| function(&device, next)))
            } else {
                bench.run(|| function(&device, black_box(arguments.clone())))
            }
        })
    }
}
