//! Starts the viewer on a page.

use wasm_bindgen::prelude::*;
use web_sys::HtmlCanvasElement;

use crate::{Subject, Viewer, platform::Picked};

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
        let create: eframe::AppCreator<'_> = Box::new(|creation| {
            let render = creation.wgpu_render_state.clone();
            Ok(Box::new(Page(Viewer::with_renderer(
                &creation.egui_ctx,
                render,
                subject,
            ))))
        });
        let mut options = eframe::WebOptions {
            renderer,
            ..Default::default()
        };
        options.wgpu_options.wgpu_setup = crate::engine::screen::window_setup();
        runner.start(canvas, options, create).await?;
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

    /// Plays the graph, until it is paused.
    pub fn play(&self) -> Result<(), JsError> {
        self.with(Viewer::play)
    }

    /// Stops playing.
    pub fn pause(&self) -> Result<(), JsError> {
        self.with(Viewer::pause)
    }

    /// Starts again from the set-up phases.
    pub fn reset(&self) -> Result<(), JsError> {
        self.with(Viewer::reset)
    }

    /// The number of the frame on show.
    pub fn frame(&self) -> Result<f64, JsError> {
        self.with(|viewer| viewer.frame() as f64)
    }

    /// Runs one more frame, as the button does.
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
