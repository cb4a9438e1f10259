//! `software`: finding, installing and retiring modules.

mod add;
mod apply;
mod find;
mod retire;

use std::path::PathBuf;

use centre::Home;
use site::Site;
use software::{Tree, ondemand};

use super::Global;
use crate::failure::Outcome;
use crate::{on_slurm, output};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Find modules by name, command or description, and show how to load them
    Search(find::Search),
    /// Ask the helpdesk for software that is not there
    Request(find::Request),
    /// Show what the site file declares and is missing
    Plan,
    /// Build, test and publish what is missing
    Apply(apply::Args),
    /// Make a module of a container
    Add(add::Add),
    /// Make a module of software that was installed by hand or by Spack
    Register(add::Register),
    /// Withdraw a module
    Remove(add::Remove),
    /// Show who loads which modules, and which nobody does
    Usage(retire::Usage),
    /// Warn everyone who loads a module, and tell its recent users
    Deprecate(retire::Deprecate),
    /// Read every module file again, and check each image against its digest
    Check,
    /// Write Open OnDemand's file for this cluster
    Ondemand {
        /// Its folder of configuration, such as /etc/ood/config
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Carry out the order on stdin, in one of apply's jobs
    #[command(hide = true)]
    Build,
}

/// The site, and where its software goes.
struct Stack {
    site: Site,
    tree: Tree,
    home: Home,
    file: PathBuf,
}

impl Stack {
    fn find() -> Outcome<Stack> {
        let home = Home::find()?;
        let file = on_slurm::site_file(&home).unwrap_or_else(|| home.site_file());
        let site = Site::load(&file)?.site;
        Ok(Stack {
            tree: Tree::of(&site, home.path()),
            file: std::path::absolute(file)?,
            site,
            home,
        })
    }

    /// Says how to get at the modules, unless this shell has them.
    fn hint_at_init(&self) {
        let init = self.tree.init();
        if std::env::var_os("BASH_ENV").is_none_or(|sourced| sourced != init) {
            output::note(format_args!(
                "Shells get these modules with `. {}`; link that into /etc/profile.d on every node.",
                init.display()
            ));
        }
    }
}

pub fn main(global: &Global, command: Command) -> Outcome {
    match command {
        Command::Search(args) => find::search(global, args),
        Command::Request(args) => find::request(global, args),
        Command::Check => find::check(global),
        Command::Plan => apply::plan(global),
        Command::Apply(args) => apply::apply(global, args),
        Command::Build => apply::build(),
        Command::Add(args) => add::add(global, args),
        Command::Register(args) => add::register(global, args),
        Command::Remove(args) => add::remove(global, args),
        Command::Usage(args) => retire::usage(global, args),
        Command::Deprecate(args) => retire::deprecate(global, args),
        Command::Ondemand { folder } => {
            let Stack {
                site,
                tree,
                home,
                file,
            } = Stack::find()?;
            let reach = ondemand::Reach {
                hpcsite: &std::env::current_exe()?,
                home: home.path(),
                site_file: &file,
            };
            let written = ondemand::write(&site, &tree, &reach, &std::path::absolute(folder)?)?;
            output::report(global.json, &written, |out, paths| {
                (paths.iter()).try_for_each(|path| writeln!(out, "{}", path.display()))
            })
        }
    }
}
