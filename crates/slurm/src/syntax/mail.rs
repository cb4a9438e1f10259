//! `--mail-type` and `--mail-user`.

use protocol::MailEvent::{self, *};
use site::{Address, ParseError, UserName};

const MOST_RECIPIENTS: usize = 10;

/// There is no staging, so `STAGE_OUT` never happens.
const TYPES: [(&str, &[MailEvent]); 13] = [
    ("NONE", &[]),
    ("BEGIN", &[Begin]),
    ("END", &[End]),
    ("FAIL", &[Fail]),
    ("REQUEUE", &[Requeue]),
    ("ALL", &[Begin, End, Fail, Requeue, InvalidDepend]),
    ("INVALID_DEPEND", &[InvalidDepend]),
    ("STAGE_OUT", &[]),
    ("TIME_LIMIT", &[TimeLimit]),
    ("TIME_LIMIT_90", &[TimeUsed(90)]),
    ("TIME_LIMIT_80", &[TimeUsed(80)]),
    ("TIME_LIMIT_50", &[TimeUsed(50)]),
    ("ARRAY_TASKS", &[ArrayTasks]),
];

/// Adds a list of types to `events`. As in Slurm they add up, and `NONE` clears those before it.
pub fn add_mail_types(events: &mut Vec<MailEvent>, list: &str) -> Result<(), ParseError> {
    for item in super::items(list) {
        let Some((name, more)) = TYPES
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(item))
        else {
            let names = TYPES.map(|(name, _)| name).join(", ");
            return Err(ParseError::about(
                item,
                "is not a type of mail",
                format!("choose from {names}"),
            ));
        };
        events.retain(|event| *name != "NONE" && !more.contains(event));
        events.extend(*more);
    }
    Ok(())
}

pub fn mail_users(list: &str) -> Result<Vec<String>, ParseError> {
    let check = |item: &str| match item.contains('@') {
        true => item.parse::<Address>().map(|_| item.to_owned()),
        false => item.parse::<UserName>().map(|_| item.to_owned()),
    };
    if super::items(list).count() > MOST_RECIPIENTS {
        return Err(ParseError::about(
            list,
            "is too long a list",
            format!("name at most {MOST_RECIPIENTS}"),
        ));
    }
    super::items(list).map(check).collect()
}
