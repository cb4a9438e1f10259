//! The pages. Each is a template, and a function that gathers what it shows.

mod admin;
mod assets;
mod courses;
mod desk;
mod field;
mod guide;
mod help;
mod home;
mod job;
mod jobs;
mod layout;
mod machine;
mod nodes;
mod project;
mod project_forms;
mod proposals;
mod reports;
mod shown;
mod sign_in;
mod software;
mod starters;
mod storage;
mod submit;
mod surveys;
mod ticket;
mod tokens;

pub use self::layout::problem;
use crate::route::Route;
use crate::route::Rule::{Administrator, Anyone, Overseer, Public, Staff};

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    let (get, post) = (Route::get, Route::post);
    vec![
        get("/assets/{file}", Public, assets::serve),
        get("/login", Public, sign_in::page),
        post("/login", Public, sign_in::with_password, sign_in::page),
        get("/login/{secret}", Public, sign_in::with_link),
        get("/oidc", Public, sign_in::to_provider),
        get("/oidc/callback", Public, sign_in::from_provider),
        post("/logout", Anyone, sign_in::out, tokens::page),
        get("/account", Anyone, tokens::page),
        post("/account/tokens", Anyone, tokens::add, tokens::page),
        post("/account/tokens/{id}/revoke", Anyone, tokens::revoke, tokens::page),

        get("/", Anyone, home::page),
        get("/free", Anyone, machine::free),
        get("/guide", Anyone, guide::page),
        get("/submit", Anyone, submit::page),
        post("/submit", Anyone, submit::send, submit::page).large(),
        get("/queue", Anyone, jobs::queue),
        get("/jobs", Anyone, jobs::own),
        get("/jobs/{job}", Anyone, job::page),
        get("/jobs/{job}/live", Anyone, job::live),
        post("/jobs/{job}/cancel", Anyone, job::cancel, job::page),
        get("/jobs/{job}/resubmit", Anyone, job::again),
        post("/jobs/{job}/resubmit", Anyone, job::resubmit, job::page),
        post("/jobs/{job}/refund", Staff, job::refund, job::page),

        get("/projects", Anyone, project::list),
        get("/projects/{project}", Anyone, project::page),
        get("/projects/{project}/statement", Anyone, reports::statement),
        post("/projects/{project}/members", Anyone, project_forms::add_members, project::page),
        post("/projects/{project}/member", Anyone, project_forms::change_member, project::page),
        post("/projects/{project}/default", Anyone, project_forms::make_default, project::page),
        post("/projects/{project}/publications", Anyone, project_forms::publish, project::page),
        post("/projects/{project}/unpublish", Anyone, project_forms::unpublish, project::page),
        post("/projects/{project}/close", Anyone, project_forms::close, project::page),
        post("/projects/{project}/reopen", Administrator, project_forms::reopen, project::page),
        post("/projects/{project}/grant", Administrator, project_forms::grant, project::page),
        post("/projects/{project}/settings", Administrator, project_forms::settings, project::page),
        get("/storage", Anyone, storage::page),
        post("/storage/exempt", Anyone, storage::ask, storage::page),
        post("/storage/decide", Administrator, storage::decide, storage::page),
        get("/propose", Anyone, proposals::form),
        post("/propose", Anyone, proposals::file, proposals::form),
        get("/proposals", Anyone, proposals::list),
        get("/proposals/{id}", Anyone, proposals::page),
        post("/proposals/{id}/decide", Anyone, proposals::decide, proposals::page),

        get("/courses", Anyone, courses::list),
        post("/courses", Staff, courses::add, courses::list),
        get("/courses/{course}", Anyone, courses::page),
        get("/courses/{course}/calendar", Anyone, courses::calendar),
        post("/courses/{course}/sign-up", Anyone, courses::sign_up, courses::page),
        post("/courses/{course}/attend", Anyone, courses::attend, courses::page),
        post("/courses/{course}/cancel", Anyone, courses::cancel, courses::page),
        get("/surveys", Anyone, surveys::list),
        post("/surveys", Staff, surveys::open, surveys::list),
        post("/surveys/import", Staff, surveys::import, surveys::list).large(),
        get("/surveys/{survey}", Anyone, surveys::page),
        post("/surveys/{survey}/answer", Anyone, surveys::answer, surveys::page),
        post("/surveys/{survey}/close", Staff, surveys::close, surveys::page),

        get("/software", Anyone, software::page),
        post("/software/request", Anyone, software::request, software::page),
        get("/software/use", Staff, software::uses),
        post("/software/deprecate", Administrator, software::deprecate, software::uses),

        get("/help", Anyone, help::page),
        post("/help", Anyone, help::check, help::page).large(),
        post("/help/send", Anyone, help::send, help::page).large(),
        post("/help/answers/{id}/withdraw", Staff, help::withdraw, help::page),
        get("/tickets/{id}", Anyone, ticket::page),
        get("/attachments/{number}", Anyone, ticket::attachment),
        post("/tickets/{id}/write", Anyone, ticket::write, ticket::page).large(),
        post("/tickets/{id}/answer", Staff, ticket::answer, ticket::page).large(),
        post("/tickets/{id}/grade", Staff, ticket::grade, ticket::page),
        post("/tickets/{id}/move", Staff, ticket::shift, ticket::page),
        post("/tickets/{id}/merge", Staff, ticket::merge, ticket::page),
        post("/tickets/{id}/job", Staff, ticket::attach, ticket::page),
        post("/tickets/{id}/refund", Staff, ticket::refund, ticket::page),
        post("/tickets/{id}/publish", Staff, ticket::publish, ticket::page),
        get("/desk", Staff, desk::board),
        post("/desk/move", Staff, desk::shift, desk::board),
        get("/desk/tickets", Staff, desk::list),
        get("/desk/mail", Staff, desk::mail),
        post("/desk/mail/retry", Staff, desk::retry, desk::mail),
        get("/desk/mail/{number}", Staff, desk::set_aside),

        get("/reports", Overseer, reports::index),
        get("/reports/review", Overseer, reports::review),
        get("/admin", Staff, admin::today),
        get("/admin/nodes", Staff, nodes::all),
        get("/admin/nodes/{node}", Staff, nodes::one),
        post("/admin/nodes", Administrator, admin::set_nodes, admin::today),
        get("/admin/log", Staff, admin::log),
        get("/admin/people", Administrator, admin::people),
        post("/admin/import", Administrator, admin::import, admin::people).large(),
        post("/admin/leave", Administrator, admin::leave, admin::people),
    ]
}
