//! SVM pointers as a kernel's arguments.

use std::ptr::null_mut;

use gpu_timing::{AxisValue, Outcome};

use super::{KERNELS, POISON, mix, pattern, same};
use crate::{Argument, Grain, Rig, Svm, buffer_of, launch, read_buffer};

const ITEMS: usize = 64;

/// What a pointer parameter is set to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, AxisValue)]
pub enum Binding {
    /// An allocation, by `clSetKernelArgSVMPointer`.
    Svm,
    /// A `cl_mem`, by `clSetKernelArg`.
    Buffer,
    /// A null pointer, by `clSetKernelArgSVMPointer`.
    NullSvm,
    /// A null `cl_mem`, by `clSetKernelArg`.
    NullBuffer,
}

impl Binding {
    /// Every one.
    pub const ALL: [Self; 4] = [Self::Svm, Self::Buffer, Self::NullSvm, Self::NullBuffer];
}

/// A kernel with pointers among its scalars runs with one of them bound in one way, and then in another.
pub fn rebinding(rig: &Rig, before: Binding, after: Binding) -> Outcome {
    let kernel = rig.kernel(KERNELS, "arguments")?;
    let (vector, scalar): ([u32; 8], u32) = (pattern(7, 8).try_into().expect("there are eight"), 0x1234_5678);
    let [mut in_svm, mut in_buffer, mut in_fixed] = [1, 2, 3].map(|seed| pattern(seed, ITEMS));
    let (svm, buffer) = (Svm::of(rig, Grain::Coarse, &in_svm)?, buffer_of(rig, &in_buffer)?);
    let (fixed, null_svm, null_buffer) = (buffer_of(rig, &in_fixed)?, null_mut::<u32>(), 0usize);

    for (binding, what) in [(before, format!("{before:?} at first")), (after, format!("{after:?} after {before:?}"))] {
        let pointer: &dyn Argument = match rig.pick("rebinding", binding, before) {
            Binding::Svm => &svm,
            Binding::Buffer => &buffer,
            Binding::NullSvm => &null_svm,
            Binding::NullBuffer => &null_buffer,
        };
        let output = Svm::of(rig, Grain::Coarse, &[POISON; ITEMS])?;
        // SAFETY: each pointer is null or has a word for every item, and the host waits.
        let launched = unsafe { launch(rig, &kernel, ITEMS, &[&vector, pointer, &scalar, &fixed, &output]) };
        launched.map_err(|error| format!("{error}, with {what}"))?.wait()?;

        let first = match binding {
            Binding::Svm => take(&mut in_svm, 1),
            Binding::Buffer => take(&mut in_buffer, 1),
            Binding::NullSvm | Binding::NullBuffer => vec![0; ITEMS],
        };
        let second = take(&mut in_fixed, 2);
        let mixed = |item: usize| [first[item], scalar, second[item]].into_iter().fold(vector[item % 8], mix);
        same(
            &format!("what the kernel read with {what}"),
            &output.read()?,
            &(0..ITEMS).map(mixed).collect::<Vec<_>>(),
        )?;
    }
    same("what the kernel left in SVM", &svm.read()?, &in_svm)?;
    let left = [read_buffer(rig, &buffer, ITEMS)?, read_buffer(rig, &fixed, ITEMS)?];
    same("what the kernel left in the buffers", &left.concat(), &[in_buffer, in_fixed].concat())
}

/// What the kernel's `take` does over all items.
fn take(values: &mut [u32], mark: u32) -> Vec<u32> {
    values.iter_mut().map(|value| std::mem::replace(value, value.wrapping_add(mark))).collect()
}

/// A pointer to each byte of an allocation reads and writes that byte.
pub fn every_offset(rig: &Rig) -> Outcome {
    let kernel = rig.kernel(KERNELS, "flip_byte")?;
    let before: Vec<_> = (0..=u8::MAX).map(|index| index.wrapping_mul(167).wrapping_add(13)).collect();
    let (bytes, seen) = (Svm::of(rig, Grain::Coarse, &before)?, Svm::of(rig, Grain::Coarse, &[POISON; 256])?);
    for offset in 0..before.len() {
        let pointer = bytes.at(rig.pick("pointer's low bits", offset, offset & !3));
        // SAFETY: the byte and the slot are in their allocations, and the maps wait.
        unsafe { launch(rig, &kernel, 1, &[&pointer, &seen, &(offset as u32)]) }?;
    }
    same("the bytes read", &seen.read()?, &before.iter().map(|&byte| byte.into()).collect::<Vec<_>>())?;
    same("the bytes written", &bytes.read()?, &before.iter().map(|byte| !byte).collect::<Vec<_>>())
}
