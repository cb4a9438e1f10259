use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, symlink};

use hpcsite_storage::Walk;
use hpcsite_storage::archive::{Archive, pack};
use rustix::fs::OFlags;
use site::Bytes;

use crate::{deep_file, listing, odd_name, write};

#[test]
fn all_comes_back_and_damage_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let [source, packed, back, part] =
        ["source", "packed", "back", "part"].map(|name| folder.path().join(name));
    (0..6).for_each(|nth| write(source.join(format!("runs/{nth}/data")), vec![nth; 3000]));
    write(source.join(odd_name()), "");
    fs::hard_link(source.join("runs/0/data"), source.join("twin")).unwrap();
    symlink("../../elsewhere", source.join("link")).unwrap();
    let plain = listing(&source);
    fs::create_dir(source.join(".hpcsite")).unwrap();
    deep_file(&source.join(".hpcsite"), OFlags::WRONLY | OFlags::CREATE)
        .unwrap()
        .write_all(b"deep")
        .unwrap();

    let made = pack(&source, &packed, Bytes(8000), &Walk::default()).unwrap();
    assert!(made.volumes >= 3 && made.amount.files == 8);
    assert!(pack(&source, &packed, Bytes::GIB, &Walk::default()).is_err());
    assert!(
        pack(
            &source,
            &source.join("runs/in"),
            Bytes::GIB,
            &Walk::default()
        )
        .is_err()
    );
    let archive = Archive::open(&packed).unwrap();
    assert_eq!(archive.verify().unwrap(), made.volumes as usize);
    let done = archive.recall(&[], &back).unwrap();
    assert_eq!((done.left.failed, listing(&back)), (0, plain));
    assert_eq!(
        (
            fs::read(back.join("runs/5/data")).unwrap(),
            back.join("twin").metadata().unwrap().nlink()
        ),
        (vec![5; 3000], 2)
    );
    let mut deep = String::new();
    deep_file(&back.join(".hpcsite"), OFlags::RDONLY)
        .unwrap()
        .read_to_string(&mut deep)
        .unwrap();
    assert_eq!(deep, "deep");

    write(back.join("runs/1/data"), "edited");
    let again = archive.recall(&[], &back).unwrap();
    assert_eq!(
        (again.amount.files, again.already, again.left.failed),
        (0, 8, 1)
    );
    assert_eq!(fs::read(back.join("runs/1/data")).unwrap(), b"edited");
    assert!(archive.recall(&["runs/9".into()], &part).is_err());

    let mut places = Vec::new();
    let note = |_: &[u8], item: &hpcsite_storage::archive::Item| {
        places.extend(item.data.clone());
        Ok(())
    };
    archive.each(&["./runs/3/".into()], note).unwrap();
    let volume = File::options()
        .write(true)
        .open(packed.join(format!("{:05}.tar", places[0].volume)));
    volume
        .unwrap()
        .write_all_at(b"!", places[0].offset + 2999)
        .unwrap();
    assert!(archive.verify().is_err());
    let some = archive
        .recall(&["runs/3".into(), "runs/4".into()], &part)
        .unwrap();
    assert!(some.left.failures[0].contains("damaged"));
    assert_eq!(
        Vec::from_iter(listing(&part).into_keys()),
        [std::path::Path::new("runs/4/data")]
    );
}
