use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::FileExt;

use hpcsite_provision::Result;
use hpcsite_provision::image::{self, Outcome, Revision};
use hpcsite_provision::intent::Approved;
use tar::EntryType::{self, Link, Regular, Symlink};

use crate::{Head, refused};

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Each member is its kind, its name, and its content or target. Names are written as they are.
fn archive(members: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(kind, name, text) in members {
        let (mut header, is_file) = (tar::Header::new_gnu(), kind == Regular);
        let (content, target) = if is_file { (text, "") } else { ("", text) };
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

impl Head {
    fn import_bytes(&self, bytes: &[u8]) -> Result<Outcome> {
        let path = self.folder.path().join("archive");
        fs::write(&path, bytes).unwrap();
        self.import_image(&path)
    }

    /// The files that a node would unpack.
    fn files(&self, revision: &Revision) -> BTreeMap<String, Vec<u8>> {
        let mut packed = Vec::new();
        revision.export(&self.depot, &mut packed).unwrap();
        let mut archive = tar::Archive::new(flate2::read::MultiGzDecoder::new(&packed[..]));
        let members = archive.entries().unwrap().map(|member| member.unwrap());
        let files = members.filter(|member| member.header().entry_type() == Regular);
        let read = files.map(|mut file| {
            let mut content = Vec::new();
            file.read_to_end(&mut content).unwrap();
            (file.path().unwrap().display().to_string(), content)
        });
        read.collect()
    }

    fn revisions(&self) -> Vec<u32> {
        let all = Revision::all(&self.depot).unwrap();
        all.iter().map(|revision| revision.id.number).collect()
    }
}

#[test]
fn a_change_of_one_file_stores_little_more() {
    let head = Head::new();
    for number in 0..2000 {
        head.put(&format!("usr/share/{number}"), noise(number, 3000));
    }
    let long = format!("opt/{}/large", "deep".repeat(40));
    head.put(&long, noise(0, 16 << 20));
    let first = head.revise();
    assert_eq!(head.revise().added_bytes, None, "nothing has changed");
    head.put("usr/share/1000", "changed");
    let second = head.revise();
    assert!(second.added_bytes.unwrap() * 100 < first.added_bytes.unwrap());
    let [before, after] = [&first, &second].map(|made| head.files(&made.revision));
    assert_eq!(before["usr/share/1000"], noise(1000, 3000));
    assert_eq!(after["usr/share/1000"], b"changed");
    assert_eq!(after[&long], noise(0, 16 << 20));
}

#[test]
fn a_kernel_update_is_one_revision_and_its_diff_names_it() {
    let head = Head::new();
    let status = |version| format!("Package: linux\nVersion: {version}\n\nPackage: a\nVersion: 1");
    head.put("var/lib/dpkg/status", status(9));
    let first = head.revise().revision;
    head.put("var/lib/dpkg/status", status(10));
    head.put("boot/vmlinuz-6.1.0-10", "a newer kernel");
    head.put("lib/modules/6.1.0-10/modules.dep", "");
    let second = head.revise().revision;
    assert_eq!(second.id.to_string(), "compute:2");
    assert_eq!(second.kernel.as_ref().unwrap().release, "6.1.0-10");
    let diff = image::diff(&head.depot, [&first, &second]).unwrap();
    let packages = serde_json::to_string(&diff.packages).unwrap();
    assert_eq!(packages, r#"[{"name":"linux","from":"9","to":"10"}]"#);
    let files = diff.files.iter().map(|file| (file.change, &*file.path));
    assert!(files.eq([
        ("added", "/boot/vmlinuz-6.1.0-10"),
        ("added", "/lib/modules/6.1.0-10"),
        ("added", "/lib/modules/6.1.0-10/modules.dep"),
        ("changed", "/var/lib/dpkg/status"),
    ]));
}

#[test]
fn an_archive_cannot_write_outside_its_image() {
    let head = Head::new();
    let outside = head.root().display().to_string();
    for (members, why) in [
        (&[(Regular, "a/../../b", "x")][..], "outside the image"),
        (&[(Link, "a", "/etc/passwd")], "outside the image"),
        (&[(Symlink, "a", "a"), (Regular, "a/b", "x")], "a loop"),
        (&[(Regular, "a", ""), (Regular, "a/b", "")], "not a folder"),
    ] {
        refused(head.import_bytes(&archive(members)), &[why]);
    }
    let through_links = archive(&[
        (Symlink, "out", &outside),
        (Regular, "out/sbin/init", "replaced"),
        (Symlink, "up", "../../.."),
        (Regular, "up/top", "x"),
    ]);
    let files = head.files(&head.import_bytes(&through_links).unwrap().revision);
    assert_eq!(files["top"], b"x");
    assert_eq!(head.read("sbin/init"), "an init");
}

#[test]
fn an_archive_that_is_cut_short_makes_no_revision() {
    let head = Head::new();
    let whole = archive(&[(Regular, "a", &"x".repeat(700)), (Regular, "b", "y")]);
    for length in (0..=whole.len() - 1024).step_by(128) {
        refused(head.import_bytes(&whole[..length]), &["no revision"]);
    }
    assert!(head.revisions().is_empty());
}

#[test]
fn secrets_are_left_out() {
    let head = Head::new();
    head.put("etc/munge/munge.key", "secret");
    head.put("etc/ssh/ssh_host_rsa_key", "secret");
    let made = head.revise();
    assert!(made.notes[0].contains("/etc/munge/munge.key"));
    let files = head.files(&made.revision);
    assert!(files.values().all(|content| content != b"secret"));
}

#[test]
fn only_a_revision_that_passes_its_check_is_used() {
    let head = Head::new();
    let approve = |revision| Approved::check(&head.depot, &head.site, revision, &[]).map(|_| ());
    let sound = head.revise().revision;
    approve(&sound).unwrap();
    head.put("lib/modules/6.1.0-9/modules.dep", "kernel/lost.ko:\n");
    fs::remove_file(head.root().join("usr/local/bin/hpcsite")).unwrap();
    let lacking = head.revise().revision;
    refused(approve(&lacking), &["kernel/lost.ko", "no agent"]);

    let pack = head.folder.path().join("home/provision/packs/1.pack");
    let pack = fs::File::options().write(true).open(pack).unwrap();
    pack.write_all_at(b"rot", 2).unwrap();
    refused(approve(&sound), &["does not match its digest"]);
}

#[test]
fn a_clean_up_spares_what_is_in_use_and_gives_no_number_twice() {
    let head = Head::new();
    for edition in 1..=12 {
        head.put("edition", noise(edition, 100_000));
        let revision = head.revise().revision;
        if [2, 5].contains(&edition) {
            let approved = Approved::check(&head.depot, &head.site, &revision, &[]).unwrap();
            approved.put_to_use(&head.depot, &head.site).unwrap();
        }
    }
    let everything = Revision::all(&head.depot).unwrap().into_iter();
    let doomed = Vec::from_iter(everything.map(|revision| revision.id));
    assert!(image::clean(&head.depot, 1, &doomed).unwrap() >= 900_000);
    assert_eq!(head.revisions(), [2, 5, 12]);
    for revision in Revision::all(&head.depot).unwrap() {
        let edition = noise(revision.id.number.into(), 100_000);
        assert_eq!(head.files(&revision)["edition"], edition);
    }
    head.put("edition", noise(1, 100_000));
    let again = head.revise().revision;
    assert_eq!(again.id.number, 13);
    assert_eq!(head.files(&again)["edition"], noise(1, 100_000));
}
