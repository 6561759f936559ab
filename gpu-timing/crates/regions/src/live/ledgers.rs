//! The ledgers of one session, which threads claim as they open regions.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use base::lock;

use super::ledger::{Ledger, SharedLedger};
use super::session::Session;

/// A ledger is in use for as long as a thread holds a clone of its claim.
pub(super) type Claim = Arc<()>;

#[derive(Default)]
pub(super) struct Ledgers(Mutex<Vec<(Arc<SharedLedger>, Claim)>>);

impl Ledgers {
    /// A ledger, and the claim to it. That of a thread that has ended is used again, pending spans and all.
    pub fn join(&self, session: &Session) -> (Arc<SharedLedger>, Claim) {
        let mut ledgers = lock(&self.0);
        let index = ledgers.iter().position(|(_, claim)| Arc::strong_count(claim) == 1).unwrap_or_else(|| {
            let ledger = Ledger::new(ledgers.len(), session.epoch.load(Ordering::Relaxed));
            ledgers.push((Arc::new(SharedLedger::new(ledger)), Arc::default()));
            ledgers.len() - 1
        });
        ledgers[index].clone()
    }

    pub fn all(&self) -> Vec<Arc<SharedLedger>> {
        lock(&self.0).iter().map(|(ledger, _)| ledger.clone()).collect()
    }

    /// The ledgers go first. A call of the new epoch in a ledger of the old one would lose its count and keep its span.
    pub fn next_epoch(&self, session: &Session) {
        // Held throughout, so that no thread joins and no other reset runs meanwhile.
        let ledgers = lock(&self.0);
        let epoch = session.epoch.load(Ordering::Relaxed) + 1;
        ledgers.iter().for_each(|(ledger, _)| ledger.lock().reset(epoch));
        *lock(&session.epoch_began) = Instant::now();
        session.epoch.store(epoch, Ordering::Release);
    }
}
