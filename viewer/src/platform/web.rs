//! The browser: one thread, no disk, and a canvas.

use std::path::{Path, PathBuf};

use egui::DroppedFileHandle;
use kernelgraph_wgpu::{Device, Result};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::js_sys::{Array, Promise, Uint8Array};
use web_sys::{Blob, HtmlAnchorElement, HtmlCanvasElement, Url};

use super::{EXTENSIONS, Picked};
use crate::{Subject, Viewer};

pub(crate) const NO_DEVICE: &str = "This browser does not offer WebGPU, so nothing can run here. Graphs and captures can still be viewed. \
     WebGPU needs a recent browser, and a page on HTTPS or localhost.";

/// The viewer on a page, as scripts see it.
#[wasm_bindgen]
pub struct WebViewer(eframe::WebRunner);

#[wasm_bindgen]
impl WebViewer {
    /// Starts the viewer on a canvas, with a built-in example open if one is named.
    ///
    /// It draws with WebGPU, or with WebGL where the browser has no WebGPU adapter.
    pub async fn start(
        canvas: HtmlCanvasElement,
        example: Option<String>,
    ) -> Result<WebViewer, JsValue> {
        let subject = match example {
            Some(name) => Subject::example(&name)
                .ok_or_else(|| JsError::new(&format!("no example is named {name}")))?,
            None => Subject::default(),
        };
        let has_webgpu = eframe::wgpu::util::is_browser_webgpu_supported().await;
        let renderer = if has_webgpu {
            eframe::Renderer::Wgpu
        } else {
            eframe::Renderer::Glow
        };
        let runner = eframe::WebRunner::new();
        let create: eframe::AppCreator<'_> =
            Box::new(|creation| Ok(Box::new(Page(Viewer::new(&creation.egui_ctx, subject)))));
        runner
            .start(
                canvas,
                eframe::WebOptions {
                    renderer,
                    ..Default::default()
                },
                create,
            )
            .await?;
        Ok(Self(runner))
    }

    /// Opens a file, or adds it to the graph that is open, as dropping it would.
    pub fn open(&self, name: String, bytes: Vec<u8>) -> Result<(), JsError> {
        self.with(|viewer| {
            viewer.take_files(vec![Picked {
                path: name.into(),
                bytes: Some(bytes),
            }])
        })
    }

    /// Runs the graph, as the button does.
    pub fn run(&self) -> Result<(), JsError> {
        self.with(Viewer::run)
    }

    /// Checks the graph on the CPU, as the button does.
    pub fn check(&self) -> Result<(), JsError> {
        self.with(Viewer::check)
    }

    /// Checks the graph, and shows the values of the thread with this global invocation id.
    pub fn watch(&self, node: &str, x: u32, y: u32, z: u32) -> Result<(), JsError> {
        self.with(|viewer| viewer.watch(node, [x, y, z]))
    }

    /// Whether it is loading, laying out, compiling or running.
    pub fn busy(&self) -> Result<bool, JsError> {
        self.with(|viewer| viewer.is_busy())
    }

    /// Whether the editor holds text that has not been saved.
    #[wasm_bindgen(js_name = hasUnsavedEdits)]
    pub fn has_unsaved_edits(&self) -> Result<bool, JsError> {
        self.with(|viewer| viewer.has_unsaved_edits())
    }

    /// The error that is shown, if any.
    pub fn problem(&self) -> Result<Option<String>, JsError> {
        self.with(|viewer| viewer.problem().map(str::to_owned))
    }

    /// The capture that is shown, as JSON.
    pub fn capture(&self) -> Result<Option<String>, JsError> {
        self.with(|viewer| {
            viewer
                .capture()
                .map(|capture| String::from_utf8_lossy(&capture.to_json()).into_owned())
        })
    }

    fn with<T>(&self, act: impl FnOnce(&mut Viewer) -> T) -> Result<T, JsError> {
        let mut page = self
            .0
            .app_mut::<Page>()
            .ok_or_else(|| JsError::new("the viewer has stopped"))?;
        Ok(act(&mut page.0))
    }
}

/// The viewer as an app that [`eframe::WebRunner`] can hand back.
struct Page(Viewer);

impl eframe::App for Page {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.0.show(ui);
    }

    fn as_any_mut(&mut self) -> Option<&mut dyn std::any::Any> {
        Some(self)
    }
}

/// Runs a task between frames.
pub(crate) fn spawn(task: impl AsyncFnOnce() + 'static) {
    spawn_local(async move {
        breathe().await;
        task().await;
    });
}

/// A page cannot wait, and has no exit to wait before.
pub(crate) fn wait_briefly(_: &std::sync::mpsc::Receiver<()>) {}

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
