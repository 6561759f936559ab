//! Calls an annotated function in the way that its first parameter asks for.

use std::fmt::Display;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Call;
use crate::device::{Backend, DeviceInfo, Host, Sealed, WorkOutput};
use crate::error::{Outcome, Result};
use crate::measure::Bench;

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
    const BACKEND: &'static str = B::NAME;
    type Lent<'a> = &'a mut Bench<B>;

    fn drive<A: Clone>(
        call: &mut Call,
        arguments: A,
        mut function: impl FnMut(&mut Bench<B>, A) -> Outcome,
    ) -> Result<()> {
        with_bench(call, |bench| function(bench, arguments))
    }
}

#[diagnostic::do_not_recommend]
impl<B: Backend> Subject for &B
where
    (): WorkOutput<B>,
{
    const BACKEND: &'static str = B::NAME;
    type Lent<'a> = &'a B;

    fn drive<A: Clone>(call: &mut Call, arguments: A, mut function: impl FnMut(&B, A) -> Outcome) -> Result<()> {
        with_bench::<B>(call, |bench| {
            let device = bench.device();
            if B::NAME == Host::NAME && std::mem::needs_drop::<A>() {
                // Copying a `String` argument is not the user's work, so it happens in the reset.
                let copy = |next: &mut Option<A>| Ok(next.replace(arguments.clone()));
                bench.run_with_reset(&mut None, copy, |next| next.take().map_or(Ok(()), |next| function(&device, next)))
            } else {
                bench.run(|| function(&device, black_box(arguments.clone())))
            }
        })
    }
}

fn with_bench<B: Backend>(call: &mut Call, body: impl FnOnce(&mut Bench<B>) -> Outcome) -> Result<()> {
    let device = B::open_at(call.device_index)?;
    let mut bench = Bench::new(device.clone(), call.mode, call.settings.clone())?;
    let saved = device.save_settings();
    let returned = match catch_unwind(AssertUnwindSafe(|| body(&mut bench))) {
        Ok(returned) => returned.map_err(|error| error.to_string()),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(format!("panicked: {}", message.unwrap_or("with a value that is not text")))
        }
    };
    // A kernel's fault shows only at the next wait. It belongs to this state, not the next. An error
    // that a second wait gives too is one that the context never recovers from.
    let settled = device.settle();
    call.poisoned = settled.is_err() && device.settle().is_err();
    drop(saved);
    let returned =
        returned.and(settled.map_err(|error| format!("the device failed after the work was queued: {error}")));
    call.finished = Some(bench.finish(returned.map_err(|cause| with_remedy(cause, device.info())), call.is_optimised));
    Ok(())
}

/// Adds what to do to errors that reach us as a driver's bare status.
fn with_remedy(cause: String, device: &DeviceInfo) -> String {
    let mentions = |statuses: &[&str]| statuses.iter().any(|status| cause.contains(status));
    let mebibytes =
        |bytes: Option<u64>| bytes.map_or("an unknown amount".into(), |bytes| format!("{} MiB", bytes >> 20));
    if mentions(&["OUT_OF_MEMORY", "OUT_OF_HOST_MEMORY", "MEM_OBJECT_ALLOCATION_FAILURE"]) {
        let (all, one) = (mebibytes(device.memory_bytes), mebibytes(device.max_allocation_bytes));
        format!(
            "{cause}. The device has too little memory ({all}, and {one} for one buffer): choose smaller sizes with `-a`"
        )
    } else if mentions(&["INVALID_BUFFER_SIZE"]) {
        let one = mebibytes(device.max_allocation_bytes);
        format!(
            "{cause}. A buffer is empty, or the device has too little memory ({one} for one buffer): choose other sizes with `-a`"
        )
    } else if mentions(&["ILLEGAL_ADDRESS", "ILLEGAL_INSTRUCTION", "MISALIGNED_ADDRESS", "LAUNCH_FAILED"]) {
        format!("{cause}. A kernel faulted: run this state under compute-sanitizer, with `--profile`")
    } else {
        cause
    }
}

/// What an annotated function may return.
#[diagnostic::on_unimplemented(
    message = "this function must return `()` or `Result<(), E>`, not `{Self}`",
    label = "write `gpu_timing::Outcome`, and pass results to `std::hint::black_box` to keep them"
)]
pub trait Returned {
    /// # Errors
    /// The function's own.
    fn into_outcome(self) -> Outcome;
}

#[diagnostic::do_not_recommend]
impl Returned for () {
    #[inline]
    fn into_outcome(self) -> Outcome {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<E: Display> Returned for std::result::Result<(), E> {
    fn into_outcome(self) -> Outcome {
        // The alternate form is how anyhow shows an error's causes.
        self.map_err(|error| format!("{error:#}").into())
    }
}
