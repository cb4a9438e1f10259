//! The page that lists every option and field, drawn from the tables that the commands use.

use crate::format::Field;
use crate::options::{COMMANDS, Command, Opt, SALLOC, SBATCH, SRUN, Support};
use crate::report::{accounts, history, nodes, priority, queue};

/// The text of `docs/slurm-options.md`.
pub fn manual() -> String {
    let shared = || SBATCH.tables[0].iter();
    let mut page = include_str!("manual.md").to_owned();
    page += "\n## sbatch, srun and salloc\n\nA variable starts with `SBATCH_`, `SLURM_` (for srun) or `SALLOC_`.\n";
    page += &option_table(shared(), "*_");
    for command in COMMANDS {
        let submits = [&SBATCH, &SRUN, &SALLOC]
            .iter()
            .any(|other| other.name == command.name);
        let own = command
            .options()
            .skip(if submits { shared().len() } else { 0 });
        page += &format!("\n## {}\n\n{}\n", command.name, command.about);
        page += &option_table(own, command.variable_prefix);
        page += &fields(command);
    }
    page
}

fn option_table<'a>(options: impl Iterator<Item = &'a Opt>, prefix: &str) -> String {
    let mut table = String::from("\n| Option | Here | Notes | Variable |\n|---|---|---|---|\n");
    for option in options {
        let (support, note) = match option.support {
            Support::Honoured(about) => ("honoured", about),
            Support::NoEffect(why) => ("no effect", why),
            Support::Refused(remedy) => ("refused", remedy),
        };
        let variable = option
            .variable
            .map(|name| format!("`{prefix}{name}`"))
            .unwrap_or_default();
        let cells = [
            &format!("`{}`", option.spelling()),
            support,
            note,
            &variable,
        ];
        table += &format!(
            "| {} |\n",
            cells.map(|cell| cell.replace('|', "\\|")).join(" | ")
        );
    }
    table
}

fn fields(command: &Command) -> String {
    match command.name {
        "squeue" => field_list(queue::FIELDS),
        "sinfo" => field_list(nodes::FIELDS),
        "sacct" => field_list(history::FIELDS),
        "sprio" => field_list(priority::FIELDS),
        "sshare" => field_list(priority::SHARE_FIELDS),
        "sacctmgr" => field_list(accounts::FIELDS),
        _ => String::new(),
    }
}

fn field_list<R>(fields: &[Field<R>]) -> String {
    let list = |recorded| {
        let entry = |field: &Field<R>| match field.letter {
            Some(letter) => format!("{} (`%{letter}`)", field.name()),
            None => field.name().to_owned(),
        };
        fields
            .iter()
            .filter(|field| field.recorded == recorded)
            .map(entry)
            .collect::<Vec<_>>()
            .join(", ")
    };
    match list(false) {
        blank if blank.is_empty() => format!("\nFields: {}.\n", list(true)),
        blank => format!(
            "\nFields: {}.\n\nAccepted with a warning, and blank: {blank}.\n",
            list(true)
        ),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_shipped_page_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/slurm-options.md");
        if std::env::var_os("UPDATE_GENERATED").is_some() {
            std::fs::write(path, super::manual()).unwrap();
        }
        let shipped = std::fs::read_to_string(path).unwrap();
        assert!(
            shipped == super::manual(),
            "run UPDATE_GENERATED=1 cargo test"
        );
    }
}
