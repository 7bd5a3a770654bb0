//! `kernelgraph new`.

use std::io::Write;
use std::path::Path;

use kernelgraph_wgpu::file::save;

use crate::{Result, print::plain};

const STARTER: [(&str, &str); 2] = [
    ("graph.toml", include_str!("starter/graph.toml")),
    ("kernels.wgsl", include_str!("starter/kernels.wgsl")),
];

pub fn new(folder: &Path, out: &mut dyn Write) -> Result {
    let files = STARTER.map(|(name, text)| (folder.join(name), text));
    if let Some((taken, _)) = files
        .iter()
        .find(|(path, _)| path.symlink_metadata().is_ok())
    {
        return Err(format!("{} exists already", taken.display()).into());
    }
    for (path, text) in &files {
        save(path, text.as_bytes())?;
        writeln!(out, "wrote {}", plain(path.display()))?;
    }
    Ok(writeln!(
        out,
        "next: kernelgraph run \"{}\"",
        plain(files[0].0.display())
    )?)
}
