//! `kernelgraph devices`, and opening the devices that other commands name.

use std::io::Write;

use kernelgraph_wgpu::{Adapter, Device};

use crate::{Result, print};

pub fn list(json: bool, out: &mut dyn Write) -> Result {
    let adapters = Adapter::all();
    if adapters.is_empty() {
        // The library's error says what to install.
        Device::best()?;
    }
    let infos: Vec<_> = adapters.iter().map(|adapter| adapter.info()).collect();
    if json {
        return Ok(print::json(out, &infos)?);
    }
    let header = ["index", "name", "backend", "kind", "driver"]
        .map(String::from)
        .to_vec();
    let rows = infos.iter().map(|info| {
        vec![
            info.index.to_string(),
            info.name.clone(),
            info.backend.to_string(),
            info.kind.to_string(),
            info.driver.clone(),
        ]
    });
    Ok(print::table(out, "", [header].into_iter().chain(rows))?)
}

/// The devices named, or else all that open.
pub fn open(names: &[String]) -> Result<Vec<Device>> {
    if !names.is_empty() {
        return names.iter().map(|name| Ok(Device::select(name)?)).collect();
    }
    let opened = Adapter::all().into_iter().map(|adapter| adapter.open());
    let devices: Vec<_> = opened
        .filter_map(|device| {
            device
                .inspect_err(|error| print::message("warning", error))
                .ok()
        })
        .collect();
    if devices.is_empty() {
        Ok(vec![Device::best()?])
    } else {
        Ok(devices)
    }
}

/// A device's name and backend, since two backends can offer the same adapter.
pub fn title(device: &Device) -> String {
    let info = device.info();
    print::plain(format_args!("{} ({})", info.name, info.backend))
}

/// Has the devices keep their pipelines and tunings in the user's cache folder.
pub fn use_cache(devices: &[Device]) {
    let given = std::env::var_os("KERNELGRAPH_CACHE").map(std::path::PathBuf::from);
    if let Some(folder) = given.or_else(|| Some(dirs::cache_dir()?.join("kernelgraph"))) {
        devices
            .iter()
            .for_each(|device| device.use_disk_cache(&folder));
    }
}
