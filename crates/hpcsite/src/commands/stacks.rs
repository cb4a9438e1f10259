//! `job stacks`, and `node stacks`, which is each node's part of it.
//!
//! That part runs as the job's owner: on this host, or on Slurm as one more step of the job. So it
//! needs no agent, and the kernel lets nobody see what they could not see with a debugger.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use centre::Home;
use nix::unistd::geteuid;
use node::Ids;
use node::processes::{Launch, Scope};
use node::stacks::collect::Wanted;
use node::stacks::{Merger, Style, Tree};
use protocol::{Filter, GetQueue, State};
use sched::JobRef;
use slurm::live::{STACKS_STEP, Slurm};

use super::Global;
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::{on_slurm, output};

#[derive(clap::Args)]
pub struct Look {
    /// Show every thread, and not only each rank's first
    #[arg(long)]
    threads: bool,
    /// Also show the frames inside MPI's calls
    #[arg(long)]
    full: bool,
    /// The step to look at [default: the ranks of mpirun, or the newest step]
    #[arg(long, value_name = "N")]
    step: Option<u32>,
    /// Only ask the kernel what each thread waits for, which cannot wake or pause anything
    #[arg(long)]
    no_attach: bool,
    /// Also draw the tree into this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Also keep every stack in this file, for --from
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct OfJob {
    /// A running job, or a task such as 12_3
    #[arg(required_unless_present = "from")]
    job: Option<JobRef>,
    /// Show stacks that --save or a crash has kept
    #[arg(long, value_name = "FILE", conflicts_with_all = ["job", "no_attach"])]
    from: Option<PathBuf>,
    #[command(flatten)]
    look: Look,
}

#[derive(clap::Args)]
pub struct OnNode {
    /// The job's SLURM_JOB_ID
    job: u64,
    #[command(flatten)]
    look: Look,
    /// Print records for merging
    #[arg(long, hide = true)]
    records: bool,
    /// Only processes of the embedded centre in this home count
    #[arg(long, hide = true)]
    home: Option<PathBuf>,
    /// Write core files into this folder instead
    #[arg(long, hide = true, requires_all = ["ranks", "launch"])]
    cores: Option<PathBuf>,
    #[arg(long, hide = true)]
    ranks: Option<Ids>,
    #[arg(long, hide = true)]
    launch: Option<Launch>,
}

/// A running job, and the way to its processes.
pub struct Reach {
    pub id: u64,
    /// Its owner's user and group, if that is someone else.
    pub owner: Option<(u32, u32)>,
    pub way: Way,
}

pub enum Way {
    /// They are all on this host; those of an embedded centre have its home.
    Here(Option<PathBuf>),
    Slurm(Slurm, u32),
}

impl Reach {
    fn find(job: JobRef) -> Outcome<Reach> {
        let running: Vec<_> = match on_slurm::find() {
            Some(slurm) => (slurm.running(job)?.into_iter())
                .map(|one| {
                    (
                        one.id,
                        one.uid,
                        one.gid,
                        Way::Slurm(slurm.clone(), one.nodes),
                    )
                })
                .collect(),
            None => {
                let filter = Filter {
                    jobs: vec![job],
                    states: vec![State::Running],
                    ..Filter::default()
                };
                let views = Client::connect()?.call(GetQueue {
                    filter,
                    ..GetQueue::default()
                })?;
                let home = Home::find()?.path().to_owned();
                let of = |view: &protocol::JobView| {
                    let owner = &view.spec.submitter;
                    (
                        view.job.id.0,
                        owner.uid,
                        owner.gid,
                        Way::Here(Some(home.clone())),
                    )
                };
                views.iter().map(of).collect()
            }
        };
        let (count, me) = (running.len(), geteuid());
        match <[_; 1]>::try_from(running) {
            Ok([(id, uid, gid, way)]) if uid == me.as_raw() || me.is_root() => Ok(Reach {
                id,
                owner: (uid != me.as_raw()).then_some((uid, gid)),
                way,
            }),
            Ok(_) => Err(Failure::new(
                format!("job {job} is someone else's"),
                "only its owner or root can see its stacks",
            )),
            Err(_) if count == 0 => Err(Failure::new(
                format!("job {job} is not running"),
                format!("`hpcsite job why {job}` says why"),
            )),
            Err(_) => Err(Failure::new(
                format!("{count} tasks of job {job} are running"),
                format!("name one, as {job}_INDEX"),
            )),
        }
    }

    /// Runs `node stacks` with these options on each of the job's nodes, and returns the records.
    pub fn gather(&self, options: &[OsString]) -> Outcome<String> {
        let mut command = match &self.way {
            // Another user may not be able to enter the folder that the binary is in.
            Way::Here(_) => Command::new("/proc/self/exe"),
            Way::Slurm(slurm, nodes) => {
                let mut srun = slurm.as_user("srun")?;
                srun.args([
                    format!("--jobid={}", self.id),
                    format!("--job-name={STACKS_STEP}"),
                ]);
                srun.args([
                    format!("--nodes={nodes}"),
                    format!("--ntasks={nodes}"),
                    "--ntasks-per-node=1".to_owned(),
                ]);
                srun.args([
                    "--overlap",
                    "--immediate=60",
                    "--gres=none",
                    "--mpi=none",
                    "--chdir=/",
                    "--kill-on-bad-exit=0",
                ]);
                srun.arg(std::env::current_exe()?).env("G2G", "0");
                srun
            }
        };
        // From inside a job, its variables would shape this step too.
        let of_job = |name: &str| {
            ["SLURM", "SRUN_", "PMI", "OMPI_"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in names.filter(|name| of_job(name) && name != "SLURM_CONF") {
            command.env_remove(name);
        }
        command
            .args(["node", "stacks", "--records", &self.id.to_string()])
            .args(options);
        if let Way::Here(home) = &self.way {
            command
                .arg0("hpcsite")
                .args(home.iter().flat_map(|home| [Path::new("--home"), home]));
        }
        if let Some((uid, gid)) = self.owner {
            // Root's own variables are not for the job's owner to read.
            let kept = ["PATH", "LD_LIBRARY_PATH", "SLURM_CONF"]
                .map(|name| Some((name, std::env::var_os(name)?)));
            let set: Vec<_> = command
                .get_envs()
                .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
                .collect();
            command
                .env_clear()
                .envs(kept.into_iter().flatten())
                .envs(set)
                .uid(uid)
                .gid(gid);
        }
        let output = command.current_dir("/").stdin(Stdio::null()).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() && output.stdout.is_empty() {
            return Err(Failure::new(
                format!("cannot look at job {}: {}", self.id, said.trim()),
                "each node needs hpcsite at the path that it has here",
            ));
        }
        said.lines().for_each(output::warn);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// Lines that are no records, such as those of a site's prolog, are counted and passed over.
pub fn merge(records: &str, style: Style) -> (Option<Tree>, usize) {
    let (mut merger, records) = (Merger::new(style), site::text::unstyled(records));
    let lines = records.lines().filter(|line| !line.trim().is_empty());
    let strange = lines.filter(|line| merger.read(line).is_none()).count();
    (merger.finish(), strange)
}

impl Look {
    /// `none` is what to say if the records have no rank.
    fn show(&self, global: &Global, records: &str, none: Failure) -> Outcome {
        let write = |path: &Option<PathBuf>, text: &dyn Fn() -> String| {
            path.iter().try_for_each(|path| {
                let failure = |error| {
                    Failure::new(
                        format!("cannot write {}: {error}", path.display()),
                        "choose another file",
                    )
                };
                std::fs::write(path, text()).map_err(failure)
            })
        };
        let style = Style {
            threads: self.threads,
            full: self.full,
            step: self.step,
        };
        let (tree, strange) = merge(records, style);
        let tree = tree.ok_or_else(|| match self.step {
            Some(step) => Failure::new(
                format!("no rank of step {step} was found"),
                "`squeue --steps` lists those that run",
            ),
            None => none,
        })?;
        if strange > 0 {
            output::warn(format_args!(
                "{} did not hold a stack",
                protocol::words::counted(strange as u64, "line")
            ));
        }
        // The moment may not come again, so the tree is shown whatever becomes of the files.
        let shown = output::report(global.json, &tree, |out, tree| write!(out, "{tree}"));
        write(&self.save, &|| records.to_owned())?;
        write(&self.svg, &|| tree.svg())?;
        shown
    }
}

pub fn of_job(global: &Global, OfJob { job, from, look }: OfJob) -> Outcome {
    let Some(job) = job else {
        let path = from.unwrap_or_default();
        let wrong = |cause: &dyn std::fmt::Display| {
            Failure::new(
                format!("{}: {cause}", path.display()),
                "give a file that `hpcsite job stacks --save` wrote",
            )
        };
        let bytes = std::fs::read(&path).map_err(|error| wrong(&error))?;
        let records = site::text::decode_owned(bytes).map_err(|error| wrong(&error))?;
        return look.show(global, &records, wrong(&"it holds no stacks"));
    };
    let options = Vec::from_iter(look.no_attach.then(|| "--no-attach".into()));
    let records = Reach::find(job)?.gather(&options)?;
    let none = Failure::new(
        format!("job {job} has no processes"),
        "it may be just starting or ending; try again",
    );
    look.show(global, &records, none)
}

pub fn on_node(global: &Global, args: OnNode) -> Outcome {
    // On Slurm's stand-ins, each node's step sees the others' processes too.
    let name = std::env::var("SLURMD_NODENAME").ok();
    let scope = Scope {
        cluster: None,
        node: name.clone().filter(|_| args.records),
        home: args.home,
    };
    let host = nix::unistd::gethostname().unwrap_or_default();
    let wanted = Wanted {
        scope: &scope,
        job: args.job,
        uid: geteuid().as_raw(),
        node: name.as_deref().or(host.to_str()).unwrap_or_default(),
        attach: !args.look.no_attach,
    };
    let records = match (args.cores, args.ranks, args.launch) {
        (Some(folder), Some(ranks), Some(launch)) => wanted.dump_cores(launch, &ranks, &folder),
        _ => wanted.records(),
    };
    if args.records {
        // A write for each line, so that none is torn where the nodes' outputs meet.
        let mut lines = records.split_inclusive('\n');
        return output::print(|out| {
            lines.try_for_each(|line| out.write_all(line.as_bytes()).and_then(|()| out.flush()))
        });
    }
    let cause = format!(
        "no process of yours on this node belongs to job {}",
        args.job
    );
    args.look.show(
        global,
        &records,
        Failure::new(cause, "`hpcsite job stacks` looks on all of a job's nodes"),
    )
}

#[test]
fn colours_and_no_break_spaces_change_no_tree() {
    let saved = "n1\tframe\t0\tsolve(int, int)\nn1\tthread\t0\t0\t0\t1\t70\tmain\tstopped\tcrashed with SIGSEGV\n";
    let shown = |records: &str| {
        let (tree, strange) = merge(records, Style::default());
        (tree.unwrap().to_string(), strange)
    };
    let coloured = saved.replace("n1", "\x1b[32mn1").replace('\n', "\x1b[0m\n");
    for pasted in [coloured, saved.replace(' ', "\u{a0}")] {
        assert_eq!(shown(&pasted), shown(saved));
    }
}
