//! Opens and closes regions on one thread.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::budget::{HOST_COST_NS, Sampler};
use super::label;
use super::ledger::{Call, Ledger, Marks, Untimed};
use super::places::{self, MAX_STREAMS, Place, Places};
use super::session::{self, Claim, Session};
use super::totals::Outer;
use super::trace::Track;
use super::tree::{Family, Key, Row};
use crate::device::{QueueId, Target};
use crate::error::{Result, lock};

thread_local! {
    static LOCAL: RefCell<Option<Local>> = const { RefCell::new(None) };
    /// Where an earlier session's calls left off, so that its guards close nothing in a later one.
    static LAST_CALL: Cell<u64> = const { Cell::new(0) };
}

/// Does nothing on a thread that is being torn down.
#[inline]
fn with_local<T>(change: impl FnOnce(&mut Option<Local>) -> Option<T>) -> Option<T> {
    LOCAL.try_with(|local| change(&mut *local.try_borrow_mut().ok()?)).ok()?
}

/// Returns the call's number, if it needs closing.
pub(in crate::region) fn open(
    name: &'static str,
    on: Option<Target>,
    label: Option<&dyn Display>,
) -> Option<NonZeroU64> {
    let open = |label: Option<&str>| {
        with_local(|local| {
            if local.as_ref().is_none_or(|local| local.session.id != session::running_id()) {
                *local = None;
                *local = session::running().map(Local::new);
            }
            local.as_mut()?.open(name, on, label)
        })
    };
    match label {
        None => open(None),
        Some(label) => label::with_text(label, |text| open(Some(text))),
    }
}

pub(in crate::region) fn close(call: NonZeroU64) {
    with_local(|local| local.as_mut()?.close(call.get()));
}

#[cfg(any(feature = "opencl", test))]
pub(in crate::region) fn track(retain: &dyn Fn() -> Result<Box<dyn crate::device::command::Timed>>) {
    with_local(|local| {
        let local = local.as_mut().filter(|local| local.session.id == session::running_id())?;
        let frame = local.open.last().filter(|frame| frame.weight > 0)?;
        lock(&local.ledger).track(&local.session, frame.row, frame.epoch, frame.weight, retain());
        Some(())
    });
}

/// An open region.
struct Frame {
    call: u64,
    row: usize,
    epoch: u32,
    /// How many calls this one stands for. It is 0, and there is no `opened`, if the budget passed it over.
    weight: u64,
    opened: Option<Instant>,
    /// Boxed, so that a host region moves few bytes.
    device: Option<Box<OnDevice>>,
}

struct OnDevice {
    target: Target,
    queue: QueueId,
    place: Result<Place>,
    marks: Option<Result<Marks, Untimed>>,
}

impl Frame {
    fn queue(&self) -> Option<&QueueId> {
        self.device.as_ref().map(|device| &device.queue)
    }
}

/// A [`Key`] with its name by address, which is quicker to hash.
type KeyAddress = (Option<usize>, usize, usize, usize);

struct Local {
    session: Arc<Session>,
    ledger: Arc<Mutex<Ledger>>,
    _claim: Claim,
    open: Vec<Frame>,
    last_call: u64,
    /// Copies of what the session knows.
    families: FxHashMap<KeyAddress, Family>,
    places: FxHashMap<QueueId, Place>,
    samplers: Vec<Option<Sampler>>,
    track: Option<Track>,
}

impl Drop for Local {
    fn drop(&mut self) {
        LAST_CALL.set(self.last_call);
        lock(&self.ledger).last_call = self.last_call;
    }
}

impl Local {
    #[cold]
    fn new(session: Arc<Session>) -> Self {
        let (ledger, _claim) = session.join();
        let last_call = lock(&ledger).last_call.max(LAST_CALL.get());
        Self {
            track: session.trace.as_ref().map(|trace| trace.thread_track()),
            session,
            ledger,
            _claim,
            open: Vec::new(),
            last_call,
            families: FxHashMap::default(),
            places: FxHashMap::default(),
            samplers: Vec::new(),
        }
    }

    #[inline]
    fn open(&mut self, name: &'static str, on: Option<Target>, label: Option<&str>) -> Option<NonZeroU64> {
        let around = self.open.last();
        let parent = around.map(|frame| frame.row);
        let target = on.or_else(|| Some(around?.device.as_ref()?.target.clone())).filter(|target| !target.is_host());
        let mut device = target.map(|target| self.locate(target));
        let (device_index, cost_ns) = match device.as_ref().map(|device| &device.place) {
            None => (places::HOST, HOST_COST_NS),
            Some(Ok(place)) => (place.device, place.span_cost_ns),
            Some(Err(_)) => (places::UNKNOWN, HOST_COST_NS),
        };
        let Row { id: row, refusal } = self.row(Key { parent, name, device: device_index }, label);
        if let Some(reason) = refusal {
            lock(&self.ledger).refuse(row, reason);
            return None;
        }
        let (weight, epoch) = (self.weigh(row, cost_ns), self.session.epoch.load(Ordering::Relaxed));
        if let Some(device) = device.as_mut().filter(|_| weight > 0) {
            device.marks = Some(self.start(device));
        }
        self.last_call += 1;
        self.open.push(Frame { call: self.last_call, row, epoch, weight, opened: None, device });
        // Last, so that the span holds as little of this function as it can.
        self.open.last_mut()?.opened = (weight > 0).then(Instant::now);
        NonZeroU64::new(self.last_call)
    }

    fn locate(&mut self, target: Target) -> Box<OnDevice> {
        let queue = target.queue().id();
        let place = self.places.get(&queue).copied().map(Ok).unwrap_or_else(|| {
            if self.places.len() > MAX_STREAMS {
                self.places.clear();
            }
            let place = Places::find(&self.session.places, target.queue(), queue)?;
            Ok(*self.places.entry(queue).or_insert(place))
        });
        Box::new(OnDevice { target, queue, place, marks: None })
    }

    #[inline]
    fn row(&mut self, key: Key, label: Option<&str>) -> Row {
        let address = (key.parent, key.name.as_ptr().addr(), key.name.len(), key.device);
        self.families.get(&address).and_then(|family| family.get(label)).unwrap_or_else(|| {
            let family = lock(&self.session.tree).family(key, label).clone();
            let row = family.get(label).expect("the tree has just made the row");
            self.families.insert(address, family);
            row
        })
    }

    #[inline]
    fn weigh(&mut self, row: usize, cost_ns: f64) -> u64 {
        let Some(budget) = &self.session.budget else { return 1 };
        if row >= self.samplers.len() {
            self.samplers.resize(row + 1, None);
        }
        self.samplers[row].get_or_insert_with(|| Sampler::new(Instant::now())).weigh(budget, cost_ns, Instant::now)
    }

    /// Marks are queued outside the ledger's lock, since a driver with a full queue holds the caller up.
    fn start(&self, device: &OnDevice) -> Result<Marks, Untimed> {
        let (queue, place) = (device.target.queue(), device.place.clone()?);
        queue.check_marks()?;
        let [first, spare] = lock(&self.ledger).make_room(&self.session, place)?;
        let queued_ns = self.anchor(place);
        Ok(Marks { start: queue.stamp(first)?, spare, queued_ns })
    }

    /// If there is a trace, keeps the device's clock tied to the host's and returns the host's time.
    fn anchor(&self, place: Place) -> i64 {
        if self.track.is_none() {
            return 0;
        }
        let context = lock(&self.session.places).context(place.context);
        context.inspect(|context| lock(&context.timeline).anchor(&*context.timebase, &self.session));
        self.session.ns_at(Instant::now())
    }

    #[inline]
    fn close(&mut self, number: u64) -> Option<()> {
        // It is the last, unless guards are dropped out of order.
        let index = self.open.iter().rposition(|frame| frame.call == number)?;
        let times = self.open[index].opened.map(|opened| (opened, Instant::now()));
        let frame = if index + 1 == self.open.len() { self.open.pop()? } else { self.open.remove(index) };
        let around = &self.open[..index];
        let outer = around.iter().rfind(|outer| outer.queue() == frame.queue() && outer.epoch == frame.epoch);
        let call = Call {
            number,
            row: frame.row,
            epoch: frame.epoch,
            weight: frame.weight,
            outer: outer.map(|outer| Outer { row: outer.row, call: outer.call }),
        };
        let mut traced_around = 0;
        if let (Some(track), Some(trace), Some((opened, closed))) = (&mut self.track, &self.session.trace, times) {
            let traced = || around.iter().rev().filter(|outer| outer.weight > 0);
            let times_ns = [opened, closed].map(|moment| self.session.ns_at(moment));
            trace.host_slice(&self.session, track, &call, traced().next().map_or(0, |outer| outer.call), times_ns);
            traced_around = traced().find(|outer| outer.queue() == frame.queue()).map_or(0, |outer| outer.call);
        }
        match (frame.device, times) {
            (_, None) => lock(&self.ledger).close_skipped(&call),
            (None, Some(times)) => lock(&self.ledger).close_on_host(&call, times),
            (Some(device), Some(times)) => {
                let OnDevice { target, place, marks, .. } = *device;
                let stopped = marks?.and_then(|marks| {
                    let place = place.clone()?;
                    self.anchor(place);
                    Ok(marks.stop(target.queue(), traced_around)?)
                });
                lock(&self.ledger).close_on_device(&self.session, &call, times, place.ok(), stopped);
            }
        }
        Some(())
    }
}
