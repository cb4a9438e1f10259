//! A network card's address.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Mac([u8; 6]);

impl FromStr for Mac {
    type Err = Fault;

    /// With colons, hyphens, a switch's dots, or nothing between its digits.
    fn from_str(text: &str) -> Result<Mac, Fault> {
        let groups = Vec::from_iter(text.trim().split([':', '-', '.', ' ']));
        // Some tools leave out a byte's leading zero.
        let padded = |group: &&str| {
            if groups.len() == 6 && group.len() == 1 {
                format!("0{group}")
            } else {
                (*group).to_owned()
            }
        };
        let digits = String::from_iter(groups.iter().map(padded));
        let is_whole = digits.len() == 12 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        match u64::from_str_radix(&digits, 16) {
            Ok(number) if is_whole && number != 0 => {
                Ok(Mac(number.to_be_bytes()[2..].as_chunks().0[0]))
            }
            _ => Err(Fault::about(
                text,
                "is not a MAC address",
                "write it like 52:54:00:12:34:56",
            )),
        }
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b, c, d, e, g] = self.0;
        write!(f, "{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}:{g:02x}")
    }
}

impl From<Mac> for String {
    fn from(mac: Mac) -> String {
        mac.to_string()
    }
}

impl TryFrom<String> for Mac {
    type Error = Fault;

    fn try_from(text: String) -> Result<Mac, Fault> {
        text.parse()
    }
}
