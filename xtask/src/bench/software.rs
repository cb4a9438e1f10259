//! Searching 10,000 modules beside `module spider`, and what recording adds to a load.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::figure::{Amount, Figure, Target};
use super::{median, time};
use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::Scratch;
use crate::shell::{Shell, fill};

const LMOD: &str = "/usr/share/lmod/lmod/libexec";
const PACKAGES: usize = 2500;
/// Half of the packages are built with each of two of these.
const COMPILERS: [&str; 2] = ["12.3", "13.2"];

fn under(milliseconds: u64) -> Target {
    Target::Under(Amount::Time(Duration::from_millis(milliseconds)))
}

/// Four modules of each package, as EasyBuild writes them, with five commands and 30 words of prose.
fn plant(folder: &Path) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let word = |random: &mut fastrand::Rng| {
        String::from_iter((0..random.usize(4..11)).map(|_| random.lowercase()))
    };
    let prose = Vec::from_iter((0..8000).map(|_| word(&mut random)));
    let put = |branch: &str, module: &str, text: &str| {
        let file = folder.join(format!("{branch}/{module}.lua"));
        fs::create_dir_all(file.parent().unwrap_or(folder)).and_then(|()| fs::write(file, text))
    };
    for version in COMPILERS {
        let opens = format!(
            "prepend_path(\"MODULEPATH\", \"{}/gcc-{version}\")\n",
            folder.display()
        );
        put("core", &format!("GCC/{version}"), &opens)?;
    }
    for number in 0..PACKAGES {
        let name = if number == 1 {
            "gromacs".to_owned()
        } else {
            format!("{}{number}", word(&mut random))
        };
        let root = folder.join("software").join(&name);
        fs::create_dir_all(root.join("bin"))?;
        for command in 0..5 {
            let command = if (number, command) == (1, 0) {
                "gmx".to_owned()
            } else {
                format!("{}-{command}", word(&mut random))
            };
            symlink("/bin/true", root.join("bin").join(command))?;
        }
        let mut about = String::from(if number == 1 {
            "Molecular dynamics"
        } else {
            "A"
        });
        (0..30).try_for_each(|_| write!(about, " {}", prose[random.usize(..prose.len())]))?;
        let values: [(_, &dyn std::fmt::Display); 3] = [
            ("name", &name),
            ("about", &about),
            ("root", &root.display()),
        ];
        let text = fill(include_str!("../../files/bench/module.lua"), &values);
        for version in 0..4 {
            let branch = [
                String::from("core"),
                format!("gcc-{}", COMPILERS[version % 2]),
            ];
            put(
                &branch[number % 2],
                &format!("{name}/2024.{version}"),
                &text,
            )?;
        }
    }
    Ok(())
}

pub fn run(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let centre = Centre::new(&scratch, scratch.shell(), binary)?;
    let tree = scratch.join("tree");
    plant(&tree)?;
    let shell = centre.shell.with("MODULEPATH", tree.join("core"));
    let mut figures = search(&shell.with("LMOD_RC", shell.folder().join("lmodrc.lua")))?;
    centre.write_site(SMALL_SITE)?;
    figures.push(recording(&centre.shell, &scratch.join("home/software"))?);
    Ok(figures)
}

fn search(shell: &Shell) -> Result<Vec<Figure>> {
    let folder = shell.folder().display();
    let settings =
        format!("scDescriptT = {{ {{ dir = '{folder}/cache', timestamp = '{folder}/stamp' }} }}");
    shell.write("lmodrc.lua", &settings)?;
    shell.ok(&format!("{LMOD}/update_lmod_system_cache_files -d $PWD/cache -t $PWD/stamp $MODULEPATH && ls cache/*.luac*"))?;
    let said = shell.ok(&format!("{LMOD}/lmod bash spider gromacs/2024.3 2>&1"))?;
    ensure!(said.contains("GCC/13.2"), "{said}");
    let mut spider = shell.command(format!("{LMOD}/lmod"));
    spider
        .args(["bash", "spider", "gromacs"])
        .stderr(std::process::Stdio::null());
    let spider = Amount::Time(median(3, || time(&mut spider))?);
    shell.ok("test ! -e .lmod.d/.cache")?;

    let ours = |query: &str| {
        let mut command = shell.command("hpcsite");
        time(
            command
                .args(["software", "search", query])
                .stderr(std::process::Stdio::null()),
        )
    };
    let first = Figure::new(
        "The first `software search` of 10,000 modules, which makes the index",
        Amount::Time(ours("gromacs")?),
    );
    let mut slowest = Duration::ZERO;
    for query in ["gromacs", "gormacs", "gmx", "molecular dynamcis"] {
        let line = format!("hpcsite software search {query} | grep -m1 'module load' || true");
        shell.prints(&line, "module load GCC/13.2 gromacs/2024.3")?;
        slowest = slowest.max(median(21, || ours(query))?);
    }
    let later = Figure::new("The slowest of four later searches", Amount::Time(slowest));
    let later = later.beside("`module spider` with its cache", spider);
    Ok(vec![
        later.target(under(20)).target(Target::RatioAtMost(0.1)),
        first,
    ])
}

/// No centre runs. Loads with and without the hook take turns.
fn recording(shell: &Shell, root: &Path) -> Result<Figure> {
    const LOADS: usize = 101;
    shell.ok("hpcsite software register tool/1 /usr")?;
    let plain = shell.with("MODULEPATH", root.join("modules/all"));
    let shells = [plain.with("LMOD_PACKAGE_PATH", root.join("lmod")), plain];
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..LOADS {
        for (shell, times) in shells.iter().zip(&mut times) {
            times.push(time(
                shell
                    .command(format!("{LMOD}/lmod"))
                    .args(["bash", "load", "tool/1"]),
            )?);
        }
    }
    ensure!(
        fs::read_dir(root.join("loads"))?.count() == LOADS,
        "some loads were not recorded"
    );
    let [with, without] = times.map(|mut times| *times.select_nth_unstable(LOADS / 2).1);
    let added = Figure::new(
        "What recording adds to a `module load`",
        Amount::Time(with.saturating_sub(without)),
    );
    Ok(added
        .beside("the load without it", Amount::Time(without))
        .target(under(5)))
}
