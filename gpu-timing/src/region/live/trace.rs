//! Hands slices to a timeline's writer, nested as a viewer needs them.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::call::Call;
use super::places::{Device, Places};
use super::tree::Tree;
use crate::device::timebase::Calibration;
use crate::error::{Result, lock};

/// A timeline's file format. It keeps its first failure for `finish`.
pub(crate) trait TraceSink: Send {
    fn name_track(&mut self, track: u32, name: &str);

    /// `category` is `host` or `device`. The times count from the start of the profile.
    fn slice(&mut self, track: u32, name: &str, category: &'static str, start_ns: u64, end_ns: u64);

    fn finish(&mut self) -> Result<()>;
}

/// One line of the timeline. Slices reach it as they end, so inner ones come first.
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

pub(super) struct Trace(Mutex<Writer>);

struct Writer {
    /// `None` once the profile has finished.
    sink: Option<Box<dyn TraceSink>>,
    tracks: u32,
    streams: FxHashMap<StreamKey, (Track, Arc<Device>)>,
    titles: Vec<String>,
}

impl Writer {
    fn write(&mut self, tree: &Mutex<Tree>, track: u32, call: &Call, category: &'static str, [start, end]: [i64; 2]) {
        if call.row >= self.titles.len() {
            let known = self.titles.len();
            self.titles.extend(lock(tree).nodes[known..].iter().map(|node| node.title()));
        }
        if let Some(sink) = &mut self.sink {
            sink.slice(track, &self.titles[call.row], category, start as u64, end as u64);
        }
    }
}

impl Trace {
    pub fn new(sink: Box<dyn TraceSink>) -> Self {
        Self(Mutex::new(Writer { sink: Some(sink), tracks: 0, streams: FxHashMap::default(), titles: Vec::new() }))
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
        lock(&self.0).write(tree, track.id, call, "host", times_ns);
    }

    pub fn device_slice(
        &self,
        tree: &Mutex<Tree>,
        places: &Mutex<Places>,
        key: StreamKey,
        call: &Call,
        around: u64,
        times_ns: [i64; 2],
    ) {
        let writer = &mut *lock(&self.0);
        let (track, _) = writer.streams.entry(key).or_insert_with(|| {
            writer.tracks += 1;
            (Track::new(writer.tracks), lock(places).device(key.0))
        });
        let (id, times_ns) = (track.id, track.nest(call.number, around, times_ns));
        writer.write(tree, id, call, "device", times_ns);
    }

    pub fn finish(&self) -> Result<()> {
        let writer = &mut *lock(&self.0);
        let Some(mut sink) = writer.sink.take() else { return Ok(()) };
        let mut streams: Vec<_> = writer.streams.drain().collect();
        tiny_sort::stable::sort_by_key(&mut streams, |&(key, _)| key);
        for tracks in streams.chunk_by(|(one, _), (other, _)| one.1 == other.1) {
            for (index, ((_, stream, _), (track, device))) in tracks.iter().enumerate() {
                let part = if index > 0 { format!(" (another thread, {index})") } else { String::new() };
                // The verdict can come after slices have been written, so only the track's name can carry it.
                let warning = match device.calibration(false) {
                    Calibration::Wrong(reason) => format!(" (these spans are wrong: {reason})"),
                    _ => String::new(),
                };
                sink.name_track(track.id, &format!("{} stream {stream}{part}{warning}", device.names().0));
            }
        }
        sink.finish()
    }
}
