use std::fs;

use hpcsite_provision::Result;
use hpcsite_provision::overlay::{Applied, Extras, Published};
use site::Site;

use crate::{Head, SITE, refused};

const OVERLAYS: &str = r#"
[overlays.base]
files."/etc/motd" = { text = "{{node}} of {{site}} is at {{address}}, {{{{x}}\n" }
files."/etc/key" = { from = "/proc/version", secret = true }
mounts = ["head:/home /home nfs defaults 0 0"]
reload = "tell everyone"

[overlays.big]
types = ["big"]
files."/etc/big" = { text = "big" }
"#;

fn gather(overlays: &str) -> Result<Published> {
    let extras = Extras {
        site_file: String::new(),
        slurm: Vec::new(),
    };
    Published::gather(&Site::parse(&format!("{SITE}{overlays}")).unwrap(), &extras)
}

impl Head {
    /// Gives `n1` these overlays, and returns the reloads. On it, root is whoever runs the test.
    fn overlay(&self, overlays: &str) -> Vec<String> {
        let (uid, gid) = (nix::unistd::getuid(), nix::unistd::getgid());
        self.put("etc/passwd", format!("root:x:{uid}:{gid}::/:/bin/sh\n"));
        self.import("node\nn1\n").unwrap();
        let (inventory, mut reloads) = (self.inventory(), Vec::new());
        let (id, machine) = inventory.of_site(&self.site).next().unwrap();
        let bundle = gather(overlays).unwrap();
        let bundle = bundle.bundle_for(&self.site, id, machine, None);
        let mut applied = Applied::load(&self.root()).unwrap();
        let mut reload = |command: &str| {
            reloads.push(command.to_owned());
            Ok(())
        };
        applied.apply(&self.root(), bundle, &mut reload).unwrap();
        assert_eq!(applied.trouble, None);
        reloads
    }
}

#[test]
fn an_overlay_is_applied_once_mended_and_taken_back() {
    let (head, fstab) = (Head::new(), "proc /proc proc\nlocal /home ext4\n");
    head.put("etc/motd", "the image's\n");
    head.put("etc/fstab", fstab);
    assert_eq!(head.overlay(OVERLAYS), ["mount -a", "tell everyone"]);
    assert_eq!(
        head.read("etc/motd"),
        "n1 of test is at 127.77.1.1, {{x}}\n"
    );
    assert_eq!(
        head.read("etc/fstab"),
        "proc /proc proc\nhead:/home /home nfs defaults 0 0\n"
    );
    assert!(!head.root().join("etc/big").exists());
    assert!(head.overlay(OVERLAYS).is_empty());

    let drifted = || Applied::load(&head.root()).unwrap().drifted(&head.root());
    fs::remove_file(head.root().join("etc/key")).unwrap();
    assert_eq!(drifted(), ["/etc/key"]);
    assert_eq!(head.overlay(OVERLAYS), ["tell everyone"]);
    assert!(drifted().is_empty());

    head.overlay("");
    assert_eq!(head.read("etc/motd"), "the image's\n");
    assert_eq!(head.read("etc/fstab"), fstab);
    assert!(!head.root().join("etc/key").exists());
}

#[test]
fn a_diff_says_who_is_touched_and_shows_no_secret() {
    let edited = OVERLAYS
        .replace("/proc/version", "/proc/filesystems")
        .replace("text = \"big\"", "text = \"bigger\"");
    let [before, after] = [OVERLAYS, &edited].map(|text| gather(text).unwrap());
    let changes = before.changes(&after, &Head::new().site);
    let touched = changes.iter().map(|one| (&*one.path, one.types.len()));
    assert!(touched.eq([("/etc/key", 2), ("/etc/big", 1)]));
    assert_eq!(changes[0].diff, "its secret or its reload changes\n");
    assert!(changes[1].diff.contains("\n+bigger"));
}

#[test]
fn a_mistyped_placeholder_is_refused() {
    let mistyped = OVERLAYS.replace("{{address}}", "{{adress}}");
    refused(gather(&mistyped), &["/etc/motd", "did you mean address?"]);
}
