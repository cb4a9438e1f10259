//! Reading projects and members out of a spreadsheet. A project may have one row or many.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use site::sheet::{Headings, Row, Sheet};
use site::{Bytes, ParseError, ProjectName, Su, Time, UserName};

#[derive(Clone, Copy)]
enum Column {
    Project,
    Members,
    Lead,
    Role,
    Cap,
    Grant,
    Description,
    Field,
    Institution,
    Storage,
    Ends,
}

const HEADINGS: [Headings; 11] = [
    &[
        "project",
        "account",
        "project name",
        "project id",
        "project code",
    ],
    &[
        "members",
        "member",
        "user",
        "users",
        "username",
        "usernames",
        "login",
    ],
    &["lead", "leads", "PI"],
    &["role"],
    &["cap"],
    &["su", "grant", "allocation", "budget", "service units"],
    &["description", "title", "project title"],
    &["field", "field of science", "field of research"],
    &["institution", "organisation", "organization"],
    &["storage"],
    &["ends", "end", "end date", "last day", "expires"],
];

#[derive(Default)]
pub struct Listed {
    /// Where it first appears.
    pub line: u64,
    pub members: BTreeMap<UserName, Seat>,
    pub su: Option<Su>,
    pub description: Option<String>,
    pub field: Option<String>,
    pub institution: Option<String>,
    pub storage: Option<Bytes>,
    pub ends: Option<Time>,
}

#[derive(Default)]
pub struct Seat {
    pub lead: bool,
    pub cap: Option<Su>,
}

#[derive(Default)]
pub struct Roster {
    pub projects: Vec<(ProjectName, Listed)>,
    pub notes: Vec<String>,
    /// Each with its line.
    pub faults: Vec<String>,
}

/// One row being read. A fault is noted and reading goes on, so that one run finds them all.
struct Reader<'a> {
    sheet: &'a Sheet,
    row: &'a Row,
    faults: &'a mut Vec<String>,
}

impl Reader<'_> {
    fn get<T>(
        &mut self,
        column: Column,
        parse: impl FnOnce(&str) -> Result<T, ParseError>,
    ) -> Option<T> {
        let parsed = parse(self.sheet.cell(self.row, column as usize)?);
        parsed.map_err(|error| self.fault(column, error)).ok()
    }

    fn fault(&mut self, column: Column, error: impl std::fmt::Display) {
        self.faults.push(format!(
            "line {}, {}: {error}",
            self.row.line, HEADINGS[column as usize][0]
        ));
    }

    /// Rows may repeat a value, but not contradict it.
    fn fill<T: PartialEq>(
        &mut self,
        slot: &mut Option<T>,
        column: Column,
        parse: impl FnOnce(&str) -> Result<T, ParseError>,
    ) {
        match (self.get(column, parse), &slot) {
            (Some(value), Some(earlier)) if value != *earlier => {
                self.fault(column, "an earlier row says otherwise; give it once")
            }
            (value @ Some(_), _) => *slot = value,
            (None, _) => {}
        }
    }

    fn project(&mut self, listed: &mut Listed, zone: &TimeZone) {
        let sheet = self.sheet;
        let text = |cell: &str| Ok(cell.to_owned());
        let amount = |cell: &str| match sheet.amount(cell)? {
            su if su < Su::ZERO => Err(ParseError::about(cell, "is negative", "give 0 or more")),
            su => Ok(su),
        };
        let storage = |cell: &str| match sheet.unit(Column::Storage as usize) {
            Some(unit) if !cell.contains(char::is_alphabetic) => format!("{cell} {unit}").parse(),
            _ => cell.parse(),
        };
        self.fill(&mut listed.su, Column::Grant, amount);
        self.fill(&mut listed.description, Column::Description, text);
        self.fill(&mut listed.field, Column::Field, text);
        self.fill(&mut listed.institution, Column::Institution, text);
        self.fill(&mut listed.storage, Column::Storage, storage);
        self.fill(&mut listed.ends, Column::Ends, |cell| {
            Time::parse_end(cell, zone)
        });

        // A lead's cell either names people, or says whether this row's members lead.
        let lead_cell = sheet
            .cell(self.row, Column::Lead as usize)
            .and_then(|cell| leads(cell).ok());
        let named = lead_cell
            .is_none()
            .then(|| self.get(Column::Lead, users))
            .flatten();
        for user in named.unwrap_or_default() {
            listed.members.entry(user).or_default().lead = true;
        }
        let lead = lead_cell == Some(true) || self.get(Column::Role, leads) == Some(true);
        let members = self.get(Column::Members, users).unwrap_or_default();
        if members.is_empty() && sheet.cell(self.row, Column::Cap as usize).is_some() {
            self.fault(Column::Cap, "the row has no member to cap; name one");
        }
        for user in members {
            let seat = listed.members.entry(user).or_default();
            seat.lead |= lead;
            self.fill(&mut seat.cap, Column::Cap, amount);
        }
    }
}

fn users(cell: &str) -> Result<Vec<UserName>, ParseError> {
    let names = cell.split(|c: char| c.is_whitespace() || ",;|".contains(c));
    names
        .filter(|name| !name.is_empty())
        .map(str::parse)
        .collect()
}

fn leads(cell: &str) -> Result<bool, ParseError> {
    match cell.to_lowercase().as_str() {
        "lead" | "pi" | "manager" | "yes" | "y" | "true" | "1" | "x" => Ok(true),
        "member" | "user" | "no" | "n" | "false" | "0" => Ok(false),
        _ => Err(ParseError::about(
            cell,
            "is not a role",
            "write lead or member",
        )),
    }
}

impl Roster {
    pub fn read(file: &[u8], zone: &TimeZone) -> Result<Roster, ParseError> {
        let sheet = Sheet::read(file, &HEADINGS)?;
        let (mut roster, mut places) = (Roster::default(), BTreeMap::new());
        let mut current = None;
        for row in &sheet.rows {
            let mut reader = Reader {
                sheet: &sheet,
                row,
                faults: &mut roster.faults,
            };
            let has = |column| sheet.cell(row, column as usize).is_some();
            if has(Column::Project) {
                current = reader
                    .get(Column::Project, str::parse::<ProjectName>)
                    .map(|name| {
                        *places
                            .entry(name.as_str().to_lowercase())
                            .or_insert_with(|| {
                                roster.projects.push((
                                    name,
                                    Listed {
                                        line: row.line,
                                        ..Listed::default()
                                    },
                                ));
                                roster.projects.len() - 1
                            })
                    });
            // Under a merged cell, a row of members belongs to the project above it.
            } else if places.is_empty() || !(has(Column::Members) || has(Column::Lead)) {
                reader.fault(
                    Column::Project,
                    "the row names no project; fill it in, or remove the row",
                );
                continue;
            }
            match current {
                Some(place) => reader.project(&mut roster.projects[place].1, zone),
                None => reader.project(&mut Listed::default(), zone),
            }
        }
        roster.notes = sheet.notes();
        Ok(roster)
    }
}
