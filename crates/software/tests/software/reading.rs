//! Module files, scripts, logs and records, as they are found.

use hpcsite_software::{gist, loads, modulefile};
use protocol::Paging;
use site::Time;

use crate::{Folder, assert_has, lines};

#[test]
fn a_description_and_a_path_are_found_however_they_are_spelt() {
    for (file, text) in [
        (
            "1.lua",
            "--[[ whatis('Description: no') ]] whatis([==[Description: A ]] tool]==])\nlocal root = \"@/app\"\nprepend_path(\"PATH\", pathJoin(root, \"bin\"))",
        ),
        (
            "1.lua",
            "whatis 'Name: x'\r\nwhatis 'A ]] \\116ool' -- why\r\nprepend_path{'PATH', '@/' .. 'app/bin', priority = 9}\r\n",
        ),
        (
            "1.lua",
            "local a <const>, b = 'A ]] tool', 1e-3\nfor k, v in pairs({ [1] = 2, c = 3; -4 }) do goto on ::on:: end\nlocal function f(x, ...) return end\nif not isloaded('z') and #a > 0 then whatis(a) elseif b then repeat until true end\nappend_path('PATH', (os.getenv('UNSET_HERE') or '@/app') .. '/bin')",
        ),
        (
            "1",
            "#%Module1.0\nset root @/app\nmodule-whatis {A ]] tool}\nprepend-path PATH $root/bin",
        ),
        (
            "1",
            "#%Module\r\nset name app; setenv ROOT \"@/${name}\"\r\nproc ModulesHelp { } {\r\n  puts stderr \"A \\]\\] tool\"\r\n}\r\nif { ![is-loaded z] } {\r\n  append-path --delim=: PATH \\\r\n [file join $::env(ROOT) bin]\r\n}",
        ),
    ] {
        let folder = Folder::new();
        folder.put("app/bin/run-it", "#!/bin/sh");
        folder.put("app/bin/notes", "no program");
        folder.put(&format!("core/tool/{file}"), text);
        let catalogue = folder.catalogue();
        assert_eq!(catalogue.broken(), [], "{text}");
        let found = &catalogue.search("", Paging::default(), &|_| true).items[0];
        assert_eq!(
            (&*found.about, found.commands.join(" ")),
            ("A ]] tool", "run-it".to_owned()),
            "{text}"
        );
    }
}

#[test]
fn line_ends_and_escapes_mean_what_they_mean_to_lmod() {
    for (file, text) in [
        ("1.lua", "-- A remark\rwhatis('Café \\\rsolver')\r"),
        ("1.lua", r"whatis('Caf\195\169 \x73olver')"),
        ("1.lua", r"whatis('Caf\u{e9} so\z   lver')"),
        ("1", "#%Module\rmodule-whatis {Café \\\r  solver}\r"),
        (
            "1",
            "#%Module\n# old \\\nmodule-whatis no\nmodule-whatis \"Caf\\u00e9 \\x73olver\"",
        ),
    ] {
        let folder = Folder::new();
        folder.put(&format!("core/tool/{file}"), text);
        let found = folder.catalogue().search("", Paging::default(), &|_| true);
        assert_eq!(found.items[0].about, "Café solver", "{text}");
    }
}

#[test]
fn a_long_string_that_is_used_many_times_is_soon_unknown() {
    let long = "x".repeat(60_000);
    let lua = format!("a = '{long}'\n{}whatis('end')", "whatis(a)".repeat(5000));
    let uses = "extensions $a\n".repeat(5000);
    let tcl = format!("#%Module\nset a {long}\n{uses}extensions end");
    for (file, text) in [("1.lua", lua), ("1", tcl)] {
        let own = modulefile::Own {
            name: "tool/1",
            file: file.as_ref(),
        };
        let facts = modulefile::read(own, text.as_bytes()).unwrap();
        let kept = [facts.whatis, facts.extensions].concat();
        assert_eq!((kept.len(), &*kept[69]), (70, "end"), "{file}");
    }
}

#[test]
fn a_broken_file_is_named_with_its_line_and_hides_no_other() {
    let deep = format!("x = {}", "(".repeat(100_000));
    for (file, text, line, cause) in [
        ("1.lua", "\nwhatis(\"open)\n", 2, "not closed"),
        ("1.lua", "\n\nhelp([[never\n\n", 3, "[[ is never closed"),
        ("1.lua", "if x then\n  load('a')\n", 2, "`end` is missing"),
        (
            "1.lua",
            "prepend-path PATH /bin",
            1,
            "`=` should come before `-`",
        ),
        ("1.lua", "whatis(“curly”)", 1, "not part of Lua"),
        ("1.lua", "\u{feff}whatis('x')", 1, "byte-order mark"),
        ("1.lua", &deep, 1, "too deeply"),
        ("1", "prepend-path PATH /bin", 1, "#%Module"),
        (
            "1",
            "#%Module\n\nproc ModulesHelp {} {\n",
            3,
            "{ is never closed",
        ),
        (
            "1",
            "#%Module\nif 1 {\n  set a \"b\n}",
            3,
            "quote is never closed",
        ),
    ] {
        let folder = Folder::new();
        folder.put(&format!("core/bad/{file}"), text);
        folder.put("core/bad/README", "Not a module.");
        folder.put("core/good/1.lua", "");
        std::os::unix::fs::symlink("..", folder.path().join("core/good/round")).unwrap();
        let catalogue = folder.catalogue();
        let [broken] = catalogue.broken() else {
            panic!("{text:.40}: {:?}", catalogue.broken())
        };
        assert_has(&broken.cause, cause);
        assert_eq!(
            (broken.line, lines(&catalogue, "")),
            (line, "good/1".to_owned()),
            "{text:.40}"
        );
    }
}

proptest::proptest! {
    #[test]
    fn no_file_makes_it_panic(text in "(local |set |if |end |x|é|\\.\\.|--|=|[\\[\\]{}()\"'$\\\\\n ;#,]|proc ModulesHelp |env\\(|whatis){0,30}") {
        let folder = Folder::new();
        folder.put("core/a/1.lua", &text);
        folder.put("core/a/2", &format!("#%Module\n{text}"));
        let catalogue = folder.catalogue();
        assert_eq!(catalogue.broken().len() + catalogue.modules(&|_| true).len(), 2);
        catalogue.warnings(&format!("module load {text}"), &|_| true);
    }
}

#[test]
fn a_logs_gist_is_its_first_cause_and_its_last_word() {
    let log = "== INFO Starting configure step\nconftest.c:1: error: harmless\n== INFO Shell command completed successfully\n\
               checking for -Werror... yes\nmain.c:7:2: error: no `x`\nmake: *** [all] Error 1\nnoise\n\x1b[0;31mERROR: Build failed\x1b[0m\n";
    let numbers =
        |log: &str| Vec::from_iter(gist::of(log.as_bytes()).iter().map(|line| line.number));
    assert_eq!(numbers(log), [5, 6, 8]);
    assert_eq!(gist::of(log.as_bytes())[2].text, "ERROR: Build failed");
    assert_eq!(numbers("a\nb\nc\n\nd\n"), [2, 3, 5]);
}

#[test]
fn only_whole_records_count_and_nothing_else_is_touched() {
    let (folder, digits) = (Folder::new(), "a".repeat(64));
    let good = folder.put(
        "load-1",
        &format!("12_3 a/1:b/2:\x1b[2J b/2@sha256-{digits}\n"),
    );
    folder.put("load-2", "13 being/writ");
    folder.put("load-3", "junk\n");
    folder.put("other", "14 c/1 -\n");
    std::os::unix::fs::symlink(&good, folder.path().join("load-4")).unwrap();
    let (records, mut done) = loads::waiting(folder.path(), 10, Time::now());
    done.sort();
    assert_eq!(
        done,
        ["load-1", "load-3", "load-4"].map(|name| folder.path().join(name))
    );
    let [record] = &records[..] else {
        panic!("{records:?}")
    };
    let modules = Vec::from_iter(
        record
            .modules
            .iter()
            .map(|one| (&*one.module, one.digest.clone())),
    );
    assert_eq!(
        modules,
        [("a/1", None), ("b/2", Some(format!("sha256:{digits}")))]
    );
    assert_eq!(record.job.unwrap().to_string(), "12_3");
}
