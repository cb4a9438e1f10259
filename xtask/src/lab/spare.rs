//! Slurm's backup controller, from the files that hpcsite rendered.

use std::path::Path;

use anyhow::Result;
use site::SlurmVersion;

use super::check;
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::fill;
use crate::slurm::Slurm;

/// 127.0.0.1 and 127.0.0.2, in a form that is also a host's name and needs no line in /etc/hosts.
const FIRST_HOST: &str = "0x7f000001";
const SECOND_HOST: &str = "0x7f000002";
/// Its backup controller sends slurmdbd nothing, and leaves what it has gathered to the primary.
const BACKUP_KEEPS_RECORDS: SlurmVersion = SlurmVersion(26, 5);

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let mut slurm = Slurm::prepare(&scratch)?;
    slurm.host = FIRST_HOST;
    let centre = Centre::new(&scratch, slurm.shell.clone(), binary)?;
    let site = fill(
        include_str!("../../files/duty/site.toml"),
        &[("name", &"kesch")],
    );
    let private = slurm.fill(include_str!("../../files/slurm/private.toml"));
    let private = private.replace("MinJobAge=30", "SlurmctldTimeout=10");
    centre.write_site(&format!(
        "{site}{private}controller = '{FIRST_HOST}'\nbackup_controller = '{SECOND_HOST}'\n"
    ))?;
    let shell = &centre.shell;
    let story = || {
        shell.ok("hpcsite slurm render ../etc")?;
        slurm.start()?;
        slurm.start_backup_controller(SECOND_HOST)?;
        centre.up()?;
        shell.ok("hpcsite project add p1 --member root --grant 100000 && hpcsite slurm sync")?;
        let submit = |work: &str| shell.ok(&format!("sbatch --parsable -A p1 -t9 --wrap '{work}'"));
        let job = check("the backup takes over under a running job", || {
            let job = submit("until [ -e go ]; do sleep 0.2; done")?;
            shell.awaits(&format!("sacct -nXP -o State -j {job}"), "RUNNING")?;
            slurm.stop_slurmctld();
            shell.awaits(
                "grep -c 'Running as primary controller' ../log/backup.log",
                "1",
            )?;
            shell.ok("touch go")?;
            shell.awaits(&format!("squeue -h -t all -o %T -j {job}"), "COMPLETED")?;
            Ok(job)
        })?;
        let charged_once = || {
            shell.awaits(
                &format!("hpcsite job receipt {job} --json | jq -r .state"),
                "COMPLETED",
            )?;
            let used = "hpcsite project show p1 --json | jq .balance.used_su";
            shell.prints(used, &shell.ok("sacct -nXPD -o CPUTimeRAW")?)
        };
        let runs = |word: &str| {
            let run = format!("hpcsite run -A p1 -t1 --wrap 'echo {word}' | sed -n 1p");
            shell.awaits(&run, word)
        };
        if slurm.release()? == BACKUP_KEEPS_RECORDS {
            check("that job is charged once, when the primary is back", || {
                slurm.start_slurmctld()?;
                charged_once()
            })?;
        } else {
            check("that job is charged once", charged_once)?;
            check("the backup runs a new job", || runs("hello"))?;
            slurm.start_slurmctld()?;
        }
        check("the primary runs jobs again", || {
            runs("again")?;
            shell.ok("hpcsite wallet audit").map(drop)
        })?;
        check(
            "apply does not take the backup's answer for that of a dead primary",
            || {
                let primary = shell.ok("cat ../run/slurmctld.pid")?;
                let before = shell.ok("sha256sum ../etc/*.conf")?;
                shell.ok(&format!(
                    r#"sed 's|/state"|/password/state"|' ../home/site.toml > fatal.toml &&
                   echo "restart = ['kill', '-9', '{primary}']" >> fatal.toml"#
                ))?;
                shell.refused(
                    "hpcsite slurm apply --site fatal.toml --timeout 20s",
                    "the former files are back",
                )?;
                shell.prints("sha256sum ../etc/*.conf", &before)
            },
        )
    };
    story().map_err(|error| scratch.with_logs(error))
}
