//! The keys of `[desk]` and `[mail]`.

use super::Shape::{Choice, Named, Table, Text, Texts};
use super::{Key, count, optional, required};

#[rustfmt::skip]
pub const DESK: &[Key] = &[
    optional("days", Texts("Mon-Fri"), "The working days; by default Mon-Fri"),
    optional("hours", Texts("09:00-17:00"), "The working hours of each; by default 09:00-17:00"),
    optional("holidays", Texts("2027-04-13"), "Days that are not worked"),
    optional("l1", Table(TARGETS), "Targets for L1 and ungraded tickets; by default 4 and 16 hours"),
    optional("l2", Table(TARGETS), "Targets for L2; by default 8 and 80 hours"),
    optional("close_after", Text("3d"), "How much silence closes a resolved ticket; by default 3d"),
    optional("experts", Named(&Texts("bob")), "The staff who know each field, under its name"),
    optional("fixes", Named(&Table(FIX)), "Failures that the site knows, each under its name"),
];

#[rustfmt::skip]
const TARGETS: &[Key] = &[
    optional("respond", Text("4h"), "Working hours until the first reply"),
    optional("resolve", Text("16h"), "Working hours until the solution"),
];

#[rustfmt::skip]
const FIX: &[Key] = &[
    optional("output", Texts("licence server * is down"), "Text in a line of the job's output; * stands for anything"),
    optional("exit_code", count(1, 255), "What the job exited with"),
    optional("partitions", Texts("gpu"), "Where the job ran"),
    required("fix", Text("Add --licenses=matlab."), "What to tell the user"),
];

#[rustfmt::skip]
pub const MAIL: &[Key] = &[
    required("address", Text("help@example.org"), "The helpdesk's address, which all mail is sent from"),
    optional("domain", Text("example.org"), "A user's address is their name at this; by default the helpdesk's domain"),
    optional("users", Named(&Texts("a.smith@example.org")), "Other addresses, under each user's name; the first is written to"),
    optional("smtp", Table(SERVER), "The server that mail is sent through"),
    optional("imap", Table(SERVER), "The server that mail is read from"),
    optional("imap_folder", Text("INBOX"), "The folder to read there; by default INBOX"),
    optional("maildir", Text("/var/mail/help"), "A Maildir that mail is read from"),
    optional("poll", Text("1min"), "How often to look for mail; by default 1min"),
];

#[rustfmt::skip]
const SERVER: &[Key] = &[
    required("host", Text("mail.example.org"), "Its name"),
    optional("port", count(1, 65_535), "Its port; by default the usual one for its security"),
    optional("security", Choice(&["tls", "starttls", "none"]), "How it is encrypted; by default tls, or none on loopback"),
    optional("user", Text("help"), "Whom to sign in as"),
    optional("password_file", Text("/etc/hpcsite/mail.password"), "A file of mode 0600 that holds the password"),
    optional("ca_file", Text("/etc/hpcsite/ca.pem"), "The authorities to trust; by default the host's"),
];
