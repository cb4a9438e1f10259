//! The forms on a project's page.

use ledger::Period;
use protocol::{EditProject, MoveMoney, Movement, ProjectEdit, Settings};
use site::{Time, UserName};

use crate::reply::{Outcome, Problem};
use crate::visit::Visit;

fn edit(v: &Visit, edit: ProjectEdit, done: &str) -> Outcome {
    let project = v.call(EditProject {
        name: v.part("project").to_owned(),
        edit,
    })?;
    let me = v.me()?;
    let still_sees = me.staff || project.members.iter().any(|member| member.user == me.user);
    v.done(
        &if still_sees {
            format!("/projects/{}", project.name)
        } else {
            "/projects".to_owned()
        },
        done,
    )
}

pub fn add_members(v: &Visit) -> Outcome {
    let users: Vec<UserName> = v.form.list("users")?;
    if users.is_empty() {
        return Err(Problem::invalid("nobody is named", "give their user names"));
    }
    edit(
        v,
        ProjectEdit::Add {
            users,
            lead: v.form.text("role") == "lead",
        },
        "They are in the project.",
    )
}

pub fn change_member(v: &Visit) -> Outcome {
    let user: UserName = v.form.required("user", "the member")?;
    let users = vec![user.clone()];
    match v.form.text("do") {
        "remove" => edit(
            v,
            ProjectEdit::Remove { users },
            &format!("{user} is no longer a member."),
        ),
        role @ ("lead" | "member") => edit(
            v,
            ProjectEdit::Add {
                users,
                lead: role == "lead",
            },
            &format!("{user} is now a {role}."),
        ),
        _ => {
            let su = v.form.optional("cap")?;
            let done = su.map_or(format!("{user} has no cap."), |su| {
                format!("{user} may spend {su} SU in all.")
            });
            edit(v, ProjectEdit::Cap { user, su }, &done)
        }
    }
}

pub fn make_default(v: &Visit) -> Outcome {
    edit(
        v,
        ProjectEdit::Default { user: None },
        "It now pays for your jobs that name no project.",
    )
}

pub fn publish(v: &Visit) -> Outcome {
    edit(
        v,
        ProjectEdit::Publish {
            citation: v.form.text("citation").to_owned(),
        },
        "The publication is listed.",
    )
}

pub fn unpublish(v: &Visit) -> Outcome {
    edit(
        v,
        ProjectEdit::Unpublish {
            number: v.form.number("number")?.unwrap_or(0),
        },
        "The publication is no longer listed.",
    )
}

pub fn close(v: &Visit) -> Outcome {
    let edit = ProjectEdit::Close {
        report: v.form.text("report").to_owned(),
    };
    let project = v.call_for_form(EditProject {
        name: v.part("project").to_owned(),
        edit,
    })?;
    v.done(
        &format!("/projects/{}/statement", project.name),
        "The project is closed. This is its final statement.",
    )
}

pub fn reopen(v: &Visit) -> Outcome {
    edit(v, ProjectEdit::Reopen, "The project is open again.")
}

pub fn grant(v: &Visit) -> Outcome {
    let (project, ends) = (
        v.project()?.name,
        v.form
            .read("expires", |day| Time::parse_end(day, v.zone()))?,
    );
    let movement = Movement::Grant {
        project: project.to_string(),
        amount: v.form.required("su", "the amount")?,
        period: Period { starts: None, ends },
    };
    let moved = v.call_for_form(MoveMoney {
        movement,
        reason: v.form.text("reason").to_owned(),
    })?;
    v.done(
        &format!("/projects/{project}"),
        &format!("Granted {} SU.", moved.su),
    )
}

/// Only what differs is sent, so that the log says what was changed.
pub fn settings(v: &Visit) -> Outcome {
    let (was, form) = (v.project()?, &v.form);
    let text = |name, was: &str| {
        form.typed(name)
            .map(|text| text.trim().to_owned())
            .filter(|text| text != was)
    };
    let last_day = was
        .profile
        .ends
        .map(|ends| ends.last_day(v.zone()))
        .unwrap_or_default();
    let ends =
        text("ends", &last_day).map(|_| form.read("ends", |day| Time::parse_end(day, v.zone())));
    let storage =
        text("storage", &was.profile.storage_bytes.to_string()).map(|_| form.optional("storage"));
    let settings = Settings {
        description: text("description", &was.description),
        field: text("field", &was.profile.field),
        institution: text("institution", &was.profile.institution),
        shares: form
            .number("shares")?
            .filter(|&shares| shares != was.shares),
        unlimited: form
            .given("unlimited")
            .map(|flag| flag == "true")
            .filter(|&flag| flag != was.balance.unlimited),
        storage: storage.transpose()?.map(Option::unwrap_or_default),
        ends: ends.transpose()?,
    };
    edit(v, ProjectEdit::Set(settings), "The settings are saved.")
}
