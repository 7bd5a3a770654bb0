//! The browser: one thread, and no disk.

use std::path::{Path, PathBuf};

use egui::DroppedFileHandle;
use kernelgraph_wgpu::{Device, Result};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::js_sys::{Array, Promise, Uint8Array};
use web_sys::{Blob, HtmlAnchorElement, Url};

use super::{EXTENSIONS, Picked};

pub(crate) const NO_DEVICE: &str = "This browser does not offer WebGPU, so nothing can run here. Graphs and captures can still be viewed. \
     WebGPU needs a recent browser, and a page on HTTPS or localhost.";

/// Runs a task between frames.
pub(crate) fn spawn(task: impl AsyncFnOnce() + 'static) {
    spawn_local(async move {
        breathe().await;
        task().await;
    });
}

/// A page has no other thread.
pub(crate) async fn offload<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// A page cannot wait, and has no exit to wait before.
pub(crate) fn wait_briefly(_: &std::sync::mpsc::Receiver<()>) {}

/// Nothing else runs while a page draws, so nothing could make it so.
pub(crate) fn block_until(_: impl Fn() -> bool) {}

/// Lets the page draw and take input.
pub(crate) async fn breathe() {
    sleep(0).await;
}

async fn sleep(milliseconds: i32) {
    let timer = Promise::new(&mut |resolve, _| {
        if let Some(window) = web_sys::window() {
            let _ = window
                .set_timeout_with_callback_and_timeout_and_arguments_0(&resolve, milliseconds);
        }
    });
    let _ = JsFuture::from(timer).await;
}

pub(crate) async fn devices() -> Result<Vec<Device>> {
    Ok(vec![Device::request().await?])
}

pub(crate) fn pick_files(then: impl FnOnce(Result<Vec<Picked>, String>) + 'static) {
    let dialog = rfd::AsyncFileDialog::new()
        .add_filter("Graphs, shaders, captures and data", &EXTENSIONS)
        .pick_files();
    spawn_local(async move {
        let mut picked = Vec::new();
        for file in dialog.await.unwrap_or_default() {
            picked.push(Picked {
                path: file.file_name().into(),
                bytes: Some(file.read().await),
            });
        }
        then(Ok(picked));
    });
}

pub(crate) fn read_dropped(
    files: Vec<DroppedFileHandle>,
    then: impl FnOnce(Vec<Picked>) + 'static,
) {
    spawn_local(async move {
        let mut picked = Vec::new();
        for file in files {
            // One that cannot be read, such as a folder, is reported as missing when it is needed.
            picked.push(Picked {
                path: file.path().to_owned(),
                bytes: file.bytes_async().await.ok(),
            });
        }
        then(picked);
    });
}

/// Downloads a file.
pub(crate) async fn save_as(
    name: &str,
    bytes: impl FnOnce() -> Result<Vec<u8>, String>,
) -> Result<Option<String>, String> {
    download(name, &bytes()?).map_err(|error| format!("cannot download {name}: {error:?}"))?;
    Ok(Some(name.to_owned()))
}

fn download(name: &str, bytes: &[u8]) -> Result<(), JsValue> {
    let blob = Blob::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(bytes)))?;
    let document = web_sys::window()
        .and_then(|window| window.document())
        .ok_or("there is no document")?;
    let link: HtmlAnchorElement = document.create_element("a")?.dyn_into()?;
    let url = Url::create_object_url_with_blob(&blob)?;
    link.set_href(&url);
    link.set_download(name);
    link.click();
    spawn_local(async move {
        // The browser reads the address some time after the click.
        sleep(60_000).await;
        let _ = Url::revoke_object_url(&url);
    });
    Ok(())
}

/// Files here never change behind the viewer's back.
pub(crate) type Stamp = Option<()>;

pub(crate) fn stamp(_: &Path) -> Stamp {
    None
}

pub(crate) struct Watcher;

impl Watcher {
    pub(crate) fn new(_: Vec<(PathBuf, Stamp)>, _: impl FnOnce()) -> Self {
        Self
    }
}
