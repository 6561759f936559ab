//! Each thread's open regions, as they were at some point of the log.

use std::sync::Arc;

use base::lock;
use rustc_hash::FxHashMap;

use super::visit::{Link, Visit};
use crate::live::launches::{Ending, OpenCall, TaskId, ThreadId};

const UNTRACED: &str = "another profiler had CUPTI meanwhile";

/// A call gets its visit, and a poll its link, at their first launch.
struct Frame {
    call: OpenCall,
    visit: Option<Arc<Visit>>,
    link: Option<Arc<Link>>,
}

/// What a call's close has brought about.
pub(super) enum Closed {
    /// All of its work has been seen.
    Complete(Box<Visit>),
    WithoutLaunches(OpenCall),
}

#[derive(Default)]
pub(super) struct Stacks {
    threads: Vec<Vec<Frame>>,
    suspended: FxHashMap<TaskId, Frame>,
    is_untraced: bool,
}

impl Stacks {
    pub fn open(&mut self, thread: ThreadId, call: OpenCall, resumes: Option<TaskId>) {
        let visit = resumes.and_then(|task| self.suspended.remove(&task)?.visit);
        self.threads.resize_with(self.threads.len().max(thread as usize + 1), Vec::new);
        self.threads[thread as usize].push(Frame { call, visit, link: None });
        self.mark_untraced();
    }

    pub fn set_tracing(&mut self, on: bool) {
        self.is_untraced = !on;
        self.mark_untraced();
    }

    /// Calls that are open while nothing is traced may have work that is not seen.
    fn mark_untraced(&mut self) {
        for (thread, frames) in (0..).zip(&mut self.threads).take_while(|_| self.is_untraced) {
            for (depth, Frame { call, visit, .. }) in frames.iter_mut().enumerate() {
                lock(&visit.get_or_insert_with(|| Visit::new(*call, Some((thread, depth)))).seen).loss = Some(UNTRACED);
            }
        }
    }

    pub fn close(&mut self, thread: ThreadId, index: u32, ending: Ending, closed: &mut dyn FnMut(Closed)) {
        let mut frame = self.threads[thread as usize].remove(index as usize);
        if let Some(link) = frame.link.take() {
            link.release(&mut |visit| closed(Closed::Complete(Box::new(visit))));
        }
        match ending {
            Ending::Counted => count(frame, closed),
            Ending::Uncounted => {}
            Ending::Suspended(task) => drop(self.suspended.insert(task, frame)),
        }
    }

    pub fn end(&mut self, task: TaskId, closed: &mut dyn FnMut(Closed)) {
        if let Some(frame) = self.suspended.remove(&task) {
            count(frame, closed);
        }
    }

    pub fn innermost(&mut self, thread: ThreadId) -> Option<Arc<Link>> {
        let (frames, mut outer) = (self.threads.get_mut(thread as usize)?, None);
        let linked = frames.iter().rposition(|frame| frame.link.is_some()).unwrap_or(0);
        for (depth, Frame { call, visit, link }) in frames.iter_mut().enumerate().skip(linked) {
            let visit = visit.get_or_insert_with(|| Visit::new(*call, Some((thread, depth))));
            outer = Some(link.get_or_insert_with(|| Arc::new(Link { visit: visit.clone(), outer })).clone());
        }
        outer
    }

    /// The threads that have open regions.
    pub fn busy_threads(&self) -> impl Iterator<Item = ThreadId> {
        (0..).zip(&self.threads).filter(|(_, frames)| !frames.is_empty()).map(|(thread, _)| thread)
    }
}

fn count(frame: Frame, closed: &mut dyn FnMut(Closed)) {
    let Some(visit) = frame.visit else { return closed(Closed::WithoutLaunches(frame.call)) };
    lock(&visit.seen).is_closed = true;
    if let Some(visit) = Arc::into_inner(visit) {
        closed(Closed::Complete(Box::new(visit)));
    }
}
