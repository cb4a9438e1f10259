//! Module files, and what jobs and builds print.

use software::modulefile::{self, Own};
use software::{Catalogue, Sources};

use crate::{NOW, SITE, saved, text};

fn module(file: &str, input: &[u8]) {
    let own = Own {
        name: "tool/1.0",
        file: file.as_ref(),
    };
    match modulefile::read(own, input) {
        Ok(facts) => drop(facts.about().to_owned()),
        Err(fault) => assert!(fault.line <= input.split(|byte| b"\r\n".contains(byte)).count()),
    }
}

pub fn tcl(input: &[u8]) {
    module("/modules/tool/1.0", input);
}

pub fn lua(input: &[u8]) {
    module("/modules/tool/1.0.lua", input);
}

pub fn output(input: &[u8]) {
    let text = &*text(input);
    software::gist::of(input);
    desk::fix::recognise(&SITE, text, None);
    let catalogue = Catalogue::scan(&Sources::new(None, "")).0;
    catalogue.warnings(text, &|_| true);
    catalogue.fix_for_command(text, &|_| true);
    catalogue.fix_for_module(text, &|_| true);
    software::loads::inherited(input);
    if input.starts_with(b"7") {
        software::loads::waiting(saved("load-1", input).0.path(), 1, NOW);
    }
}

pub fn dry_run(input: &[u8]) {
    software::read_dry_run(&text(input));
}

/// An index with this body.
fn headed(body: &[u8]) -> Vec<u8> {
    let head = (
        1_u8,
        ["/m"].as_slice(),
        NOW,
        true,
        "",
        0_u8,
        0_u8,
        body.len(),
    );
    [&postcard::to_stdvec(&head).unwrap(), body].concat()
}

/// The input is an index or its body, and its end is also what is looked for.
pub fn index(input: &[u8]) {
    let sought = text(&input[input.len().saturating_sub(5)..]);
    let read = |bytes| Catalogue::from_bytes(bytes, &Sources::default());
    for catalogue in [input.to_vec(), headed(input)].into_iter().filter_map(read) {
        catalogue.modules(&|_| true);
        for word in ["", "tool/1.0", "tol", &sought] {
            let paging = protocol::Paging {
                after: None,
                limit: 10,
            };
            catalogue.search(word, paging, &|_| true);
            catalogue.nearest_load(word, &|_| true);
            catalogue.providers(word, &|_| true);
            catalogue.warnings(&format!("module load {word}\n{word}"), &|_| true);
        }
    }
}

pub fn indexes() -> Vec<Vec<u8>> {
    let entry = (
        "tool",
        "",
        "A tool",
        "run",
        "tool\trun\t1.0\ta tool",
        1_usize,
    );
    let row = ("tool/1.0", "gcc \n", Some("run"), Some("0"), NOW, false);
    let body = postcard::to_stdvec(&(vec![entry], vec![row], "tool\nrun")).unwrap();
    let catalogue = Catalogue::from_bytes(headed(&body), &Sources::default()).unwrap();
    assert_eq!(catalogue.modules(&|_| true), [("tool/1.0", NOW)]);
    vec![headed(&body), body]
}
