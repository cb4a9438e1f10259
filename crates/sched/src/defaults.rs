//! From the counts that a submitter gave to the exact shape of the job.

use site::{PartitionId, Site};

use crate::misfit::largest;
use crate::{Ask, GpuAsk, Gpus, Layout, Misfit, Shape};

/// Applies Slurm's defaults to the counts that were left out.
pub(crate) fn shape_of(site: &Site, ask: &Ask, partition: PartitionId) -> Result<Shape, Misfit> {
    let contradiction = |text: String| Err(Misfit::Contradiction(text));
    let given = |count: Option<u32>| count.filter(|&count| count > 0);
    let (tasks, per_node) = (given(ask.tasks), given(ask.tasks_per_node));
    let mut cores_per_task = given(ask.cores_per_task).unwrap_or(1);

    let listed = given(Some(ask.only.len() as u32));
    let max_nodes = given(ask.max_nodes);
    let mut nodes = given(ask.nodes).or(listed);
    if let (Some(nodes), Some(listed)) = (nodes, listed)
        && nodes > listed
    {
        return contradiction(format!(
            "--nodes={nodes} is more than the {listed} that --nodelist names"
        ));
    }
    if let (Some(tasks), Some(per_node)) = (tasks, per_node) {
        let needed = tasks.div_ceil(per_node);
        if let Some(most) = max_nodes.max(nodes).filter(|&most| most < needed) {
            return contradiction(format!(
                "--ntasks={tasks} does not go into --nodes={most} with --ntasks-per-node={per_node}"
            ));
        }
        nodes = nodes.max(Some(needed));
    }
    let total_gpus = if let Some(GpuAsk::Total(gpus)) = ask.gpus {
        given(Some(gpus))
    } else {
        None
    };
    if max_nodes > nodes || (total_gpus.is_some() && nodes.is_none()) {
        // The fewest nodes that hold the tasks and share the GPUs equally.
        let most = largest(site, partition).per_node;
        let by_cores = tasks
            .unwrap_or(1)
            .div_ceil((most.cores / cores_per_task).max(1));
        let by_gpus = total_gpus.map_or(1, |gpus| gpus.div_ceil(most.gpus.max(1)));
        let fewest = by_cores
            .max(by_gpus)
            .max(nodes.unwrap_or(1))
            .min(max_nodes.max(nodes).unwrap_or(u32::MAX));
        let mut counts = fewest..=site.nodes.len() as u32;
        nodes = counts
            .find(|&count| total_gpus.is_none_or(|gpus| gpus.is_multiple_of(count)))
            .or(Some(fewest));
    }

    let layout = match (nodes.or(per_node.map(|_| 1)), tasks) {
        (None, tasks) => Layout::Packed {
            tasks: tasks.unwrap_or(1),
        },
        (Some(nodes), None) => Layout::Spread {
            nodes,
            tasks: nodes.saturating_mul(per_node.unwrap_or(1)),
        },
        (Some(nodes), Some(tasks)) if tasks < nodes && total_gpus.is_some() => Layout::Spread {
            nodes,
            tasks: nodes,
        },
        (Some(nodes), Some(tasks)) => Layout::Spread {
            nodes: nodes.min(tasks),
            tasks,
        },
    };
    let gpus = match ask.gpus {
        None => Gpus::PerNode(0),
        Some(GpuAsk::PerNode(gpus)) => Gpus::PerNode(gpus),
        Some(GpuAsk::PerTask(gpus)) => Gpus::PerTask(gpus),
        Some(GpuAsk::Total(gpus)) if gpus.is_multiple_of(layout.slots()) => {
            Gpus::PerNode(gpus / layout.slots())
        }
        Some(GpuAsk::Total(gpus)) => {
            return contradiction(format!(
                "--gpus={gpus} cannot be shared equally by the {} nodes that the job needs",
                layout.slots()
            ));
        }
    };
    if let Some(cores) = given(ask.cores_per_gpu) {
        cores_per_task = cores_per_task.max(match gpus {
            Gpus::PerNode(gpus) => cores.saturating_mul(gpus).div_ceil(layout.tasks_per_slot()),
            Gpus::PerTask(gpus) => cores.saturating_mul(gpus),
        });
    }
    Ok(Shape {
        layout,
        cores_per_task,
        memory: ask.memory,
        gpus,
        gpu_model: ask.gpu_model.clone(),
        exclusive: ask.exclusive,
        constraint: ask.constraint.clone(),
        only: ask.only.clone(),
        excluded: ask.excluded.clone(),
    })
}
