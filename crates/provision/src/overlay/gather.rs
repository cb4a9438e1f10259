//! From the site file's overlays to what would be published.

use base64::Engine;
use site::Site;
use site::provision::{Overlay, OverlayFile, Source};

use super::{BASE64, Content, File, Layer, Published, accounts, template};
use crate::{Fault, Result, cannot};

/// Every node fetches all of its overlay at each change.
const LARGEST_FILE: u64 = 16 << 20;
const RELOAD_SLURM: &str = "systemctl try-reload-or-restart slurmd";

/// What only the caller can make.
pub struct Extras {
    /// The text of the site file, which a node's checks follow from.
    pub site_file: String,
    /// What a node needs of Slurm's configuration.
    pub slurm: Vec<File>,
}

impl Published {
    pub fn gather(site: &Site, extras: &Extras) -> Result<Published> {
        let site_file = File::plain(
            "/etc/hpcsite/site.toml",
            Content::Text(extras.site_file.clone()),
        );
        let mut layers = vec![Layer {
            types: Vec::new(),
            files: vec![site_file],
        }];
        for overlay in &site.provisioning.overlays {
            layers.push(Layer {
                types: overlay.types.clone(),
                files: files(overlay, extras)?,
            });
        }
        Ok(Published {
            generation: 0,
            layers,
        })
    }
}

fn files(overlay: &Overlay, extras: &Extras) -> Result<Vec<File>> {
    let mut files = overlay.files.iter().map(file).collect::<Result<Vec<_>>>()?;
    if !overlay.users.is_empty() {
        let lines = accounts::lines(&overlay.users, &accounts::getent)?;
        files.extend(
            ["/etc/passwd", "/etc/group"]
                .into_iter()
                .zip(lines)
                .map(|(path, lines)| File::plain(path, Content::Lines(lines))),
        );
    }
    files
        .iter_mut()
        .for_each(|file| file.reload.clone_from(&overlay.reload));
    if !overlay.mounts.is_empty() {
        let reload = Some("mount -a".to_owned());
        files.push(File {
            reload,
            ..File::plain("/etc/fstab", Content::Lines(overlay.mounts.clone()))
        });
    }
    let reload = overlay.reload.as_deref().unwrap_or(RELOAD_SLURM);
    let of_slurm = extras.slurm.iter().filter(|_| overlay.slurm);
    files.extend(of_slurm.map(|file| File {
        reload: Some(reload.to_owned()),
        ..file.clone()
    }));
    Ok(files)
}

fn file(
    OverlayFile {
        path,
        source,
        mode,
        owner,
        secret,
    }: &OverlayFile,
) -> Result<File> {
    let bytes = match source {
        Source::Text(text) => text.clone().into_bytes(),
        Source::File(from)
            if from
                .metadata()
                .is_ok_and(|found| found.len() > LARGEST_FILE) =>
        {
            return Err(Fault::new(
                format!("{} is over {} MiB", from.display(), LARGEST_FILE >> 20),
                "put it into the image",
            ));
        }
        Source::File(from) => std::fs::read(from).map_err(cannot("read", from))?,
    };
    let path = path.display().to_string();
    let content = match str::from_utf8(&bytes) {
        _ if *secret => Content::Secret(BASE64.encode(&bytes)),
        Ok(text) if !text.contains('\0') => {
            template::check(&path, text).map(|()| Content::Template(text.to_owned()))?
        }
        _ => Content::Bytes(BASE64.encode(&bytes)),
    };
    Ok(File {
        path,
        content,
        mode: *mode,
        owner: owner.clone(),
        reload: None,
    })
}
