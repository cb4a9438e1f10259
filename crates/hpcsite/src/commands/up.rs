//! `up`: starts the centre in the background.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use centre::Home;
use protocol::GetStatus;
use site::Site;

use super::{Global, init};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output::{self, note};

const PATIENCE: Duration = Duration::from_secs(120);

pub fn main(global: &Global) -> Outcome {
    let home = Home::find()?;
    let (mut client, started) = ensure(global, &home)?;
    let status = client.call(GetStatus)?;
    status.warnings.iter().for_each(output::warn);
    output::report(global.json, &status, |out, status| {
        let already = if started { "" } else { " already" };
        writeln!(
            out,
            "Centre {} is{already} up in {}, as process {}.",
            status.name,
            home.path().display(),
            status.pid
        )?;
        status.portal.iter().try_for_each(|url| {
            writeln!(
                out,
                "Its portal is at {url}/, and `hpcsite login` signs you in."
            )
        })
    })
}

/// How to call this program again, as it was called.
pub fn own_name() -> String {
    std::env::args_os()
        .next()
        .map_or("hpcsite".to_owned(), |name| {
            name.to_string_lossy().into_owned()
        })
}

/// Connects to the centre, starting it if need be. Says whether it had to.
pub fn ensure(global: &Global, home: &Home) -> Outcome<(Client, bool)> {
    if let Ok(mut client) = Client::to(home.clone()) {
        if let Some(wanted) = &global.site {
            let running = client.call(GetStatus)?.site_file;
            if wanted.canonicalize().ok() != running.as_path().canonicalize().ok() {
                let cause = format!(
                    "the centre in {} is running under another site file, {}",
                    home.path().display(),
                    running.lossy()
                );
                return Err(Failure::new(
                    cause,
                    "`hpcsite reload --site FILE` changes its file, and another HPCSITE_HOME gives a second centre",
                ));
            }
        }
        return Ok((client, false));
    }
    if centre::pair::is_standby(home)? {
        let remedy =
            "`hpcsite standby` starts it as that, and `hpcsite promote` makes it the primary";
        return Err(Failure::new("this host is a standby", remedy));
    }
    launch(global, home, &[], || Client::to(home.clone()).ok())
}

/// Starts `serve` in the background, and waits until `reach` has an answer from it or from another.
/// Says whether it is from this one.
pub fn launch<T>(
    global: &Global,
    home: &Home,
    options: &[&str],
    reach: impl Fn() -> Option<T>,
) -> Outcome<(T, bool)> {
    let site_file = prepare(global, home)?;
    let unusable = |error| {
        Failure::new(
            format!("cannot use {}: {error}", home.path().display()),
            "have the centre's owner start it, or set HPCSITE_HOME to a folder of your own",
        )
    };
    home.create().map_err(unusable)?;
    let mut log = File::options()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(home.log())
        .map_err(unusable)?;
    let logged = log.seek(SeekFrom::End(0))?;
    let mut daemon = Command::new(std::env::current_exe()?)
        .args(["serve", "--detach", "--site"])
        .arg(site_file)
        .args(options)
        .env("HPCSITE_HOME", home.path())
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log.try_clone()?)
        .spawn()?;
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        let exited = daemon.try_wait()?.is_some();
        if let Some(answer) = reach() {
            let has_won = !exited && home.holder()? == Some(daemon.id().cast_signed());
            if !has_won {
                // Left to wait for the home, it would bring back a centre that is stopped next.
                let _ = daemon.kill().and_then(|()| daemon.wait());
            }
            return Ok((answer, has_won));
        }
        // If another command won the race to start it, that one's daemon will answer.
        if exited && !home.is_held()? {
            let mut said = String::new();
            log.seek(SeekFrom::Start(logged))?;
            log.read_to_string(&mut said)?;
            let said = said.trim().trim_start_matches("error: ");
            return Err(Failure::new(
                format!("the centre did not start: {said}"),
                if said.contains("`hpcsite ") {
                    ""
                } else {
                    "`hpcsite doctor` tests this host"
                },
            ));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Err(Failure::new(
        "the centre has not come up",
        format!("see {}", home.log().display()),
    ))
}

/// The site file to start with, checked. A new home gets one that describes this host.
pub fn prepare(global: &Global, home: &Home) -> Outcome<std::path::PathBuf> {
    let path = std::path::absolute(global.site_file(home))?;
    if global.site.is_none() && !path.exists() && !home.store().exists() {
        match init::write(home, &path, &init::describe_this_host(), false) {
            Ok(summary) => note(format_args!(
                "Described this host in {}: {summary}.",
                path.display()
            )),
            Err(_) if path.exists() => {}
            Err(failure) => return Err(failure),
        }
    }
    if !path.exists() && home.store().exists() && global.site.is_none() {
        return Err(Failure::new(
            format!(
                "the centre in {} has no site file there",
                home.path().display()
            ),
            "name the one that it was started with, by --site FILE or HPCSITE_SITE",
        ));
    }
    let loaded = Site::load(&path)?;
    if !loaded.warnings.is_empty() {
        note(&loaded.warnings);
    }
    Ok(path)
}
