//! Surveys: one anonymous answer from each person who is invited.

mod answers;

use std::collections::BTreeSet;

use protocol::{
    AnswerSurvey, Digest, EditSurvey, Person, Question, RefusalKind, Survey, SurveyEdit,
    SurveyEdited, SurveyView, USUAL_QUESTIONS,
};
use site::{ProjectName, Seconds, Time, UserName};
use store::Store;

use self::answers::Answer;
use super::submit::check_text;
use super::{Centre, Done, refuse};

const USUAL_LENGTH: Seconds = Seconds(30 * Seconds::DAY.0);
const MOST_QUESTIONS: usize = 50;

fn blank(name: &str, mut questions: Vec<String>, opened: Time, closes: Time) -> Done<Survey> {
    // It goes into addresses and file names, as a project's does.
    if let Err(error) = name.parse::<ProjectName>() {
        return refuse(
            RefusalKind::Invalid,
            error.cause.replace("project", "survey"),
            error.remedy,
        );
    }
    questions
        .iter()
        .try_for_each(|text| check_text("question", text.len()))?;
    if questions.len() > MOST_QUESTIONS || questions.iter().any(|text| text.trim().is_empty()) {
        return refuse(
            RefusalKind::Invalid,
            "a question is empty, or there are too many",
            format!("ask at most {MOST_QUESTIONS}"),
        );
    }
    if questions.is_empty() {
        questions = USUAL_QUESTIONS.map(|(text, _)| text.to_owned()).into();
    }
    Ok(Survey {
        name: name.to_owned(),
        opened,
        closes,
        questions: questions
            .into_iter()
            .map(|text| Question {
                text,
                counts: [0; 5],
            })
            .collect(),
        asked_elsewhere: 0,
        answers: 0,
        comments: Vec::new(),
        imports: Vec::new(),
    })
}

/// The scores have been checked.
fn count(survey: &mut Survey, answers: impl IntoIterator<Item = Answer>) {
    for Answer { scores, comment } in answers {
        survey.answers += 1;
        for (question, score) in survey.questions.iter_mut().zip(scores) {
            score
                .into_iter()
                .for_each(|score| question.counts[usize::from(score - 1)] += 1);
        }
        survey
            .comments
            .extend(Some(comment).filter(|comment| !comment.is_empty()));
    }
    survey.comments.sort();
}

fn import(survey: &mut Survey, file: &[u8], asked: Option<u64>) -> Done<Vec<String>> {
    let (answers, notes) = answers::read(file, survey)?;
    answers
        .iter()
        .try_for_each(|answer| check_text("comment", answer.comment.len()))?;
    if asked.is_some_and(|asked| asked < answers.len() as u64) {
        return refuse(
            RefusalKind::Invalid,
            format!(
                "the file has {} answers, which is more than were asked",
                answers.len()
            ),
            "give how many people were asked",
        );
    }
    // Of the answers rather than the bytes, so that it is known again however it was saved.
    let mut rows: Vec<_> = answers
        .iter()
        .map(|answer| format!("{:?}{}", answer.scores, answer.comment))
        .collect();
    rows.sort();
    let digest = Digest::of(&rows.iter().map(String::as_bytes).collect::<Vec<_>>()).to_string();
    if survey.imports.contains(&digest) {
        return refuse(
            RefusalKind::Conflict,
            format!("these answers are in survey {} already", survey.name),
            "there is nothing to do",
        );
    }
    survey.imports.push(digest);
    survey.asked_elsewhere = survey.asked_elsewhere.saturating_add(asked.unwrap_or(0));
    count(survey, answers);
    Ok(notes)
}

/// With its results.
fn survey_view(store: &Store, survey: &Survey, now: Time) -> store::Result<SurveyView> {
    Ok(SurveyView {
        name: survey.name.clone(),
        opened: survey.opened,
        closes: survey.closes,
        open: now < survey.closes,
        questions: survey
            .questions
            .iter()
            .map(|question| question.text.clone())
            .collect(),
        may_answer: false,
        results: Some(survey.results(store.invitations(&survey.name)?)),
    })
}

/// A report is passed around, so it has no comments, which may give their writers away.
pub fn for_report(
    store: &Store,
    period: std::ops::Range<Time>,
    now: Time,
) -> store::Result<Vec<SurveyView>> {
    let surveys = store.surveys(period)?.into_iter().rev();
    surveys
        .map(|survey| {
            survey_view(
                store,
                &Survey {
                    comments: Vec::new(),
                    ..survey
                },
                now,
            )
        })
        .collect()
}

fn no_such<T>(name: &str) -> Done<T> {
    refuse(
        RefusalKind::Missing,
        format!("there is no survey {name:?} that you can see"),
        "`hpcsite survey list` shows them",
    )
}

fn check_open(survey: &Survey, now: Time) -> Done {
    match now < survey.closes {
        true => Ok(()),
        false => refuse(
            RefusalKind::Conflict,
            format!("survey {} has closed", survey.name),
            "wait for the next one",
        ),
    }
}

impl Centre {
    pub(super) fn edit_survey(
        &mut self,
        caller: &Person,
        EditSurvey { name, edit }: EditSurvey,
        now: Time,
    ) -> Done<SurveyEdited> {
        let (mut notes, existing) = (Vec::new(), self.store.survey(&name)?);
        let survey = match (edit, existing) {
            (SurveyEdit::Open { .. }, Some(_)) => {
                return refuse(
                    RefusalKind::Conflict,
                    format!("there is a survey {name} already"),
                    "choose another name",
                );
            }
            (
                SurveyEdit::Open {
                    questions,
                    mut invite,
                    closes,
                },
                None,
            ) => {
                let survey = blank(&name, questions, now, closes.unwrap_or(now + USUAL_LENGTH))?;
                if invite.is_empty() {
                    let open = self
                        .projects
                        .values()
                        .filter(|project| project.profile.closed.is_none());
                    invite = open
                        .flat_map(|project| &project.members)
                        .map(|member| member.user.clone())
                        .collect();
                }
                self.invite(&survey, invite, now)?;
                survey
            }
            (SurveyEdit::Import { file, asked, held }, existing) => {
                let when = held.unwrap_or(now);
                let mut survey =
                    existing.map_or_else(|| blank(&name, Vec::new(), when, when.min(now)), Ok)?;
                notes = import(&mut survey, &file.0, asked)?;
                survey.opened = held.unwrap_or(survey.opened);
                survey
            }
            (SurveyEdit::Invite { users }, Some(survey)) => {
                self.invite(&survey, users, now).map(|()| survey)?
            }
            (SurveyEdit::Close, Some(survey)) => Survey {
                closes: survey.closes.min(now),
                ..survey
            },
            (_, None) => return no_such(&name),
        };
        self.store.put_survey(&survey)?;
        let seen = self.survey_as_seen(caller, &survey, now)?;
        seen.map_or_else(
            || no_such(&name),
            |survey| Ok(SurveyEdited { survey, notes }),
        )
    }

    fn invite(&mut self, survey: &Survey, users: Vec<UserName>, now: Time) -> Done {
        check_open(survey, now)?;
        if users.is_empty() {
            return refuse(
                RefusalKind::Invalid,
                "there is nobody to invite",
                "name some users, or add members to a project",
            );
        }
        for user in BTreeSet::from_iter(users) {
            if self.store.invitation(&survey.name, &user)?.is_none() {
                self.store.put_invitation(&survey.name, &user, false)?;
                self.tell_of_survey(&user, survey, now)?;
            }
        }
        Ok(())
    }

    pub(super) fn answer_survey(
        &mut self,
        caller: &Person,
        AnswerSurvey {
            name,
            scores,
            comment,
        }: AnswerSurvey,
        now: Time,
    ) -> Done {
        let Some(mut survey) = self.store.survey(&name)? else {
            return no_such(&name);
        };
        match self.store.invitation(&survey.name, &caller.name)? {
            None => {
                return refuse(
                    RefusalKind::Denied,
                    format!("you are not invited to survey {name}"),
                    "ask the staff for an invitation",
                );
            }
            Some(true) => {
                return refuse(
                    RefusalKind::Conflict,
                    "you have answered already",
                    "an answer is anonymous, so it cannot be found again to be changed",
                );
            }
            Some(false) => check_open(&survey, now)?,
        }
        check_text("comment", comment.len())?;
        let (asked, given) = (survey.questions.len(), || scores.iter().flatten());
        if scores.len() != asked
            || given().next().is_none()
            || given().any(|score| !(1..=5).contains(score))
        {
            return refuse(
                RefusalKind::Invalid,
                format!("the survey has {asked} questions, each scored from 1 to 5"),
                "score at least one, and pass the others",
            );
        }
        count(
            &mut survey,
            [Answer {
                scores,
                comment: comment.trim().to_owned(),
            }],
        );
        self.store
            .put_invitation(&survey.name, &caller.name, true)?;
        Ok(self.store.put_survey(&survey)?)
    }

    fn survey_as_seen(
        &self,
        caller: &Person,
        survey: &Survey,
        now: Time,
    ) -> Done<Option<SurveyView>> {
        let (answered, oversees) = (
            self.store.invitation(&survey.name, &caller.name)?,
            self.oversees(caller),
        );
        let mut view = survey_view(&self.store, survey, now)?;
        view.may_answer = view.open && answered == Some(false);
        view.results = view.results.filter(|_| oversees);
        Ok((oversees || answered.is_some()).then_some(view))
    }

    pub(super) fn surveys(
        &self,
        caller: &Person,
        name: Option<&str>,
        now: Time,
    ) -> Done<Vec<SurveyView>> {
        let surveys = match name {
            Some(name) => Vec::from_iter(self.store.survey(name)?),
            None => self.store.surveys(Time(i64::MIN)..Time::NEVER)?,
        };
        let views = surveys
            .iter()
            .filter_map(|survey| self.survey_as_seen(caller, survey, now).transpose());
        match (views.collect::<Done<Vec<_>>>()?, name) {
            (none, Some(name)) if none.is_empty() => no_such(name),
            (views, _) => Ok(views),
        }
    }
}
