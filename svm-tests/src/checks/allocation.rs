//! Allocating, recognising and freeing SVM.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;

use gpu_timing::opencl3::error_codes::ClError;
use gpu_timing::opencl3::memory::{
    Buffer, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_SVM_ATOMICS, CL_MEM_USE_HOST_PTR, CL_MEM_USES_SVM_POINTER,
    CL_MEM_WRITE_ONLY, ClMem, get_mem_object_data, svm_free,
};
use gpu_timing::opencl3::types::{cl_bool, cl_command_queue, cl_context};
use gpu_timing::{AxisValue, Outcome};

use super::{KERNELS, POISON, ensure, mix, pattern, same};
use crate::gate::Gate;
use crate::{Grain, Rig, Svm, launch};

const WORDS: usize = 64;

/// Each valid set of flags, for each grain that the device has, gives aligned memory that a kernel can use.
pub fn valid_flags(rig: &Rig) -> Outcome {
    let (kernel, values) = (rig.kernel(KERNELS, "transform")?, pattern(0, WORDS));
    let expected: Vec<_> = (0..).zip(&values).map(|(index, &value)| mix(value, index)).collect();
    let accesses = [[CL_MEM_READ_WRITE; 2], [CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY], [0; 2]];
    for grain in [Grain::Coarse, Grain::Fine, Grain::Atomic].into_iter().filter(|grain| grain.lacking(rig).is_none()) {
        // Zero asks for the alignment of the largest type, `long16`.
        for (access, alignment) in accesses.into_iter().flat_map(|access| [0, 4, 64, 128].map(|bytes| (access, bytes)))
        {
            let what = format!("{grain:?} SVM with flags {access:?} and alignment {alignment}");
            let allocate = |access| {
                let allocated = Svm::<u32>::with_flags(rig, grain, rig.pick("allocation", WORDS, 0), access, alignment);
                allocated.map_err(|_| format!("{what} was refused"))
            };
            let (mut input, mut output) = (allocate(access[0])?, allocate(access[1])?);
            for start in [&input, &output].map(|svm| svm.at(rig.pick("alignment", 0, 1))) {
                ensure!(
                    start.addr() % if alignment == 0 { 128 } else { alignment as usize } == 0,
                    "{what} is misaligned, at {start:?}"
                );
            }
            input.write(&values)?;
            output.write(&[POISON; WORDS])?;
            // SAFETY: both have a word for every item, and the host waits.
            unsafe { launch(rig, &kernel, WORDS, &[&input, &output]) }?.wait()?;
            same(&what, &output.read()?, &expected)?;
        }
    }
    Ok(())
}

/// A request that `clSVMAlloc` must refuse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, AxisValue)]
#[allow(missing_docs)]
pub enum Invalid {
    ReadWriteAndReadOnly,
    ReadWriteAndWriteOnly,
    ReadOnlyAndWriteOnly,
    AtomicsWithoutFineGrain,
    NoBytes,
    AboveTheLargestSize,
    AlignmentOfThree,
}

impl Invalid {
    /// Every one.
    pub const ALL: [Self; 7] = [
        Self::ReadWriteAndReadOnly,
        Self::ReadWriteAndWriteOnly,
        Self::ReadOnlyAndWriteOnly,
        Self::AtomicsWithoutFineGrain,
        Self::NoBytes,
        Self::AboveTheLargestSize,
        Self::AlignmentOfThree,
    ];
}

/// `clSVMAlloc` returns null.
pub fn invalid_request(rig: &Rig, request: Invalid) -> Outcome {
    let largest = rig.info().max_allocation_bytes.ok_or("the device does not give its largest allocation")?;
    let invalid = match request {
        Invalid::ReadWriteAndReadOnly => (WORDS, CL_MEM_READ_WRITE | CL_MEM_READ_ONLY, 0),
        Invalid::ReadWriteAndWriteOnly => (WORDS, CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY, 0),
        Invalid::ReadOnlyAndWriteOnly => (WORDS, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 0),
        Invalid::AtomicsWithoutFineGrain => (WORDS, CL_MEM_READ_WRITE | CL_MEM_SVM_ATOMICS, 0),
        Invalid::NoBytes => (0, CL_MEM_READ_WRITE, 0),
        Invalid::AboveTheLargestSize => (usize::try_from(largest)? + 1, CL_MEM_READ_WRITE, 0),
        Invalid::AlignmentOfThree => (WORDS, CL_MEM_READ_WRITE, 3),
    };
    let (bytes, flags, alignment) = rig.pick("validation", invalid, (WORDS, CL_MEM_READ_WRITE, 0));
    ensure!(
        Svm::<u8>::with_flags(rig, Grain::Coarse, bytes, flags, alignment).is_err(),
        "clSVMAlloc accepted {bytes} bytes with flags {flags:#x} and alignment {alignment}"
    );
    Ok(())
}

/// The memory under a `cl_mem`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, AxisValue)]
pub enum Backing {
    /// All of an SVM allocation.
    Whole,
    /// The last 256 bytes of one.
    Interior,
    /// The host's heap.
    Heap,
    /// Whatever the runtime allocates.
    Own,
}

/// `CL_MEM_USES_SVM_POINTER` is a `cl_bool`, and is true of just the buffers that lie over SVM.
pub fn identify(rig: &Rig, backing: Backing) -> Outcome {
    const MIB: usize = 1 << 20;
    const TAIL: usize = 256;
    // The allocations on either side must not confuse the runtime's search.
    let allocate = |mebibytes| Svm::<u8>::new(rig, Grain::Coarse, mebibytes * MIB);
    let (_before, block, _after, mut heap) = (allocate(10)?, allocate(1)?, allocate(4)?, vec![0u8; MIB]);
    let is_svm = matches!(backing, Backing::Whole | Backing::Interior);
    let (flags, start, bytes) = match rig.pick("look-up", backing, if is_svm { Backing::Heap } else { Backing::Whole })
    {
        Backing::Whole => (CL_MEM_USE_HOST_PTR, block.at(0), MIB),
        Backing::Interior => (CL_MEM_USE_HOST_PTR, block.at(MIB - TAIL), TAIL),
        Backing::Heap => (CL_MEM_USE_HOST_PTR, heap.as_mut_ptr(), MIB),
        Backing::Own => (CL_MEM_READ_WRITE, null_mut(), MIB),
    };
    // SAFETY: the memory is of that size, and outlives the buffer.
    let buffer = unsafe { Buffer::<u8>::create(rig.context(), flags, bytes, start.cast()) }?;
    let answer = get_mem_object_data(buffer.get(), CL_MEM_USES_SVM_POINTER).map_err(ClError)?;
    let answer = rig.pick("answer's size", &answer[..], &[0]);
    let answer = answer.try_into().map_err(|_| format!("the answer has {} bytes, and is no cl_bool", answer.len()))?;
    let (answer, expected) = (cl_bool::from_ne_bytes(answer), cl_bool::from(is_svm));
    ensure!(answer == expected, "CL_MEM_USES_SVM_POINTER is {answer}, not {expected}");
    Ok(())
}

struct Freed {
    context: cl_context,
    /// The queue and then the pointers, for each call.
    calls: Mutex<Vec<Vec<usize>>>,
}

unsafe extern "C" fn note_and_free(queue: cl_command_queue, count: u32, pointers: *mut *mut c_void, data: *mut c_void) {
    // SAFETY: `data` is a `Freed` that is never dropped, and the runtime gives `count` pointers.
    let (freed, pointers) = unsafe { (&*data.cast::<Freed>(), std::slice::from_raw_parts(pointers, count as usize)) };
    let mut calls = freed.calls.lock().expect("nothing panics under it");
    if calls.is_empty() {
        // SAFETY: with a callback the runtime frees nothing itself, and this is the first call.
        let _ = pointers.iter().try_for_each(|&pointer| unsafe { svm_free(freed.context, pointer) });
    }
    calls.push([&queue].into_iter().chain(pointers).map(|pointer| pointer.addr()).collect());
}

/// A queued free waits for its events, and then calls back once with its queue and its pointers.
pub fn free_callback(rig: &Rig) -> Outcome {
    let allocate = |size| Ok(Svm::<u32>::new(rig, Grain::Coarse, size * WORDS)?.into_raw());
    let pointers = (1..=3).map(allocate).collect::<Outcome<Vec<_>>>()?;
    // Leaked, since a runtime that fails this check may call at any time.
    let freed: &Freed = Box::leak(Box::new(Freed { context: rig.context().get(), calls: Mutex::default() }));
    let calls = || freed.calls.lock().expect("nothing panics under it").clone();
    let (gate, data) = (Gate::new(rig)?, std::ptr::from_ref(freed).cast_mut().cast());
    let given = rig.pick("pointer list", &pointers[..], &pointers[1..]);
    let callback = rig.pick("callback", Some(note_and_free as _), None);
    // SAFETY: nothing else owns or uses the allocations.
    let free = unsafe { rig.queue().enqueue_svm_free(given, callback, data, &gate.wait_list()) }?;
    ensure!(gate.holds(rig, &free)? && calls().is_empty(), "the free did not wait for its event");
    gate.open();
    free.wait()?;

    let expected: Vec<_> = [rig.queue().get().addr()].into_iter().chain(pointers.iter().map(|at| at.addr())).collect();
    let calls = calls();
    ensure!(calls.len() == 1, "the callback was called {} times", calls.len());
    ensure!(calls[0] == expected, "the callback's queue and pointers were {:x?}, not {expected:x?}", calls[0]);
    Ok(())
}
