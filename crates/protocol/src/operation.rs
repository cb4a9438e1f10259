//! The list of operations.

use std::cell::Cell;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::*;

pub trait Operation: Into<Request> {
    type Reply;

    /// `None` if `reply` answers some other operation.
    fn reply(reply: Reply) -> Option<Self::Reply>;
}

thread_local! {
    /// How many requests or replies this thread is in the middle of reading.
    static DEPTH: Cell<u8> = const { Cell::new(0) };
}

/// `Once` holds another operation, and the wire's format has no limit on depth. Without one here,
/// a message of nothing but those would overflow the stack of whoever reads it.
macro_rules! shallow {
    ($($type:ident),*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if DEPTH.get() == 3 {
                    return Err(de::Error::custom("operations are nested too deeply"));
                }
                DEPTH.set(DEPTH.get() + 1);
                let read = $type::deserialize(deserializer);
                DEPTH.set(DEPTH.get() - 1);
                read
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $type::serialize(self, serializer)
            }
        }
    )*};
}

shallow!(Request, Reply);

macro_rules! operations {
    ($($name:ident -> $reply:ty,)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(remote = "Self")]
        pub enum Request {
            $($name(Box<$name>),)*
        }

        #[derive(Debug, Serialize, Deserialize)]
        #[serde(remote = "Self")]
        pub enum Reply {
            $($name(Box<$reply>),)*
        }

        $(
            impl From<$name> for Request {
                fn from(operation: $name) -> Request {
                    Request::$name(Box::new(operation))
                }
            }

            impl Operation for $name {
                type Reply = $reply;

                fn reply(reply: Reply) -> Option<$reply> {
                    match reply {
                        Reply::$name(reply) => Some(*reply),
                        _ => None,
                    }
                }
            }
        )*
    };
}

operations! {
    GetStatus -> Status,
    Reload -> Reloaded,
    GetCluster -> ClusterView,
    SetNodes -> (),
    Reserve -> sched::Reservation,
    Unreserve -> (),

    Submission -> Submitted,
    Control -> Vec<Result<(), Refusal>>,
    Await -> JobView,
    GetQueue -> Vec<JobView>,
    GetHistory -> HistoryPage,
    GetScript -> Raw,
    GetShares -> Vec<ShareView>,
    Why -> Explanation,
    GetReceipt -> Receipt,

    GetProjects -> Vec<ProjectView>,
    AddProject -> ProjectView,
    EditProject -> ProjectView,
    MoveMoney -> Moved,
    GetUsage -> Vec<UsageRow>,
    GetStatement -> Statement,
    RunAudit -> AuditReport,

    Propose -> Proposal,
    Decide -> Proposal,
    GetProposals -> Page<Proposal>,
    GetProposal -> Proposal,
    ImportProjects -> ImportPlan,
    RemovePerson -> Departure,
    GetChanges -> Page<ChangeLine>,

    GetSurveys -> Vec<SurveyView>,
    EditSurvey -> SurveyEdited,
    AnswerSurvey -> (),
    GetCourses -> Vec<CourseView>,
    AddCourse -> CourseView,
    EditCourse -> CourseView,

    WhoAmI -> Me,
    AddLink -> KeyView,
    AddToken -> KeyView,
    GetTokens -> Vec<KeyView>,
    RevokeToken -> (),
    Once -> Reply,

    ListQueue -> QueuePage,
    ListRuns -> Page<JobRow>,
    GetMachine -> Machine,
    GetAttention -> Vec<Matter>,
    Explain -> Explanation,
    GetJob -> JobSheet,
    ReadOutput -> Output,
    SubmitScript -> Launched,
    Resubmit -> Launched,
    GetDraft -> Submission,
    CancelJob -> (),

    GetReport -> Report,
    GetSummary -> Summary,
    GetBurn -> Vec<Burn>,

    GetHelp -> Help,
    OpenTicket -> Ticket,
    AttachJob -> Ticket,
    WorkTicket -> Ticket,
    RefundTicket -> Moved,
    GetBoard -> TicketBoard,
    ListTickets -> Page<Ticket>,
    GetTicket -> TicketSheet,
    GetAttachment -> Upload,
    GetAnswers -> Page<KnownAnswer>,
    DropAnswer -> (),
    GetTicketFigures -> TicketFigures,
    IngestMail -> Vec<Ingested>,
    GetMail -> MailRoom,
    GetSetAside -> Raw,
    RetryMail -> u64,
    SendMail -> (),

    ReportCheckup -> Ruling,
    ReportBench -> BenchRun,
    GetNodeStatus -> Vec<NodeStatus>,
    GetNodeSheet -> NodeSheet,
    GetHeatMap -> HeatMap,
    GetNodeMetrics -> String,
    GetJobReport -> JobReport,

    SearchSoftware -> SoftwareFound,
    RequestSoftware -> Ticket,
    GetSoftwareUse -> SoftwareUse,
    DeprecateModule -> Vec<site::UserName>,
    PublishModule -> (),
    GetProduction -> Production,
    Steer -> String,
    GetStorage -> StorageView,
    Measurement -> (),
    AnnouncePurge -> Vec<site::UserName>,
    NoteRestore -> (),
    AskExemption -> Exemption,
    DecideExemption -> Exemption,
    GetSpared -> Vec<(String, site::Time)>,
    RecordIo -> (),

    SyncSlurm -> Synced,
    ImportRuns -> Imported,
}
