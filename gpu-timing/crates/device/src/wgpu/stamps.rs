//! Writes timestamps, and reads them back.
//!
//! Timestamps that are resolved in the submission that writes them can read as zero. So they are resolved later, in a
//! submission of our own, once wgpu has called back that theirs is complete.
//!
//! Any poll or submission runs the application's callbacks, which may need a lock that it holds elsewhere. So ours is made
//! from inside that callback, while the application is polling or submitting anyway.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use base::{Error, Result, error, lock};

use super::link::Link;
use super::pool::{Places, Pool, Reading};
use super::wgpu;
use crate::api::callbacks;

const BATCH_BYTES: u64 = 64 << 10;
/// A resolve is a submission, so regions make one only this often, or once this many spans are complete.
const BETWEEN_BATCHES: Duration = Duration::from_millis(25);
const FULL_BATCH: usize = 2048;
/// Another thread's poll may have taken a submission's callbacks, and not yet have run them.
const CALLBACK_DELAY: Duration = Duration::from_millis(100);
/// A wait gives up after this many rounds, each of a millisecond once the first few hundred have not been enough.
const WAITS: [usize; 2] = [256, 4096];
/// A span is given up once this many that were recorded after it have run, since those are read only after it.
const MOST_OVERTAKING: u64 = 4096;

pub(super) struct Stamps {
    link: Arc<Link>,
    pub period_ns: f64,
    /// Where timestamps are only at passes' boundaries, a shader that does nothing. Apple's GPUs give an empty pass none.
    filler: Option<wgpu::ComputePipeline>,
    pool: Mutex<Pool>,
    complete: Sender<Places>,
    /// The highest [`Reading::number`] that is known to have run.
    latest_complete: AtomicU64,
    reader: Mutex<Reader>,
    /// How many measurements are under way. They read their own, and a submission in between would be in their times.
    pub measurements: AtomicUsize,
    /// When a wait last found a timestamp that had not been submitted.
    last_miss: Mutex<Option<Instant>>,
}

struct Reader {
    complete: Receiver<Places>,
    waiting: Vec<Places>,
    /// One to resolve into, and one to map.
    buffers: [wgpu::Buffer; 2],
    batch: Option<Batch>,
    last_batch: Instant,
    /// The latest that has arrived.
    anchor: Option<Anchor>,
}

/// A timestamp in a batch's own submission, and the host's time before that. It ties the two clocks together.
type Anchor = (Arc<Reading>, Instant);

/// Places that are on their way to the host, each with its offset in the buffer.
struct Batch {
    places: Vec<(Places, u64)>,
    anchor: Option<Anchor>,
    mapped: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
}

impl Stamps {
    pub fn new(link: Arc<Link>) -> Result<Self> {
        use wgpu::BufferUsages as Usage;
        let features = link.device.features();
        if !features.contains(wgpu::Features::TIMESTAMP_QUERY) {
            return Err(error!("the device has no timestamps: request `features(&adapter)`, if its adapter has any"));
        }
        let (buffers, filler) = link.scoped(|device| {
            let usages = [Usage::QUERY_RESOLVE | Usage::COPY_SRC, Usage::MAP_READ | Usage::COPY_DST];
            let needs_filler = !features.contains(wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);
            let filler = needs_filler.then(|| super::tools::pipeline(device, "empty", &[]));
            (usages.map(|usage| super::tools::buffer(device, BATCH_BYTES, usage)), filler)
        })?;
        let (sender, complete) = mpsc::channel();
        let reader =
            Reader { complete, waiting: Vec::new(), buffers, batch: None, last_batch: Instant::now(), anchor: None };
        Ok(Self {
            period_ns: link.queue.get_timestamp_period().into(),
            link,
            filler,
            pool: Mutex::default(),
            complete: sender,
            latest_complete: AtomicU64::new(0),
            reader: Mutex::new(reader),
            measurements: AtomicUsize::new(0),
            last_miss: Mutex::default(),
        })
    }

    pub fn take(&self, count: u32) -> Result<Places> {
        lock(&self.pool).take(&self.link, count)
    }

    /// Writes the timestamp at `offset` among `places`, once the encoder's commands so far have run.
    pub fn write(&self, encoder: &mut wgpu::CommandEncoder, places: &Places, offset: u32) {
        match &self.filler {
            Some(filler) => super::tools::dispatch(encoder, filler, &[], 1, Some(places.at_end_of_pass(offset))),
            None => encoder.write_timestamp(&places.set.queries, places.first + offset),
        }
    }

    /// Has `places` read once `encoder` has been submitted and has run.
    pub fn read_after(self: &Arc<Self>, encoder: &wgpu::CommandEncoder, places: Places) {
        let this = Arc::downgrade(self);
        encoder.on_submitted_work_done(move || {
            places.reading.is_submitted.store(true, Ordering::Relaxed);
            if let Some(this) = this.upgrade() {
                let _ = this.complete.send(places);
                this.advance();
            }
        });
    }

    /// Takes what wgpu has called back with. It runs no callback, so any thread may do it.
    pub fn receive(&self) {
        if let Ok(mut reader) = self.reader.try_lock() {
            reader.receive(&self.latest_complete);
        }
    }

    pub fn take_anchor(&self) -> Option<Anchor> {
        lock(&self.reader).anchor.take()
    }

    /// Sends the next batch on its way, now and then. It is only for where callbacks are being run.
    fn advance(&self) {
        // Another thread is at it.
        let Ok(mut reader) = self.reader.try_lock() else { return };
        reader.receive(&self.latest_complete);
        let is_due = reader.waiting.len() >= FULL_BATCH || reader.last_batch.elapsed() >= BETWEEN_BATCHES;
        if is_due && self.measurements.load(Ordering::Relaxed) == 0 {
            self.send_batch(reader);
        }
    }

    /// Moves timestamps a step nearer to the host, for an application that asks whether one has been reached.
    pub fn ask(self: &Arc<Self>) {
        // A callback that panicked during a panic would abort the process.
        if !std::thread::panicking() {
            let this = self.clone();
            callbacks::when_free(move || this.fetch());
        }
    }

    /// Reads all that have run, for an application that has asked to wait.
    pub fn drain(&self) -> Result<()> {
        // One batch may be on its way, and another then takes the rest.
        for _ in 0..2 {
            let mut reader = lock(&self.reader);
            reader.receive(&self.latest_complete);
            let is_on_its_way = reader.batch.is_some();
            if self.measurements.load(Ordering::Relaxed) == 0 && (self.send_batch(reader) || is_on_its_way) {
                self.link.wait()?;
            }
        }
        Ok(())
    }

    /// Polls, and sends the next batch on its way.
    fn fetch(&self) {
        let polled = self.link.poll();
        let mut reader = lock(&self.reader);
        reader.receive(&self.latest_complete);
        match polled {
            Ok(()) => drop(self.send_batch(reader)),
            Err(cause) => reader.fail(&cause),
        }
    }

    /// Returns whether there was one to send. A submission runs callbacks, so the lock is let go first.
    fn send_batch(&self, mut reader: MutexGuard<Reader>) -> bool {
        let has_one = reader.batch.is_none() && !reader.waiting.is_empty();
        if has_one {
            // A failure leaves the buffer unmapped, which fails the batch.
            let _ = self.link.scoped(|_| {
                let resolve = reader.resolve(self);
                reader.last_batch = Instant::now();
                drop(reader);
                self.link.submit_aside(resolve);
            });
        }
        has_one
    }

    /// Whether `reading` has not run, and should no longer be expected to.
    pub fn missing(&self, reading: &Reading) -> Option<Error> {
        if reading.is_submitted.load(Ordering::Relaxed) {
            None
        } else if self.latest_complete.load(Ordering::Relaxed) > reading.number + MOST_OVERTAKING {
            Some(error!("{} when {MOST_OVERTAKING} later spans had run", not_submitted()))
        } else {
            reading.was_missed.load(Ordering::Relaxed).then(not_submitted)
        }
    }

    /// Waits for all that has been submitted, and then for `reading`, unless it is not among that.
    pub fn wait_for(&self, reading: &Reading) -> Result<[u64; 2]> {
        let mut first_waited = None;
        for round in 0..WAITS[1] {
            if let Some(ticks) = reading.ticks.get() {
                return ticks.clone();
            }
            self.link.wait()?;
            self.fetch();
            let is_unheard_of = !reading.is_submitted.load(Ordering::Relaxed) && reading.ticks.get().is_none();
            if is_unheard_of {
                let last_miss = &mut *lock(&self.last_miss);
                let is_usual = last_miss.is_some_and(|last| last.elapsed() < CALLBACK_DELAY);
                if is_usual || first_waited.get_or_insert_with(Instant::now).elapsed() > CALLBACK_DELAY {
                    *last_miss = Some(Instant::now());
                    reading.was_missed.store(true, Ordering::Relaxed);
                    return Err(not_submitted());
                }
            }
            if is_unheard_of || round >= WAITS[0] {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        let cause = error!("the timestamps were not handed over: a wgpu callback is waiting for them, or has panicked");
        reading.ticks.get_or_init(|| Err(cause)).clone()
    }
}

fn not_submitted() -> Error {
    error!("the encoder had not been submitted")
}

impl Reader {
    /// Takes the places whose submissions are complete, and the batch if it has arrived.
    fn receive(&mut self, latest_complete: &AtomicU64) {
        for places in self.complete.try_iter() {
            latest_complete.fetch_max(places.reading.number, Ordering::Relaxed);
            self.waiting.push(places);
        }
        let Some(Batch { places, anchor, mapped }) = self.batch.take_if(|batch| batch.mapped.get().is_some()) else {
            return;
        };
        let host = &self.buffers[1];
        let Some(bytes) =
            mapped.get().and_then(|mapped| mapped.as_ref().ok()).and_then(|()| host.get_mapped_range(..).ok())
        else {
            let cause = error!(Driver, "the timestamps could not be read back, so the device may be lost");
            return places.iter().for_each(|(places, _)| places.fail(&cause));
        };
        for (places, offset) in places {
            let words = bytes[offset as usize..].as_chunks().0;
            places.fill(words[..places.count as usize].iter().copied().map(u64::from_le_bytes));
        }
        // Resolved in the submission that wrote it, it may have no value.
        self.anchor = anchor.filter(|(reading, _)| matches!(reading.ticks.get(), Some(Ok(_)))).or(self.anchor.take());
        drop(bytes);
        host.unmap();
    }

    fn fail(&mut self, cause: &Error) {
        let batch = self.batch.take().into_iter().flat_map(|batch| batch.places).map(|(places, _)| places);
        batch.chain(self.waiting.drain(..)).for_each(|places| places.fail(cause));
    }

    /// Each run of neighbouring places is resolved by one command.
    fn resolve(&mut self, stamps: &Stamps) -> wgpu::CommandBuffer {
        let (mut encoder, own) = (stamps.link.encoder(), stamps.take(1).ok());
        tiny_sort::stable::sort_by_key(&mut self.waiting, |places| (Arc::as_ptr(&places.set), places.first));
        let anchor = own.map(|places| {
            stamps.write(&mut encoder, &places, 0);
            (self.waiting.insert_mut(0, places).reading.clone(), Instant::now())
        });
        let [resolved, host] = &self.buffers;
        let (mut offsets, mut end) = (Vec::new(), 0u64);
        for run in self.waiting.chunk_by(|a, b| Arc::ptr_eq(&a.set, &b.set) && a.first + a.count == b.first) {
            let (first, start) = (run[0].first, end.next_multiple_of(wgpu::QUERY_RESOLVE_BUFFER_ALIGNMENT));
            let offset = |index: u32| start + u64::from((index - first) * wgpu::QUERY_SIZE);
            let last = first + run.iter().map(|places| places.count).sum::<u32>();
            if offset(last) > BATCH_BYTES {
                break;
            }
            encoder.resolve_query_set(&run[0].set.queries, first..last, resolved, start);
            offsets.extend(run.iter().map(|places| offset(places.first)));
            end = offset(last);
        }
        encoder.copy_buffer_to_buffer(resolved, 0, host, 0, end);
        let batch = Batch {
            places: self.waiting.drain(..offsets.len()).zip(offsets).collect(),
            anchor,
            mapped: Arc::default(),
        };
        let mapped = self.batch.insert(batch).mapped.clone();
        encoder.map_buffer_on_submit(host, wgpu::MapMode::Read, .., move |outcome| drop(mapped.set(outcome)));
        encoder.finish()
    }
}
