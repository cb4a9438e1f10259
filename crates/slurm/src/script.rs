//! A batch script and its `#SBATCH` lines.

use std::io::Read;

use site::text::{self, words};
use site::{ParseError, limits};

use crate::options::{OptionError, Origin};

/// A script ready to run.
#[derive(Clone, Debug, Default)]
pub struct Script {
    pub bytes: Vec<u8>,
    pub directives: Vec<Directive>,
    pub warnings: Vec<String>,
    /// The first line that is meant for another scheduler.
    pub foreign_directive: Option<usize>,
}

/// The words after `#SBATCH` on one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directive {
    pub line: usize,
    pub words: Vec<String>,
}

impl Script {
    /// The script that `--wrap` stands for.
    pub fn wrapping(command: &str) -> Self {
        Self {
            bytes: format!("#!/bin/sh\n{command}\n").into_bytes(),
            ..Self::default()
        }
    }

    /// Reads one byte more than a script may have, so that a huge file is refused quickly.
    pub fn slurp(source: impl Read) -> std::io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        source
            .take(limits::SCRIPT_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn parse(saved: Vec<u8>) -> Result<Self, OptionError> {
        if saved.len() > limits::SCRIPT_BYTES {
            let cause = format!("the script is over {} MiB", limits::SCRIPT_BYTES >> 20);
            let fault = ParseError::new(cause, "keep data in files of its own");
            return Err(OptionError::in_script(fault));
        }
        let (bytes, warning) = clean(saved).map_err(OptionError::in_script)?;
        check_is_script(&bytes).map_err(OptionError::in_script)?;
        let mut script = Self {
            warnings: Vec::from_iter(warning),
            ..Self::default()
        };
        script.read_directives(&String::from_utf8_lossy(&bytes))?;
        Ok(Self { bytes, ..script })
    }

    fn read_directives(&mut self, text: &str) -> Result<(), OptionError> {
        let mut first_command = None;
        // The first line of each kind that looks like a directive and is not read as one.
        let (mut late, mut indented) = (None, None);
        for (line, content) in (1..).zip(text.lines()) {
            match (content.strip_prefix("#SBATCH"), content.trim_start()) {
                (Some(_), _) if first_command.is_some() => late = late.or(Some(line)),
                (Some(rest), _) => {
                    let here = |fault| OptionError {
                        origin: Origin::Directive { line },
                        fault,
                    };
                    self.directives.push(Directive {
                        line,
                        words: words(rest).map_err(here)?,
                    });
                }
                (_, "") => {}
                _ if first_command.is_some() => {}
                (_, comment) if comment.starts_with("#SBATCH") => {
                    indented = indented.or(Some(line))
                }
                (_, comment) if comment.starts_with("#PBS") || comment.starts_with("#BSUB") => {
                    self.foreign_directive.get_or_insert(line);
                }
                (_, comment) if comment.starts_with('#') => {}
                _ => first_command = Some(line),
            }
        }
        let first_command = first_command.unwrap_or_default();
        let unread = [
            (
                late,
                format!("#SBATCH after the first command, on line {first_command}; move it up"),
            ),
            (
                indented,
                "an indented #SBATCH; start the line with it".into(),
            ),
        ];
        for (line, what) in unread {
            self.warnings
                .extend(line.map(|line| format!("line {line} is not read: it is {what}")));
        }
        Ok(())
    }
}

/// Undoes what other systems' editors do to a script, and says so. Other scripts keep every byte.
fn clean(saved: Vec<u8>) -> Result<(Vec<u8>, Option<String>), ParseError> {
    let warning = |what| {
        Some(format!(
            "the script was saved with {what}; running a clean copy"
        ))
    };
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'#', 0, ..] | [0, b'#', ..] = saved[..] {
        let text = text::decode(&saved)
            .map_err(|_| ParseError::new("the script is not valid UTF-16", "save it as UTF-8"))?;
        return Ok((text.into_bytes(), warning("UTF-16")));
    }
    let unmarked = saved.strip_prefix("\u{feff}".as_bytes());
    let body = unmarked.unwrap_or(&saved);
    // With no line feed, the whole script would be its `#!` line.
    let lines = body.trim_ascii_end();
    if lines.contains(&b'\r') && !lines.contains(&b'\n') {
        let mended = body
            .iter()
            .map(|&byte| if byte == b'\r' { b'\n' } else { byte });
        return Ok((mended.collect(), warning("old Mac line breaks (CR)")));
    }
    let crlf = body.windows(2).any(|pair| pair == b"\r\n");
    let what = match (unmarked.is_some(), crlf) {
        (false, false) => return Ok((saved, None)),
        (true, false) => "a byte-order mark",
        (false, true) => "DOS line breaks (CRLF)",
        (true, true) => "a byte-order mark and DOS line breaks (CRLF)",
    };
    let kept = (0..body.len()).filter(|&at| !body[at..].starts_with(b"\r\n"));
    Ok((kept.map(|at| body[at]).collect(), warning(what)))
}

fn check_is_script(bytes: &[u8]) -> Result<(), ParseError> {
    let (cause, remedy) = if bytes.trim_ascii().is_empty() {
        (
            "Batch script is empty",
            "give a script, or a command with --wrap",
        )
    } else if bytes.contains(&0) {
        (
            "This is not a batch script: it has NUL bytes",
            "run a program with --wrap=PROGRAM",
        )
    } else if !bytes.starts_with(b"#!") {
        (
            "This does not look like a batch script",
            "make its first line #!/bin/bash",
        )
    } else {
        return Ok(());
    };
    Err(ParseError::new(cause, remedy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_are_split_into_words() {
        let split = words(r#" -J "my job" --comment='a # b' -A '' x\ y # why"#).unwrap();
        assert_eq!(split, ["-J", "my job", "--comment=a # b", "-A", "", "x y"]);
        assert!(words("-J 'open").is_err());
    }

    #[test]
    fn a_directive_after_a_command_is_not_read_and_says_so() {
        let script = Script::parse("#!/bin/sh\n\n#SBATCH -n2\ntrue\n#SBATCH -n3\n".into()).unwrap();
        assert_eq!(
            script.directives,
            [Directive {
                line: 3,
                words: vec!["-n2".into()]
            }]
        );
        assert!(matches!(&script.warnings[..], [one] if one.starts_with("line 5 is not read")));
    }

    #[test]
    fn a_script_saved_on_another_system_runs_as_the_clean_one() {
        let clean = "#!/bin/sh\n#SBATCH -t 5\necho é\n";
        let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let utf16 = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let mac = clean.replace('\n', "\r");
        for bytes in [saved.into_bytes(), utf16, mac.into_bytes()] {
            let script = Script::parse(bytes).unwrap();
            assert_eq!(script.bytes, clean.as_bytes());
            assert_eq!((script.directives.len(), script.warnings.len()), (1, 1));
        }
    }

    #[test]
    fn what_is_not_a_script_is_refused() {
        let huge = Script::slurp(b"#!".chain(std::io::repeat(b' '))).unwrap();
        for bytes in [
            b"\n".to_vec(),
            b"echo hi".to_vec(),
            b"\x7fELF\0".to_vec(),
            huge,
        ] {
            assert!(Script::parse(bytes).is_err());
        }
    }
}
