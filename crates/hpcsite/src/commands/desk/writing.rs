//! Text and files, from the command line and back to it.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use protocol::{Raw, Upload, Writing};
use site::limits::MAIL_BYTES;

use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Text {
    /// What to say; - reads it from stdin
    text: Vec<String>,
    /// A file to attach; repeat it for several
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
}

/// All of `source`, if a mail could hold it.
pub fn slurp(what: &str, source: io::Result<impl Read>) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.and_then(|source| source.take(MAIL_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(..=MAIL_BYTES) => Ok(bytes),
        Ok(_) => Err(too_large(what)),
        Err(error) => Err(Failure::new(
            format!("cannot read {what}: {error}"),
            "check its path",
        )),
    }
}

fn too_large(what: &str) -> Failure {
    Failure::new(
        format!("{what} is over {} MiB", MAIL_BYTES >> 20),
        "leave large files on the cluster, and say where",
    )
}

impl Text {
    pub fn read(self) -> Outcome<Writing> {
        let text = match self.text.join(" ") {
            dash if dash == "-" => {
                let bytes = slurp("the text", Ok(io::stdin()))?;
                site::text::decode(&bytes)
                    .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned())
            }
            text => text,
        };
        let (mut attachments, mut bytes) = (Vec::new(), text.len());
        for path in self.attach {
            let name = path.to_string_lossy().into_owned();
            let content = slurp(&name, File::open(&path))?;
            bytes += content.len();
            if bytes > MAIL_BYTES {
                return Err(too_large("the message with its files"));
            }
            attachments.push(Upload {
                name,
                content: Raw(content),
            });
        }
        Ok(Writing { text, attachments })
    }
}

/// A stranger's file could act on a terminal, so it is only ever saved.
pub fn save(content: &Raw) -> Outcome {
    match io::stdout().is_terminal() {
        true => Err(Failure::new(
            "this is someone else's file, and is not shown raw",
            "save it by adding > FILE",
        )),
        false => output::print(|out| out.write_all(&content.0)),
    }
}
