//! The nodes' agents. Their samples go into the monitor without passing the state's thread, and are
//! saved from there a little at a time.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use node::link::{Down, Key, Up};
use node::monitor::Unsaved;
use node::monitor::hub::{Hub, Question};
use protocol::{Refusal, RefusalKind, ReportBench, ReportCheckup};
use site::{Site, Time};
use store::Store;

use super::{Door, Error, at, log, spawn};
use crate::Home;

/// Every node of a large machine may send its checks at the same moment.
const MOST_QUESTIONS: usize = 16_384;
const TEND_EVERY: Duration = Duration::from_secs(2);
/// Of histories, and of tracks, in one commit.
const SAVED_AT_ONCE: usize = 200;

/// Where the site wants agents to be heard, if it does.
pub fn address(site: &Site) -> Option<String> {
    Some(site.monitoring.as_ref()?.listen.clone())
}

pub fn start(
    door: &Door,
    site: &Arc<Site>,
    home: &Home,
    address: Option<String>,
) -> Result<(), Error> {
    let Some(address) = address else {
        return Ok(());
    };
    let listener = TcpListener::bind(&address).map_err(|cause| Error::Listen {
        address,
        cause,
        table: "monitoring",
    })?;
    let secret = Key::read_or_make(&home.node_secret()).map_err(at(home.node_secret()))?;
    door.monitor().set_site(site);
    door.read(|store| store.each_history(|node, packed| door.monitor().restore(&node, packed)))
        .map_err(Error::Refused)?;

    let (questions, asked) = mpsc::sync_channel(MOST_QUESTIONS);
    let [for_hub, for_answers, for_saving] = [(); 3].map(|()| door.clone());
    spawn(move || {
        let hub = Hub {
            secret,
            monitor: &for_hub.monitor,
            questions,
        };
        if let Err(error) = hub.serve(&listener) {
            log(format_args!("cannot hear the agents any more: {error}"));
        }
    })?;
    spawn(move || answer(&for_answers, &asked))?;
    spawn(move || tend(&for_saving))
}

/// The node in each operation is the one whose key the question came under.
fn answer(door: &Door, asked: &Receiver<Question>) {
    for Question {
        node,
        message,
        asker,
    } in asked
    {
        let owner = door.owner();
        let answer = match message {
            Up::Checkup(checkup) => door
                .call(owner, ReportCheckup { node, checkup })
                .map(Down::Ruling),
            Up::Bench { run, afresh } => door
                .call(owner, ReportBench { node, run, afresh })
                .map(Down::Bench),
            Up::Proof | Up::Samples(_) => Err(Refusal::new(
                RefusalKind::Invalid,
                "that is no question",
                "",
            )),
        };
        let _ = asker.answer(&answer.unwrap_or_else(Down::Refused));
    }
}

/// Follows the site file, and saves what is due.
fn tend(door: &Door) {
    while let Ok(site) = door.look(|centre, _| centre.site().clone()) {
        door.monitor().set_site(&site);
        let unsaved = door.monitor().unsaved(Time::now(), Some(SAVED_AT_ONCE));
        let count = unsaved.histories.len().max(unsaved.pieces.len());
        // A disk that is full has been logged already, and loses only these samples.
        if count > 0 {
            let _ = door
                .change(move |centre, now| Ok(save(centre.store(), centre.site(), unsaved, now)?));
        }
        std::thread::sleep(if count < SAVED_AT_ONCE {
            TEND_EVERY
        } else {
            TEND_EVERY / 10
        });
    }
}

pub fn save(store: &Store, site: &Site, unsaved: Unsaved, now: Time) -> store::Result<()> {
    for (node, packed) in &unsaved.histories {
        store.put_history(node, packed)?;
    }
    for piece in &unsaved.pieces {
        store.put_track_piece(piece.job, piece.uid, piece.piece, piece.last, &piece.packed)?;
    }
    let mut settings = site.monitoring.iter();
    settings.try_for_each(|settings| store.forget_tracks_before(now - settings.keep))
}
