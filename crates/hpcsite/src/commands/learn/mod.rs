//! `learn`: the first steps on a cluster, on a practice centre of the learner's own.

mod lessons;

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex, PoisonError};

use protocol::{AddProject, Profile, WhoAmI};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use site::Su;

use self::lessons::{LESSONS, Lesson, Verdict};
use super::throwaway::Throwaway;
use crate::client::Client;
use crate::failure::Outcome;
use crate::output;

const FILES: [(&str, &str); 2] = [
    ("hello.sh", include_str!("hello.sh")),
    ("square.sh", include_str!("square.sh")),
];

const WELCOME: &str = "This is a practice centre of your own. Its jobs are real but tiny, they run on this machine,\n\
    and they cost nothing. Type commands as you would in a terminal; each step is checked as\n\
    you go. You can also type hint, skip or quit.";

/// Where the learner's commands run.
struct Desk {
    client: Client,
    home: PathBuf,
    bin: PathBuf,
    folder: PathBuf,
    /// Unbuffered, so that what is typed ahead is left for the command that it is meant for.
    input: File,
}

enum Ending {
    Passed,
    Skipped,
    Quit,
}

fn say(text: impl std::fmt::Display) -> Outcome<()> {
    output::print(|out| write!(out, "{text}")).map(drop)
}

pub fn main() -> Outcome {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGQUIT, SIGTERM, SIGHUP])?;
    let centre = Throwaway::new("learn")?;
    let desk = Desk::prepare(&centre);
    // Whichever of the two threads ends first removes it, and the other waits for that.
    let centre = Arc::new(Mutex::new(Some(centre)));
    let remove = move || {
        centre
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
            .map_or(Ok(()), Throwaway::remove)
    };
    let on_signal = remove.clone();
    std::thread::Builder::new().spawn(move || {
        // Ctrl-C is for the learner's command, as in a shell.
        if let Some(signal) = signals
            .forever()
            .find(|signal| matches!(*signal, SIGTERM | SIGHUP))
        {
            let _ = on_signal();
            std::process::exit(128 + signal);
        }
    })?;
    let taught = desk.and_then(Desk::teach);
    remove().and(taught)
}

impl Desk {
    fn prepare(centre: &Throwaway) -> Outcome<Desk> {
        let (home, folder) = (&centre.home, centre.home.path().join("work"));
        fs::write(home.site_file(), include_str!("site.toml"))?;
        fs::create_dir(&folder)?;
        FILES
            .iter()
            .try_for_each(|(name, script)| fs::write(folder.join(name), script))?;
        let mut client = centre.start()?;
        let project = AddProject {
            name: "practice".parse()?,
            description: "for learning".to_owned(),
            members: vec![client.call(WhoAmI)?.user],
            leads: Vec::new(),
            shares: 1,
            unlimited: false,
            grant: Some((Su::whole(50_000), ledger::Period::ALWAYS)),
            profile: Profile::default(),
        };
        client.call(project)?;
        let input = io::stdin().as_fd().try_clone_to_owned()?.into();
        Ok(Desk {
            client,
            home: home.path().to_owned(),
            bin: home.bin(),
            folder,
            input,
        })
    }

    /// It succeeds only if every step was passed.
    fn teach(mut self) -> Outcome {
        say(format_args!("{WELCOME}\n"))?;
        let mut passed = 0;
        for (number, lesson) in (1..).zip(&LESSONS) {
            say(format_args!(
                "\nStep {number} of {}: {}\n{}\n",
                LESSONS.len(),
                lesson.title,
                lesson.text
            ))?;
            match self.practise(lesson)? {
                Ending::Passed => passed += 1,
                Ending::Skipped => {}
                Ending::Quit => break,
            }
        }
        let is_done = passed == LESSONS.len();
        let next = if is_done {
            "The same commands work on the real cluster."
        } else {
            "`hpcsite learn` starts afresh."
        };
        say(format_args!(
            "\nYou have passed {passed} of {} steps. {next}\n",
            LESSONS.len()
        ))?;
        Ok(ExitCode::from(u8::from(!is_done)))
    }

    fn practise(&mut self, lesson: &Lesson) -> Outcome<Ending> {
        let mut last_said = String::new();
        loop {
            say("\npractice$ ")?;
            let Some(line) = self.read_line()? else {
                return Ok(Ending::Quit);
            };
            let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
            let is_number = word.starts_with(|c: char| c.is_ascii_digit());
            let answer = (word == "answer")
                .then(|| rest.trim())
                .or(is_number.then_some(&*line));
            match word {
                "quit" | "exit" => return Ok(Ending::Quit),
                "skip" => return Ok(Ending::Skipped),
                "hint" | "help" => say(format_args!("Try: {}\n", lesson.hint))?,
                "cd" => say("Every command here runs in the practice folder.\n")?,
                _ if answer.is_none() => self.run(&line)?,
                _ => {}
            }
            match (lesson.check)(&mut self.client, answer)? {
                Verdict::Passed => {
                    return say(format_args!("\n{}\n", lesson.moral)).map(|()| Ending::Passed);
                }
                Verdict::Wrong(why) if answer.is_some() || why != last_said => {
                    say(format_args!("{why} Try again, or type hint.\n"))?;
                    last_said = why;
                }
                _ => {}
            }
        }
    }

    /// `None` at the end of the input.
    fn read_line(&mut self) -> io::Result<Option<String>> {
        let (mut line, mut byte) = (Vec::new(), [0]);
        loop {
            match self.input.read_exact(&mut byte) {
                Ok(()) if byte != *b"\n" => line.extend(byte),
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
                Err(_) if line.is_empty() => return Ok(None),
                _ => {
                    return Ok(Some(
                        String::from_utf8_lossy(&line).trim().replace('\0', ""),
                    ));
                }
            }
        }
    }

    /// Nothing of the learner's own settings may lead a command to the real cluster.
    fn run(&self, line: &str) -> Outcome<()> {
        let mut shell = Command::new("/bin/sh");
        for (name, _) in std::env::vars_os() {
            let families = [
                "HPCSITE_", "SLURM_", "SBATCH_", "SALLOC_", "SRUN_", "SQUEUE_", "SACCT_",
            ];
            if families
                .iter()
                .any(|family| name.as_encoded_bytes().starts_with(family.as_bytes()))
            {
                shell.env_remove(name);
            }
        }
        let mut path = self.bin.clone().into_os_string();
        path.extend([
            ":".into(),
            std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into()),
        ]);
        shell
            .args(["-c", line])
            .current_dir(&self.folder)
            .env("HPCSITE_HOME", &self.home)
            .env("PATH", path)
            .status()?;
        Ok(())
    }
}
