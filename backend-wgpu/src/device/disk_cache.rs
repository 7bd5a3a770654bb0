//! What is kept on disk between processes: tuning's choices, and compiled pipelines on backends that can export them.

use std::{
    fs,
    hash::{DefaultHasher, Hasher},
    io::Write,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use foldhash::HashMap;
use kernelgraph::{Result, Tuning, error};
use parking_lot::Mutex;

use crate::Device;

#[derive(Default)]
pub(crate) struct DiskCache {
    pipelines: OnceLock<Opened>,
    /// The folder with a file for each tuned plan.
    tunings: OnceLock<PathBuf>,
    /// The tunings that have yet to be saved, by their files' names.
    unsaved: Mutex<HashMap<String, Tuning>>,
}

struct Opened {
    cache: wgpu::PipelineCache,
    path: PathBuf,
    /// Of what the file held, if that was whole.
    loaded: Option<[u8; 8]>,
}

impl DiskCache {
    pub fn get(&self) -> Option<&wgpu::PipelineCache> {
        self.pipelines.get().map(|opened| &opened.cache)
    }

    pub fn has_tunings(&self) -> bool {
        (self.tunings.get())
            .is_some_and(|folder| !self.unsaved.lock().is_empty() || folder.is_dir())
    }

    /// The tuning with this fingerprint, unless there is none or its file is damaged.
    pub fn tuning(&self, fingerprint: &str) -> Option<Tuning> {
        let saved =
            || Tuning::from_json(&fs::read(self.tunings.get()?.join(fingerprint)).ok()?).ok();
        self.unsaved.lock().get(fingerprint).cloned().or_else(saved)
    }

    pub fn keep_tuning(&self, fingerprint: String, tuning: &Tuning) {
        if self.tunings.get().is_some() {
            self.unsaved.lock().insert(fingerprint, tuning.clone());
        }
    }
}

/// The file is this checksum, then wgpu's data.
fn checksum(data: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    hasher.write(data);
    hasher.finish().to_le_bytes()
}

impl Device {
    /// Starts later compiles from the pipelines and tunings that [`save_disk_cache`](Self::save_disk_cache) left in `folder`.
    ///
    /// Only Vulkan can keep pipelines. A damaged file, or one from another driver,
    /// is ignored. The driver runs what the file holds, so keep the folder as private as the program itself.
    /// The first call on a device decides.
    pub fn use_disk_cache(&self, folder: impl AsRef<Path>) {
        let (gpu, disk) = (&self.gpu, &self.shared.pipelines.disk);
        disk.tunings.get_or_init(|| folder.as_ref().join("tunings"));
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
            disk.pipelines.get_or_init(|| Opened {
                cache,
                path,
                loaded: loaded.copied(),
            });
        }
    }

    /// Replaces those of the disk cache's files that have changed, each atomically, if the cache is in use.
    pub fn save_disk_cache(&self) -> Result<()> {
        let disk = &self.shared.pipelines.disk;
        if let Some(folder) = disk.tunings.get() {
            let mut unsaved = disk.unsaved.lock();
            for (name, tuning) in unsaved.iter() {
                replace(&folder.join(name), &[&tuning.to_json()])?;
            }
            unsaved.clear();
        }
        let Some(Opened {
            cache,
            path,
            loaded,
        }) = disk.pipelines.get()
        else {
            return Ok(());
        };
        let data = cache
            .get_data()
            .filter(|data| Some(checksum(data)) != *loaded);
        data.map_or(Ok(()), |data| replace(path, &[&checksum(&data), &data]))
    }
}

fn replace(path: &Path, parts: &[&[u8]]) -> Result<()> {
    let save = || -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.persist(path)?;
        Ok(())
    };
    save().map_err(|cause| error!(File, "cannot save the cache {}: {cause}", path.display()))
}
