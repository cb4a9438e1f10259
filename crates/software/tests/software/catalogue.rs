//! Searching a hierarchy, and advice from it.

use std::time::Duration;

use protocol::Paging;

use crate::{Folder, assert_has, lines};

fn hierarchy() -> Folder {
    let folder = Folder::new();
    for (file, text) in [
        (
            "core/GCC/9.5.lua",
            "prepend_path('MODULEPATH', '@/gcc' .. myModuleVersion())",
        ),
        (
            "core/GCC/12.3.lua",
            "prepend_path('MODULEPATH', '@/gcc' .. myModuleVersion())",
        ),
        ("gcc9.5/OpenMPI/4.1", "#%Module\nmodule use -a @/mpi"),
        ("gcc12.3/OpenMPI/4.1", "#%Module\nmodule use @/mpi @/core"),
        (
            "mpi/GROMACS/2024.1.lua",
            "whatis('Description: Molecular dynamics')\nprepend_path('PATH', '@/gmx/bin')",
        ),
        (
            "core/Python/3.9.6.lua",
            "whatis('A language')\nprepend_path('PATH', '@/py/bin')",
        ),
        (
            "core/Python/3.12.3.lua",
            "whatis('A language')\nextensions('numpy/2.0, scipy/1.13')",
        ),
        ("core/Python/.3.13.lua", ""),
        (
            "core/Python/.modulerc.lua",
            "module_version('Python/3.9.6', 'stable')\nmodule_alias('py', 'Python')",
        ),
        (
            "core/Biopython/1.84.lua",
            "whatis('Tools for molecular biology in Python')\nprereq('Python/3.12.3')",
        ),
        ("core/R/4.4.lua", "whatis('สถิติและกราฟ')"),
        ("gmx/bin/gmx", "#!/bin/sh"),
        ("py/bin/2to3", "#!/bin/sh"),
    ] {
        folder.put(file, text);
    }
    folder
}

const GROMACS: &str = "GCC/12.3 OpenMPI/4.1 GROMACS/2024.1; GCC/9.5 OpenMPI/4.1 GROMACS/2024.1";

#[test]
fn a_search_gives_the_lines_to_type_best_first() {
    let catalogue = hierarchy().catalogue();
    for (query, expected) in [
        ("gromacs", GROMACS),
        ("gmx", GROMACS),
        ("Molecular  dynamics", GROMACS),
        ("gormacs", GROMACS),
        ("molecular dinamics", GROMACS),
        (
            "python",
            "Python/3.12.3; Python/3.9.6; Python/3.12.3 Biopython/1.84",
        ),
        ("pyton/3.9", "Python/3.9.6"),
        ("2to3", "Python/3.9.6"),
        ("r", "R/4.4"),
        ("กราฟ", "R/4.4"),
        ("scipy", "Python/3.12.3; Python/3.9.6"),
        ("fortran", ""),
    ] {
        assert_eq!(lines(&catalogue, query), expected, "{query}");
    }
    let corrected = |query| {
        catalogue
            .search(query, Paging::default(), &|_| true)
            .corrected
    };
    assert_eq!(
        (corrected("gormacs"), corrected("gmx")),
        (Some("gromacs".to_owned()), None)
    );
}

#[test]
fn a_script_is_warned_only_of_what_cannot_load() {
    let catalogue = hierarchy().catalogue();
    for (script, nearest) in [
        ("module load pyhton", Some("Python/3.12.3")),
        (
            "module purge; module -q add R python/3.9 # why",
            Some("Python/3.9.6"),
        ),
        ("ml R \\\n  Python/3.1", Some("Python/3.12.3")),
        (
            "if true; then module swap R python3; fi",
            Some("Python/3.12.3"),
        ),
        (
            "module load gromacs",
            Some("GCC/12.3 OpenMPI/4.1 GROMACS/2024.1"),
        ),
        (
            "module load Python Python/3.9 'R/4.4' R/default Python/.3.13 Python/stable py GROMACS >log 2>&1",
            None,
        ),
        (
            "# module load x\necho module load x\nmodule load $X x/$V\nml purge\nml -R\nmodule unload x",
            None,
        ),
        ("module load x || true\nmodule try-load x", None),
        ("module use ~/mine\nmodule load x", None),
    ] {
        let warnings = catalogue.warnings(script, &|_| true);
        assert_eq!(
            warnings.len(),
            usize::from(nearest.is_some()),
            "{script}: {warnings:?}"
        );
        for (warning, nearest) in warnings.iter().zip(nearest) {
            assert_has(warning, &format!("did you mean `module load {nearest}`?"));
        }
    }
    assert!(
        Folder::new()
            .catalogue()
            .warnings("module load x", &|_| true)
            .is_empty()
    );
}

#[test]
fn each_shells_complaint_leads_to_the_module() {
    let catalogue = hierarchy().catalogue();
    for seen in [
        "/spool/script: line 4: 2to3: command not found",
        "/spool/script: 4: 2to3: not found",
        "zsh:1: command not found: 2to3",
        "2to3: Command not found.",
        "slurmstepd: error: execve(): 2to3: No such file or directory",
    ] {
        assert_has(
            &catalogue.fix_for_command(seen, &|_| true).expect(seen),
            "`module load Python/3.9.6`",
        );
    }
    assert_eq!(
        catalogue.fix_for_command("sh: 1: gmxx: not found", &|_| true),
        None
    );
}

#[test]
fn the_index_is_used_until_the_tree_changes() {
    let folder = hierarchy();
    // An index is not kept of a tree that is still changing.
    std::thread::sleep(Duration::from_millis(2100));
    let (first, sources) = (folder.catalogue(), folder.sources());
    assert!(first.is_fresh(&sources));
    // Only a new scan would notice this.
    std::fs::remove_file(folder.path().join("gmx/bin/gmx")).unwrap();
    assert_eq!(lines(&folder.catalogue(), "gmx"), GROMACS);

    let index = std::fs::read(&sources.indexes[0]).unwrap();
    std::fs::write(&sources.indexes[0], &index[..index.len() - 9]).unwrap();
    assert_eq!(lines(&folder.catalogue(), "gromacs"), GROMACS);
    folder.put("core/R/4.4.lua", "whatis('Statistics')");
    assert_eq!(lines(&folder.catalogue(), "statistics"), "R/4.4");
    folder.put("mpi/LAMMPS/1.lua", "");
    assert_has(
        &lines(&folder.catalogue(), "lammps"),
        "OpenMPI/4.1 LAMMPS/1",
    );
}
