//! Courses: signing up and, for teachers and staff, announcing them and taking attendance.

use askama::Template;
use protocol::{
    AddCourse, CourseEdit, CourseLevel, CourseView, EditCourse, Enrolment, GetCourses, Me,
};
use site::{Su, Time};

use super::shown::{Clipped, Dated};
use crate::reply::{self, Outcome, Problem};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "courses.html")]
struct List<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    courses: Vec<CourseView>,
    next: Option<String>,
    levels: [&'static str; 3],
}

#[derive(Template)]
#[template(path = "course.html")]
struct One<'a> {
    v: &'a Visit<'a>,
    view: CourseView,
}

/// The class and the word of a course's badge.
fn standing(view: &CourseView) -> (&'static str, &'static str) {
    match view.enrolment {
        _ if view.cancelled => ("bad", "cancelled"),
        _ if is_over(view) => ("", "over"),
        Some(Enrolment::Enrolled) => ("good", "you have a place"),
        Some(Enrolment::Waiting) => ("warn", "you are waiting"),
        None if view.enrolled >= view.course.capacity => ("warn", "full"),
        None => ("live", "open"),
    }
}

fn is_over(view: &CourseView) -> bool {
    view.cancelled || view.course.ends <= Time::now()
}

fn course(v: &Visit) -> Outcome<CourseView> {
    let found = v
        .call(GetCourses {
            name: Some(v.part("course").to_owned()),
        })?
        .pop();
    found.ok_or_else(|| Problem::missing("there is no such course", "check the address"))
}

pub fn list(v: &Visit) -> Outcome {
    let page = v.paging()?.of(v.call(GetCourses::default())?);
    v.page(
        "Training",
        &List {
            v,
            me: v.me()?,
            next: v.onward(page.next),
            courses: page.items,
            levels: CourseLevel::ALL.map(CourseLevel::name),
        },
    )
}

pub fn page(v: &Visit) -> Outcome {
    let view = course(v)?;
    v.page(&view.course.title.clipped(80), &One { v, view })
}

pub fn calendar(v: &Visit) -> Outcome {
    let view = course(v)?;
    Ok(reply::download(
        &format!("{}.ics", view.course.name),
        "text/calendar; charset=utf-8",
        report::calendar(&view, &v.site.name, Time::now()),
    ))
}

pub fn add(v: &Visit) -> Outcome {
    let form = &v.form;
    let time = |name| {
        form.read(name, |text| Time::parse(text, v.zone()))?
            .ok_or_else(|| Problem::invalid("the course needs a start and an end", "fill them in"))
    };
    let view = v.call_for_form(AddCourse {
        name: form.required("name", "the short name")?,
        title: form.text("title").to_owned(),
        level: form.required("level", "the level")?,
        starts: time("starts")?,
        ends: time("ends")?,
        capacity: form.number("capacity")?.unwrap_or(0),
        place: form.text("place").to_owned(),
        about: form.text("about").to_owned(),
        teachers: form.list("teachers")?,
        su: form.optional("su")?.unwrap_or(Su::ZERO),
        nodes: form.number("nodes")?.unwrap_or(0),
        partition: form.given("partition").map(str::to_owned),
    })?;
    v.done(
        &format!("/courses/{}", view.course.name),
        "The course is open for signing up.",
    )
}

fn edit(v: &Visit, edit: CourseEdit) -> Outcome<CourseView> {
    v.call(EditCourse {
        name: v.part("course").to_owned(),
        edit,
    })
}

fn back(v: &Visit, view: CourseView, done: &str) -> Outcome {
    v.done(&format!("/courses/{}", view.course.name), done)
}

pub fn sign_up(v: &Visit) -> Outcome {
    let view = edit(
        v,
        if v.form.given("leave").is_some() {
            CourseEdit::Leave { user: None }
        } else {
            CourseEdit::Join { user: None }
        },
    )?;
    let done = match view.enrolment {
        Some(Enrolment::Enrolled) => "You have a place.",
        Some(Enrolment::Waiting) => "It is full, so you are on the waiting list.",
        None => "You are no longer signed up.",
    };
    back(v, view, done)
}

pub fn attend(v: &Visit) -> Outcome {
    let mut came: Vec<_> = v
        .form
        .all("came")
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    came.extend(v.form.list("others")?);
    let seats = edit(
        v,
        CourseEdit::Attend {
            users: came.clone(),
            attended: true,
        },
    )?
    .seats
    .unwrap_or_default();
    let absent = seats
        .into_iter()
        .filter(|seat| seat.attended && !came.contains(&seat.user));
    let users: Vec<_> = absent.map(|seat| seat.user).collect();
    let view = if users.is_empty() {
        course(v)
    } else {
        edit(
            v,
            CourseEdit::Attend {
                users,
                attended: false,
            },
        )
    };
    back(v, view?, "The attendance is saved.")
}

pub fn cancel(v: &Visit) -> Outcome {
    back(v, edit(v, CourseEdit::Cancel)?, "The course is cancelled.")
}
