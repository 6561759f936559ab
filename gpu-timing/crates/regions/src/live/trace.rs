//! Lays slices out on a timeline's tracks, nested as a viewer needs them.

use std::sync::Arc;

use device::api::Calibration;
use rustc_hash::FxHashMap;

use super::places::Device;
use super::session::Session;
use super::totals::Call;
use super::tree::RowId;

/// What a timeline's writer is given. The times count from the start of the profile.
pub enum Event {
    /// The next name, counted from 0.
    Name(String),
    Track(u32, String),
    Slice {
        track: u32,
        name: u32,
        category: Category,
        times_ns: [i64; 2],
    },
    /// An arrow between the slices that begin at these tracks and times.
    Link([u32; 2], [i64; 2]),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Category {
    Host,
    Device,
    Launch,
    Kernel,
}

/// One line of the timeline. Slices reach it as they end, so inner ones come first.
#[derive(Clone)]
pub(super) struct Track {
    id: u32,
    /// Runs of slices that no later slice has enclosed yet, oldest first.
    runs: Vec<Run>,
}

#[derive(Clone, Copy)]
struct Run {
    first_call: u64,
    start_ns: i64,
    end_ns: i64,
}

impl Track {
    const MAX_RUNS: usize = 256;

    pub fn new(id: u32) -> Self {
        Self { id, runs: Vec::new() }
    }

    /// Whether [`nest`](Self::nest) would move the slice by no more than its timestamps' error.
    fn has_room(&self, call: u64, around: u64, times_ns: [i64; 2]) -> bool {
        self.clone().nest(call, around, times_ns).iter().zip(times_ns).all(|(moved, ns)| (moved - ns).abs() <= 1_000)
    }

    /// Moves a slice's ends just enough for it to hold the calls that opened after it, and to follow the others.
    /// `around` is the call that is still open around it, or 0.
    pub fn nest(&mut self, call: u64, around: u64, [mut start_ns, mut end_ns]: [i64; 2]) -> [i64; 2] {
        // Ends differ by a nanosecond at least, so that no reader's rounding can cross them.
        end_ns = end_ns.max(self.runs.last().map_or(0, |run| run.end_ns + 1));
        while let Some(inner) = self.runs.pop_if(|run| run.first_call > call) {
            start_ns = start_ns.min(inner.start_ns - 1);
        }
        start_ns = start_ns.max(self.runs.last().map_or(0, |run| run.end_ns + 1));
        let mut run = Run { first_call: call, start_ns, end_ns: end_ns.max(start_ns) };
        loop {
            let is_full = self.runs.len() >= Self::MAX_RUNS;
            let Some(sibling) = self.runs.pop_if(|run| is_full || run.first_call > around) else { break };
            run = Run { end_ns: run.end_ns, ..sibling };
        }
        self.runs.push(run);
        [start_ns, run.end_ns]
    }
}

/// A device, a stream and a ledger. Two threads' regions on one stream can cross, so each has a track.
pub(super) type StreamKey = (usize, u32, usize);

/// What a set of tracks holds of one device's work, at its own times.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lanes {
    Work {
        stream: u32,
    },
    /// The spans of one thread's regions at one depth.
    Regions {
        thread: u32,
        depth: usize,
    },
    /// Spans that did not run in the order of their regions.
    OutOfOrder,
}

/// The call that queued a piece of work.
pub(super) struct Launch {
    /// 0 if it is not known.
    pub track: u32,
    pub times_ns: [i64; 2],
    /// Whether it has no slice yet. A graph's launch queues many pieces.
    pub is_new: bool,
}

/// Past this many tracks in a set, slices that would cross are left out.
const MAX_LANES: usize = 64;

/// Past this many events that the writer has not taken, slices are left out.
pub(super) const MAX_EVENTS: usize = 1 << 20;

pub(super) struct Trace {
    session: Arc<Session>,
    events: Vec<Event>,
    /// Each with the name that it has been given.
    streams: FxHashMap<StreamKey, (Track, String)>,
    /// Each track, and the end of its last slice.
    lanes: FxHashMap<(usize, Lanes), Vec<(u32, i64)>>,
    names: FxHashMap<String, u32>,
    /// The name of each row.
    titles: Vec<u32>,
    /// How many slices had no lane.
    overlapped: u64,
    /// How many came faster than they could be written.
    pub outrun: u64,
}

impl Trace {
    pub fn new(session: Arc<Session>) -> Self {
        let (events, streams, lanes, names, titles, overlapped, outrun) = Default::default();
        Self { session, events, streams, lanes, names, titles, overlapped, outrun }
    }

    pub fn take(&mut self) -> Vec<Event> {
        self.name_streams();
        std::mem::take(&mut self.events)
    }

    pub fn name_track(&mut self, track: u32, name: String) {
        self.events.push(Event::Track(track, name));
    }

    pub fn host_slice(&mut self, track: &mut Track, call: &Call, around: u64, times_ns: [i64; 2]) {
        let times_ns = track.nest(call.number, around, times_ns);
        self.region(track.id, call.row, Category::Host, times_ns);
    }

    pub fn device_slice(
        &mut self,
        key: StreamKey,
        call: &Call,
        (around, is_unordered): (u64, bool),
        times_ns: [i64; 2],
    ) {
        let (track, _) =
            self.streams.entry(key).or_insert_with(|| (Track::new(self.session.new_track()), String::new()));
        if !is_unordered || track.has_room(call.number, around, times_ns) {
            let (id, times_ns) = (track.id, track.nest(call.number, around, times_ns));
            self.region(id, call.row, Category::Device, times_ns);
        } else {
            self.slice_in_lanes((key.0, Lanes::OutOfOrder), call.row, times_ns);
        }
    }

    /// A region's span, at its own times.
    pub fn slice_in_lanes(&mut self, lanes: (usize, Lanes), row: RowId, times_ns: [i64; 2]) {
        if let Some(track) = self.lane(lanes, times_ns) {
            self.region(track, row, Category::Device, times_ns);
        }
    }

    pub fn work_slice(&mut self, lanes: (usize, Lanes), name: &str, times_ns: [i64; 2], by: Launch) {
        let Some(track) = self.lane(lanes, times_ns) else { return };
        let (name, [called_ns, returned_ns]) = (self.name(name), by.times_ns);
        if self.slice(track, name, Category::Kernel, times_ns) && by.track != 0 {
            if by.is_new {
                let name = self.name("launch");
                self.slice(by.track, name, Category::Launch, [called_ns, returned_ns.max(called_ns + 1)]);
            }
            self.events.push(Event::Link([by.track, track], [called_ns, times_ns[0]]));
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let causes = [
            (self.overlapped, format!("more than {MAX_LANES} of a kind overlapped")),
            (self.outrun, "they came faster than its file could be written".into()),
        ];
        let lacking = causes.into_iter().filter(|&(slices, _)| slices > 0);
        lacking.map(|(slices, cause)| format!("The timeline lacks {slices} slices, since {cause}.")).collect()
    }

    fn region(&mut self, track: u32, row: RowId, category: Category, times_ns: [i64; 2]) {
        while row >= self.titles.len() {
            let title = self.session.known().tree.nodes[self.titles.len()].title();
            let name = self.name(&title);
            self.titles.push(name);
        }
        self.slice(track, self.titles[row], category, times_ns);
    }

    /// Returns whether there was room.
    fn slice(&mut self, track: u32, name: u32, category: Category, times_ns: [i64; 2]) -> bool {
        let has_room = self.events.len() < MAX_EVENTS;
        self.events.extend(has_room.then_some(Event::Slice { track, name, category, times_ns }));
        self.outrun += u64::from(!has_room);
        has_room
    }

    fn name(&mut self, name: &str) -> u32 {
        let next = self.names.len() as u32;
        self.names.get(name).copied().unwrap_or_else(|| {
            self.events.push(Event::Name(name.into()));
            self.names.insert(name.into(), next);
            next
        })
    }

    fn device(&self, index: usize) -> Arc<Device> {
        self.session.known().places.devices[index].clone()
    }

    /// The first track of a set that is free for these times. They are never moved to make them fit.
    fn lane(&mut self, key: (usize, Lanes), [start_ns, end_ns]: [i64; 2]) -> Option<u32> {
        let lanes = Some(self.lanes.entry(key).or_default()).filter(|_| start_ns >= 0)?;
        if let Some((track, free_ns)) = lanes.iter_mut().find(|(_, free_ns)| *free_ns < start_ns) {
            *free_ns = end_ns;
            return Some(*track);
        } else if lanes.len() >= MAX_LANES {
            self.overlapped += 1;
            return None;
        }
        let (track, count) = (lanes.push_mut((self.session.new_track(), end_ns)).0, lanes.len());
        let (device, more) = (self.device(key.0), if count > 1 { format!(" ({count})") } else { String::new() });
        let name = match key.1 {
            Lanes::Work { stream } => format!("stream {stream}"),
            Lanes::Regions { thread: 0, depth } => format!("regions, level {}", depth + 1),
            Lanes::Regions { thread, depth } => format!("regions, level {} (another thread, {thread})", depth + 1),
            Lanes::OutOfOrder => "regions that ran out of order".into(),
        };
        self.name_track(track, format!("{} {name}{more}", device.names().0));
        Some(track)
    }

    fn name_streams(&mut self) {
        let mut streams: Vec<_> = self.streams.iter().map(|(&key, (track, _))| (key, track.id)).collect();
        tiny_sort::stable::sort_by_key(&mut streams, |&(key, track)| (key.0, key.1, track));
        for tracks in streams.chunk_by(|(one, _), (other, _)| one.1 == other.1) {
            for (index, &(key, track)) in tracks.iter().enumerate() {
                let (device, stream) = (self.device(key.0), key.1);
                let part = if index > 0 { format!(" (another thread, {index})") } else { String::new() };
                // The verdict can come after slices have been written, so only the track's name can carry it.
                let warning = match device.calibration(false) {
                    Calibration::Wrong(reason) => format!(" (these spans are wrong: {reason})"),
                    _ => String::new(),
                };
                let name = format!("{} stream {stream}{part}{warning}", device.names().0);
                if let Some((_, known)) = self.streams.get_mut(&key).filter(|(_, known)| *known != name) {
                    known.clone_from(&name);
                    self.name_track(track, name);
                }
            }
        }
    }
}
