//! How long a kernel that does nothing really runs.

use std::sync::Mutex;

use base::{Result, lock};

use super::graph::Graph;
use super::stream::Event;
use super::tools::Tools;

const NODES: usize = 200;
const REPLAYS: usize = 5;

struct Reading {
    device: usize,
    clock_hz: Option<f64>,
    seconds: f64,
}

/// The first reading at each clock is kept for the life of the process. Once a context has made a handful of
/// allocations, every launch takes 0.18 µs longer. That is overhead, and no part of the kernel's time.
static READINGS: Mutex<Vec<Reading>> = Mutex::new(Vec::new());

/// The time at `clock_hz`, or at any clock if that is not known.
pub(super) fn seconds(tools: &Tools, clock_hz: Option<f64>) -> Result<f64> {
    let (device, mut readings) = (tools.device.ordinal(), lock(&READINGS));
    let is_alike = |reading: &&Reading| {
        reading.device == device
            && reading.clock_hz.zip(clock_hz).is_none_or(|(then, now)| (now / then - 1.0).abs() < 0.05)
    };
    if let Some(reading) = readings.iter().find(is_alike) {
        return Ok(reading.seconds);
    }
    let (seconds, own_clock_hz) = time_a_node(tools)?;
    readings.push(Reading { device, clock_hz: clock_hz.or(own_clock_hz), seconds });
    Ok(seconds)
}

/// The time that each node adds to a graph of empty kernels, which is close to what a profiler gives for one of
/// them, and the clock meanwhile.
fn time_a_node(tools: &Tools) -> Result<(f64, Option<f64>)> {
    let side = &tools.side;
    let (graph, launched) = Graph::capture(side, || (0..NODES).try_for_each(|_| tools.launch_empty(side)))?;
    launched?;
    let graph = graph?;
    let events = (0..=REPLAYS).map(|_| Event::new(&side.context)).collect::<Result<Vec<_>>>()?;
    tools.start_clock(side, 0)?;
    // The replays queue behind the first, which uploads the graph.
    for event in &events {
        graph.launch(side)?;
        event.record(side)?;
    }
    tools.stop_clock(side)?;
    side.wait()?;
    let mut shortest = f64::INFINITY;
    for pair in events.windows(2) {
        shortest = shortest.min(pair[1].seconds_since(&pair[0])?);
    }
    Ok((shortest / NODES as f64, tools.take_clock_hz()))
}
