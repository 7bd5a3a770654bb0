//! Compiled pipelines kept on disk between processes, on backends that can export them.

use std::{
    fs,
    hash::{DefaultHasher, Hasher},
    io::Write,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use kernelgraph::{Result, error};

use crate::Device;

#[derive(Default)]
pub(crate) struct DiskCache(OnceLock<Opened>);

struct Opened {
    cache: wgpu::PipelineCache,
    path: PathBuf,
    /// Of what the file held, if that was whole.
    loaded: Option<[u8; 8]>,
}

impl DiskCache {
    pub fn get(&self) -> Option<&wgpu::PipelineCache> {
        self.0.get().map(|opened| &opened.cache)
    }
}

/// The file is this checksum, then wgpu's data.
fn checksum(data: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    hasher.write(data);
    hasher.finish().to_le_bytes()
}

impl Device {
    /// Starts later compiles from the pipelines that [`save_disk_cache`](Self::save_disk_cache) left in `folder`.
    ///
    /// Only Vulkan has such a cache; elsewhere this does nothing. A damaged file, or one from another driver,
    /// is ignored. The driver runs what the file holds, so keep the folder as private as the program itself.
    /// The first call on a device decides.
    pub fn use_disk_cache(&self, folder: impl AsRef<Path>) {
        let gpu = &self.gpu;
        let key = wgpu::util::pipeline_cache_key(&gpu.adapter.get_info());
        let Some(key) = key.filter(|_| {
            gpu.device
                .features()
                .contains(wgpu::Features::PIPELINE_CACHE)
        }) else {
            return;
        };
        let path = folder.as_ref().join(key);
        let file = fs::read(&path).unwrap_or_default();
        let (loaded, data) = file
            .split_first_chunk::<8>()
            .filter(|(sum, data)| **sum == checksum(data))
            .unzip();
        let descriptor = wgpu::PipelineCacheDescriptor {
            label: None,
            data,
            fallback: true,
        };
        // SAFETY: the data must have come from `get_data`. The checksum shows that it is what `save_disk_cache`
        // wrote, and wgpu itself refuses data from another adapter, driver or version.
        #[allow(unsafe_code)]
        let create = || unsafe { gpu.device.create_pipeline_cache(&descriptor) };
        let (cache, verdict) = gpu.catch(kernelgraph::ErrorKind::Device, create);
        if verdict.so_far().is_ok() {
            self.shared.pipelines.disk.0.get_or_init(|| Opened {
                cache,
                path,
                loaded: loaded.copied(),
            });
        }
    }

    /// Replaces the disk cache's file, atomically, if the cache is in use and has changed.
    pub fn save_disk_cache(&self) -> Result<()> {
        let Some(Opened {
            cache,
            path,
            loaded,
        }) = self.shared.pipelines.disk.0.get()
        else {
            return Ok(());
        };
        let Some(data) = cache
            .get_data()
            .filter(|data| Some(checksum(data)) != *loaded)
        else {
            return Ok(());
        };
        let save = || -> std::io::Result<()> {
            let folder = path.parent().unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&checksum(&data))?;
            file.write_all(&data)?;
            file.persist(path)?;
            Ok(())
        };
        save().map_err(|cause| {
            error!(
                File,
                "cannot save the pipeline cache {}: {cause}",
                path.display()
            )
        })
    }
}
