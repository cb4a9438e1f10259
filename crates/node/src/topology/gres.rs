//! What Slurm's gres.conf needs to know of a node's GPUs.

use site::{NodeType, ParseError};

use super::{Gpu, Topology};
use crate::Ids;

/// The `File` and the `Cores` of one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gres {
    pub files: String,
    /// Slurm's indexes of cores, not the kernel's numbers of threads. Always whole sockets, which
    /// is what Slurm schedules by and, from 24.11, insists on.
    pub cores: Ids,
}

impl Topology {
    /// In the order of the device files, which is how Slurm numbers them.
    pub fn gres(&self) -> Vec<Gres> {
        let cores = |gpu: &Gpu| -> Ids {
            let sockets = self.sockets_of(&gpu.slot.cpus);
            let cores = (0..).zip(&self.cores);
            (cores.filter_map(|(index, core)| sockets.contains(core.socket).then_some(index)))
                .collect()
        };
        let mut gpus: Vec<_> = self.gpus.iter().map(|gpu| (gpu, cores(gpu))).collect();
        gpus.sort_by_key(|(gpu, _)| gpu.minor);
        let line = |run: &[(&Gpu, Ids)]| {
            let (file, cores) = (run[0].0.file(), run[0].1.clone());
            let minors: Ids = run.iter().map(|(gpu, _)| gpu.minor).collect();
            let stem = file.trim_end_matches(|c: char| c.is_ascii_digit());
            let files = match run.len() {
                1 => file.clone(),
                _ => format!("{stem}[{minors}]"),
            };
            Gres { files, cores }
        };
        gpus.chunk_by(|a, b| a.1 == b.1).map(line).collect()
    }

    /// The topology that the site file names for a type of node, if it is of such a node.
    pub fn of_type(kind: &NodeType) -> Result<Option<Topology>, ParseError> {
        let Some(path) = &kind.fittings.topology else {
            return Ok(None);
        };
        let topology = Topology::from_hwloc_file(path)?;
        let sockets = topology.sockets_of(&topology.cpus()).len() as u32;
        let found = [
            sockets,
            topology.cores.len() as u32,
            topology.gpus.len() as u32,
        ];
        let said = kind
            .cpu
            .as_ref()
            .map(|cpu| [cpu.sockets, kind.cores(), kind.gpus()]);
        let words = |[sockets, cores, gpus]: [u32; 3]| {
            format!("{sockets} sockets, {cores} cores and {gpus} GPUs")
        };
        match said.filter(|&said| said != found) {
            None => Ok(Some(topology)),
            Some(said) => Err(ParseError::new(
                format!(
                    "{} has {}, and [nodes.{}] has {}",
                    path.display(),
                    words(found),
                    kind.name,
                    words(said)
                ),
                "correct the site file, or run `lstopo --whole-system FILE.xml` on such a node",
            )),
        }
    }
}
