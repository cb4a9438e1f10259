//! A CS-Storm node's kernel files, and a stand-in for its driver.

use std::fs;
use std::process::Command;

use hpcsite_node::Root;
use hpcsite_node::topology::Topology;

pub const XML: &str = include_str!("../../../../examples/cs-storm-node.xml");
const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

pub fn topology() -> Topology {
    Topology::from_hwloc(XML).unwrap()
}

pub struct Storm(tempfile::TempDir);

impl Storm {
    pub fn new() -> Storm {
        let folder = tempfile::tempdir().unwrap();
        let mut write = Command::new("bash");
        write
            .arg(format!("{TESTS}/storm-node.sh"))
            .arg(folder.path());
        assert!(write.status().unwrap().success());
        Storm(folder)
    }

    pub fn root(&self) -> Root {
        Root::at(self.0.path())
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root().path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Builds it, and returns its path.
    pub fn driver(&self) -> String {
        let path = |name| self.root().path(name).display().to_string();
        let mut build = Command::new("cc");
        build.args(["-shared", "-fPIC", "-o", &path("nvidia.so")]);
        build.arg(format!("-DSTATE=\"{}\"", path("gpus")));
        assert!(
            build
                .arg(format!("{TESTS}/nvidia.c"))
                .status()
                .unwrap()
                .success()
        );
        path("nvidia.so")
    }

    /// Has the driver say this of a GPU.
    pub fn gpu(&self, index: usize, state: &str) {
        let gpus = topology().gpus;
        self.write(&format!("gpus/{}", gpus[index].slot.address()), state);
    }

    /// `used` is its ticks, those of its children, and the bytes that it has read.
    pub fn process(&self, [pid, parent]: [u32; 2], name: &str, used: [u64; 3], environment: &str) {
        let [ticks, children, read] = used;
        let stat = format!(
            "{pid} ({name}) R {parent} 1 1 0 -1 0 0 0 0 0 {ticks} 0 {children} 0 20 0 1 0 7 0 256"
        );
        self.write(&format!("proc/{pid}/stat"), &stat);
        self.write(
            &format!("proc/{pid}/io"),
            &format!("rchar: {read}\nwchar: 0\nsyscr: 1\nsyscw: 0"),
        );
        self.write(
            &format!("proc/{pid}/environ"),
            &environment.replace(' ', "\0"),
        );
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
