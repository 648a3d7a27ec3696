//! A sandbox that follows the client's roots.

use std::path::PathBuf;
use trunkline_mcp::rarely;

use trunkline_mcp::Caller;

use super::Instance;

#[derive(Default)]
pub(super) struct Roots {
    pub folders: Vec<PathBuf>,
    pub is_current: bool,
}

impl Instance {
    /// Asks for the roots if they may have changed. A sandbox cannot be widened, so the server then starts anew.
    pub async fn follow_roots(&self, caller: &Caller) {
        let follows = self.upstream.entry.sandbox.as_ref().is_some_and(|sandbox| sandbox.roots);
        if !follows || self.state.lock().roots.is_current || !caller.capabilities().has(&["roots"]) {
            return;
        }
        let roots = rarely(caller.roots()).await;
        let folders =
            roots.iter().flatten().filter_map(|root| url::Url::parse(&root.uri).ok()?.to_file_path().ok()).collect();
        // A modern client has no way to say that its roots have changed, so it is asked on every call.
        self.state.lock().roots = Roots { folders, is_current: roots.is_ok() && !caller.revision().is_modern() };
        let folders = self.state.lock().roots.folders.clone();
        if matches!(self.health(), super::Health::Starting) {
            rarely(self.started_or_failed()).await;
        }
        let outgrown = self.state.lock().running.take_if(|running| running.roots != folders);
        if let Some(running) = outgrown {
            rarely(running.close()).await;
        }
    }

    pub fn roots_changed(&self) {
        self.state.lock().roots.is_current = false;
    }
}
