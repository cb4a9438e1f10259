use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};

use hpcsite_node::agent::{JobSample, Sample};
use hpcsite_node::link::{Down, Key, Link, Up};
use hpcsite_node::monitor::hub::Hub;
use hpcsite_node::monitor::{Monitor, Track};
use protocol::{AgentState, Checkup, Gauge, GpuReading, Throttle, Window};
use site::{NodeName, Site, Time};

use crate::storm::assert_has;

/// On the hour.
const START: i64 = 1_800_000_000;

fn monitor() -> Monitor {
    let mut monitor = Monitor::default();
    monitor.set_site(&Arc::new(
        Site::parse(site::example("cs-storm").unwrap()).unwrap(),
    ));
    monitor
}

fn node(number: u32) -> NodeName {
    format!("storm-c{number:02}").parse().unwrap()
}

/// Ten seconds in which job 7 kept two cores busy.
fn sample(at: i64, busy_percent: u64) -> Sample {
    Sample {
        at: Time(at),
        span_ms: 10_000,
        cpu: Some([busy_percent, 100]),
        jobs: vec![JobSample {
            job: 7,
            uid: 1000,
            cpu_ms: 20_000,
            ..JobSample::default()
        }],
        ..Sample::default()
    }
}

#[test]
fn history_is_thinned_and_stays_bounded() {
    let (mut monitor, mut sizes) = (monitor(), Vec::new());
    let mut now = START;
    for day in 0..40 {
        for _ in 0..96 {
            now += 900;
            monitor.take(
                &node(1),
                vec![sample(now - 10, day), sample(now, day + 2)],
                Time(now),
            );
        }
        let mut unsaved = monitor.unsaved(Time(now), None);
        sizes.push((
            unsaved.histories.remove(0).1,
            unsaved.pieces.remove(0).packed.len(),
        ));
    }
    assert!(
        sizes
            .iter()
            .all(|(history, track)| history.len() < 6000 && *track < 7000)
    );
    let mut restarted = self::monitor();
    restarted.restore(&node(1), &sizes.pop().unwrap().0);
    let values = |window| {
        let map = restarted.heat_map(Gauge::Cpu, window, None, Time(now));
        Vec::from_iter(
            map.rows[0]
                .values
                .iter()
                .flatten()
                .map(|value| value.round()),
        )
    };
    assert_eq!(
        (values(Window::Hour), values(Window::Day)),
        (vec![40.0; 4], vec![40.0; 96])
    );
    let month = values(Window::Month);
    assert_eq!((month.len(), month[0], month[119]), (120, 11.0, 40.0));
}

#[test]
fn samples_count_once_in_any_order_of_nodes_and_none_from_the_future() {
    let (mut monitor, now) = (monitor(), Time(START + 30));
    let backlog = || Vec::from_iter((1..=3).map(|count| sample(START + 10 * count, 50)));
    monitor.take(&node(1), backlog(), now);
    monitor.take(
        &node(1),
        vec![sample(START + 9000, 50), sample(i64::MIN, 50)],
        now,
    );
    monitor.take(&node(2), backlog(), now);
    monitor.take(&node(1), backlog(), now);
    let (_, track) = monitor.live_track(7, 1000).unwrap();
    assert_eq!(
        Vec::from_iter(track.means().map(|(.., [cores, ..])| cores)),
        [4.0; 3]
    );
    assert!(monitor.live_track(7, 1001).is_none());

    // A job that has gone quiet is saved, and then forgotten.
    assert!(monitor.unsaved(now, Some(10)).pieces.is_empty());
    let saved = monitor
        .unsaved(Time(START + 100), Some(10))
        .pieces
        .remove(0);
    assert_eq!(
        Track::unpack(&saved.packed).unwrap().span(),
        Some((Time(START), now))
    );
    monitor.unsaved(Time(START + 102), Some(10));
    assert!(monitor.live_track(7, 1000).is_none());
}

#[test]
fn a_silent_node_is_stale_and_its_throttling_is_remembered() {
    let mut monitor = monitor();
    let gpu = GpuReading {
        id: "GPU-\"a\n".into(),
        throttles: Some(vec![Throttle::Heat]),
        ..GpuReading::default()
    };
    monitor.take(
        &node(2),
        vec![Sample {
            gpus: vec![gpu],
            ..sample(START, 50)
        }],
        Time(START),
    );
    let seen = |at| {
        let statuses = monitor.statuses(Time(at));
        (
            statuses[0].agent,
            statuses[1].agent,
            statuses[1].cpu_percent,
            statuses[1].throttled,
        )
    };
    assert_eq!(
        seen(START + 20),
        (
            AgentState::Absent,
            AgentState::Live,
            Some(50.0),
            Some(Time(START))
        )
    );
    assert_eq!(
        seen(START + 60),
        (
            AgentState::Absent,
            AgentState::Stale,
            None,
            Some(Time(START))
        )
    );
    assert_eq!(
        monitor
            .heat_map(Gauge::Cpu, Window::Hour, None, Time(START + 60))
            .rows[0]
            .throttled,
        [58]
    );
    let live = monitor.metrics(Time(START));
    assert_has(
        &live,
        "hpcsite_gpu_throttled{node=\"storm-c02\",gpu=\"GPU-\\\"a\\n\",reason=\"heat\"} 1\n",
    );
    assert_has(
        &live,
        "hpcsite_job_busy_cores{node=\"storm-c02\",jobid=\"7\",uid=\"1000\"} 2\n",
    );
    let stale = monitor.metrics(Time(START + 60));
    assert!(
        stale.contains("hpcsite_node_up{node=\"storm-c02\"} 0\n") && !stale.contains("busy"),
        "{stale}"
    );
}

#[test]
fn a_key_speaks_only_for_its_own_node() {
    let folder = tempfile::tempdir().unwrap();
    let secret = Key::read_or_make(&folder.path().join("secret")).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let monitor = &*Box::leak(Box::new(Mutex::new(monitor())));
    let (questions, asked) = mpsc::sync_channel(1);
    let hub = Hub {
        secret: secret.clone(),
        monitor,
        questions,
    };
    std::thread::spawn(move || hub.serve(&listener));

    let refusal = |name: &NodeName, key: &Key| {
        let error = Link::connect(&address, name, key).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::PermissionDenied, "{error}");
        error.to_string()
    };
    assert_eq!(
        refusal(&node(2), &secret.of_node(&node(1))),
        "the key is not this node's"
    );
    assert_has(
        &refusal(&node(13), &secret.of_node(&node(13))),
        "has no node storm-c13",
    );
    let mut browser = TcpStream::connect(&address).unwrap();
    browser.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    let mut said = Vec::new();
    browser.read_to_end(&mut said).unwrap();
    assert_has(&String::from_utf8_lossy(&said), "not an agent's message");

    let mut link = Link::connect(&address, &node(1), &secret.of_node(&node(1))).unwrap();
    let now = Time::now();
    // Larger than one read of the hub's.
    let backlog = (0..5000).rev().map(|age| sample(now.0 - age, 50));
    assert!(matches!(
        link.ask(&Up::Samples(backlog.collect())),
        Ok(Down::Taken(_))
    ));
    let statuses = monitor.lock().unwrap().statuses(now);
    assert_eq!(
        [statuses[0].cpu_percent, statuses[1].cpu_percent],
        [Some(50.0), None]
    );
    link.send(&Up::Checkup(Checkup {
        at: now,
        checks: Vec::new(),
    }))
    .unwrap();
    let question = asked.recv().unwrap();
    assert_eq!(question.node, node(1));
    question.asker.answer(&Down::Taken(Time(5))).unwrap();
    assert!(matches!(link.answer(), Ok(Down::Taken(Time(5)))));
}
