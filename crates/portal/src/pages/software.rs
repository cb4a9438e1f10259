//! The catalogue of modules, and their use.

use askama::Template;
use protocol::{
    DeprecateModule, GetSoftwareUse, Paging, RequestSoftware, SearchSoftware, SoftwareFound,
    SoftwareUse,
};

use super::shown::{Clipped, Dated, Shown};
use crate::reply::Outcome;
use crate::visit::Visit;

const TABS: [(&str, &str); 2] = [("/software", "Catalogue"), ("/software/use", "Use")];
const PACKAGES_SHOWN: u32 = 30;
/// Of one package, before the rest are folded away, and at all.
const NEWEST: usize = 3;
const MOST_VERSIONS: usize = 30;
const ROWS_SHOWN: usize = 200;
const USERS_SHOWN: usize = 8;

#[derive(Template)]
#[template(path = "software.html")]
struct Page<'a> {
    v: &'a Visit<'a>,
    is_staff: bool,
    found: SoftwareFound,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "software-use.html")]
struct Uses<'a> {
    v: &'a Visit<'a>,
    is_administrator: bool,
    uses: SoftwareUse,
}

pub fn page(v: &Visit) -> Outcome {
    let found = v.call(SearchSoftware {
        query: v.query.text("q").to_owned(),
        paging: Paging {
            limit: PACKAGES_SHOWN,
            ..v.paging()?
        },
    })?;
    let page = Page {
        v,
        is_staff: v.me()?.staff,
        next: v.onward(found.next),
        found,
    };
    v.page("Software", &page)
}

pub fn request(v: &Visit) -> Outcome {
    let ticket = v.call(RequestSoftware {
        name: v.form.text("name").to_owned(),
        text: v.form.text("text").to_owned(),
    })?;
    v.done(
        &format!("/tickets/{}", ticket.id),
        "Your request is with the helpdesk. Replies appear on this page.",
    )
}

pub fn uses(v: &Visit) -> Outcome {
    let uses = v.call(GetSoftwareUse {
        module: v.query.given("q").map(str::to_owned),
        since: None,
    })?;
    let page = Uses {
        v,
        is_administrator: v.me()?.administrator,
        uses,
    };
    v.page("Use of software", &page)
}

pub fn deprecate(v: &Visit) -> Outcome {
    let (module, message) = (v.form.text("module"), v.form.given("message"));
    let users = v.call(DeprecateModule {
        module: module.to_owned(),
        message: message.map(str::to_owned),
    })?;
    let users = protocol::words::counted(users.len() as u64, "recent user");
    let done = match message {
        Some(_) => format!("{module} is deprecated. It has {users}."),
        None => format!("{module} is not deprecated."),
    };
    v.done("/software/use", &done)
}
