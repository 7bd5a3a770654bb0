//! Finding a model's files: in a folder, or on Hugging Face by name.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use ureq::tls::{RootCerts, TlsConfig};

use crate::Result;

/// The path of one of a model's files, which is downloaded the first time unless `model` is a folder.
pub fn locate(model: &str, file: &str) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(Path::new(model).join(file));
    }
    let plain = |part: &str| {
        !part.starts_with('.')
            && !part.is_empty()
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if !model
        .split_once('/')
        .is_some_and(|(owner, name)| plain(owner) && plain(name))
    {
        return Err(format!(
            "`{model}` is neither a folder nor a name such as distilbert/distilgpt2"
        )
        .into());
    }
    let folder = dirs::cache_dir()
        .unwrap_or_else(std::env::temp_dir)
        .join("kernelgraph/models")
        .join(model);
    let path = folder.join(file);
    if !path.exists() {
        let url = format!("https://huggingface.co/{model}/resolve/main/{file}");
        download(&url, &folder, file).map_err(|cause| format!("cannot download {url}: {cause}"))?;
    }
    Ok(path)
}

/// The file gets its name only once it is whole.
fn download(url: &str, folder: &Path, file: &str) -> Result<()> {
    // ring lacks post-quantum key exchange, which public files do not need, and builds in a fraction of the time.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_connect(Some(Duration::from_secs(30)));
    let body = config.build().new_agent().get(url).call()?.into_body();
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?;
    let bar = ProgressBar::new(body.content_length().unwrap_or(0))
        .with_style(style)
        .with_message(file.to_owned());
    fs::create_dir_all(folder)?;
    let mut partial = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut partial)?;
    partial.persist(folder.join(file))?;
    bar.finish_and_clear();
    Ok(())
}
