//! Decides when each command runs.
//!
//! No thread plays the device. Each driver call first runs, in order of their starts, the commands that would have
//! started by now. A start follows from the model alone, so times behind a gate do not depend on how busy the host is.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

use super::clock;
use super::memory::Memory;
pub use super::span::{Span, Ticket};
use super::work::{Engine, Work};
use crate::status::{Error, INVALID_CONTEXT, Result};
use crate::table::Handle;

/// From a stream's being ready to its kernel's start.
const LAUNCH_NS: u64 = 1000;
/// With more entries than this queued behind it, a launch that follows an event waits while some are fetched.
const ENTRIES_HELD: usize = 16;
const FETCH_NS: u64 = 700;
/// After an event, the device reads a bulky launch's arguments while the clock is running.
const BULKY_NS: u64 = 250;
/// For a stream to move to another engine. A real one takes anything up to twice this.
const HANDOVER_NS: u64 = 4000;
const QUEUE_LENGTH: usize = 1024;

struct Command {
    work: Work,
    queued_ns: u64,
    after: Vec<Ticket>,
    follows_stamp: bool,
    ticket: Ticket,
}

/// A stream's commands. It outlives its stream until they have run.
#[derive(Default)]
struct Queue {
    context: Handle,
    device: usize,
    commands: VecDeque<Command>,
    last: Ticket,
    ready_ns: u64,
    engine: Engine,
    is_closed: bool,
}

/// A device's multiprocessors. One context's kernels overlap, and contexts take turns.
#[derive(Default, Clone, Copy)]
struct Occupancy {
    context: Handle,
    busy_until_ns: u64,
    /// The end of the latest kernel that needs them all.
    full_until_ns: u64,
}

/// A wait for a word of memory to reach a value.
struct Gate {
    context: Handle,
    address: u64,
    value: u32,
    opened: Ticket,
}

#[derive(Default)]
pub struct Timeline {
    pub memory: Memory,
    now_ns: u64,
    queues: BTreeMap<Handle, Queue>,
    devices: BTreeMap<usize, Occupancy>,
    shut_gates: Vec<Gate>,
    faults: BTreeMap<Handle, Error>,
}

impl Timeline {
    /// Catches up with the host's clock.
    pub fn advance(&mut self) {
        self.now_ns = clock::now_ns();
        self.look_at_gates();
        while let Some((start_ns, stream)) = self.next().filter(|&(start_ns, _)| start_ns <= self.now_ns) {
            self.start(stream, start_ns);
        }
        self.queues.retain(|_, queue| !queue.is_closed || !queue.commands.is_empty() || queue.ready_ns > self.now_ns);
    }

    fn look_at_gates(&mut self) {
        self.shut_gates.retain(|gate| {
            match self.memory.word(gate.address) {
                Ok(word) if word.wrapping_sub(gate.value).cast_signed() < 0 => return true,
                Ok(_) => {}
                Err(fault) => drop(self.faults.entry(gate.context).or_insert(fault)),
            }
            gate.opened.get_or_init(|| Span { start_ns: self.now_ns, end_ns: self.now_ns });
            false
        });
    }

    /// The earliest start that is known, and its stream.
    pub fn next(&self) -> Option<(u64, Handle)> {
        self.queues.iter().filter_map(|(&stream, queue)| Some((self.start_ns(queue)?, stream))).min()
    }

    fn start_ns(&self, queue: &Queue) -> Option<u64> {
        let Command { work, queued_ns, after, follows_stamp, .. } = queue.commands.front()?;
        let mut ready_ns = queue.ready_ns.max(*queued_ns);
        for ticket in after {
            ready_ns = ready_ns.max(ticket.get()?.end_ns);
        }
        if work.engine().is_some_and(|engine| engine != queue.engine) {
            ready_ns += HANDOVER_NS;
        }
        if !work.is_launch() {
            return Some(ready_ns);
        }
        let device = self.devices.get(&queue.device).copied().unwrap_or_default();
        let runs_alone = work.needs_whole_device() || device.context != queue.context;
        let room_ns = if runs_alone { device.busy_until_ns } else { device.full_until_ns };
        if *follows_stamp {
            let behind = queue.commands.iter().skip(1).take_while(|command| command.queued_ns <= ready_ns);
            let entries: usize = behind
                .map(|command| command.work.entries())
                .filter(|&entries| entries > 0)
                .take(ENTRIES_HELD + 1)
                .sum();
            ready_ns += FETCH_NS * u64::from(entries > ENTRIES_HELD) + BULKY_NS * u64::from(work.entries() > 1);
        }
        Some(room_ns.max(ready_ns + LAUNCH_NS))
    }

    fn start(&mut self, stream: Handle, start_ns: u64) {
        let queue = self.queues.get_mut(&stream).expect("`next` found it");
        let Command { work, ticket, .. } = queue.commands.pop_front().expect("`next` found it");
        let ran = match self.faults.get(&queue.context) {
            Some(&fault) => Err(fault),
            None => work.run(start_ns, &mut self.memory),
        };
        self.faults.extend(ran.err().map(|fault| (queue.context, fault)));
        let end_ns = start_ns + ran.unwrap_or(0);
        ticket.get_or_init(|| Span { start_ns, end_ns });
        queue.ready_ns = end_ns;
        queue.engine = work.engine().unwrap_or(queue.engine);
        if work.is_launch() {
            let device = self.devices.entry(queue.device).or_default();
            (device.context, device.busy_until_ns) = (queue.context, device.busy_until_ns.max(end_ns));
            if work.needs_whole_device() {
                device.full_until_ns = end_ns;
            }
        }
    }

    pub fn open(&mut self, stream: Handle, context: Handle, device: usize) {
        let last = Arc::new(OnceLock::from(Span { start_ns: 0, end_ns: 0 }));
        self.queues.insert(stream, Queue { context, device, last, ..Queue::default() });
    }

    pub fn close(&mut self, stream: Handle) {
        self.queues.entry(stream).and_modify(|queue| queue.is_closed = true);
    }

    /// Drops a destroyed context's work and memory.
    pub fn abandon(&mut self, context: Handle) {
        self.faults.insert(context, INVALID_CONTEXT);
        self.queues.values_mut().filter(|queue| queue.context == context).for_each(|queue| queue.is_closed = true);
        self.memory.free_all(context);
    }

    pub fn push(&mut self, stream: Handle, work: Work, after: Vec<Ticket>) -> Ticket {
        let queue = self.queues.get_mut(&stream).expect("a live stream has a queue");
        let follows_stamp = queue.commands.back().is_some_and(|command| matches!(command.work, Work::Stamp));
        queue.last = Ticket::default();
        let ticket = queue.last.clone();
        queue.commands.push_back(Command { work, queued_ns: self.now_ns, after, follows_stamp, ticket });
        queue.last.clone()
    }

    /// A ticket that ends when the word at `address` is first seen to have reached `value`.
    pub fn gate(&mut self, context: Handle, address: u64, value: u32) -> Ticket {
        let opened = Ticket::default();
        self.shut_gates.push(Gate { context, address, value, opened: opened.clone() });
        self.look_at_gates();
        opened
    }

    pub fn has_shut_gate(&self) -> bool {
        !self.shut_gates.is_empty()
    }

    /// What the host must wait for, if the stream's queue is full.
    pub fn backlog(&self, stream: Handle) -> Option<Ticket> {
        let commands = &self.queues.get(&stream)?.commands;
        commands.len().checked_sub(QUEUE_LENGTH + 1).map(|index| commands[index].ticket.clone())
    }

    pub fn last(&self, stream: Handle) -> Ticket {
        self.queues[&stream].last.clone()
    }

    /// The last command of each of a context's streams.
    pub fn last_of_all(&self, context: Handle) -> Vec<Ticket> {
        self.queues.values().filter(|queue| queue.context == context).map(|queue| queue.last.clone()).collect()
    }

    pub fn has_ended(&self, ticket: &Ticket) -> bool {
        ticket.get().is_some_and(|span| span.end_ns <= self.now_ns)
    }

    /// A fault stays with its context for good.
    pub fn health(&self, context: Handle) -> Result {
        self.faults.get(&context).map_or(Ok(()), |&fault| Err(fault))
    }
}
