//! Turns what streams are given into a graph, and knows which calls spoil that.

use std::ffi::c_int;

use crate::driver::{Driver, Graph, Role, thread_id};
use crate::model::work::{Node, Work};
use crate::status::{
    Error, ILLEGAL_STATE, Result, STREAM_CAPTURE_IMPLICIT, STREAM_CAPTURE_INVALIDATED, STREAM_CAPTURE_ISOLATION,
    STREAM_CAPTURE_UNJOINED, STREAM_CAPTURE_UNMATCHED, STREAM_CAPTURE_UNSUPPORTED,
};
use crate::table::Handle;

const GLOBAL: c_int = 0;
const RELAXED: c_int = 2;

pub struct Capture {
    origin: Handle,
    context: Handle,
    thread: Handle,
    mode: c_int,
    nodes: Vec<Node>,
    pub is_spoilt: bool,
}

/// How far a stream or an event is in a capture.
#[derive(Clone)]
pub struct Position {
    pub capture: Handle,
    /// The nodes that the next one follows.
    after: Vec<usize>,
}

impl Driver {
    pub fn begin_capture(&mut self, stream: Handle, mode: c_int) -> Result {
        let (origin, context) = self.resolve(stream)?;
        let stream = self.streams.get(origin)?;
        if stream.role == Role::Legacy {
            return Err(STREAM_CAPTURE_UNSUPPORTED);
        }
        if stream.capture.is_some() {
            return Err(ILLEGAL_STATE);
        }
        let capture = Capture { origin, context, thread: thread_id(), mode, nodes: Vec::new(), is_spoilt: false };
        stream.capture = Some(Position { capture: self.captures.add(capture), after: Vec::new() });
        Ok(())
    }

    pub fn end_capture(&mut self, stream: Handle) -> Result<Graph> {
        let (stream, _) = self.resolve(stream)?;
        let end = self.streams.get(stream)?.capture.clone().ok_or(ILLEGAL_STATE)?;
        if self.captures.get(end.capture)?.origin != stream {
            return Err(STREAM_CAPTURE_UNMATCHED);
        }
        for (_, stream) in self.streams.iter() {
            stream.capture.take_if(|position| position.capture == end.capture);
        }
        let Capture { nodes, is_spoilt, .. } = self.captures.remove(end.capture)?;
        let mut is_followed = vec![false; nodes.len()];
        nodes.iter().flat_map(|node| &node.after).chain(&end.after).for_each(|&index| is_followed[index] = true);
        match (is_spoilt, is_followed.contains(&false)) {
            (true, _) => Err(STREAM_CAPTURE_INVALIDATED),
            (_, true) => Err(STREAM_CAPTURE_UNJOINED),
            _ => Ok(Graph(nodes.into())),
        }
    }

    pub fn add_node(&mut self, stream: Handle, work: Work) -> Result {
        let position = self.streams.get(stream)?.capture.as_mut().ok_or(ILLEGAL_STATE)?;
        let capture = self.captures.get(position.capture)?;
        if capture.is_spoilt {
            return Err(STREAM_CAPTURE_INVALIDATED);
        }
        let after = std::mem::replace(&mut position.after, vec![capture.nodes.len()]);
        capture.nodes.push(Node { work, after });
        Ok(())
    }

    /// Makes `stream` wait for an event that was recorded in a capture, which draws the stream into that capture.
    pub fn join_capture(&mut self, stream: Handle, event: Position) -> Result {
        if !self.captures.iter().any(|(capture, _)| capture == event.capture) {
            return Err(STREAM_CAPTURE_ISOLATION);
        }
        match &mut self.streams.get(stream)?.capture {
            Some(position) if position.capture == event.capture => position.after.extend(event.after),
            Some(_) => return self.refuse_in_capture(stream, STREAM_CAPTURE_ISOLATION),
            none => *none = Some(event),
        }
        Ok(())
    }

    /// If `stream` is being captured, spoils the capture and fails with `error`.
    pub fn refuse_in_capture(&mut self, stream: Handle, error: Error) -> Result {
        let Some(position) = &self.streams.get(stream)?.capture else { return Ok(()) };
        self.captures.get(position.capture)?.is_spoilt = true;
        Err(error)
    }

    /// The legacy stream cannot be used while a stream that it would wait for is being captured.
    pub fn check_implicit_capture(&mut self, stream: Handle) -> Result {
        self.partners(stream)?.into_iter().try_for_each(|other| self.refuse_in_capture(other, STREAM_CAPTURE_IMPLICIT))
    }

    /// For a call that involves every stream of a context.
    pub fn check_no_capture(&mut self, context: Handle) -> Result {
        self.spoil(|capture| capture.context == context)
    }

    /// For a call that a graph would not replay, such as a query or an allocation. The modes decide if it is allowed.
    pub fn check_capture_modes(&mut self) -> Result {
        let (thread, mode) = (thread_id(), self.thread().capture_mode);
        self.spoil(|capture| match capture.thread == thread {
            true => mode != RELAXED && capture.mode != RELAXED,
            false => mode == GLOBAL && capture.mode == GLOBAL,
        })
    }

    fn spoil(&mut self, is_hit: impl Fn(&Capture) -> bool) -> Result {
        let mut result = Ok(());
        for (_, capture) in self.captures.iter().filter(|(_, capture)| is_hit(capture)) {
            (capture.is_spoilt, result) = (true, Err(STREAM_CAPTURE_UNSUPPORTED));
        }
        result
    }
}
