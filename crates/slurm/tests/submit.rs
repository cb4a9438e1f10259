//! What `sbatch` makes of its arguments, variables and script.

use hpcsite_slurm::options::{Options, SBATCH, Support};
use hpcsite_slurm::{Batch, Submitter};
use sched::{Ask, GpuAsk, MemoryAsk};
use site::{Bytes, Seconds};

fn read(args: &str, variables: &[(&str, &str)], directives: &str) -> Result<Batch, String> {
    let variable = |name: &str| {
        variables
            .iter()
            .find(|v| v.0 == name)
            .map(|v| v.1.to_owned())
    };
    let submitter = Submitter {
        directory: "/home/ann".into(),
        ..Submitter::default()
    };
    let script = format!("#!/bin/sh\n{directives}\ntrue\n");
    Options::new(&SBATCH, args.split_whitespace(), variable)
        .and_then(|options| Batch::read(options, &submitter, script.as_bytes()))
        .map_err(|error| error.to_string())
}

fn ask(args: &str) -> Ask {
    read(args, &[], "").unwrap().submission.details.ask
}

#[test]
fn the_command_line_beats_variables_which_beat_directives() {
    let variables = [("SBATCH_TIMELIMIT", "2"), ("SBATCH_PARTITION", "env")];
    let job = read("-t 1", &variables, "#SBATCH -t 3 -p script -J script")
        .unwrap()
        .submission;
    assert_eq!(job.details.ask.time_limit, Some(Seconds(60)));
    assert_eq!(
        (job.details.ask.partitions, job.name),
        (vec!["env".into()], "script".into())
    );
}

#[test]
fn a_fault_names_its_place() {
    let error = read("", &[], "#SBATCH -n 1\n#SBATCH --time=10 minutes").unwrap_err();
    assert!(
        error.starts_with("line 3 of the script: stray word \"minutes\""),
        "{error}"
    );
    let error = read("", &[("SBATCH_MEM_PER_NODE", "lots")], "").unwrap_err();
    assert!(
        error.starts_with("SBATCH_MEM_PER_NODE: Invalid --mem specification"),
        "{error}"
    );
}

#[test]
fn a_stronger_source_replaces_a_rival_option() {
    let ask = read("--mem-per-cpu=1G", &[], "#SBATCH --mem=8G")
        .unwrap()
        .submission
        .details
        .ask;
    assert_eq!(ask.memory, MemoryAsk::PerCore(Bytes::GIB));
    assert!(
        read("--mem=1G --mem-per-cpu=1G", &[], "")
            .unwrap_err()
            .contains("mutually exclusive")
    );
}

#[test]
fn gpus_may_be_asked_for_twice_if_both_agree() {
    let both = ask("-N2 --ntasks-per-node=4 --gres=gpu:v100:4 --gpus-per-task=1");
    assert_eq!(
        (both.gpus, both.gpu_model),
        (Some(GpuAsk::PerTask(1)), Some("v100".into()))
    );
    assert!(
        read("--gres=gpu:4 --gpus=2", &[], "")
            .unwrap_err()
            .contains("different GPUs")
    );
    assert_eq!(ask("--gpus=2 --ntasks-per-gpu=3").tasks, Some(6));
    assert_eq!(ask("-n6 --ntasks-per-gpu=3").gpus, Some(GpuAsk::Total(2)));
}

#[test]
fn every_honoured_option_changes_the_submission() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "n1 # first\r\nn2\r\n").unwrap();
    let for_the_command = "quiet parsable wait clusters ignore-pbs verbose help usage version";
    let plain = read("--gpus=1", &[], "").unwrap().submission;
    for option in SBATCH
        .options()
        .filter(|option| matches!(option.support, Support::Honoured(_)))
    {
        let value = match option.long {
            name if for_the_command.split(' ').any(|other| other == name) => continue,
            "hold" | "exclusive" | "nice" | "requeue" | "no-requeue" | "test-only" => String::new(),
            "nodefile" => format!("={}", file.path().display()),
            "gres" => "=gpu:1".into(),
            "gpus" => "=2".into(),
            "begin" => "=now+60".into(),
            "open-mode" => "=append".into(),
            "export" => "=A=1".into(),
            "mail-type" => "=END".into(),
            _ => "=1".into(),
        };
        let job = read(&format!("--gpus=1 --{}{value}", option.long), &[], "")
            .unwrap()
            .submission;
        assert_ne!(job, plain, "--{}", option.long);
    }
}

proptest::proptest! {
    #[test]
    fn any_value_is_taken_or_refused_with_a_remedy(
        index in 0..SBATCH.options().count(),
        value in "(now|gpu|after|B|4294967295|99999999999999999999|[-+:,%@_.?&|()=\\[\\]0-9kGé]){0,6}",
    ) {
        let option = SBATCH.options().nth(index).unwrap();
        if let Err(error) = read(&format!("--{}={value}", option.long), &[], "") {
            assert!(error.contains("; "), "{error}");
        }
    }
}

#[test]
fn an_empty_file_of_hosts_may_exclude_none_but_not_name_the_jobs() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let given = |option| read(&format!("--{option}={}", file.path().display()), &[], "");
    assert!(given("exclude").is_ok());
    let error = given("nodefile").err().unwrap().to_string();
    assert!(error.contains("names no host"), "{error}");
}
