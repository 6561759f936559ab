//! Opens and closes regions on one thread.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::budget::{HOST_COST_NS, Sampler};
use super::call::{Call, Marks, Untimed};
use super::label;
use super::ledger::SharedLedger;
use super::ledgers::Claim;
use super::places::{self, MAX_STREAMS, Place, Places};
use super::running::{self, Running};
use super::session::Session;
use super::totals::Outer;
use super::trace::Track;
use super::tree::{Family, Key, Row};
use crate::device::{QueueId, Target};
use crate::error::{Result, lock};

thread_local! {
    static LOCAL: RefCell<Option<Local>> = const { RefCell::new(None) };
    /// The thread's part in the process's session, with its open regions, while it has a session of its own.
    static SET_ASIDE: RefCell<Option<Local>> = const { RefCell::new(None) };
    /// Where an earlier session's calls left off, so that its guards close nothing in a later one.
    static LAST_CALL: Cell<u64> = const { Cell::new(0) };
}

/// Does nothing on a thread that is being torn down.
#[inline]
fn with_local<T>(change: impl FnOnce(&mut Option<Local>) -> Option<T>) -> Option<T> {
    LOCAL.try_with(|local| change(&mut *local.try_borrow_mut().ok()?)).ok()?
}

/// Returns the call's number, if it needs closing. `on` is lent, since moving it in stalls the processor for longer than
/// the rest of this function takes.
pub(in crate::region) fn open(
    name: &'static str,
    on: &mut Option<Target>,
    label: Option<&dyn Display>,
) -> Option<NonZeroU64> {
    let mut open = |label: Option<&str>| {
        with_local(|local| {
            if local.as_ref().is_none_or(|local| local.session.id != running::id()) {
                *local = None;
                *local = running::in_process().map(Local::new);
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
    if with_local(|local| local.as_mut()?.close(call.get())).is_none() {
        close_set_aside(call);
    }
}

#[cold]
fn close_set_aside(call: NonZeroU64) {
    let _ = SET_ASIDE.try_with(|local| local.try_borrow_mut().ok()?.as_mut()?.close(call.get()));
}

/// Joins a session that is this thread's alone, until [`leave_own`]. `None` on a thread that is being torn down.
pub(super) fn join_own(own: Running) -> Option<()> {
    with_local(|local| {
        // The two sessions share one series of call numbers, so that a guard closes only its own region.
        local.as_ref().inspect(|local| LAST_CALL.set(local.last_call));
        SET_ASIDE.try_with(|set_aside| set_aside.replace(local.replace(Local::new(own)))).ok().map(drop)
    })
}

pub(super) fn leave_own() {
    with_local(|local| {
        *local = SET_ASIDE.try_with(RefCell::take).ok().flatten();
        local.as_mut().map(|local| local.last_call = LAST_CALL.get())
    });
}

#[cfg(any(feature = "opencl", test))]
pub(in crate::region) fn track(retain: &dyn Fn() -> Result<Box<dyn crate::device::command::Timed>>) {
    with_local(|local| {
        let local = local.as_mut().filter(|local| local.session.id == running::id())?;
        let frame = local.open.last().filter(|frame| frame.weight > 0)?;
        local.ledger.lock().track(&local.session, frame.row, frame.epoch, frame.weight, retain());
        Some(())
    });
}

/// An open region.
struct Frame {
    call: u64,
    row: usize,
    epoch: u32,
    /// Whether it is past a limit, and has been counted already.
    is_refused: bool,
    /// How many calls this one stands for. It is 0, and `opened` is not read from the clock, if it is not timed.
    weight: u64,
    opened: Instant,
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
    ledger: Arc<SharedLedger>,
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
        self.ledger.lock().last_call = self.last_call;
    }
}

impl Local {
    #[cold]
    fn new(Running { session, ledgers }: Running) -> Self {
        let (ledger, _claim) = ledgers.join(&session);
        let last_call = ledger.lock().last_call.max(LAST_CALL.get());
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
    fn open(&mut self, name: &'static str, on: &mut Option<Target>, label: Option<&str>) -> Option<NonZeroU64> {
        let around = self.open.last();
        let key = Key { parent: around.map(|frame| frame.row), name, device: places::HOST };
        let target = match on {
            Some(target) if target.is_host() => None,
            Some(_) => on.take(),
            None => around.and_then(|frame| Some(frame.device.as_ref()?.target.clone())),
        };
        let frame = match target {
            None => self.push(key, label, HOST_COST_NS)?,
            Some(target) => self.push_on_device(key, label, target)?,
        };
        // Last, so that the span holds as little of this function as it can.
        if frame.weight > 0 {
            frame.opened = Instant::now();
        }
        NonZeroU64::new(frame.call)
    }

    #[inline(always)]
    fn push(&mut self, key: Key, label: Option<&str>, cost_ns: f64) -> Option<&mut Frame> {
        let Row { id: row, refusal } = self.row(key, label);
        let weight = match refusal {
            None => self.weigh(row, cost_ns),
            Some(reason) => {
                self.ledger.lock().refuse(row, reason);
                // One frame keeps the calls inside this one out of other rows. More would grow without bound.
                self.open.last().is_none_or(|around| !around.is_refused).then_some(0)?
            }
        };
        self.last_call += 1;
        let (epoch, opened) = (self.session.epoch.load(Ordering::Acquire), self.session.began);
        let is_refused = refusal.is_some();
        Some(self.open.push_mut(Frame { call: self.last_call, row, epoch, is_refused, weight, opened, device: None }))
    }

    #[inline(never)]
    fn push_on_device(&mut self, key: Key, label: Option<&str>, target: Target) -> Option<&mut Frame> {
        let mut on_device = self.locate(target);
        let (device, cost_ns) = on_device
            .place
            .as_ref()
            .map_or((places::UNKNOWN, HOST_COST_NS), |place| (place.device, place.span_cost_ns));
        if self.push(Key { device, ..key }, label, cost_ns)?.weight > 0 {
            on_device.marks = Some(self.start(&on_device));
        }
        let frame = self.open.last_mut()?;
        frame.device = Some(on_device);
        Some(frame)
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

    #[inline(always)]
    fn row(&mut self, key: Key, label: Option<&str>) -> Row {
        let address = (key.parent, key.name.as_ptr().addr(), key.name.len(), key.device);
        match self.families.get(&address).and_then(|family| family.get(label)) {
            Some(row) => row,
            None => self.learn_row(address, key, label),
        }
    }

    #[cold]
    fn learn_row(&mut self, address: KeyAddress, key: Key, label: Option<&str>) -> Row {
        let family = lock(&self.session.tree).family(key, label).clone();
        let row = family.get(label).expect("the tree has just made the row");
        self.families.insert(address, family);
        row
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
        let [first, spare] = self.ledger.lock().make_room(&self.session, place)?;
        let queued_ns = self.anchor(place);
        Ok(Marks { start: queue.stamp(first)?, spare, queued_ns })
    }

    /// If there is a trace, keeps the device's clock tied to the host's and returns the host's time.
    fn anchor(&self, place: Place) -> i64 {
        if self.track.is_none() {
            return 0;
        }
        let context = lock(&self.session.places).context(place.context);
        let now_ns = || self.session.ns_at(Instant::now());
        context.inspect(|context| lock(&context.timeline).anchor(&*context.timebase, now_ns));
        now_ns()
    }

    #[inline]
    fn close(&mut self, number: u64) -> Option<()> {
        // It is the last, unless guards are dropped out of order.
        let index = self.open.iter().rposition(|frame| frame.call == number)?;
        let (frame, around) = (&self.open[index], &self.open[..index]);
        let outer = around.iter().rfind(|outer| outer.queue() == frame.queue() && outer.epoch == frame.epoch);
        let outer = outer.map(|outer| Outer { row: outer.row, call: outer.call });
        let call = Call { number, row: frame.row, epoch: frame.epoch, weight: frame.weight, outer };
        if frame.weight > 0 {
            let times = (frame.opened, Instant::now());
            let traced_around = if self.track.is_some() { self.trace(index, &call, times) } else { 0 };
            match self.open[index].device.take() {
                None => self.ledger.lock().close_on_host(&call, times),
                Some(device) => self.close_on_device(&call, times, *device, traced_around),
            }
        } else if !frame.is_refused {
            self.ledger.lock().close_skipped(&call);
        }
        if index + 1 == self.open.len() {
            self.open.truncate(index);
        } else {
            self.open.remove(index);
        }
        Some(())
    }

    /// Writes the thread's slice, and returns the nearest call around it that has a slice on the same stream.
    #[cold]
    fn trace(&mut self, index: usize, call: &Call, (opened, closed): (Instant, Instant)) -> u64 {
        let traced = || self.open[..index].iter().rev().filter(|outer| outer.weight > 0);
        if let (Some(track), Some(trace)) = (&mut self.track, &self.session.trace) {
            let times_ns = [opened, closed].map(|moment| self.session.ns_at(moment));
            trace.host_slice(&self.session.tree, track, call, traced().next().map_or(0, |outer| outer.call), times_ns);
        }
        traced().find(|outer| outer.queue() == self.open[index].queue()).map_or(0, |outer| outer.call)
    }

    #[inline(never)]
    fn close_on_device(&self, call: &Call, times: (Instant, Instant), device: OnDevice, traced_around: u64) {
        let OnDevice { target, place, marks: Some(marks), .. } = device else { return };
        let stopped = marks.and_then(|marks| {
            self.anchor(place.clone()?);
            Ok(marks.stop(target.queue(), traced_around)?)
        });
        self.ledger.lock().close_on_device(&self.session, call, times, place.ok(), stopped);
    }
}
