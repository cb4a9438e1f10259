//! Scripts to start from: the site's templates, and examples made to fit its partitions.

use site::{Partition, Seconds, Site, Template};
use slurm::syntax::Clock;

fn example(
    name: &str,
    about: &str,
    partition: &Partition,
    options: &[String],
    commands: &str,
) -> Template {
    let time = Clock(partition.max_time.min(Seconds(600)));
    let usual = [
        format!("--job-name={name}"),
        format!("--partition={}", partition.name),
        format!("--time={time}"),
    ];
    let lines: String = usual
        .iter()
        .chain(options)
        .map(|option| format!("#SBATCH {option}\n"))
        .collect();
    Template {
        name: name.to_owned(),
        about: about.to_owned(),
        script: format!("#!/bin/bash -l\n{lines}\n{commands}\n"),
    }
}

/// The site's own come first, and replace an example of the same name.
pub fn all(site: &Site) -> Vec<Template> {
    let usual = site.partition(site.default_partition());
    let kinds = |partition: &Partition| {
        partition
            .nodes
            .iter()
            .map(|&node| site.type_of(node))
            .collect::<Vec<_>>()
    };
    let cores = kinds(usual)
        .iter()
        .map(|kind| kind.cores())
        .min()
        .unwrap_or(1)
        .min(4);
    let nodes = usual.nodes.len().min(2);
    let open = site.partitions.iter().filter(|partition| {
        partition.projects.is_empty() && kinds(partition).iter().all(|kind| kind.gpus() > 0)
    });
    let with_gpus = open.min_by_key(|partition| !partition.preempted_by.is_empty());
    let examples = [
        Some(example("hello", "A first job, on one core", usual, &[], "echo \"Hello from job $SLURM_JOB_ID on $(hostname)\"")),
        Some(example("array", "The same program on many inputs", usual, &["--array=1-10".to_owned()], "echo \"This task would read input-$SLURM_ARRAY_TASK_ID.txt\"")),
        (cores > 1).then(|| {
            let commands = "export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK\necho \"Your program would have $OMP_NUM_THREADS threads\"";
            example("threads", "One program with several threads", usual, &[format!("--cpus-per-task={cores}")], commands)
        }),
        (cores > 1).then(|| {
            let options = [format!("--nodes={nodes}"), format!("--ntasks-per-node={cores}")];
            example("mpi", "Many processes that work together", usual, &options, "# For an MPI program: mpirun ./program\nsrun --label hostname")
        }),
        with_gpus.map(|partition| example("gpu", "A program on one GPU", partition, &["--gpus=1".to_owned()], "echo \"This job has GPU $CUDA_VISIBLE_DEVICES\"")),
    ];
    let examples = examples
        .into_iter()
        .flatten()
        .filter(|example| site.templates.iter().all(|own| own.name != example.name));
    site.templates.iter().cloned().chain(examples).collect()
}

#[cfg(test)]
mod tests {
    use slurm::options::{Options, SBATCH};
    use slurm::{Batch, Submitter};

    use super::*;

    #[test]
    fn tara_takes_every_example() {
        let site = std::sync::Arc::new(Site::parse(site::example("tara").unwrap()).unwrap());
        let examples = all(&site);
        assert!(examples.iter().any(|example| example.name == "gpu"));
        for example in examples {
            let options = Options::new(&SBATCH, [""; 0], |_| None).unwrap();
            let batch =
                Batch::read(options, &Submitter::default(), example.script.as_bytes()).unwrap();
            centre::quote(site.clone(), &batch.submission.details.ask, 1).expect(&example.name);
        }
    }
}
