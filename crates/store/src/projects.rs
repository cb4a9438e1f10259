//! Projects and their members.

use std::collections::BTreeMap;

use protocol::{Member, Profile};
use rusqlite::params;
use site::{ProjectName, Su, Time, UserName};

use crate::column::{Columns, Json};
use crate::{Result, Store};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    pub description: String,
    pub created: Time,
    pub shares: u32,
    pub profile: Profile,
    /// By name.
    pub members: Vec<Member>,
}

impl Project {
    pub fn member(&self, user: &UserName) -> Option<&Member> {
        self.members.iter().find(|member| member.user == *user)
    }
}

impl Store {
    pub fn put_project(&self, name: &ProjectName, project: &Project) -> Result<()> {
        let name = name.as_str();
        self.write(
            "REPLACE INTO projects VALUES (?1, ?2, ?3, ?4, ?5)",
            params![
                name,
                project.description,
                project.created.0,
                project.shares,
                Json(&project.profile)
            ],
        )?;
        self.write("DELETE FROM members WHERE project = ?1", [name])?;
        project.members.iter().try_for_each(|member| {
            self.write(
                "INSERT INTO members VALUES (?1, ?2, ?3, ?4, ?5)",
                params![
                    name,
                    member.user.as_str(),
                    member.lead,
                    member.default,
                    member.cap_su.map(|cap| cap.0)
                ],
            )
        })
    }

    pub fn projects(&self) -> Result<BTreeMap<ProjectName, Project>> {
        let projects = self.all(
            "SELECT name, description, created, shares, profile FROM projects",
            [],
            |row| {
                Ok((
                    row.text(0)?,
                    Project {
                        description: row.get(1)?,
                        created: Time(row.get(2)?),
                        shares: row.get(3)?,
                        profile: row.json(4)?,
                        members: Vec::new(),
                    },
                ))
            },
        )?;
        let mut projects: BTreeMap<ProjectName, Project> = projects.into_iter().collect();
        self.each(
            "SELECT project, user, is_lead, is_default, cap FROM members ORDER BY 1, 2",
            [],
            |row| {
                let member = Member {
                    user: row.text(1)?,
                    lead: row.get(2)?,
                    default: row.get(3)?,
                    cap_su: row.get::<_, Option<i64>>(4)?.map(Su),
                };
                projects
                    .entry(row.text(0)?)
                    .and_modify(|project| project.members.push(member));
                Ok(())
            },
        )?;
        Ok(projects)
    }
}
