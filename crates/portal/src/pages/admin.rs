//! The staff's pages: today, the log, and people in bulk.

use askama::Template;
use protocol::{
    ChangeLine, Departure, GetAttention, GetChanges, GetMachine, GetStatus, ImportPlan,
    ImportProjects, ListQueue, Matter, Me, NodeChange, Paging, QueuePage, RemovePerson, SetNodes,
    Status, Subject,
};
use site::EngineKind;

use super::machine::Map;
use super::shown::{Badge, Clipped, Dated, Row, Sentence, Shown};
use crate::reply::{Outcome, Problem};
use crate::visit::Visit;

/// A preview shows this many projects, and counts the rest.
const MOST_PREVIEWED: usize = 200;

#[derive(Template)]
#[template(path = "today.html")]
struct Today<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    status: Status,
    matters: Vec<Matter>,
    /// Both are missing while Slurm does not answer, which is then one of the matters.
    map: Option<Map<'a>>,
    queue: Option<QueuePage>,
}

#[derive(Template)]
#[template(path = "log.html")]
struct Log<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    changes: Vec<ChangeLine>,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "people.html")]
struct People<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    plan: Option<ImportPlan>,
    departure: Option<Departure>,
}

pub fn tabs(me: &Me) -> std::slice::Iter<'static, (&'static str, &'static str)> {
    const ALL: [(&str, &str); 4] = [
        ("/admin", "Today"),
        ("/admin/nodes", "Nodes"),
        ("/admin/log", "Who changed what"),
        ("/admin/people", "Import and leavers"),
    ];
    ALL[..if me.administrator { 4 } else { 3 }].iter()
}

fn link(matter: &Matter) -> Option<String> {
    match &matter.about {
        Subject::Centre => None,
        Subject::Nodes => Some("/admin/nodes".to_owned()),
        Subject::Job(job) => Some(format!("/jobs/{job}")),
        Subject::Project(project) => Some(format!("/projects/{project}")),
        Subject::Proposal(id) => Some(format!("/proposals/{id}")),
        Subject::Desk => Some("/desk".to_owned()),
        Subject::Ticket(id) => Some(format!("/tickets/{id}")),
        Subject::Storage => Some("/storage".to_owned()),
        Subject::Mail => Some("/desk/mail".to_owned()),
    }
}

pub fn today(v: &Visit) -> Outcome {
    let machine = v.call(GetMachine).ok();
    let today = Today {
        v,
        me: v.me()?,
        status: v.call(GetStatus)?,
        matters: v.call(GetAttention)?,
        map: machine.as_ref().map(Map::of),
        queue: v
            .call(ListQueue {
                paging: Paging::first(10),
                ..ListQueue::default()
            })
            .ok(),
    };
    v.page("Today", &today)
}

pub fn set_nodes(v: &Visit) -> Outcome {
    let (nodes, reason) = (
        slurm::syntax::hosts(v.form.text("nodes"))?,
        v.form.text("reason").to_owned(),
    );
    let (state, done) = match v.form.text("do") {
        "resume" => (NodeChange::Resume, "The nodes take jobs again."),
        _ => (
            NodeChange::Drain { reason },
            "The nodes finish their jobs, and start no others.",
        ),
    };
    v.call(SetNodes { nodes, state })?;
    v.done("/admin", done)
}

pub fn log(v: &Visit) -> Outcome {
    let page = v.call(GetChanges {
        project: v.query.given("project").map(str::to_owned),
        user: v.query.optional("user")?,
        paging: v.paging()?,
    })?;
    v.page(
        "Who changed what",
        &Log {
            v,
            me: v.me()?,
            next: v.onward(page.next),
            changes: page.items,
        },
    )
}

fn show_people(v: &Visit, plan: Option<ImportPlan>, departure: Option<Departure>) -> Outcome {
    v.page(
        "Import and leavers",
        &People {
            v,
            me: v.me()?,
            plan,
            departure,
        },
    )
}

pub fn people(v: &Visit) -> Outcome {
    show_people(v, None, None)
}

impl People<'_> {
    /// What was uploaded or pasted, to be mended or sent again.
    fn rows(&self) -> String {
        let uploaded = self
            .v
            .form
            .file
            .as_deref()
            .and_then(|bytes| site::text::decode(bytes).ok());
        uploaded.unwrap_or_else(|| self.v.form.typed("rows").unwrap_or_default().to_owned())
    }
}

pub fn import(v: &Visit) -> Outcome {
    let file = v
        .form
        .file
        .clone()
        .unwrap_or_else(|| v.form.typed("rows").unwrap_or_default().into());
    if file.trim_ascii().is_empty() {
        return Err(Problem::invalid(
            "there is nothing to import",
            "choose a CSV file, or paste its rows",
        ));
    }
    if v.form.given("apply").is_none() {
        return show_people(
            v,
            Some(v.call(ImportProjects {
                file: file.into(),
                apply: false,
            })?),
            None,
        );
    }
    let plan = v.call_for_form(ImportProjects {
        file: file.into(),
        apply: true,
    })?;
    let changed = plan
        .projects
        .iter()
        .filter(|one| !one.changes.is_empty())
        .count();
    v.done(
        "/projects",
        &format!(
            "The import changed {}.",
            protocol::words::counted(changed as u64, "project")
        ),
    )
}

pub fn leave(v: &Visit) -> Outcome {
    let remove = RemovePerson {
        user: v.form.required("user", "the user name")?,
        dry_run: v.form.given("apply").is_none(),
    };
    show_people(v, None, Some(v.call(remove)?))
}
