//! The centre's own dnsmasq, which lives only as long as the centre does.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use site::Site;

use super::files;
use crate::inventory::Inventory;
use crate::{Depot, Fault, Result, cannot};

/// It must outlive neither the thread that started it nor a centre that is killed.
pub struct Dnsmasq {
    /// Not in the depot, so that a dnsmasq of the site's own can read it too.
    folder: PathBuf,
    configuration: String,
    child: Option<Child>,
}

impl Dnsmasq {
    pub fn new(depot: &Depot) -> Dnsmasq {
        Dnsmasq {
            folder: depot.beside("dnsmasq"),
            configuration: String::new(),
            child: None,
        }
    }

    /// Why it has ended, if it has.
    pub fn ended(&mut self) -> Option<String> {
        let status = self.child.as_mut()?.try_wait().ok()??;
        self.child = None;
        Some(format!(
            "dnsmasq ended, with {status}; its own line above says why"
        ))
    }

    /// Writes its files, and has it serve them if the site names an interface.
    pub fn serve(&mut self, site: &Site, inventory: &Inventory) -> Result<()> {
        let rendered = files::render(site, inventory, &self.folder)?;
        std::fs::create_dir_all(&self.folder).map_err(cannot("make", &self.folder))?;
        for (name, text) in &rendered {
            let (fresh, path) = (self.folder.join(format!(".{name}")), self.folder.join(name));
            std::fs::write(&fresh, text)
                .and_then(|()| std::fs::rename(&fresh, &path))
                .map_err(cannot("write", &path))?;
        }
        let [(name, configuration), ..] = rendered;
        if let Some(child) = self
            .child
            .as_ref()
            .filter(|_| configuration == self.configuration)
        {
            let _ = kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGHUP);
            return Ok(());
        }
        self.stop();
        self.configuration = configuration;
        if files::settings(site)?.interface.is_some() {
            // As root, it would change its user, at which the kernel forgets to end it with us.
            let mut command = Command::new("setpriv");
            command.args([
                "--pdeathsig=KILL",
                "env",
                "--default-signal",
                "dnsmasq",
                "--keep-in-foreground",
                "--user=root",
                "--group=root",
                "--pid-file",
                "--log-facility=-",
                "--quiet-dhcp",
            ]);
            command
                .arg(format!("--conf-file={}", self.folder.join(name).display()))
                .stdin(Stdio::null());
            let failure = |error| {
                Fault::new(
                    format!("cannot start dnsmasq: {error}"),
                    "install it, and util-linux",
                )
            };
            self.child = Some(command.spawn().map_err(failure)?);
        }
        Ok(())
    }

    fn stop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Drop for Dnsmasq {
    fn drop(&mut self) {
        self.stop();
    }
}
