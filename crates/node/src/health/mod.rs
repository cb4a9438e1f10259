//! Whether a node is what the site file says it is.
//!
//! Every check has a thread of its own. One that is not back in time is left behind as unknown.

mod counters;
mod devices;
mod host;
mod leftovers;
mod links;
pub mod ruling;

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use protocol::{Check, CheckState, Checkup, GpuReading};
use site::{EngineKind, Health, NodeType, Role, Site, Time, text};

use self::counters::Counters;
pub use self::host::mounts;
pub(crate) use self::links::interfaces;
use crate::gpu::{Sensors, Unread};
use crate::processes::{Scope, Table};
use crate::topology::Topology;
use crate::{Root, program};

/// A reason has to fit into `sinfo -R`, and a ticket's subject.
const LONGEST_DETAIL: usize = 300;

/// A node, and what is expected of it.
pub struct Patient {
    pub name: String,
    pub root: Root,
    pub health: Health,
    /// `None` if nothing describes its hardware, as for a stand-in.
    pub kind: Option<NodeType>,
    /// Which jobs are its own, if it runs any.
    pub jobs: Option<Scope>,
    /// Where its error counters are remembered from one check to the next.
    pub memory: Option<PathBuf>,
    /// Count errors from now on, as after a repair.
    pub forgive: bool,
    /// In place of NVIDIA's own library.
    pub nvml: Option<String>,
}

impl Patient {
    /// A host that no site file describes.
    pub fn unlisted(root: Root) -> Patient {
        Patient {
            name: String::new(),
            root,
            health: Health::default(),
            kind: None,
            jobs: None,
            memory: None,
            forgive: false,
            nvml: None,
        }
    }

    pub fn of(root: Root, site: &Site, kind: &NodeType, jobs: Scope) -> Patient {
        let (mut health, computes) = (site.health.clone(), kind.role == Role::Compute);
        health.mounts.extend(kind.fittings.mounts.iter().cloned());
        health.daemons.extend(kind.fittings.daemons.iter().cloned());
        if site.engine == EngineKind::Slurm {
            health.daemons.push("munged".to_owned());
            health.daemons.extend(computes.then(|| "slurmd".to_owned()));
        }
        Patient {
            health,
            kind: (!site.stand_ins || !root.is_host()).then(|| kind.clone()),
            jobs: computes.then_some(jobs),
            ..Patient::unlisted(root)
        }
    }
}

/// What the checks of one round share. Each part is read by the first that needs it.
struct Exam {
    patient: Patient,
    limit: Duration,
    counters: Counters,
    topology: OnceLock<Option<Topology>>,
    processes: OnceLock<Table>,
    gpus: OnceLock<Vec<(GpuReading, Result<(), Unread>)>>,
}

impl Exam {
    fn root(&self) -> &Root {
        &self.patient.root
    }

    fn topology(&self) -> Option<&Topology> {
        let read = || Topology::from_sysfs(self.root());
        self.topology.get_or_init(read).as_ref()
    }

    fn processes(&self) -> &Table {
        self.processes.get_or_init(|| Table::read(self.root()))
    }

    fn gpus(&self) -> &[(GpuReading, Result<(), Unread>)] {
        self.gpus.get_or_init(|| {
            let nvml = self.patient.nvml.as_deref().map(crate::gpu::Nvml::open);
            let mut sensors = match nvml {
                Some(Ok(nvml)) => Sensors::with(self.root(), nvml),
                _ => Sensors::new(self.root()),
            };
            let gpus = self.topology().into_iter().flat_map(|found| &found.gpus);
            gpus.map(|gpu| sensors.read(gpu)).collect()
        })
    }
}

enum Finding {
    Pass(String),
    Fail(String),
    Unknown(String),
    Hung,
    /// The node has nothing of the kind, and should have nothing.
    Needless,
}

impl Finding {
    /// Fails with `faults` if there are any.
    fn of(faults: Vec<String>, otherwise: impl Into<String>) -> Finding {
        match faults.is_empty() {
            true => Finding::Pass(otherwise.into()),
            false => Finding::Fail(faults.join(", ")),
        }
    }

    fn unknown(cause: impl Into<String>) -> Finding {
        Finding::Unknown(cause.into())
    }
}

/// A check's name, what it is about if others share that name, and the check.
type Test = (
    String,
    Option<PathBuf>,
    Box<dyn FnOnce(&Exam) -> Finding + Send>,
);

fn tests(patient: &Patient) -> Vec<Test> {
    let plain = |name: &str, test: fn(&Exam) -> Finding| -> Test {
        (name.to_owned(), None, Box::new(test))
    };
    let mut tests = vec![
        plain("cores", host::cores),
        plain("memory", host::memory),
        plain("ecc", devices::ecc),
    ];
    for path in host::wanted_mounts(patient) {
        let about = Some(path.clone());
        tests.push((
            "mounts".into(),
            about,
            Box::new(move |exam| host::mount(exam, &path)),
        ));
    }
    for (path, least) in host::wanted_space(patient) {
        let about = Some(path.clone());
        let test = move |exam: &Exam| host::space(exam, &path, least);
        tests.push(("space".into(), about, Box::new(test)));
    }
    tests.extend([
        plain("clock", host::clock),
        plain("daemons", host::daemons),
        plain("kernel", host::kernel),
        plain("leftovers", leftovers::check),
        plain("links", links::rate),
        plain("link-errors", links::errors),
        plain("pcie", devices::pcie),
        plain("gpus", devices::gpus),
        plain("xid", devices::xid),
        plain("throttling", devices::throttling),
    ]);
    for (name, path) in patient.health.scripts.iter().cloned() {
        tests.push((
            name,
            Some(path.clone()),
            Box::new(move |exam| script(exam, &path)),
        ));
    }
    tests.retain(|(name, ..)| !patient.health.skip.contains(name));
    tests
}

/// Runs every check at once, and returns within the time limit of one.
pub fn examine(patient: Patient) -> Checkup {
    // Those that start a process stop it themselves at the limit, which takes a moment.
    const GRACE: Duration = Duration::from_millis(250);
    let (tests, timeout) = (tests(&patient), patient.health.timeout);
    let exam = Arc::new(Exam {
        limit: timeout.into(),
        counters: Counters::recall(&patient, Time::now()),
        topology: OnceLock::new(),
        processes: OnceLock::new(),
        gpus: OnceLock::new(),
        patient,
    });
    let deadline = Instant::now() + exam.limit + GRACE;
    let start = |(name, about, test): Test| {
        let (exam, (tell, told)) = (exam.clone(), mpsc::channel());
        let _ = std::thread::Builder::new().spawn(move || tell.send(test(&exam)));
        (name, about, told)
    };
    let started: Vec<_> = tests.into_iter().map(start).collect();
    let mut checks = Vec::new();
    for (name, about, told) in started {
        let finding = match told.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(finding) => finding,
            Err(mpsc::RecvTimeoutError::Timeout) => Finding::Hung,
            Err(mpsc::RecvTimeoutError::Disconnected) => Finding::unknown("it could not be run"),
        };
        let hung = matches!(finding, Finding::Hung);
        let (state, detail) = match finding {
            Finding::Pass(detail) => (CheckState::Passed, detail),
            Finding::Fail(detail) => (CheckState::Failed, detail),
            Finding::Unknown(detail) => (CheckState::Unknown, detail),
            Finding::Hung => {
                let what = about.unwrap_or_else(|| "it".into());
                let detail = format!("{} did not answer in {timeout}", what.display());
                (CheckState::Unknown, detail)
            }
            Finding::Needless => continue,
        };
        checks.push(Check {
            name,
            state,
            detail: clipped(&detail, LONGEST_DETAIL),
            hung,
        });
    }
    exam.counters.remember();
    Checkup {
        at: Time::now(),
        checks,
    }
}

/// On one line, and fit for a terminal.
fn clipped(text: &str, most: usize) -> String {
    let text = text::printable(text);
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into_owned(),
    }
}

/// A site's own check passes with 0, is unknown with 3, as for Nagios, and otherwise fails.
fn script(exam: &Exam, path: &std::path::Path) -> Finding {
    let mut command = Command::new(path);
    command.env("HPCSITE_NODE", &exam.patient.name);
    let (status, said) = match program::run(command, exam.limit) {
        Ok(ran) => ran,
        Err(error) if error.kind() == std::io::ErrorKind::TimedOut => return Finding::Hung,
        Err(error) => return Finding::Unknown(format!("{} cannot run: {error}", path.display())),
    };
    let last = said.lines().map(str::trim).rfind(|line| !line.is_empty());
    let said = last.map_or_else(
        || format!("{} ended with {status}", path.display()),
        str::to_owned,
    );
    match status.code() {
        Some(0) => Finding::Pass(last.unwrap_or("passed").to_owned()),
        // The shell's two are for a command that it could not run.
        Some(3 | 126 | 127) | None => Finding::Unknown(said),
        Some(_) => Finding::Fail(said),
    }
}
