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
