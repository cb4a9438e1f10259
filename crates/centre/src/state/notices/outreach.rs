//! Notices about surveys and courses.

use protocol::{Course, Survey};
use site::{Time, UserName};

use crate::state::Centre;

impl Centre {
    pub(in crate::state) fn tell_of_survey(
        &mut self,
        user: &UserName,
        survey: &Survey,
        now: Time,
    ) -> store::Result<()> {
        let (site, name) = (self.site(), &survey.name);
        let subject = format!("{}: how are we doing?", site.name);
        let text = format!(
            "Please score {} from 1 to 5. Your answer is kept without your name. The survey closes on {}.\n\n`hpcsite survey show {name}` has the questions.{}",
            site.name,
            survey.closes.day(&site.timezone),
            self.link(&format!("/surveys/{name}"))
        );
        self.notify(user, &subject, &text, now)
    }

    /// Tells everyone on a course that it is cancelled, or those who waited that they have a place.
    pub(in crate::state) fn tell_of_course(
        &mut self,
        before: &Course,
        course: &Course,
        now: Time,
    ) -> store::Result<()> {
        let (plan, site) = (&course.plan, self.site());
        if plan.ends <= now {
            return Ok(());
        }
        let (news, told): (_, Vec<_>) = if course.cancelled {
            (
                format!("{} is cancelled", plan.title),
                course.seats.iter().collect(),
            )
        } else {
            let (waited, placed) = (before.split().1, course.split().0.iter());
            let promoted = placed.filter(|seat| waited.iter().any(|old| old.user == seat.user));
            (
                format!("you have a place on {}", plan.title),
                promoted.collect(),
            )
        };
        let subject = format!("{}: {news}", site.name);
        let text = format!(
            "On {}, {news}. Its date is {}.\n\n`hpcsite course show {}` has the details.{}",
            site.name,
            plan.starts.day(&site.timezone),
            plan.name,
            self.link(&format!("/courses/{}", plan.name))
        );
        told.iter()
            .try_for_each(|seat| self.notify(&seat.user, &subject, &text, now))
    }
}
