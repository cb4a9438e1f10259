//! Lists of jobs: someone's own with their history, and the whole queue.

use askama::Template;
use protocol::{JobRow, ListQueue, ListRuns, Me, Paging, QueuePage, Whose};

use super::shown::{Badge, Clipped, Dated, Row, Sentence, Shown};
use crate::reply::Outcome;
use crate::visit::Visit;

const TABS: [(&str, &str); 2] = [("/jobs", "Jobs and history"), ("/queue", "The whole queue")];

#[derive(Template)]
#[template(path = "jobs.html")]
struct Jobs<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    title: &'a str,
    /// Only on the first page. The error is why the engine cannot say.
    queue: Option<Result<QueuePage, String>>,
    /// The query that selects these jobs in the whole queue.
    selection: String,
    runs: Vec<JobRow>,
    next: Option<String>,
    with_user: bool,
}

#[derive(Template)]
#[template(path = "queue.html")]
struct Queue<'a> {
    v: &'a Visit<'a>,
    queue: QueuePage,
    next: Option<String>,
}

fn whose(v: &Visit) -> Outcome<Whose> {
    Ok(Whose {
        user: v.query.optional("user")?,
        project: v.query.given("project").map(str::to_owned),
    })
}

pub fn own(v: &Visit) -> Outcome {
    if let Some(job) = v.query.given("job") {
        return Ok(v.go_to(&format!("/jobs/{}", slurm::syntax::job(job)?)));
    }
    let (me, mut whose, paging) = (v.me()?, whose(v)?, v.paging()?);
    let title = match (&whose.user, &whose.project) {
        (None, None) => "Your jobs".to_owned(),
        (Some(user), _) => format!("Jobs of {user}"),
        (None, Some(project)) => format!("Jobs of project {project}"),
    };
    if whose.project.is_none() {
        whose.user.get_or_insert_with(|| me.user.clone());
    }
    let runs = v.call(ListRuns {
        whose: whose.clone(),
        paging,
    })?;
    let queue = paging.after.is_none().then(|| {
        v.call(ListQueue {
            whose: whose.clone(),
            paging: Paging::first(20),
        })
    });
    let pairs = [
        ("user", whose.user.as_ref().map(|user| user.as_str())),
        ("project", whose.project.as_deref()),
    ];
    let jobs = Jobs {
        v,
        me,
        title: &title,
        queue: queue.map(|queue| queue.map_err(|problem| problem.refusal.cause)),
        selection: serde_urlencoded::to_string(pairs).unwrap_or_default(),
        next: v.onward(runs.next),
        runs: runs.items,
        with_user: whose.user.is_none(),
    };
    v.page(&title, &jobs)
}

pub fn queue(v: &Visit) -> Outcome {
    let queue = v.call(ListQueue {
        whose: whose(v)?,
        paging: v.paging()?,
    })?;
    v.page(
        "The queue",
        &Queue {
            v,
            next: v.onward(queue.page.next),
            queue,
        },
    )
}
