mod catalogue;
mod publishing;
mod reading;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hpcsite_software::{Catalogue, Sources};
use protocol::Paging;

/// A folder to make module trees in.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    /// `@` in the text stands for the folder. A script becomes executable.
    fn put(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let folder = format!("{}/", self.path().display());
        fs::write(&path, text.replace("@/", &folder)).unwrap();
        if text.starts_with("#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        path
    }

    /// The tree in `core`.
    fn sources(&self) -> Sources {
        let core = self.path().join("core");
        Sources::new(None, core.to_str().unwrap()).cached_in(&self.path().join("cache"))
    }

    fn catalogue(&self) -> Catalogue {
        Catalogue::open(&self.sources())
    }
}

/// Every line that a search gives, the best first, without `module load`.
fn lines(catalogue: &Catalogue, query: &str) -> String {
    let packages = catalogue.search(query, Paging::default(), &|_| true).items;
    let versions = packages.iter().flat_map(|package| &package.versions);
    let lines = Vec::from_iter(versions.flat_map(|version| version.load.clone()));
    lines.join("; ").replace("module load ", "")
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
