//! Prometheus's text format, and what both an agent and the centre say in it of a sample.

use std::fmt::{self, Display, Write};

use protocol::{GpuReading, Throttle};

use crate::agent::{JobSample, Sample};

/// A label's value.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let mut rest = self.0;
        while let Some(at) = rest.find(['"', '\\', '\n']) {
            write!(f, "{}{}", &rest[..at], rest[at..=at].escape_default())?;
            rest = &rest[at + 1..];
        }
        f.write_str(rest)?;
        f.write_char('"')
    }
}

#[derive(Default)]
pub struct Exposition {
    pub text: String,
    name: String,
    /// The present family's heading, until it has a line.
    heading: String,
}

impl Exposition {
    /// Begins a family, which is left out if it gets no line. A `_total` is a counter.
    pub fn family(&mut self, name: impl Display, help: &str) {
        self.name.clear();
        self.heading.clear();
        let _ = write!(self.name, "{name}");
        let (name, is_counter) = (&self.name, self.name.ends_with("_total"));
        let kind = if is_counter { "counter" } else { "gauge" };
        let _ = writeln!(self.heading, "# HELP {name} {help}\n# TYPE {name} {kind}");
    }

    pub fn line(&mut self, labels: fmt::Arguments, value: impl Display) {
        self.text.extend([&*self.heading, &self.name]);
        self.heading.clear();
        let _ = match labels.as_str() {
            Some("") => writeln!(self.text, " {value}"),
            _ => writeln!(self.text, "{{{labels}}} {value}"),
        };
    }

    /// What node exporters do not have: GPUs and jobs. Each sample comes with its node's name.
    pub fn gpus_and_jobs(&mut self, samples: &[(&str, &Sample)]) {
        for (name, help, value) in GPU_METRICS {
            self.family(format_args!("hpcsite_gpu_{name}"), help);
            for &(node, sample) in samples {
                for (gpu, value) in sample
                    .gpus
                    .iter()
                    .filter_map(|gpu| Some((gpu, value(gpu)?)))
                {
                    self.line(
                        format_args!("node={},gpu={}", Quoted(node), Quoted(&gpu.id)),
                        value,
                    );
                }
            }
        }
        self.family(
            "hpcsite_gpu_throttled",
            "Whether this held a GPU below its clocks.",
        );
        for &(node, sample) in samples {
            for (gpu, throttles) in
                (sample.gpus.iter()).filter_map(|gpu| Some((gpu, gpu.throttles.as_ref()?)))
            {
                for throttle in Throttle::ALL {
                    let (node, gpu, reason) = (Quoted(node), Quoted(&gpu.id), throttle.name());
                    let holds = u8::from(throttles.contains(&throttle));
                    self.line(
                        format_args!("node={node},gpu={gpu},reason=\"{reason}\""),
                        holds,
                    );
                }
            }
        }
        for (name, help, value) in JOB_METRICS {
            self.family(format_args!("hpcsite_job_{name}"), help);
            for &(node, sample) in samples {
                for (job, value) in sample
                    .jobs
                    .iter()
                    .filter_map(|job| Some((job, value(job, sample)?)))
                {
                    let JobSample { job, uid, .. } = job;
                    // Prometheus has a `job` label of its own.
                    self.line(
                        format_args!("node={},jobid=\"{job}\",uid=\"{uid}\"", Quoted(node)),
                        value,
                    );
                }
            }
        }
    }
}

type GpuMetric = (&'static str, &'static str, fn(&GpuReading) -> Option<f64>);
type JobMetric = (
    &'static str,
    &'static str,
    fn(&JobSample, &Sample) -> Option<f64>,
);

#[rustfmt::skip]
const GPU_METRICS: [GpuMetric; 7] = [
    ("busy_ratio", "How much of the time a GPU ran a kernel.", |gpu| Some(f64::from(gpu.busy_percent?) / 100.0)),
    ("memory_used_bytes", "A GPU's memory in use.", |gpu| Some(gpu.memory_used?.0 as f64)),
    ("power_watts", "What a GPU draws.", |gpu| gpu.power_w.map(f64::from)),
    ("clock_hertz", "The clock of a GPU's cores.", |gpu| Some(f64::from(gpu.clock_mhz?) * 1e6)),
    ("temperature_celsius", "A GPU's temperature.", |gpu| gpu.temperature_c.map(f64::from)),
    ("ecc_corrected_total", "Memory errors that a GPU corrected.", |gpu| Some(gpu.ecc_corrected? as f64)),
    ("ecc_uncorrected_total", "Memory errors that it could not.", |gpu| Some(gpu.ecc_uncorrected? as f64)),
];

#[rustfmt::skip]
const JOB_METRICS: [JobMetric; 5] = [
    ("busy_cores", "The CPUs that a job keeps busy on a node.", |job, sample| Some(sample.rate(job.cpu_ms) / 1000.0)),
    ("memory_bytes", "A job's resident memory on a node.", |job, _| Some(job.memory.0 as f64)),
    ("read_bytes_per_second", "What a job reads on a node.", |job, sample| Some(sample.rate(job.read.0))),
    ("written_bytes_per_second", "What a job writes on a node.", |job, sample| Some(sample.rate(job.written.0))),
    ("busy_gpus", "The GPUs that a job keeps busy on a node.", |job, sample| sample.gpus_of(job).filter_map(|gpu| gpu.busy_percent).map(|busy| f64::from(busy) / 100.0).reduce(|a, b| a + b)),
];
