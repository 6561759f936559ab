//! The queue on which kernels enqueue kernels.

use gpu_timing::opencl3::command_queue::{
    CL_QUEUE_ON_DEVICE, CL_QUEUE_ON_DEVICE_DEFAULT, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE,
    CommandQueue,
};
use gpu_timing::opencl3::device::Device;
use gpu_timing::{Capability, OpenCl, Outcome};

/// The device's default queue, for as long as this lives.
pub struct DeviceQueue {
    gpu: OpenCl,
    _queue: CommandQueue,
}

impl DeviceQueue {
    /// The size of the largest that the device can have.
    pub fn max_bytes(gpu: &OpenCl) -> Outcome<usize> {
        Ok(Device::new(gpu.context().default_device()).queue_on_device_max_size()?)
    }

    /// A queue of exactly `bytes`.
    pub fn new(gpu: &OpenCl, bytes: usize) -> Outcome<Self> {
        Self::with_properties(gpu, bytes, 0)
    }

    /// The largest queue up to 256 KiB, on which kernels can time their children.
    pub(crate) fn ample(gpu: &OpenCl) -> Outcome<Self> {
        Self::with_properties(gpu, Self::max_bytes(gpu)?.min(256 << 10), CL_QUEUE_PROFILING_ENABLE)
    }

    fn with_properties(gpu: &OpenCl, bytes: usize, more: u64) -> Outcome<Self> {
        // NVIDIA's runtime would make the queue, and then hang in the kernel.
        if !gpu.info().supports(Capability::DeviceEnqueue) {
            return Err("the device does not advertise device enqueue".into());
        }
        let properties =
            CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | more;
        let queue = CommandQueue::create_default_with_properties(gpu.context(), properties, bytes.try_into()?)?;
        // While an earlier default queue lives, the runtime returns that one.
        match queue.size()? as usize {
            size if size == bytes => Ok(Self { gpu: gpu.clone(), _queue: queue }),
            size => Err(format!("a device queue of {bytes} bytes was asked for, and one of {size} was given").into()),
        }
    }
}

impl Drop for DeviceQueue {
    fn drop(&mut self) {
        // A parent that is still queued needs it.
        let _ = self.gpu.queue().finish();
    }
}
