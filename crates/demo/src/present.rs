//! What there is to see on arrival: a queue, and things that want an administrator's attention.

use centre::Fault;
use protocol::{EditProject, NodeChange, ProjectEdit, ProposalKind, Propose, SetNodes};
use sched::{Condition, Dependency};
use site::{Bytes, Su};

use crate::Result;
use crate::cast::{Project, Story, name};
use crate::driver::Driver;
use crate::workload::STREAMS;

/// A project and a member of it by their positions, a partition, cores and hours. The caller is
/// member `n` of project `n`, for the first three. The last few jobs find no room, and wait.
const QUEUE: [(usize, usize, &str, u32, u64); 24] = [
    (0, 0, "compute", 160, 48),
    (1, 1, "memory", 48, 12),
    (2, 2, "gpu", 40, 24),
    (0, 1, "compute", 80, 24),
    (3, 0, "compute", 320, 24),
    (4, 1, "compute", 240, 12),
    (5, 0, "compute", 400, 36),
    (7, 1, "compute", 160, 72),
    (8, 0, "compute", 120, 48),
    (10, 1, "compute", 320, 12),
    (12, 0, "compute", 200, 24),
    (14, 1, "compute", 80, 6),
    (15, 0, "compute", 20, 24),
    (16, 1, "compute", 8, 12),
    (9, 0, "memory", 192, 48),
    (17, 1, "memory", 96, 24),
    (19, 0, "memory-preempt", 96, 24),
    (18, 0, "gpu", 40, 12),
    (27, 1, "dgx", 40, 12),
    (11, 0, "dgx-owner", 40, 24),
    (0, 0, "compute", 400, 12),
    (20, 1, "compute", 320, 24),
    (2, 2, "gpu", 40, 6),
    (34, 0, "dgx", 40, 12),
];

pub fn arrange(driver: &mut Driver, projects: &[Project]) -> Result {
    driver.administer(SetNodes {
        nodes: vec![name("tara-c-042")],
        state: NodeChange::Drain {
            reason: "correctable memory errors on DIMM B3".to_owned(),
        },
    })?;
    propose(driver, projects)?;
    close(driver, projects)?;
    crate::tickets::open(driver, projects)?;
    crate::disks::measure(driver, driver.now)?;
    queue(driver, projects)
}

/// A new project, a top-up for the wallet that is low, and a renewal for the one near its end.
fn propose(driver: &mut Driver, projects: &[Project]) -> Result {
    let new = Propose {
        kind: ProposalKind::Project,
        project: name("proj2055"),
        description: "แบบจำลองการแพร่ระบาดของไข้เลือดออก".to_owned(),
        field: "Epidemiology".to_owned(),
        institution: "Hospital G".to_owned(),
        members: vec![name("user302")],
        case: "We will run 2,000 simulations of two hours on 40 cores each.".to_owned(),
        su: Su::whole(9_600_000),
        storage_bytes: Bytes(500 * Bytes::GIB.0),
        ends: None,
    };
    for project in projects {
        let (kind, case) = match project.story {
            Story::Low => (
                ProposalKind::TopUp,
                "We have twice the samples that we planned for.",
            ),
            Story::NearItsEnd => (
                ProposalKind::Renewal,
                "A second season would confirm the first.",
            ),
            Story::Ordinary | Story::Expired | Story::Closed => continue,
        };
        let more = Propose {
            kind,
            project: project.name.clone(),
            description: String::new(),
            field: String::new(),
            institution: String::new(),
            members: Vec::new(),
            case: case.to_owned(),
            su: Su::whole(30_000_000),
            ..new
        };
        driver.call(&project.members[0], more)?;
    }
    driver.call(&name("user301"), new)?;
    Ok(())
}

fn close(driver: &mut Driver, projects: &[Project]) -> Result {
    for project in projects.iter().filter(|own| own.story == Story::Closed) {
        let citation = format!("A placeholder for a paper: {}.", project.description);
        let report = "The planned simulations were completed.".to_owned();
        for edit in [
            ProjectEdit::Publish { citation },
            ProjectEdit::Close { report },
        ] {
            let name = project.name.to_string();
            driver.administer(EditProject { name, edit })?;
        }
    }
    Ok(())
}

fn queue(driver: &mut Driver, projects: &[Project]) -> Result {
    let mut first = None;
    for (number, (project, member, partition, cores, hours)) in (1..).zip(QUEUE) {
        let project = &projects[project];
        let stream = STREAMS.iter().find(|stream| stream.partition == partition);
        let ask = stream
            .expect("each partition has a stream")
            .ask(cores, hours);
        let job = driver.job(
            &format!("{}-{number:03}", project.job_name),
            &project.name,
            ask,
        );
        match driver.call(&project.members[member], job) {
            Ok(submitted) => drop(first.get_or_insert(submitted.id)),
            // After a short history, a wallet may be too small.
            Err(Fault::Refused(_)) => {}
            Err(fault) => return Err(fault.into()),
        }
    }
    let mut analysis = driver.job("analyse", &projects[0].name, STREAMS[0].ask(4, 1));
    analysis
        .dependencies
        .terms
        .extend(first.map(|id| Dependency {
            condition: Condition::AfterOk(id.into()),
            progress: Default::default(),
        }));
    driver.administer(analysis).map(drop)
}
