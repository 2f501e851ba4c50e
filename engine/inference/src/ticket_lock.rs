//! Sharing a device among threads, first come, first served.
//!
//! A mutex lets a thread that has just had it take it again, so a long text could keep a probe
//! waiting for all of its batches. Here the probe waits for one.

use std::sync::{Condvar, Mutex};

use afsmc_engine_base::lock;

#[derive(Default)]
pub(crate) struct TicketLock {
    tickets: Mutex<Tickets>,
    moved_on: Condvar,
}

#[derive(Default)]
struct Tickets {
    issued: u64,
    served: u64,
}

/// The device is its holder's until this is dropped.
pub(crate) struct TicketGuard<'a>(&'a TicketLock);

impl TicketLock {
    pub(crate) fn lock(&self) -> TicketGuard<'_> {
        let mut tickets = lock(&self.tickets);
        let own = tickets.issued;
        tickets.issued += 1;
        drop(self.moved_on.wait_while(tickets, |tickets| tickets.served != own));
        TicketGuard(self)
    }
}

impl Drop for TicketGuard<'_> {
    fn drop(&mut self) {
        lock(&self.0.tickets).served += 1;
        self.0.moved_on.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn a_thread_that_asks_again_goes_behind_those_that_wait() {
        let (queue, order) = (TicketLock::default(), Mutex::new(Vec::new()));
        let note = |name| {
            let _guard = queue.lock();
            order.lock().unwrap().push(name);
        };
        thread::scope(|scope| {
            let first = queue.lock();
            for name in 2..=4 {
                scope.spawn(move || note(name));
                while lock(&queue.tickets).issued < name {
                    thread::yield_now();
                }
            }
            drop(first);
            note(5);
        });
        assert_eq!(*order.lock().unwrap(), [2, 3, 4, 5]);
    }
}
