//! `course`: training.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use protocol::{
    AddCourse, CourseEdit, CourseLevel, CourseView, EditCourse, Enrolment, GetCourses, GetStatus,
};
use site::text::printable;
use site::{ProjectName, Su, Time, UserName};

use super::Global;
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Announce a course, with a project and a reservation that end by themselves
    Add(Add),
    /// List the courses, those to come first
    List,
    /// Show a course and, to its teachers, who is on it
    Show {
        /// The course's name
        name: String,
    },
    /// Sign up, or join the waiting list if it is full
    #[command(alias = "sign-up")]
    Join {
        /// The course's name
        name: String,
        /// Someone else, for teachers and staff
        user: Option<UserName>,
    },
    /// Give up a place; the first who waits gets it
    Leave {
        /// The course's name
        name: String,
        /// Someone else, for teachers and staff
        user: Option<UserName>,
    },
    /// Record who came
    Attend {
        /// The course's name
        name: String,
        /// Their user names, with spaces or commas between
        #[arg(required = true, value_delimiter = ',')]
        users: Vec<UserName>,
        /// They did not, after all
        #[arg(long)]
        absent: bool,
    },
    /// Print a course as a calendar file (.ics)
    Calendar {
        /// The course's name
        name: String,
    },
    /// Cancel a course, with its project and its reservation
    Cancel {
        /// The course's name
        name: String,
    },
}

#[derive(clap::Args)]
pub struct Add {
    /// Also the name of its project and its reservation
    name: ProjectName,
    /// What it is called in lists and calendars
    #[arg(long, value_name = "TEXT")]
    title: String,
    /// information, entry or advanced
    #[arg(long, default_value = "entry")]
    level: CourseLevel,
    /// Such as "2019-07-01 09:00", in the site's time zone
    #[arg(long, value_name = "TIME")]
    starts: String,
    /// When it is over
    #[arg(long, value_name = "TIME")]
    ends: String,
    /// How many places it has
    #[arg(long, default_value_t = 30, value_name = "N")]
    capacity: u32,
    /// A room, or a link
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "TEXT"
    )]
    place: String,
    /// What it teaches, and what to bring
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "TEXT"
    )]
    about: String,
    /// Who leads its project and takes attendance; repeat it, or give a list with commas
    #[arg(long, value_name = "USER", value_delimiter = ',')]
    teacher: Vec<UserName>,
    /// For its wallet; without it, the course has no project
    #[arg(long, default_value = "0", hide_default_value = true)]
    su: Su,
    /// How many nodes to reserve while it lasts
    #[arg(long, default_value_t = 0, value_name = "N")]
    nodes: u32,
    /// Where to reserve them [default: the default partition]
    #[arg(long)]
    partition: Option<String>,
}

impl Add {
    fn read(self, zone: &TimeZone) -> Outcome<AddCourse> {
        let Add {
            name,
            title,
            level,
            starts,
            ends,
            capacity,
            place,
            about,
            teacher,
            su,
            nodes,
            partition,
        } = self;
        let usage = |error| Failure::usage(site::ParseError::into(error));
        let (starts, ends) = (
            Time::parse(&starts, zone).map_err(usage)?,
            Time::parse_end(&ends, zone).map_err(usage)?,
        );
        Ok(AddCourse {
            name,
            title,
            level,
            starts,
            ends,
            capacity,
            place,
            about,
            teachers: teacher,
            su,
            nodes,
            partition,
        })
    }
}

pub fn main(global: &Global, command: Command) -> Outcome {
    let mut client = Client::connect()?;
    let zone = client.zone()?;
    let (edit, get) = (
        |name, edit| EditCourse { name, edit },
        |name| GetCourses { name: Some(name) },
    );
    let course = match command {
        Command::List => {
            return output::report(
                global.json,
                &client.call(GetCourses::default())?,
                |out, all| write_list(out, all, &zone),
            );
        }
        Command::Calendar { name } => {
            let file = report::calendar(
                &client.call(get(name))?.swap_remove(0),
                &client.call(GetStatus)?.name,
                Time::now(),
            );
            return output::print(|out| out.write_all(file.as_bytes()));
        }
        Command::Show { name } => client.call(get(name))?.swap_remove(0),
        Command::Add(add) => client.amend(add.read(&zone)?)?,
        Command::Join { name, user } => client.call(edit(name, CourseEdit::Join { user }))?,
        Command::Leave { name, user } => client.call(edit(name, CourseEdit::Leave { user }))?,
        Command::Attend {
            name,
            users,
            absent,
        } => client.call(edit(
            name,
            CourseEdit::Attend {
                users,
                attended: !absent,
            },
        ))?,
        Command::Cancel { name } => client.call(edit(name, CourseEdit::Cancel))?,
    };
    output::report(global.json, &course, |out, course| {
        write_course(out, course, &zone)
    })
}

fn standing(view: &CourseView) -> &'static str {
    match view.enrolment {
        _ if view.cancelled => "It is cancelled.",
        Some(Enrolment::Enrolled) => "You have a place.",
        Some(Enrolment::Waiting) => "You are on the waiting list.",
        None => "",
    }
}

fn write_list(out: &mut dyn Write, views: &[CourseView], zone: &TimeZone) -> io::Result<()> {
    if views.is_empty() {
        output::note("There are none. `hpcsite learn` teaches the first steps by itself.");
    }
    let rows = views.iter().map(|view| {
        let course = &view.course;
        let places = format!("{}/{}", view.enrolled, course.capacity);
        [
            course.name.to_string(),
            course.starts.show(zone),
            course.level.name().to_owned(),
            places,
            course.title.clone(),
            standing(view).to_owned(),
        ]
    });
    output::table(
        out,
        ["Course", "Starts", "Level", ">Taken", "Title", ""],
        rows,
    )
}

fn write_course(out: &mut dyn Write, view: &CourseView, zone: &TimeZone) -> io::Result<()> {
    let course = &view.course;
    writeln!(
        out,
        "Course {} ({}): {}",
        course.name,
        course.level.name(),
        printable(&course.title)
    )?;
    let names = |keep: &dyn Fn(usize, bool) -> bool| {
        let seats = view
            .seats
            .iter()
            .flatten()
            .enumerate()
            .filter(|(place, seat)| keep(*place, seat.attended));
        seats
            .map(|(_, seat)| seat.user.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let capacity = course.capacity as usize;
    let lines = [
        (
            "When",
            format!("{} to {}", course.starts.show(zone), course.ends.show(zone)),
        ),
        ("Where", course.place.clone()),
        (
            "Places",
            format!(
                "{} of {capacity} taken, and {} waiting. {}",
                view.enrolled,
                view.waiting,
                standing(view)
            ),
        ),
        (
            "Its jobs",
            course
                .job_options()
                .map(|options| format!("sbatch {options}"))
                .unwrap_or_default(),
        ),
        ("Signed up", names(&|place, _| place < capacity)),
        (
            "Waiting",
            names(&|place, attended| place >= capacity && !attended),
        ),
        ("Attended", names(&|_, attended| attended)),
        ("About", course.about.clone()),
    ];
    let mut lines = lines.iter().filter(|(_, text)| !text.is_empty());
    lines
        .try_for_each(|(label, text)| writeln!(out, "  {label:<10} {}", printable(text.trim_end())))
}
