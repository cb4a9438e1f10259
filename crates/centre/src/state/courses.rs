//! Courses. One with SU has a project of its own name, and may have a reservation; both end by
//! themselves.

use ledger::Period;
use protocol::{
    AddCourse, AddProject, Course, CourseEdit, CourseLevel, CourseSeat, CourseView, EditCourse,
    Enrolment, NodeChoice, Person, Profile, RefusalKind, Reserve, Training,
};
use sched::Reservation;
use site::{Manage, ReservationName, Seconds, Su, Time, UserName, limits};
use slurm::live::Booking;
use store::Store;

use super::life::check_prose;
use super::submit::check_text;
use super::{Centre, Done, refuse};

/// Its wallet opens this long before it, for preparing, and lasts this long after, for finishing.
const MARGIN: Seconds = Seconds::DAY;
const MOST_SEATS: usize = 2000;

fn check_plan(plan: &AddCourse, now: Time) -> Done {
    check_text("title", plan.title.len())?;
    check_text("place", plan.place.len())?;
    check_prose("description", &plan.about)?;
    let (cause, remedy) = if plan.title.trim().is_empty() {
        ("the course has no title", "give it one".to_owned())
    } else if plan.ends <= plan.starts
        || plan.starts.0 < 0
        || plan.ends.since(now) > limits::DURATION
    {
        (
            "the course does not end after it starts, or is many years away",
            "check its dates".to_owned(),
        )
    } else if !(1..=MOST_SEATS / 2).contains(&(plan.capacity as usize)) {
        (
            "the course has no places, or too many",
            format!("give from 1 to {}", MOST_SEATS / 2),
        )
    } else if plan.su < Su::ZERO || plan.su == Su::ZERO && plan.nodes > 0 {
        (
            "a course's jobs need SU",
            "give it some, or reserve no nodes".to_owned(),
        )
    } else if plan.su > Su::ZERO && plan.ends <= now {
        (
            "the course is over",
            "record it without SU or nodes".to_owned(),
        )
    } else {
        return Ok(());
    };
    refuse(RefusalKind::Invalid, cause, remedy)
}

fn reservation_name(plan: &AddCourse) -> Done<ReservationName> {
    Ok(plan.name.as_str().parse()?)
}

fn count(seats: &[CourseSeat], counts: impl Fn(&CourseSeat) -> bool) -> u32 {
    seats.iter().filter(|seat| counts(seat)).count() as u32
}

/// The courses that began in a period and were not cancelled.
pub fn training(store: &Store, since: Time, until: Time) -> store::Result<Vec<Training>> {
    let courses = store.courses(since)?;
    let of_level = |level| {
        let held = || {
            courses.iter().filter(move |course| {
                course.plan.level == level
                    && !course.cancelled
                    && (since..until).contains(&course.plan.starts)
            })
        };
        let sum = |part: fn(&Course) -> u32| held().map(|course| u64::from(part(course))).sum();
        Training {
            level,
            courses: sum(|_| 1),
            places: sum(|course| course.plan.capacity),
            enrolled: sum(|course| course.split().0.len() as u32),
            attended: sum(|course| count(&course.seats, |seat| seat.attended)),
        }
    };
    Ok(CourseLevel::ALL.map(of_level).into())
}

impl Centre {
    pub(super) fn add_course(
        &mut self,
        caller: &Person,
        plan: AddCourse,
        now: Time,
    ) -> Done<CourseView> {
        check_plan(&plan, now)?;
        let name = plan.name.as_str();
        if self.store.course(name)?.is_some() || self.project_named(name).is_some() {
            return refuse(
                RefusalKind::Conflict,
                format!("there is a course or a project named {name} already"),
                "choose another name, such as one with its date",
            );
        }
        let nodes = self.nodes_for(&plan)?;
        if plan.su > Su::ZERO {
            let ends = Some(plan.ends + MARGIN);
            let project = AddProject {
                name: plan.name.clone(),
                description: plan.title.clone(),
                members: Vec::new(),
                leads: plan.teachers.clone(),
                shares: 1,
                unlimited: false,
                grant: Some((
                    plan.su,
                    Period {
                        starts: Some(plan.starts - MARGIN),
                        ends,
                    },
                )),
                profile: Profile {
                    field: "Training".to_owned(),
                    ends,
                    temporary: true,
                    ..Profile::default()
                },
            };
            self.add_project(caller, project, "for the course", now)?;
        }
        if let Some(nodes) = nodes {
            let (name, projects) = (Some(reservation_name(&plan)?), vec![plan.name.clone()]);
            let (start, end) = (plan.starts, plan.ends);
            self.reserve(
                Reserve {
                    name,
                    start,
                    end,
                    nodes,
                    users: Vec::new(),
                    projects,
                    maintenance: false,
                    ignore_jobs: false,
                },
                now,
            )?;
        }
        let course = Course {
            plan,
            seats: Vec::new(),
            cancelled: false,
        };
        self.store.put_course(&course)?;
        Ok(self.course_view(caller, course))
    }

    /// The embedded engine's nodes for a course, found before anything is made, so that a refusal
    /// leaves nothing behind. Slurm chooses its own.
    fn nodes_for(&self, plan: &AddCourse) -> Done<Option<NodeChoice>> {
        let (partition, name) = (
            self.partition_or_default(plan.partition.clone())?,
            reservation_name(plan)?,
        );
        let (wanted, has) = (plan.nodes as usize, self.site().partition(partition));
        let refusal = |cause: &dyn std::fmt::Display, remedy: &str| {
            refuse(RefusalKind::Reservation, cause, remedy)
        };
        if wanted == 0 {
            return Ok(None);
        } else if wanted > has.nodes.len() || !has.projects.is_empty() {
            return refusal(
                &format!(
                    "partition {} has fewer nodes than that, or is closed to a course",
                    has.name
                ),
                "ask for fewer, or name another partition",
            );
        } else if self.is_on_slurm() && self.site().slurm.manage < Manage::Everything {
            return refusal(
                &"hpcsite may not make reservations in this Slurm",
                "reserve no nodes here, and use `scontrol create reservation`",
            );
        } else if self.is_on_slurm() {
            return Ok(None);
        } else if self.sched.reservations().any(|other| other.name == name) {
            return refusal(
                &format!("there is a reservation named {name} already"),
                "choose another name",
            );
        }
        let (start, end) = (plan.starts, plan.ends);
        let wish = Reservation {
            name,
            start,
            end,
            nodes: Default::default(),
            users: Vec::new(),
            projects: Vec::new(),
            maintenance: false,
        };
        match self.sched.nodes_to_reserve(&wish, partition, wanted, false) {
            Ok(nodes) => Ok(Some(NodeChoice::Named(nodes.into_iter().collect()))),
            Err(error) => refusal(&error, ""),
        }
    }

    fn known_course(&self, name: &str) -> Done<Course> {
        match self.store.course(name)? {
            Some(course) => Ok(course),
            None => refuse(
                RefusalKind::Missing,
                format!("there is no course {name:?}"),
                "`hpcsite course list` shows them",
            ),
        }
    }

    pub(super) fn edit_course(
        &mut self,
        caller: &Person,
        EditCourse { name, edit }: EditCourse,
        now: Time,
    ) -> Done<CourseView> {
        let before = self.known_course(&name)?;
        self.may_edit_course(caller, &before, &edit)?;
        let mut course = before.clone();
        let is_attendance = matches!(edit, CourseEdit::Attend { .. });
        if course.cancelled
            || is_attendance && now < course.plan.starts - MARGIN
            || !is_attendance && course.plan.ends <= now
        {
            let state = if course.cancelled {
                "is cancelled"
            } else if is_attendance {
                "has not begun"
            } else {
                "is over"
            };
            return refuse(
                RefusalKind::Conflict,
                format!("course {name} {state}"),
                "`hpcsite course list` shows the others",
            );
        }
        let seat_of = |seats: &mut Vec<CourseSeat>, user: UserName| {
            seats
                .iter()
                .position(|seat| seat.user == user)
                .unwrap_or_else(|| {
                    seats.push(CourseSeat {
                        user,
                        attended: false,
                    });
                    seats.len() - 1
                })
        };
        let whom = |user: Option<UserName>| user.unwrap_or_else(|| caller.name.clone());
        match edit {
            CourseEdit::Join { user } => drop(seat_of(&mut course.seats, whom(user))),
            CourseEdit::Leave { user } => {
                let user = whom(user);
                course.seats.retain(|seat| seat.user != user);
            }
            CourseEdit::Attend { users, attended } => {
                for user in users.into_iter().take(MOST_SEATS + 1) {
                    let seat = seat_of(&mut course.seats, user);
                    course.seats[seat].attended = attended;
                }
            }
            CourseEdit::Cancel => course.cancelled = true,
        }
        if course.seats.len() > MOST_SEATS {
            return refuse(
                RefusalKind::Limit,
                format!("course {name} has {MOST_SEATS} names already"),
                "ask the staff for another date",
            );
        }
        self.save_course(caller, &before, &course, now)?;
        Ok(self.course_view(caller, course))
    }

    /// Keeps its project and its reservation in step with it.
    fn save_course(
        &mut self,
        caller: &Person,
        before: &Course,
        course: &Course,
        now: Time,
    ) -> Done {
        let (plan, name) = (&course.plan, &course.plan.name);
        let members = |course: &Course| -> Vec<UserName> {
            let (placed, waiting) = course.split();
            let seats = placed
                .iter()
                .chain(waiting.iter().filter(|seat| seat.attended));
            seats
                .map(|seat| seat.user.clone())
                .filter(|user| !plan.teachers.contains(user))
                .collect()
        };
        let (was, is) = (members(before), members(course));
        self.store.put_course(course)?;
        self.tell_of_course(before, course, now)?;
        let Some(mut project) = self
            .projects
            .get(name)
            .filter(|own| own.profile.temporary && own.profile.closed.is_none())
            .cloned()
        else {
            return Ok(());
        };
        let has_left = |user: &UserName| was.contains(user) && !is.contains(user);
        project.members.retain(|member| !has_left(&member.user));
        self.cancel_pending(caller, now, |job| {
            job.owner.project == *name && has_left(&job.owner.user)
        })?;
        self.enrol(
            &mut project,
            is.iter()
                .filter(|user| !was.contains(user))
                .cloned()
                .collect(),
            false,
        );
        if course.cancelled {
            project.profile.ends = Some(now);
        }
        self.save_project(name, project)
    }

    /// Closes the temporary projects that are over, once their last jobs are.
    pub(super) fn close_temporary(&mut self, now: Time) -> store::Result<()> {
        let owner = self.host.owner.clone();
        for name in self.bounds.temporary_and_over(now) {
            let is_idle = self
                .ledger
                .wallet(&name)
                .is_ok_and(|wallet| wallet.held == Su::ZERO);
            let mut close = || {
                let mut project = self.projects[&name].clone();
                project.profile.closed = Some(self.close(&owner, &name, String::new(), now)?);
                self.save_project(&name, project)?;
                self.log(
                    &owner,
                    Some(name.clone()),
                    "closed the project, whose course is over".to_owned(),
                    now,
                )?;
                let own = self.sched.reservations().find(|own| {
                    own.name.as_str() == name.as_str() && own.projects == [name.clone()]
                });
                own.map(|own| own.name.clone())
                    .map_or(Ok(()), |own| self.unreserve(&own))
            };
            // What is refused now is tried again at the next pass.
            if let Some(Err(super::Fault::Store(error))) = is_idle.then(&mut close) {
                return Err(error);
            }
        }
        Ok(())
    }

    /// The courses to come that someone has signed up for.
    pub(super) fn courses_of(&self, user: &UserName, now: Time) -> store::Result<Vec<Course>> {
        let mut courses = self.store.courses(now)?;
        courses.retain(|course| {
            !course.cancelled && course.seats.iter().any(|seat| seat.user == *user)
        });
        Ok(courses)
    }

    pub(super) fn give_up_seats(&mut self, caller: &Person, user: &UserName, now: Time) -> Done {
        for before in self.courses_of(user, now)? {
            let mut course = before.clone();
            course.seats.retain(|seat| seat.user != *user);
            self.save_course(caller, &before, &course, now)?;
        }
        Ok(())
    }

    /// What Slurm should have reserved, or no longer, for the courses that are not over.
    pub fn bookings(&self, now: Time) -> Done<Vec<Booking>> {
        let courses = self
            .store
            .courses(now)?
            .into_iter()
            .filter(|course| course.plan.nodes > 0);
        let booking = |Course {
                           plan, cancelled, ..
                       }| {
            let partition = self
                .partition_or_default(plan.partition)
                .unwrap_or(self.site().default_partition());
            Booking {
                project: plan.name,
                starts: plan.starts,
                ends: plan.ends,
                nodes: plan.nodes,
                partition: self.site().partition(partition).name.clone(),
                wanted: !cancelled,
            }
        };
        Ok(courses.map(booking).collect())
    }

    fn course_view(&self, caller: &Person, course: Course) -> CourseView {
        let (placed, waiting) = course.split();
        let is_in = |seats: &[CourseSeat]| seats.iter().any(|seat| seat.user == caller.name);
        CourseView {
            cancelled: course.cancelled,
            enrolled: placed.len() as u32,
            waiting: count(waiting, |seat| !seat.attended),
            attended: count(&course.seats, |seat| seat.attended),
            enrolment: is_in(placed)
                .then_some(Enrolment::Enrolled)
                .or(is_in(waiting).then_some(Enrolment::Waiting)),
            seats: self.teaches(caller, &course).then_some(course.seats),
            course: course.plan,
        }
    }

    pub(super) fn courses(
        &self,
        caller: &Person,
        name: Option<&str>,
        now: Time,
    ) -> Done<Vec<CourseView>> {
        let mut courses = match name {
            Some(name) => vec![self.known_course(name)?],
            None => self.store.courses(Time(i64::MIN))?,
        };
        courses.sort_by_key(|Course { plan, .. }| {
            if plan.ends > now {
                (false, plan.starts.0)
            } else {
                (true, -plan.starts.0)
            }
        });
        Ok(courses
            .into_iter()
            .map(|course| self.course_view(caller, course))
            .collect())
    }
}
