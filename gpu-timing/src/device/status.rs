//! What kind of error a driver's status is.

use crate::error::{Error, ErrorKind};

/// The kind of the first error in a chain of sources that has one.
pub fn kind_of(error: &(dyn std::error::Error + 'static)) -> ErrorKind {
    #[cfg(feature = "cuda")]
    if let Some(cudarc::driver::DriverError(status)) = error.downcast_ref() {
        return of_cuda(*status as i32);
    }
    #[cfg(feature = "opencl")]
    if let Some(opencl3::error_codes::ClError(status)) = error.downcast_ref() {
        return of_opencl(*status);
    }
    match error.downcast_ref::<Error>().map(Error::kind) {
        None | Some(ErrorKind::Other) => error.source().map_or(ErrorKind::Other, kind_of),
        Some(kind) => kind,
    }
}

impl Error {
    /// Takes over an error of the user's work or of a driver's binding, with its message and its kind.
    pub(crate) fn adopt(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        match error.into().downcast::<Self>() {
            Ok(own) => *own,
            Err(other) => Self::new(other.to_string()).of_kind(kind_of(&*other)).caused_by(other),
        }
    }
}

#[cfg(feature = "cuda")]
pub(super) fn of_cuda(status: i32) -> ErrorKind {
    use cudarc::driver::sys::CUresult::*;
    let faults = [
        CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_MISALIGNED_ADDRESS,
        CUDA_ERROR_LAUNCH_FAILED,
    ];
    match status {
        _ if status == CUDA_ERROR_OUT_OF_MEMORY as i32 => ErrorKind::OutOfMemory,
        _ if faults.map(|fault| fault as i32).contains(&status) => ErrorKind::KernelFault,
        _ => ErrorKind::Driver,
    }
}

#[cfg(feature = "opencl")]
pub(super) fn of_opencl(status: i32) -> ErrorKind {
    use opencl3::error_codes::{CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY};
    match status {
        CL_OUT_OF_HOST_MEMORY | CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_INVALID_BUFFER_SIZE => ErrorKind::OutOfMemory,
        _ => ErrorKind::Driver,
    }
}
