//! One thread's part in a session: its open regions, and its copies of what the session knows.

mod polls;

use std::cell::Cell;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use rustc_hash::FxHashMap;

pub(crate) use self::polls::Suspended;
use base::Result;
use device::Target;
use device::api::QueueId;

use self::polls::{Parked, Polls};
use super::budget::{HOST_COST_NS, Sampler};
use super::call::{Closed, Entry, Marks, More, On, Rest, Untimed};
use super::exit;
use super::launches::{self, Ending, OpenCall, TaskId, ThreadId};
use super::log::{BEHIND, Log};
use super::places::{self, MAX_STREAMS, Place};
use super::session::Session;
use super::split::Split;
use super::timeline::NEAR_NS;
use super::totals::{Call, Outer};
use super::tree::{Family, Key, Row, RowId};

thread_local! {
    /// Where an earlier session's calls left off, so that its guards close nothing in a later one.
    pub(super) static LAST_CALL: Cell<u64> = const { Cell::new(0) };
}

/// A region that another is inside, wherever and whenever that one opens.
#[derive(Clone)]
pub(crate) struct Parent {
    session: u64,
    row: RowId,
    target: Option<Target>,
}

/// An open region.
struct Frame {
    call: u64,
    /// The number by which it is closed. It is `call`, unless the guard has been held across an `.await`.
    guard: u64,
    row: usize,
    epoch: u32,
    /// Whether it is past a limit, and has been counted already.
    is_refused: bool,
    /// Whether it is among the launches of a tracer.
    is_logged: bool,
    /// How many calls this one stands for. It is 0, and `opened` is not read from the clock, if it is not timed.
    weight: u64,
    opened: Instant,
    /// Boxed, so that a host region moves few bytes.
    device: Option<Box<OnDevice>>,
    /// If it has been polled before.
    polls: Option<Box<Polls>>,
}

struct OnDevice {
    target: Target,
    queue: QueueId,
    place: Result<Place>,
    marks: Option<Result<Marks, Untimed>>,
}

impl OnDevice {
    fn is_traced(&self) -> bool {
        self.place.as_ref().is_ok_and(|place| place.is_traced)
    }
}

impl Frame {
    /// The target of a region inside this one that names none.
    fn inherited_target(&self) -> Option<Target> {
        Some(&self.device.as_ref()?.target).filter(|target| target.queue().is_inherited()).cloned()
    }

    fn queue(&self) -> Option<&QueueId> {
        self.device.as_ref().map(|device| &device.queue)
    }
}

/// A [`Key`] with its name by address, which is quicker to hash.
type KeyAddress = (Option<usize>, usize, usize, usize);

pub(super) struct Local {
    pub session: Arc<Session>,
    pub id: ThreadId,
    log: Arc<Log>,
    _claim: Arc<()>,
    open: Vec<Frame>,
    parked: Vec<Parked>,
    pub last_call: u64,
    /// Copies of what the session knows.
    families: FxHashMap<KeyAddress, Family>,
    places: FxHashMap<QueueId, Place>,
    samplers: Vec<Option<Sampler>>,
    /// Its line of the timeline, or 0.
    pub track: u32,
}

impl Drop for Local {
    fn drop(&mut self) {
        for index in (0..self.open.len()).rev() {
            self.remove(index, Ending::Uncounted);
        }
        LAST_CALL.set(self.log.last_call(self.last_call));
    }
}

impl Local {
    #[cold]
    pub fn new(session: Arc<Session>) -> Self {
        let ((id, log, _claim), track) = (session.join(), if session.has_timeline { session.new_track() } else { 0 });
        let last_call = log.last_call(LAST_CALL.get());
        log.write(Entry::Joined(track, std::thread::current().name().map(String::from)));
        Self {
            track,
            id: id as ThreadId,
            session,
            log,
            _claim,
            open: Vec::new(),
            parked: Vec::new(),
            last_call,
            families: FxHashMap::default(),
            places: FxHashMap::default(),
            samplers: Vec::new(),
        }
    }

    #[inline]
    pub fn open(&mut self, name: &'static str, on: &mut Option<Target>, label: Option<&str>) -> Option<NonZeroU64> {
        let around = self.open.last();
        let key = Key { parent: around.map(|frame| frame.row), name, device: places::HOST };
        let target = match on {
            Some(target) if target.is_host() => None,
            Some(_) => on.take(),
            None => around.and_then(|frame| frame.inherited_target()),
        };
        self.open_on(key, target, label)
    }

    pub fn open_under(
        &mut self,
        parent: Option<Parent>,
        name: &'static str,
        on: Option<Target>,
        label: Option<&str>,
    ) -> Option<NonZeroU64> {
        let parent = parent.filter(|parent| parent.session == self.session.id);
        let key = Key { parent: parent.as_ref().map(|parent| parent.row), name, device: places::HOST };
        self.open_on(key, on.or_else(|| parent?.target).filter(|target| !target.is_host()), label)
    }

    #[inline(always)]
    fn open_on(&mut self, key: Key, target: Option<Target>, label: Option<&str>) -> Option<NonZeroU64> {
        match target {
            None => self.push(key, label, HOST_COST_NS)?,
            Some(target) => self.push_on_device(key, label, target)?,
        }
        if self.session.launches.is_some() {
            self.log_opening(None);
        }
        // Last, so that the span holds as little of this function as it can.
        self.start_clock()
    }

    /// Starts the host's time of the innermost call, and returns its number.
    #[inline(always)]
    pub fn start_clock(&mut self) -> Option<NonZeroU64> {
        let frame = self.open.last_mut()?;
        if frame.weight > 0 {
            frame.opened = Instant::now();
        }
        NonZeroU64::new(frame.call)
    }

    pub fn innermost(&self) -> Option<Parent> {
        let frame = self.open.last()?;
        Some(Parent { session: self.session.id, row: frame.row, target: frame.inherited_target() })
    }

    pub fn track(&self, retain: &dyn Fn() -> Result<Box<dyn device::api::Timed>>) -> Option<()> {
        let frame = self.open.last().filter(|frame| frame.weight > 0)?;
        let call = Call { number: frame.call, row: frame.row, epoch: frame.epoch, weight: frame.weight, outer: None };
        self.write(Entry::Tracked(call, if self.log.is_full() { Err(base::Error::new(BEHIND)) } else { retain() }));
        Some(())
    }

    #[inline(always)]
    fn write(&self, entry: Entry) {
        if self.log.write(entry)
            && let Some(collector) = self.session.collector.get()
        {
            collector.unpark();
        }
    }

    #[inline(always)]
    fn push(&mut self, key: Key, label: Option<&str>, cost_ns: f64) -> Option<()> {
        let Row { id: row, refusal } = self.row(key, label);
        let weight = match refusal {
            None => self.weigh(row, cost_ns),
            Some(reason) => {
                self.write(Entry::Refused(row, reason));
                // One frame keeps the calls inside this one out of other rows. More would grow without bound.
                self.open.last().is_none_or(|around| !around.is_refused).then_some(0)?
            }
        };
        self.push_frame(row, self.session.epoch.load(Ordering::Acquire), refusal.is_some(), weight);
        Some(())
    }

    #[inline(always)]
    fn push_frame(&mut self, row: RowId, epoch: u32, is_refused: bool, weight: u64) -> &mut Frame {
        self.last_call += 1;
        let (call, opened) = (self.last_call, self.session.began);
        let (device, polls) = (None, None);
        self.open.push_mut(Frame {
            call,
            guard: call,
            row,
            epoch,
            is_refused,
            is_logged: false,
            weight,
            opened,
            device,
            polls,
        })
    }

    #[inline(never)]
    fn push_on_device(&mut self, key: Key, label: Option<&str>, target: Target) -> Option<()> {
        let on_device = self.locate(target);
        let (device, cost_ns) = on_device
            .place
            .as_ref()
            .map_or((places::UNKNOWN, HOST_COST_NS), |place| (place.device, place.span_cost_ns));
        self.push(Key { device, ..key }, label, cost_ns + on_device.target.queue().extra_span_cost_ns())?;
        self.put_on_device(on_device);
        Some(())
    }

    /// Gives the innermost frame its device, and its first mark.
    fn put_on_device(&mut self, mut device: Box<OnDevice>) {
        if self.open.last().is_some_and(|frame| frame.weight > 0) && !device.is_traced() {
            device.marks = Some(self.start(&device));
        }
        if let Some(frame) = self.open.last_mut() {
            frame.device = Some(device);
        }
    }

    /// While a tracer runs, makes launches from now on the innermost frame's.
    #[inline(never)]
    fn log_opening(&mut self, resumes: Option<TaskId>) {
        let (Some(launches), Some(frame)) = (&self.session.launches, self.open.last_mut()) else { return };
        let is_on_device = frame.device.as_ref().is_some_and(|device| device.is_traced());
        let call = OpenCall { row: frame.row, epoch: frame.epoch, is_on_device };
        frame.is_logged = launches.write(launches::Entry::Open { thread: self.id, call, resumes });
    }

    fn locate(&mut self, target: Target) -> Box<OnDevice> {
        let queue = target.queue().id();
        let place = self.places.get(&queue).copied().map(Ok).unwrap_or_else(|| {
            if self.places.len() > MAX_STREAMS {
                self.places.clear();
            }
            let timebase = target.queue().timebase()?.into();
            exit::come_before(queue.backend);
            let place = self.session.known().places.find(&timebase, queue, self.session.tracer())?;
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
        let family = self.session.known().tree.family(key, label).clone();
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

    fn start(&self, device: &OnDevice) -> Result<Marks, Untimed> {
        let (queue, place) = (device.target.queue(), device.place.clone()?);
        queue.check_marks()?;
        let [first, spare] = self.log.make_room(place.context)?;
        let queued_ns = self.anchor(place);
        Ok(Marks { start: queue.stamp(first)?, spare, queued_ns })
    }

    /// If there is a trace, keeps the device's clock tied to the host's and returns the host's time.
    fn anchor(&self, place: Place) -> i64 {
        if self.track == 0 {
            return 0;
        }
        let (context, now_ns) =
            (self.session.known().places.contexts.get(place.context).cloned(), || self.session.ns_at(Instant::now()));
        if let Some((mark, queued_ns)) = context.and_then(|context| context.anchor(now_ns() - NEAR_NS, now_ns)) {
            self.write(Entry::Anchor(place.context, mark, queued_ns));
        }
        now_ns()
    }

    #[inline]
    pub fn close(&mut self, guard: u64) -> Option<()> {
        // It is the last, unless guards are dropped out of order.
        let Some(index) = self.open.iter().rposition(|frame| frame.guard == guard) else {
            return self.close_parked(guard);
        };
        if index + 1 < self.open.len() {
            self.note_crossing(index);
        }
        let frame = &self.open[index];
        if frame.polls.is_some() {
            let call = self.leave(index);
            self.end(call);
            return Some(());
        }
        if frame.weight > 0 {
            self.write_closed(index, Instant::now(), None);
        } else if !frame.is_refused {
            self.write(Entry::Skipped(self.call_at(index)));
        }
        self.remove(index, if self.open[index].is_refused { Ending::Uncounted } else { Ending::Counted });
        Some(())
    }

    #[inline(always)]
    fn call_at(&self, index: usize) -> Call {
        let (frame, around) = (&self.open[index], &self.open[..index]);
        let outer = around.iter().rfind(|outer| outer.queue() == frame.queue() && outer.epoch == frame.epoch);
        let outer = outer.map(|outer| Outer { row: outer.row, call: outer.call });
        Call { number: frame.call, row: frame.row, epoch: frame.epoch, weight: frame.weight, outer }
    }

    #[inline(always)]
    fn remove(&mut self, index: usize, ending: Ending) {
        if let Some(launches) = self.session.launches.as_ref().filter(|_| self.open[index].is_logged) {
            let index = self.open[..index].iter().filter(|outer| outer.is_logged).count() as u32;
            launches.write(launches::Entry::Close { thread: self.id, index, ending });
        }
        if index + 1 == self.open.len() {
            self.open.truncate(index);
        } else {
            self.open.remove(index);
        }
    }

    #[cold]
    fn note_crossing(&self, index: usize) {
        self.session.crossing.get_or_init(|| [self.open[index].row, self.open[index + 1].row]);
    }

    /// Writes down a timed call, or with a `split` one poll of it.
    #[inline(always)]
    fn write_closed(&mut self, index: usize, closed: Instant, split: Option<Arc<Split>>) {
        let (call, frame) = (self.call_at(index), &self.open[index]);
        let traced_around = if self.track == 0 { 0 } else { self.traced_around(index, |_| true) };
        let times = [frame.opened, closed];
        let rest = match (split, frame.device.is_some().then(|| self.stop(index))) {
            (None, None) => Rest::OnHost,
            (None, Some(On::Tracer)) => Rest::Traced,
            (split, on) => Rest::More(Box::new(More { split, on: on.unwrap_or(On::Host) })),
        };
        self.write(Entry::Closed(Closed { call, times, traced_around, rest }));
    }

    /// The nearest call around this one that has a slice on the timeline, among those that are `wanted`, or 0.
    fn traced_around(&self, index: usize, wanted: impl Fn(&Frame) -> bool) -> u64 {
        self.open[..index].iter().rfind(|outer| outer.weight > 0 && wanted(outer)).map_or(0, |outer| outer.call)
    }

    /// Queues the call's second mark, if it has a first.
    #[inline(never)]
    fn stop(&mut self, index: usize) -> On {
        let around = self.traced_around(index, |outer| outer.queue() == self.open[index].queue());
        let Some(device) = self.open[index].device.take() else { return On::Host };
        let OnDevice { target, place, marks, .. } = *device;
        let span = match marks {
            None if self.open[index].is_logged => return On::Tracer,
            None => Err(Untimed::Crowded(BEHIND)),
            Some(marks) => marks.and_then(|marks| {
                self.anchor(place.clone()?);
                Ok(marks.stop(target.queue(), around)?)
            }),
        };
        On::Marks(place.ok(), span)
    }
}
