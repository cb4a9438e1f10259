//! The variables that tell a task's libraries of its seat.

use std::str::FromStr;

use site::ParseError;

use super::Plan;

/// What a task sees of the job's GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum G2g {
    /// What the launcher shows it.
    Off,
    /// Its own alone.
    One,
    /// All of them, with its own at the position of its local rank.
    All,
}

/// A name, and its value unless it is to be unset.
pub type Variable = (&'static str, Option<String>);

/// A card that the user has named stands.
const CARD_VARIABLES: [&str; 5] = [
    "MV2_IBA_HCA",
    "MVP_IBA_HCA",
    "UCX_NET_DEVICES",
    "NCCL_IB_HCA",
    "FI_CXI_DEVICE_NAME",
];

impl FromStr for G2g {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<G2g, ParseError> {
        match text.trim() {
            "" | "0" => Ok(G2g::Off),
            "1" => Ok(G2g::One),
            "2" => Ok(G2g::All),
            _ => Err(ParseError::about(
                text,
                "is not a value of G2G",
                "give 1 for one GPU to a task, 2 for all with its own in its place, or 0",
            )),
        }
    }
}

impl Plan<'_> {
    /// `is_set` says which variables the task has already.
    pub fn variables(&self, task: usize, g2g: G2g, is_set: &dyn Fn(&str) -> bool) -> Vec<Variable> {
        let Some(seat) = self.seats.get(task).filter(|_| g2g != G2g::Off) else {
            return Vec::new();
        };
        // MVAPICH would bind its ranks again, from the node's first core. From its version 3 on,
        // each of its names begins with MVP.
        let mut set = Vec::from(
            ["MV2_ENABLE_AFFINITY", "MVP_ENABLE_AFFINITY"].map(|name| (name, "0".to_owned())),
        );
        let mut unset: &[&str] = &[];
        if let Some(own) = seat.gpu {
            let visible = match g2g {
                G2g::All => self.order_for(task, own),
                G2g::One | G2g::Off => vec![own],
            };
            // By the launcher's own names, so that a mistake about their places costs only speed.
            let names = Vec::from_iter(visible.iter().map(|&gpu| &*self.given.gpus[gpu].label));
            if self.topology.gpus.first().is_some_and(|gpu| gpu.is_amd()) {
                set.push(("ROCR_VISIBLE_DEVICES", names.join(",")));
                // HIP would apply these to what the first has left, and so hide its GPUs.
                unset = &[
                    "CUDA_VISIBLE_DEVICES",
                    "HIP_VISIBLE_DEVICES",
                    "GPU_DEVICE_ORDINAL",
                ];
            } else {
                set.push(("CUDA_VISIBLE_DEVICES", names.join(",")));
                set.push(("CUDA_DEVICE_ORDER", "PCI_BUS_ID".to_owned()));
            }
            if g2g == G2g::All {
                set.push(("OMP_DEFAULT_DEVICE", (task % names.len()).to_string()));
            }
        }
        if g2g == G2g::All {
            let names = [
                "LOCAL_RANK",
                "MV2_COMM_WORLD_LOCAL_RANK",
                "MVP_COMM_WORLD_LOCAL_RANK",
            ];
            set.extend(names.map(|name| (name, task.to_string())));
        }
        match seat.card.map(|card| &self.topology.cards[card]) {
            Some(card) if card.is_slingshot() => {
                set.push(("FI_CXI_DEVICE_NAME", card.name.clone()))
            }
            Some(card) => set.extend([
                ("MV2_IBA_HCA", card.name.clone()),
                ("MVP_IBA_HCA", card.name.clone()),
                ("UCX_NET_DEVICES", format!("{}:{}", card.name, card.port)),
                // Without the sign, NCCL would take mlx5_1 for mlx5_10 too.
                ("NCCL_IB_HCA", format!("={}:{}", card.name, card.port)),
            ]),
            None => {}
        }
        set.retain(|(name, _)| !(CARD_VARIABLES.contains(name) && is_set(name)));
        let set = set.into_iter().map(|(name, value)| (name, Some(value)));
        set.chain(unset.iter().map(|&name| (name, None))).collect()
    }

    /// All the job's GPUs, with `own` at the task's local rank, modulo their number. While no two
    /// tasks share a GPU they all get one order, which copies between their GPUs rely on.
    fn order_for(&self, task: usize, own: usize) -> Vec<usize> {
        let count = self.given.gpus.len();
        let mut order = Vec::new();
        for gpu in self
            .seats
            .iter()
            .filter_map(|seat| seat.gpu)
            .chain(0..count)
        {
            if !order.contains(&gpu) {
                order.push(gpu);
            }
        }
        let at = order.iter().position(|&gpu| gpu == own).unwrap_or(0);
        order.swap(at, task % count);
        order
    }
}
