//! The keys of `[software]`.

use super::Shape::{Named, Table, Text, Texts};
use super::{Key, optional, required};

#[rustfmt::skip]
pub const SOFTWARE: &[Key] = &[
    optional("root", Text("/apps"), "The folder to publish into, which every node must see; by default one in the centre's home"),
    optional("modulepath", Texts("/opt/modulefiles"), "Module trees that are there already; by default MODULEPATH"),
    optional("loads", Text("/scratch/.loads"), "Where loads are recorded, if nodes cannot write under the root"),
    optional("project", Text("staff"), "The project that pays for builds"),
    optional("build", Texts("--cpus-per-task=8"), "sbatch's options for each build"),
    optional("lmod", Text("/usr/share/lmod/lmod"), "Lmod's folder; by default where it is usually installed"),
    optional("easybuild", Texts("eb"), "EasyBuild's command, and any options; by default eb"),
    optional("easyconfigs", Texts("/apps/easyconfigs"), "Folders of the site's own easyconfigs"),
    optional("apptainer", Texts("apptainer"), "Apptainer's command, and any global options; by default apptainer"),
    optional("binds", Texts("/data"), "What containers see besides the storage areas"),
    optional("notebook", Texts("JupyterLab/4.2"), "The modules that give a job JupyterLab"),
    optional("defaults", Texts("Python/3.12.3"), "The versions that a name alone loads"),
    optional("targets", Named(&Table(TARGET)), "What differs on a type of node, under its name"),
    optional("packages", Named(&Table(PACKAGE)), "Each under its module's name"),
    optional("containers", Named(&Table(CONTAINER)), "Each under its module's name"),
    optional("toolchains", Named(&Table(TOOLCHAIN)), "Each becomes the module PrgEnv-NAME"),
];

#[rustfmt::skip]
const TARGET: &[Key] = &[
    optional("arch", Text("skylake-avx512"), "Its processor, as compilers name it"),
    optional("defaults", Texts("GROMACS/2024.1-CUDA"), "The versions that a name alone loads there"),
];

const ABOUT: Key = optional("about", Text("Molecular dynamics"), "What it is, in a line");
#[rustfmt::skip]
const TEST: Key = optional("test", Text("gmx --version"), "A command that must succeed before it is published");
#[rustfmt::skip]
const TYPES: Key = optional("types", Texts("gpu"), "The types of node that each get their own; by default one serves all");

#[rustfmt::skip]
const PACKAGE: &[Key] = &[
    optional("easyconfig", Text("GROMACS-2024.1-foss-2023b.eb"), "What EasyBuild builds; by default NAME-VERSION.eb"),
    optional("prefix", Text("/opt/matlab"), "Where it was installed by hand"),
    optional("spack", Text("hdf5@1.14"), "The spec under which Spack has installed it"),
    ABOUT, TEST, TYPES,
];

#[rustfmt::skip]
const CONTAINER: &[Key] = &[
    required("image", Text("docker://rocker/r-ver:4.4"), "A SIF file, an OCI archive or a registry's reference"),
    optional("digest", Text("sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"), "What that file or reference must be"),
    optional("commands", Texts("Rscript"), "What runs inside it; by default the module's name runs the image"),
    ABOUT, TEST, TYPES,
];

#[rustfmt::skip]
const TOOLCHAIN: &[Key] = &[
    optional("modules", Texts("foss/2023b"), "The compiler, MPI and libraries that it loads"),
    required("cc", Texts("mpicc"), "What cc runs"),
    optional("cxx", Texts("mpicxx"), "What CC runs"),
    optional("fortran", Texts("mpifort"), "What ftn runs"),
    optional("arch_flag", Text("-tp="), "What goes before the target's arch; by default -march="),
    optional("libraries", Texts("-lflexiblas"), "What is added when linking"),
    optional("environment", Named(&Text("clang")), "Variables that it sets"),
    ABOUT, TEST,
];
