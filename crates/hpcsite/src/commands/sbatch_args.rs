//! For commands that take sbatch's options beside hpcsite's own.

use std::ffi::OsString;

use slurm::options::{OptionError, Options, Origin, SBATCH};

use super::Global;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub struct SbatchArgs {
    /// Any of sbatch's options (see hpcsite sbatch --help), then the script and its arguments
    #[arg(
        allow_hyphen_values = true,
        trailing_var_arg = true,
        value_name = "SBATCH OPTIONS AND SCRIPT"
    )]
    words: Vec<OsString>,
}

impl SbatchArgs {
    /// Moves any `--json` and `--site` before the script into `global`, and parses the rest.
    /// Also returns sbatch's options as they were typed. What follows the script is the script's, unless `takes_arguments` is false.
    pub fn parse(
        self,
        global: &mut Global,
        takes_arguments: bool,
    ) -> Outcome<(Options, Vec<OsString>)> {
        let (mut theirs, mut ours) = (Vec::new(), Vec::new());
        let mut words = self.words.iter().enumerate();
        while let Some((index, word)) = words.next() {
            match word
                .to_str()
                .map(|word| word.split_once('=').unwrap_or((word, "")))
            {
                Some(("--json", "")) => ours.push((index, None)),
                Some(("--site", "")) => ours.push((
                    index,
                    Some(
                        words
                            .next()
                            .map(|(_, file)| file.clone())
                            .unwrap_or_default(),
                    ),
                )),
                Some(("--site", file)) => ours.push((index, Some(file.into()))),
                _ => theirs.push((index, word.clone())),
            }
        }
        let mut options = Options::from_args(&SBATCH, theirs.iter().map(|(_, word)| word.clone()))
            .map_err(misuse)?;
        let typed = theirs
            .iter()
            .take(theirs.len().saturating_sub(options.operands.len()))
            .map(|(_, word)| word.clone())
            .collect::<Vec<_>>();
        let script = theirs.get(typed.len()).filter(|_| takes_arguments);
        if let Some(&(script, _)) = script {
            options.operands = self.words[script..].to_vec();
            ours.retain(|&(index, _)| index < script);
        }
        for (_, site) in ours {
            match site {
                Some(file) => crate::on_slurm::use_site_file(global.site.insert(file.into())),
                None => global.json = true,
            }
        }
        Ok((options, typed))
    }
}

/// A bad option is wrong usage; a bad script is a refusal.
pub fn misuse(error: OptionError) -> Failure {
    match error.origin {
        Origin::CommandLine => Failure::from(error).usage(),
        _ => error.into(),
    }
}
