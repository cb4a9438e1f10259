//! A module before it is published, and its smoke test.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use protocol::{Offer, Payload};
use site::text::shell_word;
use site::{ModuleName, Toolchain, software_path};

use crate::prefix::PARTS;
use crate::render::{clipped, fill, lua, one_line, shell_path, shell_words};
use crate::{Error, Mark, Result, Shelf, Tree, at, fingerprint, program};

const LONGEST_ABOUT: usize = 2000;
const MOST_COMMANDS: usize = 10_000;

pub struct Draft {
    pub module: ModuleName,
    pub(crate) lua: String,
    /// Scripts that go on `PATH`, by name.
    pub(crate) wrappers: Vec<(String, String)>,
    /// For when the site has given none. The module is loaded first.
    usual_test: String,
}

fn heading(about: &str, commands: &[&str]) -> String {
    let about = clipped(&one_line(about), LONGEST_ABOUT);
    let whatis = |label, text| format!("whatis({})\n", lua(format_args!("{label}: {text}")));
    let help = format!("help({})\n", lua(&about));
    [
        help,
        whatis("Description", about),
        whatis("Commands", commands.join(" ")),
    ]
    .concat()
}

impl Draft {
    /// As EasyBuild wrote it.
    pub(crate) fn built(module: ModuleName, lua: String) -> Draft {
        Draft {
            module,
            lua,
            wrappers: Vec::new(),
            usual_test: String::new(),
        }
    }

    /// An offer may be any project lead's, so nothing in it is taken on trust.
    pub fn offered(tree: &Tree, module: &ModuleName, offer: &Offer) -> Result<Draft> {
        let module = module.clone().for_publishing()?;
        let mut commands = Vec::from_iter(offer.commands.iter().map(|command| command.as_str()));
        if commands.len() > MOST_COMMANDS {
            let cause = format!("{module} has over {MOST_COMMANDS} commands");
            return Err(Error::new(cause, "split it up"));
        }
        let (Payload::Prefix { path, .. } | Payload::Image { path, .. }) = &offer.payload;
        let path = software_path(&path.to_string_lossy())?;
        let mut draft = Draft::built(module.clone(), String::new());
        match &offer.payload {
            Payload::Prefix { parts, .. } => {
                let has = |part: &str| parts.iter().any(|own| own == part);
                let paths = PARTS.iter().filter(|(part, _)| has(part));
                let paths =
                    paths.flat_map(|(part, names)| names.iter().map(move |name| (*name, part)));
                let paths = paths.map(|(name, part)| (name, path.join(part)));
                for (name, folder) in paths.chain([("CMAKE_PREFIX_PATH", path.clone())]) {
                    let _ = writeln!(
                        draft.lua,
                        "prepend_path({}, {})",
                        lua(name),
                        lua(folder.display())
                    );
                }
            }
            Payload::Image { digest, .. } => {
                let contain = |verb| {
                    format!(
                        "{} {verb} {}",
                        shell_path(&tree.contain()),
                        shell_path(&path)
                    )
                };
                let wrapper = |line: String| format!("#!/bin/sh\nexec {line} \"$@\"\n");
                let inside = |name: &&str| {
                    (
                        (*name).to_owned(),
                        wrapper(format!("{} {name}", contain("exec"))),
                    )
                };
                draft.wrappers.extend(commands.iter().map(inside));
                // Finding them proves that the image starts, and runs nothing that might not end.
                let find = shell_word(
                    "for c; do command -v $c || ! echo \"$c: command not found\" || exit; done",
                );
                draft.usual_test = format!(
                    "{} /bin/sh -c {find} sh {}",
                    contain("exec"),
                    commands.join(" ")
                );
                if commands.is_empty() {
                    commands.extend(module.package().rsplit('/').next());
                    draft
                        .wrappers
                        .push((commands[0].to_owned(), wrapper(contain("run"))));
                }
                let values = [
                    ("IMAGE", &*lua(format_args!("Image: {}", path.display()))),
                    ("DIGEST", &lua(format_args!("Digest: {digest}"))),
                    (
                        "RECORD",
                        &lua(format_args!(
                            "{module}@{}",
                            digest.as_str().replace(':', "-")
                        )),
                    ),
                ];
                draft.lua = fill(include_str!("../templates/container.lua"), &values);
            }
        }
        draft.lua.insert_str(0, &heading(&offer.about, &commands));
        Ok(draft)
    }

    /// `arch` is the processor to build for while no target is loaded.
    pub(crate) fn environment(
        module: &ModuleName,
        about: &str,
        toolchain: &Toolchain,
        arch: &str,
    ) -> Draft {
        let mut draft = Draft::built(module.clone(), "family(\"PrgEnv\")\n".to_owned());
        let compilers = Toolchain::WRAPPERS.into_iter().zip(&toolchain.compilers);
        for (name, compiler) in compilers.filter(|(_, words)| !words.is_empty()) {
            let values = [
                ("COMPILER", &*shell_words(compiler)),
                ("LIBRARIES", &shell_words(&toolchain.libraries)),
                ("ARCH", &shell_word(arch)),
                ("FLAG", &shell_word(&toolchain.arch_flag)),
            ];
            let script = fill(include_str!("../templates/compiler.sh.in"), &values);
            draft.wrappers.push((name.to_owned(), script));
            draft.usual_test += match name {
                "cc" => "echo 'int main(void) { return 0; }' > t.c; cc -o t t.c\n",
                "CC" => "echo 'int main() { return 0; }' > t.cpp; CC -o t t.cpp\n",
                _ => "echo 'end' > t.f90; ftn -o t t.f90\n",
            };
        }
        for module in &toolchain.modules {
            let _ = writeln!(draft.lua, "depends_on({})", lua(module));
        }
        let name = module.as_str().trim_start_matches("PrgEnv-").to_uppercase();
        for (name, value) in [("PE_ENV".to_owned(), name)]
            .iter()
            .chain(&toolchain.environment)
        {
            let _ = writeln!(draft.lua, "pushenv({}, {})", lua(name), lua(value));
        }
        let commands = Vec::from_iter(draft.wrappers.iter().map(|(name, _)| name.as_str()));
        let usual = format!("A programming environment, behind {}", commands.join(", "));
        let heading = heading(if about.is_empty() { &usual } else { about }, &commands);
        draft.lua.insert_str(0, &heading);
        draft
    }

    pub(crate) fn fingerprint(&self) -> String {
        fingerprint(&format!("{:?}", self.wrappers))
    }

    /// Publishes it on a shelf that nobody else sees, loads it with the real Lmod in a clean shell,
    /// and runs `test` in an empty folder. `also` has the modules that it may need and that are not
    /// published yet.
    pub fn smoke_test(
        &self,
        tree: &Tree,
        node_type: Option<&str>,
        also: &[PathBuf],
        test: Option<&str>,
    ) -> Result<()> {
        let scratch = tempfile::tempdir().map_err(at(&std::env::temp_dir()))?;
        let (shelf, work) = (Shelf::inside(scratch.path()), scratch.path().join("work"));
        shelf.publish(self, &Mark::Added)?;
        std::fs::create_dir(&work).map_err(at(Path::new(&work)))?;
        let modulepath = tree.search_path(&[&[shelf.modules], also].concat(), node_type);
        let mut command = program::with_lmod(
            tree,
            &modulepath,
            include_str!("../templates/smoke-test.sh"),
        )?;
        command.args([self.module.as_str(), test.unwrap_or(&self.usual_test)]);
        let what = format!("{} has failed its smoke test", self.module);
        let remedy = "nothing was published; mend it, or its test, and try again";
        program::output(command.current_dir(work), &what, remedy).map(drop)
    }
}
