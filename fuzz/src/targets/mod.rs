//! The table of targets, with their seeds.

mod fabrics;
mod jobs;
mod machines;
mod mail;
mod messages;
mod modules;
mod pair;
mod portal;
mod routes;
mod sites;
mod stored;
mod sysfs;
mod values;

use crate::Target;

/// Whole files, from the repository's root.
macro_rules! files {
    ($($path:literal),*) => {
        || vec![$(include_bytes!(concat!("../../../", $path)).to_vec()),*]
    };
}

/// Each line of a file, from the repository's root.
macro_rules! lines {
    ($path:literal) => {
        || {
            include_str!(concat!("../../../", $path))
                .lines()
                .map(Vec::from)
                .collect()
        }
    };
}

type Row = (&'static str, fn(&[u8]), fn() -> Vec<Vec<u8>>);

#[rustfmt::skip]
const TABLE: &[Row] = &[
    ("units", values::units, lines!("fuzz/seeds/values.txt")),
    ("names", values::names, lines!("fuzz/seeds/values.txt")),
    ("lists", values::lists, lines!("fuzz/seeds/values.txt")),
    ("slurm-values", values::slurm, lines!("fuzz/seeds/values.txt")),
    ("site-file", sites::site_file, files!("fuzz/seeds/site.toml", "crates/site/tests/every-key.toml", "crates/provision/tests/provision/site.toml", "xtask/files/fabric/site.toml")),
    ("slurm-conf", sites::slurm_conf, sites::old_site),
    ("script", jobs::script, files!("examples/hello.sbatch", "fuzz/seeds/job.sbatch", "xtask/files/storage/job.sh")),
    ("command-line", jobs::command_line, lines!("fuzz/seeds/commands.txt")),
    ("dump", jobs::dump, files!("fuzz/seeds/dump.txt", "fuzz/seeds/dump.csv", "fuzz/seeds/dump-ruled.txt")),
    ("swf", jobs::workload, files!("fuzz/seeds/log.swf", "fuzz/seeds/dump.txt")),
    ("slurm-replies", jobs::replies, lines!("fuzz/seeds/replies.txt")),
    ("slurm-words", jobs::words, lines!("fuzz/seeds/words.txt")),
    ("slurm-tables", jobs::tables, files!("fuzz/seeds/tables.txt")),
    ("slurm-shown", sites::shown, files!("fuzz/seeds/shown.txt")),
    ("fabric-spec", fabrics::spec, lines!("fuzz/seeds/fabrics.txt")),
    ("fabric-file", fabrics::file, fabrics::files),
    ("tables", fabrics::tables, fabrics::modelled_tables),
    ("traffic", fabrics::traffic, fabrics::matrices),
    ("hwloc", machines::hwloc, files!("examples/cs-storm-node.xml", "fuzz/seeds/node.xml")),
    ("kernel", machines::kernel, files!("fuzz/seeds/kernel.txt")),
    ("mounts", machines::mounts, || vec![b"a:/b /my\\040home nfs rw,nofail 0 0 # remark\n".to_vec()]),
    ("getent", machines::accounts, || vec![b"a:x:1000:7::/home/a:/bin/sh\n%b:x:1:8:::\n%g:x:7:a,c\n%h:x:8:".to_vec()]),
    ("sysfs", sysfs::read, sysfs::nodes),
    ("stacks", machines::stacks, files!("fuzz/seeds/stacks.txt")),
    ("inventory", machines::inventory, files!("fuzz/seeds/nodes.stanza", "fuzz/seeds/nodes.csv")),
    ("template", machines::template, || vec![b"{{ node }}.{{domain}} {{{{ {{address}}".to_vec()]),
    ("http", machines::http, || vec![b"POST /sync HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}".to_vec()]),
    ("tcl", modules::tcl, files!("fuzz/seeds/module.tcl")),
    ("lua", modules::lua, files!("fuzz/seeds/module.lua", "crates/software/templates/SitePackage.lua")),
    ("module-index", modules::index, modules::indexes),
    ("easybuild", modules::dry_run, || vec![b" * [x] $CFGS/zlib-1.3.eb (module: zlib/1.3)\n".to_vec()]),
    ("job-output", modules::output, files!("fuzz/seeds/output.txt", "fuzz/seeds/loads.txt", "fuzz/seeds/job.sbatch")),
    ("mail", mail::letter, files!("fuzz/seeds/mail.eml")),
    ("imap", mail::imap, files!("fuzz/seeds/imap.txt")),
    ("darshan", stored::darshan, files!("fuzz/seeds/darshan.txt")),
    ("archive-index", stored::archive_index, files!("fuzz/seeds/index.jsonl")),
    ("image", stored::image, stored::images),
    ("backup", stored::backup, stored::backups),
    ("sheet", messages::sheet, files!("fuzz/seeds/roster.csv", "fuzz/seeds/survey.csv")),
    ("frame", messages::frame, messages::frames),
    ("requests", messages::requests, messages::operations),
    ("links", messages::links, messages::link_messages),
    ("sealed", pair::sealed, pair::streams),
    ("journal", pair::journal, || vec![b"\x30\0\x01\0aaaa\n\x04bb\n\x06\n\x01c\n\x05".to_vec()]),
    ("portal", routes::answer, routes::seeds),
    ("cookies", portal::cookie, || vec![b"a=1; session=x%20y\nsession=".to_vec()]),
    ("api-numbers", portal::body, || vec![br#"{"a\"1.0":[60.0,6E+1,-1e-06,0]}"#.to_vec()]),
    ("supervisor", messages::supervisor, files!("fuzz/seeds/supervisor.txt")),
];

pub fn targets() -> impl Iterator<Item = Target> {
    (TABLE.iter()).map(|&(name, run, seeds)| Target { name, run, seeds })
}
