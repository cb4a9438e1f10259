//! The site that `hpcsite demo` starts.

use crate::Site;

impl Site {
    pub const DEMO_NAME: &str = "tara-demo";

    /// Whether its people, projects and history are simulated, and must be labelled so.
    pub fn is_demo(&self) -> bool {
        self.name.as_str() == Site::DEMO_NAME
    }
}
