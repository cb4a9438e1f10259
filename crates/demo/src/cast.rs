//! The projects and their people. All of them are placeholders.

use fastrand::Rng;
use site::{ProjectName, UserName};

use crate::workload::Appetite;

/// As many as TARA had. `topics.txt` has the field, description and job name of each.
const PROJECTS: usize = 54;
/// Those that are there from the first day. The rest arrive as time passes.
const FOUNDERS: usize = 30;
const INSTITUTIONS: [&str; 8] = [
    "University A",
    "National Laboratory B",
    "University C",
    "Institute D",
    "University E",
    "Company F",
    "Hospital G",
    "College H",
];

pub struct Project {
    pub name: ProjectName,
    pub field: &'static str,
    pub description: &'static str,
    pub job_name: &'static str,
    pub institution: &'static str,
    /// The first leads it.
    pub members: Vec<UserName>,
    pub appetite: Appetite,
    /// How much it submits, beside the others.
    pub weight: f64,
    /// When it is added, as a fraction of the whole history.
    pub begins: f64,
    pub story: Story,
}

/// What there is to see of a project by the end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Story {
    Ordinary,
    /// It has less than it would like, and ekes that out until its wallet is low.
    Low,
    NearItsEnd,
    Expired,
    Closed,
}

/// `caller` leads the first, and is a member of the next two.
pub fn projects(caller: &UserName, random: &mut Rng) -> Vec<Project> {
    let mut users = (1..).map(|number| name::<UserName>(&format!("user{number:03}")));
    let topics = include_str!("topics.txt").lines();
    let project = |(index, topic): (usize, &'static str)| {
        let mut parts = topic.split('|');
        let [field, description, job_name] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let mut members: Vec<_> = users.by_ref().take(random.usize(2..=6)).collect();
        if index < 3 && !members.contains(caller) {
            members.insert(index, caller.clone());
        }
        let appetite = match field {
            _ if index == 11 => Appetite::OwnGpus,
            "Artificial intelligence" => Appetite::Gpus,
            "Bioinformatics" => Appetite::Memory,
            _ => Appetite::Cores,
        };
        Project {
            name: match appetite {
                Appetite::OwnGpus => name("dgx-owner"),
                _ => name(&format!("proj{}", 2001 + index)),
            },
            field,
            description,
            job_name,
            // A few institutions have most of the projects.
            institution: INSTITUTIONS[(random.f64().powi(2) * INSTITUTIONS.len() as f64) as usize],
            members,
            appetite,
            weight: if index < 3 {
                3.0
            } else {
                0.2 + 4.0 * random.f64().powi(3)
            },
            begins: index.saturating_sub(FOUNDERS) as f64 / PROJECTS as f64 * 1.8,
            story: match index {
                1 => Story::Low,
                4 => Story::NearItsEnd,
                6 => Story::Expired,
                13 => Story::Closed,
                _ => Story::Ordinary,
            },
        }
    };
    topics.enumerate().map(project).collect()
}

pub fn name<N: std::str::FromStr<Err = site::ParseError>>(text: &str) -> N {
    text.parse().expect("the demonstration's names are valid")
}
