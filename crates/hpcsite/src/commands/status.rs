//! `status`: shows the running centre.

use centre::Home;
use protocol::{Freshness, GetStatus};
use site::Time;

use super::Global;
use crate::client::Client;
use crate::failure::Outcome;
use crate::output;

pub fn main(global: &Global) -> Outcome {
    let home = Home::find()?;
    if let Some(news) = centre::pair::News::of(&home) {
        return super::standby::show(global, &news);
    }
    let status = Client::connect()?.call(GetStatus)?;
    output::report(global.json, &status, |out, status| {
        writeln!(
            out,
            "Centre {} has been up for {}, as process {}.",
            status.name,
            Time::now().since(status.started),
            status.pid
        )?;
        writeln!(out, "  Home       {}", home.path().display())?;
        writeln!(out, "  Site file  {}", status.site_file.lossy())?;
        writeln!(
            out,
            "  Serves     {}",
            status
                .serves_only
                .as_ref()
                .map_or("every user".to_owned(), |user| format!("only {user}"))
        )?;
        if let Some(url) = &status.portal {
            writeln!(out, "  Portal     {url}/")?;
        }
        writeln!(out, "  Engine     {}", status.enforcement)?;
        for Freshness {
            cluster,
            stale_s,
            complete,
            ..
        } in &status.slurm
        {
            let read = stale_s.map_or("has not been read yet".to_owned(), |stale| {
                format!("was last read {stale} ago")
            });
            writeln!(
                out,
                "  Ledger     {cluster} {read}{}",
                if *complete {
                    ""
                } else {
                    "; its history is still being imported"
                }
            )?;
        }
        if status.slurm.is_empty() {
            writeln!(
                out,
                "  Nodes      {}, of which {} drained or down",
                status.nodes, status.nodes_out
            )?;
        }
        writeln!(
            out,
            "  Cores      {} of {} in use",
            status.cores_in_use, status.cores
        )?;
        let pending = if status.slurm.is_empty() {
            format!(", {} pending", status.pending_jobs)
        } else {
            String::new()
        };
        writeln!(out, "  Jobs       {} running{pending}", status.running_jobs)?;
        writeln!(out, "  Projects   {}", status.projects)?;
        if let Some(taken) = status.backed_up {
            writeln!(out, "  Backed up  {} ago", Time::now().since(taken))?;
        }
        if let Some(standby) = &status.standby {
            let state = if standby.following {
                "follows"
            } else {
                "is away"
            };
            let mode = if standby.lossless {
                "; each change waits for it"
            } else {
                ""
            };
            writeln!(
                out,
                "  Standby    {} {state}, {} ms behind{mode}",
                standby.host, standby.lag_ms
            )?;
        }
        status
            .warnings
            .iter()
            .try_for_each(|warning| writeln!(out, "warning: {}", output::paragraph(warning)))
    })
}
