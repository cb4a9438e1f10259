//! `standby` and `promote`.

use std::time::{Duration, Instant};

use centre::Home;
use centre::pair::{self, News};
use protocol::GetStatus;
use site::Time;

use super::provisioning::site;
use super::{Global, serve, up};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

const PATIENCE: Duration = Duration::from_secs(120);
/// For a standby that has just started to say whether it follows.
const FIRST_NEWS: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Standby {
    /// Stay in the foreground
    #[arg(long)]
    foreground: bool,
}

#[derive(clap::Args)]
pub struct Promote {
    /// You know that the other host is off, so it need not be fenced
    #[arg(long, alias = "primary-is-off")]
    other_is_off: bool,
}

pub fn standby(global: &Global, args: Standby) -> Outcome {
    let home = Home::find()?;
    if let Some(news) = News::of(&home) {
        return show(global, &news);
    }
    pair::settings(&site(global)?)?;
    if home.is_held()? {
        return Err(Failure::new(
            "this host is running as the primary",
            "`hpcsite down` stops it first",
        ));
    }
    if args.foreground {
        return serve::run(global, true);
    }
    let began = Instant::now();
    let has_news =
        |news: &News| news.following || news.trouble.is_some() || began.elapsed() > FIRST_NEWS;
    let (news, _) = up::launch(global, &home, &["--standby"], || {
        News::of(&home).filter(has_news)
    })?;
    show(global, &news)
}

pub fn show(global: &Global, news: &News) -> Outcome {
    let mut report = serde_json::json!(news);
    report["role"] = "standby".into();
    output::report(global.json, &report, |out, _| {
        writeln!(
            out,
            "This host stands by for {}, as process {}.",
            news.primary, news.pid
        )?;
        match (news.following, news.lag_ms.zip(news.heard)) {
            (true, Some((lag, _))) => writeln!(out, "It is following, {lag} ms behind."),
            (_, Some((lag, at))) => writeln!(
                out,
                "It last heard {} ago, and was then {lag} ms behind.",
                Time::now().since(at)
            ),
            (_, None) => writeln!(out, "It has not caught up since it started."),
        }?;
        for (deed, why) in [("follow", &news.trouble), ("take over", &news.unfit)] {
            if let Some(why) = why {
                writeln!(out, "warning: it cannot {deed}: {}", output::paragraph(why))?;
            }
        }
        Ok(())
    })
}

pub fn promote(global: &Global, args: Promote) -> Outcome {
    let home = Home::find()?;
    if Client::to(home.clone()).is_ok() {
        return Err(Failure::new(
            "this host is the primary already",
            "run it on the standby",
        ));
    }
    let (site, news) = (site(global)?, News::of(&home));
    pair::promote(&home, &site, args.other_is_off)?;
    if let Some(News {
        heard: Some(at), ..
    }) = news
    {
        output::note(format_args!(
            "This host last heard from the primary at {}.",
            at.show(&site.timezone)
        ));
    }
    // A running standby becomes the centre itself, so that whoever started it still has it.
    let (began, pid) = (
        Instant::now(),
        news.map(|news| nix::unistd::Pid::from_raw(news.pid.cast_signed())),
    );
    let is_alive = |pid| std::fs::read_link(format!("/proc/{pid}/exe")).is_ok();
    while pid.is_some_and(is_alive)
        && began.elapsed() < PATIENCE
        && Client::to(home.clone()).is_err()
    {
        std::thread::sleep(Duration::from_millis(10));
    }
    let own_file = Global {
        site: None,
        ..global.clone()
    };
    let status = up::ensure(&own_file, &home)?.0.call(GetStatus)?;
    output::report(global.json, &status, |out, status| {
        writeln!(
            out,
            "This host is now the primary of {}, as process {}.",
            status.name, status.pid
        )?;
        writeln!(
            out,
            "When the other is back, `hpcsite standby` there makes it follow."
        )
    })
}
