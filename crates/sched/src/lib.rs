//! The scheduler: who runs next, where, and why the others wait.
//!
//! It reads no clock and starts nothing. Each call takes the time, and leaves what the caller
//! must do or record in [`Scheduler::take_effects`].

mod admit;
mod ask;
mod change;
mod cluster;
mod defaults;
mod dependency;
mod explain;
mod fair_share;
mod job;
mod limits;
mod misfit;
mod network;
mod owed;
mod owners;
mod pass;
mod preempt;
mod priority;
mod profile;
mod queue;
mod reason;
mod reservation;
mod scheduler;
mod search;
mod shape;
mod shortage;
mod stamps;
mod tasks;
mod tide;
mod timeline;
mod walk;
mod watch;

pub use admit::{Admitted, admit, partition_named};
pub use ask::{Ask, Constraint, GpuAsk, MemoryAsk};
pub use change::Change;
pub use cluster::Outage;
pub use dependency::{Condition, Dependencies, Dependency, Ended, Progress};
pub use explain::{Outlook, Planned, Survey};
pub use fair_share::{Standing, Usage};
pub use job::{ArrayPart, Demand, Hold, Job, JobId, JobRef, Owner, Run, Share};
pub use limits::{Ceiling, LimitKind, Scope};
pub use misfit::{Largest, Misfit};
pub use pass::{Credit, Offer, Purse};
pub use priority::Priority;
pub use reason::Reason;
pub use reservation::{Reservation, ReservationError};
pub use scheduler::{Effect, Scheduler};
pub use shape::{Gpus, Layout, Resources, Shape, Totals};
pub use tasks::{TaskSet, TaskSetError};
