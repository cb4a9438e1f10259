//! Plans and what they publish. Lmod, EasyBuild and Apptainer are stand-ins here, and real in the lab.

use std::process::Command;

use hpcsite_software::{Catalogue, Plan, Sources, Tree, image, setup};
use protocol::Paging;
use site::Site;

use crate::{Folder, assert_has};

const SITE: &str = "
[site]
name = 'lab'
stand_ins = true
[nodes]
cpu = { names = 'c', cpu.cores = 1, memory = '1G' }
gpu = { names = 'g', cpu.cores = 1, memory = '1G' }
[partitions.main]
nodes = 'c,g'
max_time = '1h'
rate = '1 SU/core-min'
[software]
root = '@/apps'
lmod = '@/lmod'
easybuild = '@/eb'
apptainer = '@/show'
";

/// Lists what each of a few easyconfigs needs.
const EB: &str = r#"#!/bin/sh
echo "$@" > "$0.asked"
case $1 in
    app-1.eb) all="z/1 lib/1 app/1" ;; lib-1.eb) all="z/1 lib/1" ;; other-1.eb) all="z/1 other/1" ;;
    named-1.eb) all="Named/1" ;; *) echo "ERROR: One or more files not found: $1" >&2; exit 1 ;;
esac
for module in $all; do echo " * [ ] \$CFGS/x.eb (module: $module)"; done
"#;

fn site(folder: &Folder, software: &str) -> (Site, Tree) {
    folder.put("lmod/init/bash", "module() { :; }");
    folder.put("eb", EB);
    folder.put("show", "#!/bin/sh\nprintf '%s|' \"$@\"");
    folder.put("tool/bin/tool", "#!/bin/sh");
    let site = Site::load(&folder.put("site.toml", &[SITE, software].concat()))
        .unwrap()
        .site;
    let tree = Tree::of(&site, folder.path());
    (site, tree)
}

/// Carries out every step here, and returns why any has failed.
fn apply(site: &Site, tree: &Tree) -> Vec<String> {
    let plan = Plan::make(site, tree).unwrap();
    setup::apply(tree, &plan.files).unwrap();
    let orders = plan.steps.into_iter().map(|step| step.order);
    let outcomes = orders.map(|mut order| order.fetch().and_then(|()| order.carry_out()));
    outcomes
        .filter_map(|outcome| Some(outcome.err()?.cause))
        .collect()
}

fn catalogue(tree: &Tree) -> Catalogue {
    Catalogue::open(&Sources::new(Some(tree.clone()), ""))
}

/// Runs a module's wrapper.
fn run(tree: &Tree, name: &str, args: &[&str], variables: &[(&str, &str)]) -> String {
    let mut folders = tree.root.join("commands").read_dir().unwrap();
    let path = folders.find_map(|one| Some(one.ok()?.path().join(name)).filter(|p| p.exists()));
    let mut command = Command::new("/bin/sh");
    command
        .arg(path.unwrap())
        .args(args)
        .env_clear()
        .envs(variables.iter().copied());
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

#[test]
fn a_plan_builds_each_dependency_once_and_reports_every_fault() {
    let folder = Folder::new();
    let (site, tree) = site(&folder, "
        defaults = ['absent/1']
        toolchains.a = { cc = 'gcc', modules = ['lib'] }
        toolchains.b = { cc = 'gcc', modules = ['nothing/1'] }
        packages = { 'app/1'.types = ['gpu', 'cpu'], 'lib/1' = {}, 'other/1' = {}, 'named/1' = {}, 'lost/1' = {} }");
    let plan = Plan::make(&site, &tree).unwrap();
    let steps = plan
        .steps
        .iter()
        .map(|s| format!("{} {:?} {:?} {:?}", s.label(), s.builds, s.needs, s.follows));
    assert_eq!(
        Vec::from_iter(steps),
        [
            "lib/1 [\"z/1\"] [] []",
            "other/1 [] [] [0]",
            "app/1 on cpu [] [0] [1]",
            "app/1 on gpu [] [0] [1]",
            "PrgEnv-a [] [0] []"
        ]
    );
    let faults = String::from_iter(plan.faults.iter().map(ToString::to_string));
    for part in [
        "makes Named/1, and not named/1",
        "not found: lost-1.eb",
        "PrgEnv-b needs nothing/1",
        "names absent/1",
    ] {
        assert_has(&faults, part);
    }
    assert!(!tree.root.exists());
}

#[test]
fn only_what_passes_its_test_is_published_and_a_failure_keeps_the_old() {
    let folder = Folder::new();
    let declare = |about: &str, test: &str| {
        site(
            &folder,
            &format!(
                "packages.'tool/1' = {{ prefix = '@/tool', about = '''{about}''', test = '{test}' }}"
            ),
        )
    };
    let about = |tree: &Tree| {
        let found = catalogue(tree)
            .search("tool", Paging::default(), &|_| true)
            .items;
        String::from_iter(found.into_iter().map(|package| package.about))
    };
    let (failing, tree) = declare("new", "echo no licence; false; true");
    assert_has(&apply(&failing, &tree)[0], "no licence");
    assert_eq!(about(&tree), "");

    let hostile = r#"\") os.exit() --]] $(id) @IMAGE@"#;
    let (passing, _) = declare(hostile, "true");
    assert_eq!(
        (apply(&passing, &tree).len(), about(&tree)),
        (0, hostile.to_owned())
    );
    let again = Plan::make(&passing, &tree).unwrap();
    assert_eq!(
        (again.files.len(), again.steps.len(), again.published),
        (0, 0, 1)
    );
    assert_eq!(
        (apply(&failing, &tree).len(), about(&tree)),
        (1, hostile.to_owned())
    );
    assert_eq!(
        Plan::make(&site(&folder, "").0, &tree).unwrap().undeclared,
        ["tool/1"]
    );
}

#[test]
fn a_compilers_wrapper_adds_the_targets_flag_and_links_only_when_it_links() {
    let folder = Folder::new();
    let (site, tree) = site(
        &folder,
        "targets.cpu.arch = 'zen3'\ntoolchains.x = { cc = ['@/show', 'a b'], libraries = '-lm -lz' }",
    );
    assert_eq!(apply(&site, &tree), [""; 0]);
    assert_eq!(
        run(&tree, "cc", &["it's.c"], &[]),
        "a b|-march=zen3|it's.c|-lm|-lz|"
    );
    assert_eq!(
        run(&tree, "cc", &["-c", "x.c"], &[("HPCSITE_ARCH", "zen4")]),
        "a b|-march=zen4|-c|x.c|"
    );
    assert_eq!(
        run(&tree, "cc", &["-v"], &[("HPCSITE_ARCH", "any")]),
        "a b|-v|"
    );
}

#[test]
fn the_sites_own_aliases_and_defaults_stay_beside_ours() {
    let folder = Folder::new();
    let (site, tree) = site(&folder, "packages.'tool/1'.prefix = '@/tool'");
    assert_eq!(apply(&site, &tree), [""; 0]);
    let read = |variables: &[(&str, &str)]| {
        let script = r#". "$0"; printf %s "${LMOD_MODULERC:-$LMOD_MODULERCFILE}""#;
        let mut shell = Command::new("/bin/bash");
        shell.args(["-euc", script]).arg(tree.root.join("init.sh"));
        shell.env_clear().env("LMOD_ROOT", folder.path());
        let said = shell.envs(variables.iter().copied()).output().unwrap();
        let said = String::from_utf8(said.stdout).unwrap();
        said.replace(folder.path().to_str().unwrap(), "")
    };
    assert_eq!(read(&[]), "/apps/lmod/defaults.lua:/etc/rc");
    folder.put("etc/rc.lua", "");
    assert_eq!(read(&[]), "/apps/lmod/defaults.lua:/etc/rc.lua");
    for name in ["LMOD_MODULERC", "LMOD_MODULERCFILE", "MODULERCFILE"] {
        assert_eq!(read(&[(name, "/own")]), "/apps/lmod/defaults.lua:/own");
    }
}

#[test]
fn easybuild_is_told_each_folder_that_its_own_configuration_could_move() {
    let folder = Folder::new();
    let (site, tree) = site(&folder, "packages.'lib/1' = {}");
    Plan::make(&site, &tree).unwrap();
    let asked = std::fs::read_to_string(folder.path().join("eb.asked")).unwrap();
    for kind in ["software", "modules"] {
        let place = tree.builds(None).join(kind);
        assert_has(
            &asked,
            &format!(" --installpath-{kind}={} ", place.display()),
        );
    }
    assert_has(&asked, " --suffix-modules-path=all ");
}

#[test]
fn an_entry_point_gets_its_arguments_as_they_were_typed() {
    let folder = Folder::new();
    folder.put("a.sif", &format!("{:32}SIF_MAGIC{:512}", "", ""));
    let (site, tree) = site(&folder, "containers.'box/1'.image = '@/a.sif'");
    assert_eq!(apply(&site, &tree), [""; 0]);
    let said = run(&tree, "box", &["$HOME"], &[]);
    assert!(
        said.starts_with("run|") && said.ends_with(".sif|$HOME|"),
        "{said}"
    );
    assert_has(&said, "|--no-eval|");
}

#[test]
fn an_image_is_pinned_and_runs_with_the_sites_folders() {
    let folder = Folder::new();
    let file = folder.put("it's.sif", &format!("{:32}SIF_MAGIC{:512}", "", ""));
    let digest = image::digest(&file).unwrap();
    let declare = |image: &str, digest: &str| {
        let container = format!(
            "containers.'box/1' = {{ image = \"@/{image}\", digest = '{digest}', commands = 'inner' }}"
        );
        site(
            &folder,
            &format!("binds = ['@/tool', '/nowhere']\n{container}"),
        )
    };
    for (image, digest, cause) in [
        ("it's.sif", &"0".repeat(64), "and not sha256:000"),
        ("eb", &digest, "neither a SIF"),
    ] {
        let (site, tree) = declare(image, digest);
        assert_has(&apply(&site, &tree)[0], cause);
        assert_eq!(tree.images().read_dir().unwrap().count(), 0);
    }
    let (site, tree) = declare("it's.sif", &digest);
    assert_eq!(apply(&site, &tree), [""; 0]);
    std::fs::remove_file(file).unwrap();
    let (_, images) = Catalogue::scan(&Sources::new(Some(tree.clone()), ""));
    assert_eq!(
        [&images[0].digest, &image::digest(&images[0].path).unwrap()],
        [&digest; 2]
    );
    let (bind, path) = (folder.path().join("tool"), images[0].path.display());
    let said =
        run(&tree, "inner", &["a b"], &[("CUDA_VISIBLE_DEVICES", "0")]).replace("--rocm", "--nv");
    assert_eq!(
        said,
        format!("exec|--nv|--bind|{}|{path}|inner|a b|", bind.display())
    );
}

#[test]
fn the_site_file_refuses_what_could_not_be_published() {
    for (line, cause) in [
        ("packages.zlib = {}", "has no version"),
        ("packages.'target/x' = {}", "hpcsite's own"),
        (
            "packages.'a/1' = { prefix = '/a', spack = 'a' }",
            "has both prefix and spack",
        ),
        ("packages.'a/1'.prefix = '/a:/b'", "part of a search path"),
        ("packages.'a/1'.types = 'gpus'", "did you mean \"gpu\""),
        (
            "packages.'a/1' = {}\ncontainers.'a/1'.image = '/a'",
            "declared twice",
        ),
        ("containers.'a/1'.image = 'debian:12'", "docker://"),
        ("toolchains.a.cc = 'cc -O2'", "would run itself"),
        ("defaults = ['a/1', 'a/2']", "the default already"),
    ] {
        let errors = Site::parse(&[SITE, line].concat().replace('@', "")).unwrap_err();
        assert_has(&errors.to_string(), cause);
    }
}
