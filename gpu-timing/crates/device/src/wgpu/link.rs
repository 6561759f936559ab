//! A device and its queue: our submissions and waits, and the errors that wgpu reports for them.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use base::{Error, Result, error, lock};

use super::wgpu;

#[derive(Default)]
struct Faults {
    /// The first error since the last [`Link::check`]. Later ones mostly follow from it.
    first: Option<Error>,
    loss: Option<Error>,
}

pub(super) struct Link {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    indices_aside: AtomicU64,
    faults: Arc<Mutex<Faults>>,
}

impl Link {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self { device, queue, indices_aside: AtomicU64::new(0), faults: Arc::default() }
    }

    /// Hears of the device's loss. It replaces any callback, so it is only for a device that we have made.
    pub fn watch_for_loss(&self) {
        let faults = self.faults.clone();
        self.device.set_device_lost_callback(move |reason, message| {
            lock(&faults).loss = Some(error!(Driver, "the device was lost ({reason:?}) {message}"));
        });
    }

    /// Keeps the device's errors for [`Link::check`], where wgpu would panic.
    pub fn keep_errors(&self) {
        let faults = self.faults.clone();
        self.device.on_uncaptured_error(Arc::new(move |error| {
            lock(&faults).first.get_or_insert(adopt(&error));
        }));
    }

    pub fn is_lost(&self) -> bool {
        lock(&self.faults).loss.is_some()
    }

    /// Takes the error that has been kept. A loss stays.
    pub fn check(&self) -> Result<()> {
        let Faults { first, loss } = &mut *lock(&self.faults);
        loss.clone().or(first.take()).map_or(Ok(()), Err)
    }

    /// Keeps the errors of `calls` from the user's handler, and returns the first.
    pub fn scoped<T>(&self, calls: impl FnOnce(&wgpu::Device) -> T) -> Result<T> {
        let scopes = Scopes::push(&self.device);
        let made = calls(&self.device);
        scopes.pop().map(|()| made)
    }

    /// Keeps the first error of `scopes` for [`Link::check`].
    pub fn keep_error_of(&self, scopes: Scopes) {
        if let Err(error) = scopes.pop() {
            lock(&self.faults).first.get_or_insert(error);
        }
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label: Some("gpu-timing") })
    }

    /// Submits a command buffer that has one callback or mapping, at any time. Returns the same number as the last time
    /// if nobody else has used the queue in between.
    pub fn submit_aside(&self, buffer: wgpu::CommandBuffer) -> u64 {
        let aside = self.indices_aside.fetch_add(2, Ordering::Relaxed);
        self.submit_for_index([buffer]).wrapping_sub(aside)
    }

    /// Returns a number that has grown by one since the last time if nobody else has used the queue in between. wgpu
    /// spends an index on each submission, and afterwards on each of its callbacks and mappings.
    pub fn submit(&self, buffers: impl IntoIterator<Item = wgpu::CommandBuffer>) -> u64 {
        self.submit_for_index(buffers).wrapping_sub(self.indices_aside.load(Ordering::Relaxed))
    }

    fn submit_for_index(&self, buffers: impl IntoIterator<Item = wgpu::CommandBuffer>) -> u64 {
        // SAFETY: the index has one field, a `u64` with no accessor. The sizes would differ if it gained another.
        let number = |index| unsafe { std::mem::transmute::<wgpu::SubmissionIndex, u64>(index) };
        // From wgpu 31, a submission that fails has no index.
        #[allow(clippy::useless_conversion)]
        Option::from(self.queue.submit(buffers)).map_or(0, number)
    }

    /// Runs the callbacks of what has finished.
    pub fn poll(&self) -> Result<()> {
        self.poll_as(wgpu::PollType::Poll)
    }

    /// Waits for all that has been submitted.
    pub fn wait(&self) -> Result<()> {
        self.poll_as(wgpu::PollType::wait_indefinitely())
    }

    /// A device that is lost makes no more buffers, and reports no error for that.
    fn is_usable(&self) -> bool {
        let usage = wgpu::BufferUsages::MAP_WRITE;
        let descriptor = wgpu::BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: true };
        self.scoped(|device| device.create_buffer(&descriptor).get_mapped_range_mut(..).is_ok()).unwrap_or(false)
    }

    fn poll_as(&self, how: wgpu::PollType) -> Result<()> {
        // wgpu panics if it is here that the driver reports the device's loss. Any other panic is a callback's.
        let polled = catch_unwind(AssertUnwindSafe(|| self.device.poll(how))).map_err(|panic| {
            if self.is_usable() {
                resume_unwind(panic);
            }
        });
        let loss = &mut lock(&self.faults).loss;
        match polled {
            Ok(Ok(_)) => loss.clone().map_or(Ok(()), Err),
            Ok(Err(cause)) => Err(error!(Driver, "the wait for the device failed: {cause}")),
            Err(()) => Err(loss.get_or_insert_with(|| error!(Driver, "the device was lost")).clone()),
        }
    }
}

/// Catches each kind of error that this thread's calls cause. The innermost comes first, since it must be dropped first.
pub(super) struct Scopes([wgpu::ErrorScopeGuard; 3]);

impl Scopes {
    pub fn push(device: &wgpu::Device) -> Self {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let mut scopes = [Validation, Internal, OutOfMemory].map(|filter| device.push_error_scope(filter));
        scopes.reverse();
        Self(scopes)
    }

    fn pop(self) -> Result<()> {
        self.0.map(|scope| pollster::block_on(scope.pop())).iter().flatten().next().map_or(Ok(()), |it| Err(adopt(it)))
    }
}

fn adopt(error: &wgpu::Error) -> Error {
    match error {
        wgpu::Error::OutOfMemory { source } => error!(OutOfMemory, "wgpu ran out of memory. {source}"),
        other => error!(Driver, "wgpu: {}", other.to_string().trim().replace("\n\n", "\n")),
    }
}
