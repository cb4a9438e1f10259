//! The first screen of help: the few commands that a newcomer needs, and the names of the rest.

use clap::builder::styling::Style;

const FIRST: [(&str, &str); 5] = [
    (
        "run SCRIPT",
        "Run a script as a job, show its output and print its receipt",
    ),
    ("job why ID", "Say why a job waits, or how it ended"),
    ("sbalance", "Show what is left in your wallets"),
    ("login", "Print a link that signs you in to the portal"),
    ("learn", "Practise the first steps, on a centre of your own"),
];

#[rustfmt::skip]
const GROUPS: [(&str, &str); 8] = [
    ("Your work", "run job notebook software storage login learn desk"),
    ("As in Slurm", "sbatch srun salloc sinteract squeue scancel sinfo sacct sbalance scontrol sprio sshare sacctmgr"),
    ("People and money", "project proposal wallet statement report bill log token survey course"),
    ("The centre", "init check doctor up down status reload serve slurm link"),
    ("The machine", "node image overlay fabric"),
    ("Staying up", "backup restore standby promote suite"),
    ("Before buying", "plan twin demo"),
    ("For the shell", "completions man"),
];

const NAMES_A_LINE: usize = 8;
const BOLD: Style = Style::new().bold();

/// For clap. `in_full` describes every command.
pub fn template(all: &clap::Command, in_full: bool) -> String {
    let mut text = format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{BOLD}To begin:{BOLD:#}\n");
    text.extend(FIRST.map(|(line, about)| format!("  hpcsite {line:<12}{about}\n")));
    for (index, (title, names)) in GROUPS.into_iter().enumerate() {
        let commands = Vec::from_iter(
            names
                .split(' ')
                .filter_map(|name| all.find_subcommand(name)),
        );
        if in_full {
            text += &format!("\n{BOLD}{title}:{BOLD:#}\n");
            for command in commands {
                let about = command
                    .get_about()
                    .map(ToString::to_string)
                    .unwrap_or_default();
                text += &format!("  {:<13}{about}\n", command.get_name());
            }
            continue;
        }
        let line = |some: &[&clap::Command]| {
            Vec::from_iter(some.iter().map(|one| one.get_name())).join(" ")
        };
        let lines =
            Vec::from_iter(commands.chunks(NAMES_A_LINE).map(line)).join(&format!("\n{:18}", ""));
        text += &format!(
            "{}{BOLD}{title:<18}{BOLD:#}{lines}\n",
            if index == 0 { "\n" } else { "" }
        );
    }
    text + &match in_full {
        true => format!("\n{BOLD}Options:{BOLD:#}\n{{options}}{{after-help}}"),
        false => {
            "\n`hpcsite --help` describes them all, and `hpcsite COMMAND --help` one.\n".to_owned()
        }
    }
}

#[test]
fn every_command_is_in_one_group() {
    let all = super::command_line();
    let shown = all.get_subcommands().filter(|one| !one.is_hide_set());
    for name in shown.map(clap::Command::get_name) {
        let names = GROUPS.iter().flat_map(|(_, names)| names.split(' '));
        assert_eq!(names.filter(|own| *own == name).count(), 1, "{name}");
    }
}
