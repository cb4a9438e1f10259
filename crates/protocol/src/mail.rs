//! Mail in and out.

pub use desk::mail::Automatic;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Address, Raw, Time};

use crate::TicketId;

/// Takes mail in, all of it or none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IngestMail {
    pub mails: Vec<IncomingMail>,
    /// Even if it looks automatic.
    pub anyway: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IncomingMail {
    pub bytes: Raw,
    /// These are the first bytes of a mail that is over the limit.
    pub is_cut: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ingested {
    pub outcome: Intake,
    pub ticket: Option<TicketId>,
    /// Why it was set aside.
    pub automatic: Option<Automatic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Intake {
    Opened,
    Added,
    Duplicate,
    SetAside,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetMail;

/// What has not been sent, and what was not let in.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MailRoom {
    /// Whether the site has a server to send through.
    pub sends: bool,
    /// What is wrong with a server or a mailbox now.
    pub faults: Vec<String>,
    pub waiting: u64,
    pub failed: u64,
    /// The latest hundred of each.
    pub outbox: Vec<UnsentMail>,
    pub set_aside: Vec<SetAsideMail>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UnsentMail {
    pub to: Address,
    pub subject: String,
    pub written: Time,
    pub attempts: u32,
    /// Null once it has failed for good.
    pub next_try: Option<Time>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SetAsideMail {
    pub id: u64,
    pub at: Time,
    pub kind: Automatic,
    pub from: Option<Address>,
    pub subject: String,
}

/// One of [`MailRoom::set_aside`], as it came.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetSetAside {
    pub id: u64,
}

/// Tries all that is unsent again now, and says how many that is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RetryMail;

/// Puts a notice in the outbox.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendMail {
    /// An address, or a user's name.
    pub to: String,
    pub subject: String,
    pub text: String,
}

/// `--mail-type` and `--mail-user`. Stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobMail {
    pub events: Vec<MailEvent>,
    /// Addresses or users' names. Without any, it goes to the job's owner.
    pub to: Vec<String>,
}

/// Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MailEvent {
    Begin,
    End,
    Fail,
    Requeue,
    InvalidDepend,
    TimeLimit,
    /// This percentage of its time limit has passed.
    TimeUsed(u8),
    /// For each task, rather than for the array as a whole.
    ArrayTasks,
}
