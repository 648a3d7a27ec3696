//! Failures that the script never awaited. Unreported, a failed write would pass for a success.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use rquickjs::Runtime;

use crate::logs::Logs;
use crate::thrown::describe;

const MAX_KEPT: usize = 100;

/// Each rejected promise that has no handler yet, by a hash of its identity, with its reason.
pub(crate) struct Rejections(Rc<RefCell<Vec<(u64, String)>>>);

impl Rejections {
    pub(crate) fn track(runtime: &Runtime) -> Rejections {
        let unhandled = Rc::new(RefCell::new(Vec::new()));
        let rejections = Rejections(unhandled.clone());
        let hasher = RandomState::new();
        runtime.set_host_promise_rejection_tracker(Some(Box::new(move |_, promise, reason, is_handled| {
            let identity = hasher.hash_one(&promise);
            if is_handled {
                let mut unhandled = unhandled.borrow_mut();
                // The latest, since an earlier promise may have had the same address.
                if let Some(position) = unhandled.iter().rposition(|(other, _)| *other == identity) {
                    unhandled.remove(position);
                }
            } else if unhandled.borrow().len() < MAX_KEPT {
                // Before borrowing, since describing can run the script and come back here.
                let reason = describe(&reason);
                unhandled.borrow_mut().push((identity, reason));
            }
        })));
        rejections
    }

    pub(crate) fn report(&self, logs: &mut Logs) {
        for (_, reason) in self.0.borrow().iter() {
            logs.push(&format!("Failed and never awaited: {reason}"));
        }
    }
}
