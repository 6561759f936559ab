//! Hands slices to a timeline's writer, nested as a viewer needs them.

use std::sync::{Arc, Mutex};

use base::{Result, lock};
use device::api::timebase::Calibration;
use rustc_hash::FxHashMap;

use super::call::Call;
use super::places::{Device, Places};
use super::tree::{RowId, Tree};

/// A timeline's file format. It keeps its first failure for `finish`.
pub trait TraceSink: Send {
    fn name_track(&mut self, track: u32, name: &str);

    /// `category` is `host`, `device`, `launch` or `kernel`. The times count from the start of the profile.
    fn slice(&mut self, track: u32, name: &str, category: &'static str, start_ns: u64, end_ns: u64);

    /// Draws an arrow between the slices that begin at these tracks and times.
    fn link(&mut self, _from: (u32, u64), _to: (u32, u64)) {}

    /// Writes out what it has, so that a viewer can open it.
    fn flush(&mut self) {}

    fn finish(&mut self) -> Result<()>;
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

    pub fn id(&self) -> u32 {
        self.id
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

#[derive(Default)]
pub(super) struct Trace(Mutex<Writer>);

#[derive(Default)]
struct Writer {
    /// `None` before the profile has started, and once it has finished.
    sink: Option<Box<dyn TraceSink>>,
    tracks: u32,
    streams: FxHashMap<StreamKey, (Track, Arc<Device>)>,
    /// The names that the tracks of `streams` have been given.
    stream_names: FxHashMap<u32, String>,
    /// Each track, and the end of its last slice.
    lanes: FxHashMap<(usize, Lanes), Vec<(u32, i64)>>,
    left_out: u64,
    titles: Vec<String>,
}

impl Writer {
    fn write(&mut self, tree: &Mutex<Tree>, track: u32, row: RowId, category: &'static str, [start, end]: [i64; 2]) {
        if row >= self.titles.len() {
            let known = self.titles.len();
            self.titles.extend(lock(tree).nodes[known..].iter().map(|node| node.title()));
        }
        if let Some(sink) = &mut self.sink {
            sink.slice(track, &self.titles[row], category, start as u64, end as u64);
        }
    }

    /// The first track of a set that is free for these times. They are never moved to make them fit.
    fn lane(&mut self, places: &Mutex<Places>, key: (usize, Lanes), [start_ns, end_ns]: [i64; 2]) -> Option<u32> {
        let (sink, lanes) = (self.sink.as_mut().filter(|_| start_ns >= 0)?, self.lanes.entry(key).or_default());
        if let Some((track, free_ns)) = lanes.iter_mut().find(|(_, free_ns)| *free_ns < start_ns) {
            *free_ns = end_ns;
            return Some(*track);
        }
        if lanes.len() >= MAX_LANES {
            self.left_out += 1;
            return None;
        }
        self.tracks += 1;
        lanes.push((self.tracks, end_ns));
        let device = lock(places).device(key.0);
        let (device, more) = (&device.names().0, Some(lanes.len()).filter(|&count| count > 1));
        let name = match key.1 {
            Lanes::Work { stream } => format!("{device} stream {stream}"),
            Lanes::Regions { thread: 0, depth } => format!("{device} regions, level {}", depth + 1),
            Lanes::Regions { thread, depth } => {
                format!("{device} regions, level {} (another thread, {thread})", depth + 1)
            }
            Lanes::OutOfOrder => format!("{device} regions that ran out of order"),
        };
        sink.name_track(self.tracks, &more.map_or_else(|| name.clone(), |count| format!("{name} ({count})")));
        Some(self.tracks)
    }

    fn name_streams(&mut self) {
        let Some(sink) = &mut self.sink else { return };
        let mut streams: Vec<_> = self.streams.iter().collect();
        tiny_sort::stable::sort_by_key(&mut streams, |&(key, (track, _))| (key.0, key.1, track.id));
        for tracks in streams.chunk_by(|(one, _), (other, _)| one.1 == other.1) {
            for (index, ((_, stream, _), (track, device))) in tracks.iter().enumerate() {
                let part = if index > 0 { format!(" (another thread, {index})") } else { String::new() };
                // The verdict can come after slices have been written, so only the track's name can carry it.
                let warning = match device.calibration(false) {
                    Calibration::Wrong(reason) => format!(" (these spans are wrong: {reason})"),
                    _ => String::new(),
                };
                let name = format!("{} stream {stream}{part}{warning}", device.names().0);
                if self.stream_names.get(&track.id) != Some(&name) {
                    sink.name_track(track.id, &name);
                    self.stream_names.insert(track.id, name);
                }
            }
        }
    }
}

impl Trace {
    pub fn write_to(&self, sink: Box<dyn TraceSink>) {
        lock(&self.0).sink = Some(sink);
    }

    pub fn thread_track(&self) -> Track {
        let (writer, thread) = (&mut *lock(&self.0), std::thread::current());
        writer.tracks += 1;
        let name = thread.name().map_or_else(|| writer.tracks.to_string(), String::from);
        if let Some(sink) = &mut writer.sink {
            sink.name_track(writer.tracks, &format!("thread {name}"));
        }
        Track::new(writer.tracks)
    }

    #[cold]
    pub fn host_slice(&self, tree: &Mutex<Tree>, track: &mut Track, call: &Call, around: u64, times_ns: [i64; 2]) {
        let times_ns = track.nest(call.number, around, times_ns);
        lock(&self.0).write(tree, track.id, call.row, "host", times_ns);
    }

    pub fn device_slice(
        &self,
        tree: &Mutex<Tree>,
        places: &Mutex<Places>,
        key: StreamKey,
        call: &Call,
        (around, is_unordered): (u64, bool),
        times_ns: [i64; 2],
    ) {
        let writer = &mut *lock(&self.0);
        let (track, _) = writer.streams.entry(key).or_insert_with(|| {
            writer.tracks += 1;
            (Track::new(writer.tracks), lock(places).device(key.0))
        });
        if !is_unordered || track.has_room(call.number, around, times_ns) {
            let (id, times_ns) = (track.id, track.nest(call.number, around, times_ns));
            writer.write(tree, id, call.row, "device", times_ns);
        } else if let Some(id) = writer.lane(places, (key.0, Lanes::OutOfOrder), times_ns) {
            writer.write(tree, id, call.row, "device", times_ns);
        }
    }

    /// A region's span over its traced work.
    pub fn traced_slice(
        &self,
        tree: &Mutex<Tree>,
        places: &Mutex<Places>,
        lanes: (usize, Lanes),
        row: RowId,
        times_ns: [i64; 2],
    ) {
        let writer = &mut *lock(&self.0);
        if let Some(track) = writer.lane(places, lanes, times_ns) {
            writer.write(tree, track, row, "device", times_ns);
        }
    }

    pub fn work_slice(
        &self,
        places: &Mutex<Places>,
        lanes: (usize, Lanes),
        name: &str,
        times_ns: [i64; 2],
        by: Launch,
    ) {
        let writer = &mut *lock(&self.0);
        let (Some(track), Some(sink)) = (writer.lane(places, lanes, times_ns), &mut writer.sink) else { return };
        sink.slice(track, name, "kernel", times_ns[0] as u64, times_ns[1] as u64);
        if by.track != 0 {
            let [called_ns, returned_ns] = by.times_ns.map(|ns| ns as u64);
            if by.is_new {
                sink.slice(by.track, "launch", "launch", called_ns, returned_ns.max(called_ns + 1));
            }
            sink.link((by.track, called_ns), (track, times_ns[0] as u64));
        }
    }

    pub fn note(&self) -> Option<String> {
        let left_out = Some(lock(&self.0).left_out).filter(|&slices| slices > 0)?;
        Some(format!("The timeline lacks {left_out} slices, since more than {MAX_LANES} of a kind overlapped."))
    }

    pub fn flush(&self) {
        let writer = &mut *lock(&self.0);
        writer.name_streams();
        writer.sink.iter_mut().for_each(|sink| sink.flush());
    }

    pub fn finish(&self) -> Result<()> {
        let writer = &mut *lock(&self.0);
        writer.name_streams();
        writer.streams.clear();
        writer.sink.take().map_or(Ok(()), |mut sink| sink.finish())
    }
}
