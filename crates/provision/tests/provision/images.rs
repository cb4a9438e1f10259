use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::process::Command;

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

/// `cap_net_raw=ep`
const NET_RAW: [u8; 20] = [
    1, 0, 0, 2, 0, 0x20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
];

#[test]
fn capabilities_last_from_an_import_to_a_node_and_other_attributes_are_named() {
    let head = Head::new();
    let ping = format!("usr/{}/ping", "deep".repeat(40));
    let with = |attributes: &[(&str, &[u8])]| {
        let (mut builder, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_mode(0o755);
        header.set_size(1);
        (builder.append_pax_extensions(attributes.iter().copied())).unwrap();
        builder.append_data(&mut header, &ping, &b"x"[..]).unwrap();
        head.import_bytes(&builder.into_inner().unwrap()).unwrap()
    };
    let plain = with(&[("SCHILY.xattr.security.capability", &[b'\n'; 20])]);
    assert!(plain.notes[0].ends_with(&format!("left out: some of /{ping}")));
    let made = with(&[
        ("SCHILY.xattr.security.capability", &NET_RAW),
        ("SCHILY.xattr.security.selinux", b"ping_exec_t"),
    ]);
    assert!(made.notes[0].contains("security.selinux") && !made.notes[0].contains("capab"));
    let diff = image::diff(&head.depot, [&plain.revision, &made.revision]).unwrap();
    assert_eq!(diff.files[0].path, format!("/{ping}"));
    assert_eq!(diff.files[0].change, "permissions");

    let mut exported = Vec::new();
    made.revision.export(&head.depot, &mut exported).unwrap();
    assert_eq!(head.import_bytes(&exported).unwrap().added_bytes, None);

    // As a node unpacks it, where there is a BusyBox.
    let node = tempfile::tempdir().unwrap();
    let unpack = |command: &mut Command| {
        let archive = head.folder.path().join("archive");
        (command.arg("-xzf").arg(archive).current_dir(&node)).status()
    };
    let unpacked =
        unpack(Command::new("busybox").arg("tar")).or_else(|_| unpack(&mut Command::new("tar")));
    assert!(unpacked.unwrap().success());
    assert_eq!(fs::read(node.path().join(&ping)).unwrap(), b"x");
    // Only root may set them.
    if let [fault] = &image::restore_capabilities(node.path())[..] {
        assert!(fault.contains("ping lacks its capabilities: Operation not"));
        return;
    }
    let (path, mut value) = (node.path().join(&ping), [0; 20]);
    rustix::fs::getxattr(path, "security.capability", &mut value[..]).unwrap();
    assert_eq!(value, NET_RAW);
    let again = head.import_image(node.path()).unwrap().revision;
    let diff = image::diff(&head.depot, [&made.revision, &again]).unwrap();
    assert_eq!(diff.files, []);
}

#[test]
fn a_driver_that_busybox_cannot_unpack_comes_unpacked() {
    let head = Head::new();
    let (module, name) = ("an ELF file ".repeat(50), "kernel/drivers/net/phy/a.ko.zst");
    let level = ruzstd::encoding::CompressionLevel::Fastest;
    let packed = ruzstd::encoding::compress_to_vec(module.as_bytes(), level);
    head.put(&format!("lib/modules/6.1.0-9/{name}"), packed);
    head.put("lib/modules/6.1.0-9/modules.dep", format!("{name}:\n"));
    let drivers = head.revise().revision.kernel.unwrap().drivers;
    let (packs, mut cpio) = (drivers.open(&head.depot).unwrap(), String::new());
    let mut unpacker = flate2::read::MultiGzDecoder::new(drivers.reader(&packs));
    unpacker.read_to_string(&mut cpio).unwrap();
    assert!(cpio.contains(&module));
}

#[test]
fn an_image_may_not_enforce_selinux_on_files_without_labels() {
    let mut head = Head::new();
    let faults = |head: &Head| head.revise().revision.check(&head.depot, &head.site, &[]);
    head.put("etc/selinux/config", "#SELINUX=enforcing\nSELINUX=disabled");
    assert_eq!(faults(&head), [""; 0]);
    head.put("etc/selinux/config", "SELINUX=enforcing\n");
    assert!(faults(&head)[0].contains("add selinux=0"));
    let boot = head.site.provisioning.boot.as_mut().unwrap();
    boot.kernel_arguments = "quiet selinux=0".to_owned();
    assert_eq!(faults(&head), [""; 0]);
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
