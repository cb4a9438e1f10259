//! `notebook`: JupyterLab in a job, for its owner alone.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use centre::Home;
use protocol::GetStatus;
use sched::JobId;
use serde::{Deserialize, Serialize};
use site::text::{printable, shell_word};
use site::{EngineKind, Role, Site};
use slurm::{Batch, Submitter};
use software::Tree;

use super::jobs::{self, Pause};
use super::sbatch_args::{SbatchArgs, misuse};
use super::{Global, up};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::{on_slurm, output};

#[derive(clap::Args)]
#[command(mut_arg("words", |arg| arg.value_name("SBATCH OPTIONS").help("Such as --time=2:00:00 --gpus=1")))]
pub struct Args {
    /// Show the link of a notebook that you have started already
    #[arg(long, value_name = "JOB")]
    job: Option<u64>,
    #[command(flatten)]
    sbatch: SbatchArgs,
}

/// What Jupyter writes once it listens.
#[derive(Deserialize)]
struct Server {
    hostname: String,
    port: u16,
    base_url: String,
    token: String,
}

#[derive(Serialize)]
struct Notebook {
    job: JobId,
    /// On the host that this ran on, or through the tunnel.
    url: String,
    /// To be run on one's own computer.
    tunnel: String,
    /// Whether the link works only through it.
    needs_tunnel: bool,
}

/// Nodes share the home folder, so this is where a job and its owner meet.
fn meeting_place(site: &Site) -> Outcome<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let folder = home
        .join(".local/share/hpcsite/notebooks")
        .join(site.name.as_str());
    let made = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder);
    made.map_err(|error| {
        let cause = format!("cannot make {}: {error}", folder.display());
        Failure::new(
            cause,
            "a notebook needs a home folder that its node can write to",
        )
    })?;
    Ok(std::path::absolute(folder)?)
}

fn runs_here(site: &Site) -> bool {
    site.engine == EngineKind::Embedded || site.stand_ins
}

fn script(site: &Site, tree: &Tree, folder: &Path) -> String {
    let modules = Vec::from_iter(site.software.notebook.iter().map(|module| module.as_str()));
    let load = format!(
        "command -v jupyter-lab >/dev/null || module load {}",
        modules.join(" ")
    );
    format!(
        include_str!("notebook.sh.in"),
        init = shell_word(&tree.init().to_string_lossy()),
        load = if modules.is_empty() { "" } else { &load },
        folder = shell_word(&folder.to_string_lossy()),
        address = if runs_here(site) {
            "127.0.0.1"
        } else {
            "\"$(hostname)\""
        },
    )
}

pub fn main(mut global: Global, Args { job, sbatch }: Args) -> Outcome {
    let (options, typed) = sbatch.parse(&mut global, false)?;
    let strays = ["wrap", "array", "wait", "test-only"]
        .into_iter()
        .filter(|name| options.has(name));
    let mut strays = (strays.map(|name| format!("--{name}"))).chain(
        options
            .operands
            .iter()
            .map(|word| word.display().to_string()),
    );
    if let Some(stray) = strays.next() {
        let remedy = "give only the options that ask for resources, such as --time=2:00:00";
        return Err(Failure::new(format!("a notebook does not take {stray}"), remedy).usage());
    }
    let home = Home::find()?;
    let file = match on_slurm::find() {
        Some(_) => on_slurm::site_file(&home).unwrap_or_else(|| home.site_file()),
        None => (up::ensure(&global, &home)?
            .0
            .call(GetStatus)?
            .site_file
            .as_path())
        .to_owned(),
    };
    let site = Site::load(&file)?.site;
    let folder = meeting_place(&site)?;
    let job = match job {
        Some(job) => JobId(job),
        None => submit(
            &site,
            typed,
            &script(&site, &Tree::of(&site, home.path()), &folder),
        )?,
    };
    let server = await_server(job, &folder.join(job.to_string()))?;
    let is_login = |node: &&site::Node| site.node_types[node.node_type].role == Role::Login;
    let login = match site
        .nodes
        .iter()
        .find(is_login)
        .filter(|_| !runs_here(&site))
    {
        Some(node) => node.name.to_string(),
        None => nix::unistd::gethostname()
            .unwrap_or_default()
            .display()
            .to_string(),
    };
    let user = nix::unistd::User::from_uid(nix::unistd::geteuid())
        .ok()
        .flatten();
    let user = user.map_or(String::new(), |user| user.name + "@");
    let Server {
        hostname,
        port,
        base_url,
        token,
    } = server;
    let notebook = Notebook {
        job,
        url: format!("http://127.0.0.1:{port}{base_url}lab?token={token}"),
        tunnel: format!("ssh -N -L {port}:{hostname}:{port} {user}{login}"),
        needs_tunnel: !runs_here(&site),
    };
    output::report(global.json, &notebook, |out, notebook| {
        let (url, tunnel) = (printable(&notebook.url), printable(&notebook.tunnel));
        match notebook.needs_tunnel {
            true => writeln!(
                out,
                "On your own computer, run\n  {tunnel}\nand open\n  {url}"
            ),
            false => writeln!(
                out,
                "Open\n  {url}\nFrom another computer, first run there\n  {tunnel}"
            ),
        }?;
        writeln!(
            out,
            "\nKeep the link to yourself. Job {job} is charged until File > Shut Down, or `scancel {job}`."
        )
    })
}

fn submit(site: &Site, typed: Vec<OsString>, script: &str) -> Outcome<JobId> {
    let usual = [
        "--job-name=notebook",
        "--output=notebook-%j.out",
        "--no-requeue",
    ];
    let words = Vec::from_iter(usual.map(OsString::from).into_iter().chain(typed));
    let job = match site.engine {
        EngineKind::Slurm => jobs::submit(words, script)?,
        // As with `run`, a new centre's first job makes a starter project.
        EngineKind::Embedded => {
            let options = slurm::options::Options::from_args(&slurm::options::SBATCH, words);
            let batch = Batch::read(
                options.map_err(misuse)?,
                &Submitter::current()?,
                script.as_bytes(),
            );
            let Batch {
                mut submission,
                warnings,
                ..
            } = batch.map_err(misuse)?;
            submission.starter = true;
            let submitted = Client::connect()?.call(submission)?;
            warnings
                .iter()
                .chain(&submitted.warnings)
                .for_each(output::warn);
            output::note(format_args!(
                "It can cost {} at most {} SU.",
                submitted.project, submitted.quote.su
            ));
            submitted.id
        }
    };
    output::note(format_args!(
        "Waiting for job {job}. If you leave, `hpcsite notebook --job {job}` shows its link."
    ));
    Ok(job)
}

fn await_server(job: JobId, folder: &Path) -> Outcome<Server> {
    let read = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        (name.starts_with("jpserver-") && name.ends_with(".json")).then_some(())?;
        serde_json::from_slice::<Server>(&fs::read(entry.path()).ok()?).ok()
    };
    let mut pause = Pause::new();
    while let Some(queued) = jobs::queued("--me")?
        .into_iter()
        .find(|queued| queued.id == job)
    {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        if let Some(server) = entries.filter(|_| queued.is_running).find_map(read) {
            return Ok(server);
        }
        pause.take();
    }
    let log = fs::read(format!("notebook-{job}.out")).unwrap_or_default();
    let lines = software::gist::of(&log[..]).into_iter();
    let lines = String::from_iter(lines.map(|line| format!("\n  {}", line.text)));
    Err(Failure::new(
        format!("job {job} has ended, or is not yours{lines}"),
        format!("`hpcsite job why {job}` says more"),
    ))
}
