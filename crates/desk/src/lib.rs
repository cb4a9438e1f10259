//! The helpdesk's rules: tickets and their moves, targets in working hours, what a mail says, and
//! the failures that have a known fix.
//!
//! Nothing here has a clock, a file or a store. The time is an argument.

mod calendar;
mod entry;
mod figures;
pub mod fix;
pub mod mail;
mod moves;
pub mod search;
mod ticket;

pub use calendar::Calendar;
pub use entry::{Attachment, AttachmentId, Entry, EntryKind, Exhibit, Upload};
pub use figures::{Figures, Timing};
pub use fix::Fix;
pub use moves::{Event, Word};
pub use ticket::{Column, Level, Milestone, Requester, Ticket, TicketId};
