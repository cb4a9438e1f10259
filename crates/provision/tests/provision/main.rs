//! Provisioning, on files and on loopback. The lab boots a real machine.

mod images;
mod inventory;
mod overlays;
mod redfish;
mod rollout;
mod server;

use std::fs;
use std::path::{Path, PathBuf};

use hpcsite_provision::image::{self, Outcome};
use hpcsite_provision::inventory::{Imported, Inventory};
use hpcsite_provision::{Depot, Result};
use site::Site;
use tempfile::TempDir;

const SITE: &str = include_str!("site.toml");

/// An empty home, with a root file system beside it that passes an image's check.
struct Head {
    folder: TempDir,
    depot: Depot,
    site: Site,
}

impl Head {
    fn new() -> Head {
        let folder = tempfile::tempdir().unwrap();
        let head = Head {
            depot: Depot::in_home(&folder.path().join("home")),
            site: Site::parse(SITE).unwrap(),
            folder,
        };
        head.put("boot/vmlinuz-6.1.0-9", "a kernel");
        head.put("lib/modules/6.1.0-9/modules.dep", "");
        head.put("sbin/init", "an init");
        head.put("usr/local/bin/hpcsite", "an agent");
        head
    }

    fn root(&self) -> PathBuf {
        self.folder.path().join("root")
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root().join(name)).unwrap()
    }

    fn revise(&self) -> Outcome {
        self.import_image(&self.root()).unwrap()
    }

    fn import_image(&self, path: &Path) -> Result<Outcome> {
        image::import(&self.depot, "compute", path, None)
    }

    fn import(&self, text: &str) -> Result<Imported> {
        Inventory::change(&self.depot, Some(&self.site), |inventory| {
            inventory.import(text.as_bytes(), Some(&self.site))
        })
    }

    fn inventory(&self) -> Inventory {
        Inventory::load(&self.depot).unwrap()
    }
}

#[track_caller]
fn refused<T: std::fmt::Debug>(outcome: Result<T>, words: &[&str]) {
    let said = outcome.unwrap_err().to_string();
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
}
