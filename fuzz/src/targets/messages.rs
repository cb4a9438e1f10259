//! What clients, nodes, the standby and supervisors send, and what the centre makes of it.

use std::cell::Cell;
use std::io::Write;
use std::os::unix::net::UnixStream;

use centre::{Answer, Centre, Host};
use engine::messages as supervised;
use node::link::Up;
use node::monitor::{Monitor, Track};
use protocol::{EditSurvey, ImportProjects, Person, Raw, Reply, Request, SurveyEdit, wire};
use serde::de::DeserializeOwned;
use site::{Seconds, Site};
use store::Store;

use crate::{NOW, SITE, SITE_FILE, show};

thread_local! {
    /// Kept between inputs, since making one takes longer than most of them.
    static STORE: Cell<Option<Store>> = const { Cell::new(None) };
}

pub fn person(name: &str, uid: u32) -> Person {
    Person {
        name: name.parse().unwrap(),
        uid,
        gid: uid,
    }
}

pub fn import(file: &[u8]) -> Request {
    let (file, apply) = (Raw(file.to_vec()), true);
    ImportProjects { file, apply }.into()
}

/// Puts each request to a centre with one project, as root and as its lead, and then undoes all.
fn serve(requests: impl IntoIterator<Item = Request>) {
    let root = person("root", 0);
    let host = Host {
        owner: root.clone(),
        boot: engine::BootId("boot".to_owned()),
        started: NOW,
    };
    let kept = STORE.take();
    let is_new = kept.is_none();
    let store = kept.unwrap_or_else(|| Store::in_memory().unwrap());
    let site = Site::parse(SITE_FILE).unwrap();
    let (mut centre, _) = Centre::open(store, site, SITE_FILE, host, NOW).unwrap();
    if is_new {
        let roster = import(b"project,lead,members,su\np,a,root,1000000\n");
        centre.change(&root, roster, NOW).unwrap();
        centre.commit().unwrap();
    }
    let mut now = NOW;
    for request in requests {
        for caller in [&person("a", 1000), &root] {
            now = now + Seconds::MINUTE;
            if !centre::is_read(&request) {
                show(centre.change(caller, request.clone(), now));
                centre.schedule(now).unwrap();
            } else if let Some(Answer::Deferred(read)) = show(centre.read(caller, &request, now)) {
                show(read(centre.store()));
            }
        }
    }
    let store = centre.into_store();
    store.roll_back().unwrap();
    STORE.set(Some(store));
}

pub fn sheet(input: &[u8]) {
    let edit = SurveyEdit::Import {
        file: Raw(input.to_vec()),
        asked: None,
        held: None,
    };
    let name = "s".to_owned();
    serve([import(input), EditSurvey { name, edit }.into()]);
}

pub fn requests(mut input: &[u8]) {
    let next = || {
        let (request, rest) = postcard::take_from_bytes(input).ok()?;
        input = rest;
        Some(request)
    };
    let requests = Vec::from_iter(std::iter::from_fn(next).take(6));
    if !requests.is_empty() {
        serve(requests);
    }
}

/// One encoding of each variant of `T` that small numbers and short names can make up.
fn variants<T: DeserializeOwned>() -> Vec<Vec<u8>> {
    const PIECES: [&[u8]; 7] = [b"\0", b"\0", b"\0", b"\0", b"\x01", b"\x01p", b"\x01a"];
    let mut dice = fastrand::Rng::with_seed(1);
    let mut attempt = |variant: u8| {
        let pieces = (0..dice.usize(..40)).map(|_| PIECES[dice.usize(..PIECES.len())]);
        let bytes = [vec![variant], Vec::from_iter(pieces).concat(), vec![0; 100]].concat();
        let (_, rest) = postcard::take_from_bytes::<T>(&bytes).ok()?;
        Some(bytes[..bytes.len() - rest.len()].to_vec())
    };
    Vec::from_iter((0..128).filter_map(|variant| (0..300).find_map(|_| attempt(variant))))
}

pub fn job(name: &str) -> Request {
    let mut job = protocol::Submission {
        name: name.to_owned(),
        script: "#!/bin/sh\n".into(),
        ..Default::default()
    };
    job.details.work_dir = "/w".into();
    job.details.ask.tasks = Some(8);
    job.into()
}

/// Each by itself, and after a job that it may concern.
pub fn operations() -> Vec<Vec<u8>> {
    let job = postcard::to_stdvec(&job("j")).unwrap();
    let both = |alone: Vec<u8>| [[&job[..], &alone].concat(), alone];
    variants::<Request>().into_iter().flat_map(both).collect()
}

pub fn frame(input: &[u8]) {
    show(wire::receive::<Request>(input, 1 << 16));
    show(postcard::from_bytes::<Reply>(input));
    show(postcard::from_bytes::<wire::Signed>(input));
    if let Some(request) = show(postcard::from_bytes::<Request>(input)) {
        let mut sent = Vec::new();
        wire::send(&mut sent, &request).unwrap();
        wire::receive::<Request>(&sent[..], wire::MAX_REQUEST).unwrap();
        show(serde_json::to_string(&request));
    }
}

pub fn frames() -> Vec<Vec<u8>> {
    let once = protocol::Once {
        key: String::new(),
        fingerprint: protocol::Digest([0; 32]),
        request: protocol::GetStatus.into(),
    };
    let once = postcard::to_stdvec(&Request::from(once)).unwrap();
    [variants::<Request>(), variants::<Reply>(), vec![once]].concat()
}

/// The messages of the lines to nodes and to the standby, as they are once their seal is opened.
pub fn links(input: &[u8]) {
    show(postcard::from_bytes::<centre::pair::Greeting>(input));
    show(postcard::from_bytes::<centre::pair::Holdings>(input));
    show(postcard::from_bytes::<centre::pair::Down>(input));
    show(postcard::from_bytes::<node::link::Down>(input));
    let (mut monitor, node) = (Monitor::default(), &SITE.nodes[0].name);
    monitor.set_site(&SITE);
    monitor.restore(node, input);
    Track::unpack(input).map(|track| track.clone().join(track).means().count());
    if let Some(Up::Samples(samples)) = show(postcard::from_bytes(input)) {
        monitor.take(node, samples, NOW);
        for piece in monitor.unsaved(NOW, None).pieces {
            Track::unpack(&piece.packed).unwrap();
        }
    }
}

pub fn link_messages() -> Vec<Vec<u8>> {
    let sample = node::agent::Sample {
        at: NOW,
        span_ms: 1000,
        cpu: Some([1, 2]),
        gpus: vec![Default::default()],
        jobs: vec![Default::default()],
        ..Default::default()
    };
    let mut track = Track::new(Seconds::MINUTE);
    track.add(&SITE.nodes[0].name, &sample, &sample.jobs[0]);
    let whole = vec![
        postcard::to_extend(&track, vec![1]).unwrap(),
        postcard::to_stdvec(&Up::Samples(vec![sample])).unwrap(),
    ];
    let downs = [
        variants::<node::link::Down>(),
        variants::<centre::pair::Down>(),
    ];
    [whole, variants::<Up>(), downs.concat()].concat()
}

/// A supervisor's journal and messages, and the lines of PMI.
pub fn supervisor(input: &[u8]) {
    for line in input.split(|&byte| byte == b'\n') {
        show(supervised::decode::<supervised::Entry>(line));
        show(supervised::decode::<supervised::Order>(line));
        show(supervised::decode::<supervised::Report>(line));
        show(supervised::decode::<supervised::Call>(line));
        show(supervised::decode::<supervised::Answer>(line));
    }
    let mut server = engine::step::pmi::Server::new(1, 0, 1);
    let mut rank = UnixStream::from(server.connect().unwrap());
    for piece in input.chunks(4096) {
        if rank.write_all(piece).is_err() || server.serve(&[true]).is_err() {
            break;
        }
    }
}
