//! The frames of the sealed lines, and a standby's journal.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use centre::Home;
use centre::pair::{self, Replica};
use node::link::{self, Key, Seal};

use crate::{NOW, saved, show};

static KEY: LazyLock<Key> = LazyLock::new(|| {
    let (_folder, file) = saved("key", &[b'7'; 64]);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    Key::read(&file).unwrap()
});

fn seal() -> Seal {
    let [up, _] = Seal::pair(&KEY, &[1; 16], &[2; 16]);
    up
}

/// The input is what each of the three readers hears, and then a message that is sealed for them.
pub fn sealed(input: &[u8]) {
    let (mut stream, mut down) = (input, seal());
    while show(link::read_answer(&mut stream, &mut down)).is_some() {}
    let (mut stream, mut inward, mut is_proven) = (input, seal(), false);
    while show(pair::receive::<pair::Down>(
        &mut stream,
        &mut inward,
        &mut is_proven,
    ))
    .is_some()
    {}
    let (mut unread, mut up) = (input.to_vec(), seal());
    while let Some(Some(mut body)) = show(link::take_frame(&mut unread, input.len() > 512)) {
        show(link::read_claim(&body));
        show(up.open::<link::Up>(&mut body));
    }

    let frame = seal().close(&input).unwrap();
    let heard: Vec<u8> = pair::receive(&mut &frame[..], &mut seal(), &mut true).unwrap();
    assert_eq!(heard, input);
    let (first, rest) = frame.split_at(usize::from(*input.first().unwrap_or(&0)) % frame.len());
    let mut unread = first.to_vec();
    assert_eq!(link::take_frame(&mut unread, true).unwrap(), None);
    unread.extend(rest);
    let mut body = link::take_frame(&mut unread, true).unwrap().unwrap();
    assert_eq!(seal().open::<Vec<u8>>(&mut body).unwrap(), input);
}

pub fn streams() -> Vec<Vec<u8>> {
    vec![
        seal().close(&link::Down::Taken(NOW)).unwrap(),
        seal().close(&link::Up::Proof).unwrap(),
        seal().close(&pair::Down::Removed("a".into())).unwrap(),
        b"\x1a\0\0\0hpcsite\x010123456789abcdefn1".to_vec(),
        b"\x02\0\0\x80no".to_vec(),
    ]
}

/// The input is a journal. It is also where to spoil another and how, and then that one's lines: an
/// offset and what is written there, or a length to commit. The store must be that of some commit.
pub fn journal(input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path()).unwrap();
    fs::write(home.standby_journal(), input).unwrap();
    Replica::has_commits(&home);
    fs::remove_file(home.standby_journal()).unwrap();

    let Some((&[low, high, flipped], lines)) = input.split_first_chunk() else {
        return;
    };
    let mut replica = Replica::open(&home).unwrap();
    let (mut store, mut committed) = (Vec::new(), vec![Vec::new()]);
    let mut is_written = false;
    for line in lines.split(|&byte| byte == b'\n').take(16) {
        match *line {
            [] => {}
            [length] => {
                replica.commit(length.into(), || Ok(())).unwrap();
                if std::mem::take(&mut is_written) {
                    store.resize(length.into(), 0);
                }
                assert_eq!(fs::read(home.store()).unwrap_or_default(), store);
                committed.push(store.clone());
            }
            [offset, ref bytes @ ..] => {
                replica.write(offset.into(), bytes).unwrap();
                is_written = true;
                let place = usize::from(offset)..usize::from(offset) + bytes.len();
                store.resize(store.len().max(place.end), 0);
                store[place].copy_from_slice(bytes);
            }
        }
    }
    drop(replica);
    let mut journal = fs::read(home.standby_journal()).unwrap();
    let place = usize::from(u16::from_le_bytes([low, high]));
    match journal.get_mut(place) {
        Some(byte) if flipped != 0 => *byte ^= flipped,
        _ => journal.truncate(place),
    }
    fs::write(home.standby_journal(), journal).unwrap();
    fs::write(home.store(), "").unwrap();
    Replica::open(&home).unwrap();
    assert!(committed.contains(&fs::read(home.store()).unwrap()));
}
