//! hpcsite's own commands, one file each.

mod backup;
mod bill;
mod check;
mod course;
pub mod crash;
mod demo;
mod desk;
mod doctor;
mod down;
mod fabric;
mod image;
mod init;
mod io;
mod job;
mod jobs;
mod learn;
mod link;
mod log;
mod login;
mod manual;
mod node;
mod notebook;
mod overlay;
mod overview;
mod plan;
mod project;
mod proposal;
mod provisioning;
mod quote;
mod receipt;
mod reload;
mod report;
mod run;
mod sbatch_args;
mod serve;
mod slurm;
mod software;
mod stacks;
mod standby;
mod statement;
mod status;
pub mod storage;
mod suite;
mod survey;
mod sync;
mod throwaway;
mod token;
mod twin;
mod up;
mod wallet;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use centre::Home;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::failure::Outcome;
use crate::slurm_commands;

/// A whole HPC centre in one binary and one site file.
#[derive(Parser)]
#[command(
    name = "hpcsite",
    version,
    arg_required_else_help = true,
    max_term_width = 100
)]
#[command(after_help = "HPCSITE_HOME names the folder that a centre lives in.")]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// The site file [default: site.toml in the home]
    #[arg(
        long,
        global = true,
        env = "HPCSITE_SITE",
        value_name = "FILE",
        hide_env_values = true
    )]
    site: Option<PathBuf>,
    /// Report as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run a script as a job, show its output and print its receipt
    Run(sbatch_args::SbatchArgs),
    /// Explain a job: why it waits or ended, its cost, how well it ran, where it is stuck
    #[command(subcommand)]
    Job(job::Command),
    /// Start JupyterLab in a job, and print a link that is yours alone
    Notebook(notebook::Args),
    /// Find, install and retire modules and containers
    #[command(subcommand)]
    Software(software::Command),
    /// Add, change, close and show projects and their members
    #[command(subcommand)]
    Project(project::Command),
    /// Ask for a project, a top-up or a renewal, and decide such proposals
    #[command(subcommand)]
    Proposal(proposal::Command),
    /// Ask for help, and run the helpdesk
    #[command(subcommand)]
    Desk(desk::Command),
    /// Print a one-time link that signs you in to the portal
    Login(login::Args),
    /// Make, list and revoke tokens for the API
    #[command(subcommand)]
    Token(token::Command),
    /// Ask users how the centre is doing, or answer
    #[command(subcommand)]
    Survey(survey::Command),
    /// Announce training, sign up for it and take attendance
    #[command(subcommand)]
    Course(course::Command),
    /// Learn the first steps on a cluster, on a practice centre of your own
    Learn,
    /// Show who changed what
    Log(log::Args),
    /// Grant, refund, transfer, quote and audit service units
    #[command(subcommand)]
    Wallet(wallet::Command),
    /// Write the centre's year, or any period, in review
    Report(report::Args),
    /// Write a project's monthly or final statement
    Statement(statement::Args),
    /// Start a throwaway TARA with a simulated year of history, for a first look
    Demo(demo::Args),
    /// Price saved sacct output, with no centre
    Bill(bill::Args),
    /// Write a site file for this host, an example, or a running Slurm
    Init(init::Args),
    /// Add up a site file: hardware, service units, power and racks
    Plan(plan::Args),
    /// Rehearse a machine and its policy on a workload, in virtual time
    #[command(subcommand)]
    Twin(twin::Command),
    /// Model the interconnect: check its cables, find congestion, re-route, map ranks
    #[command(subcommand)]
    Fabric(fabric::Command),
    /// Adopt, power, check and watch the nodes, and place tasks beside their GPUs
    #[command(subcommand)]
    Node(node::Command),
    /// Build what nodes boot, and roll it out
    #[command(subcommand)]
    Image(image::Command),
    /// Change files on running nodes
    #[command(subcommand)]
    Overlay(overlay::Command),
    /// Set quotas, scan and purge the file systems, and archive projects
    #[command(subcommand)]
    Storage(storage::Command),
    /// Report every error in the site file
    Check(check::Args),
    /// Test this host, with a remedy for each fault
    Doctor,
    /// Start the centre in the background
    Up,
    /// Stop the centre; running jobs go on
    Down(down::Args),
    /// Show the running centre
    Status,
    /// Make the running centre read its site file again
    Reload,
    /// Run the centre in the foreground
    Serve(serve::Args),
    /// Copy the whole centre into a file while it runs, and verify that
    Backup(backup::Backup),
    /// Bring a backup back
    Restore(backup::Restore),
    /// Make this host follow the primary, or show how far behind it is
    Standby(standby::Standby),
    /// Make this host the primary, once the other is off
    Promote(standby::Promote),
    /// Watch the runs that may not be late, and shift them between clusters
    Suite {
        #[command(subcommand)]
        command: Option<suite::Command>,
    },
    /// Configure a real Slurm from the site file, and keep the wallets in step with it
    #[command(subcommand)]
    Slurm(slurm::Command),
    /// Put Slurm's commands into a folder under their own names
    Link(link::Args),
    /// Print a shell's completions
    Completions(manual::Completions),
    /// Write the man pages into a folder
    Man(manual::Man),
}

impl Global {
    fn site_file(&self, home: &Home) -> PathBuf {
        self.site.clone().unwrap_or_else(|| home.site_file())
    }
}

/// hpcsite's own commands, and after them Slurm's, which parse their own options.
fn command_line() -> clap::Command {
    let slurms = slurm_commands::COMMANDS.iter().map(|command| {
        let words = clap::Arg::new("words")
            .num_args(0..)
            .allow_hyphen_values(true)
            .trailing_var_arg(true)
            .value_parser(clap::value_parser!(OsString));
        clap::Command::new(command.name)
            .about(command.about)
            .disable_help_flag(true)
            .arg(words.help(format!("See hpcsite {} --help", command.name)))
    });
    Cli::command().subcommands(slurms)
}

pub fn main(args: Vec<OsString>) -> ExitCode {
    let (all, in_full) = (
        command_line(),
        args.iter().any(|word| word == "--help" || word == "help"),
    );
    let template = overview::template(&all, in_full);
    let matches = all.help_template(template).get_matches_from(args);
    matches
        .get_one::<PathBuf>("site")
        .into_iter()
        .for_each(|path| crate::on_slurm::use_site_file(path));
    // They get here only behind one of hpcsite's own options.
    if let Some((command, words)) = matches
        .subcommand()
        .and_then(|(name, words)| Some((slurm_commands::named(name)?, words)))
    {
        let json = matches.get_flag("json").then(|| "--json".into());
        return command.run(
            json.into_iter()
                .chain(words.get_many("words").into_iter().flatten().cloned())
                .collect(),
        );
    }
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    dispatch(cli).unwrap_or_else(|failure| failure.report(""))
}

fn dispatch(Cli { global, command }: Cli) -> Outcome {
    match command {
        Command::Run(args) => run::main(global, args),
        Command::Job(command) => job::main(&global, command),
        Command::Notebook(args) => notebook::main(global, args),
        Command::Software(command) => software::main(&global, command),
        Command::Project(command) => project::main(&global, command),
        Command::Proposal(command) => proposal::main(&global, command),
        Command::Desk(command) => desk::main(&global, command),
        Command::Login(args) => login::main(&global, args),
        Command::Token(command) => token::main(&global, command),
        Command::Survey(command) => survey::main(&global, command),
        Command::Course(command) => course::main(&global, command),
        Command::Learn => learn::main(),
        Command::Log(args) => log::main(&global, args),
        Command::Wallet(command) => wallet::main(global, command),
        Command::Report(args) => report::main(&global, args),
        Command::Statement(args) => statement::main(&global, args),
        Command::Demo(args) => demo::main(&global, args),
        Command::Bill(args) => bill::main(&global, args),
        Command::Init(args) => init::main(&global, args),
        Command::Plan(args) => plan::main(&global, args),
        Command::Twin(command) => twin::main(&global, command),
        Command::Fabric(command) => fabric::main(&global, command),
        Command::Node(command) => node::main(&global, command),
        Command::Image(command) => image::main(&global, command),
        Command::Overlay(command) => overlay::main(&global, command),
        Command::Storage(command) => storage::main(&global, command),
        Command::Check(args) => check::main(&global, args),
        Command::Doctor => doctor::main(&global),
        Command::Up => up::main(&global),
        Command::Down(args) => down::main(&global, args),
        Command::Status => status::main(&global),
        Command::Reload => reload::main(&global),
        Command::Serve(args) => serve::main(&global, args),
        Command::Backup(args) => backup::backup(&global, args),
        Command::Restore(args) => backup::restore(&global, args),
        Command::Standby(args) => standby::standby(&global, args),
        Command::Promote(args) => standby::promote(&global, args),
        Command::Suite { command } => suite::main(&global, command),
        Command::Slurm(command) => slurm::main(&global, command),
        Command::Link(args) => link::main(&global, args),
        Command::Completions(args) => manual::completions(args),
        Command::Man(args) => manual::man(args),
    }
}

#[test]
fn every_command_and_argument_says_what_it_is_for() {
    fn check(command: &clap::Command) {
        let name = command.get_name();
        let mut built = command.clone();
        built.build();
        // A comment on its arguments' type would replace the line that its parent shows.
        assert!(command.get_about().is_some(), "{name}");
        assert_eq!(command.get_about(), built.get_about(), "{name}");
        for argument in built.get_arguments().filter(|one| !one.is_hide_set()) {
            let help = argument
                .get_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            assert!(
                !help.is_empty() && !help.starts_with('['),
                "{name}: {}",
                argument.get_id()
            );
        }
    }
    let mut all = command_line();
    all.get_subcommands().for_each(check);
    all.build();
    let mut left = vec![&all];
    while let Some(command) = left.pop() {
        check(command);
        left.extend(
            command
                .get_subcommands()
                .filter(|one| one.get_name() != "help"),
        );
    }
}
