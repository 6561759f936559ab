//! A thread that opens the gate when the work blocks the host behind it.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use base::{Result, error, lock};

#[derive(Default)]
struct State {
    alarm: Option<(Instant, Box<dyn FnOnce() + Send>)>,
    fired: bool,
    ended: bool,
}

pub(super) struct Watchdog {
    shared: Arc<(Mutex<State>, Condvar)>,
    thread: Option<JoinHandle<()>>,
}

impl Watchdog {
    pub fn new() -> Result<Self> {
        let shared = Arc::new((Mutex::default(), Condvar::new()));
        let watched = shared.clone();
        let builder = std::thread::Builder::new().name("gpu-timing watchdog".into());
        let thread = builder.spawn(move || watch(&watched.0, &watched.1));
        Ok(Self { shared, thread: Some(thread.map_err(|error| error!("no thread for the watchdog: {error}"))?) })
    }

    /// Runs `action` after `delay`, unless disarmed first.
    pub fn arm(&self, delay: Duration, action: impl FnOnce() + Send + 'static) {
        *lock(&self.shared.0) = State { alarm: Some((Instant::now() + delay, Box::new(action))), ..State::default() };
        self.shared.1.notify_one();
    }

    pub fn disarm(&self) {
        lock(&self.shared.0).alarm = None;
    }

    /// Whether the latest alarm went off.
    pub fn fired(&self) -> bool {
        lock(&self.shared.0).fired
    }
}

fn watch(state: &Mutex<State>, changed: &Condvar) {
    let mut state = lock(state);
    while !state.ended {
        let now = Instant::now();
        if let Some((_, action)) = state.alarm.take_if(|(due, _)| *due <= now) {
            state.fired = true;
            action();
        }
        state = match state.alarm.as_ref().map(|(due, _)| *due - now) {
            Some(left) => changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0,
            None => changed.wait(state).unwrap_or_else(PoisonError::into_inner),
        };
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        lock(&self.shared.0).ended = true;
        self.shared.1.notify_one();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{RecvError, channel};

    use super::*;

    #[test]
    fn releases_a_blocked_thread_each_time_it_is_armed() {
        let watchdog = Watchdog::new().unwrap();
        for _ in 0..3 {
            let (open, gate) = channel();
            watchdog.arm(Duration::from_millis(1), move || open.send(()).unwrap());
            assert_eq!(gate.recv_timeout(Duration::from_secs(60)), Ok(()));
            assert!(watchdog.fired());
        }
    }

    #[test]
    fn a_disarmed_alarm_never_goes_off() {
        let watchdog = Watchdog::new().unwrap();
        let (open, gate) = channel();
        watchdog.arm(Duration::from_secs(3600), move || open.send(()).unwrap());
        watchdog.disarm();
        assert_eq!(gate.recv(), Err(RecvError));
        assert!(!watchdog.fired());
    }
}
