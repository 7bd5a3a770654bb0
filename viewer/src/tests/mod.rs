//! The viewer as its user meets it: widgets are found by their accessible names, and files are real.

mod applications;
mod checking;
mod drops;
mod editing;
mod files;
mod graph;
mod parameters;
mod playing;
mod reading;
mod running;
mod screen;
mod truth;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use egui::{Key, Modifiers, Role};
use egui_kittest::kittest::{Queryable, by};
use egui_kittest::{Harness, HarnessBuilder};
use kernelgraph_wgpu::capture::Capture;
use tempfile::TempDir;

use crate::platform::Picked;
use crate::{Subject, Viewer};

const SHADER: &str = "\
@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(2) var<uniform> factor: f32;
var<workgroup> tile: array<f32, 1000000>;

@compute @workgroup_size(4)
fn scale(@builtin(global_invocation_id) id: vec3u) {
    output[id.x] = input[id.x] * factor;
}

@compute @workgroup_size(4)
fn negate(@builtin(global_invocation_id) id: vec3u) {
    output[id.x] = -input[id.x];
}

@compute @workgroup_size(64)
fn greedy(@builtin(global_invocation_id) id: vec3u) {
    tile[id.x] = input[id.x];
    output[id.x] = tile[id.x];
}
";

/// ```text
/// x ─ main/first ─ a ─ main/second ─ b ─ last ─ y
///  └─ aside ─ z
/// ```
const GRAPH: &str = r#"version = 1
outputs = ["y"]

[parameters]
gain = 2.0

[kernels]
scale.file = "ops.wgsl"
negate.file = "ops.wgsl"
greedy.file = "ops.wgsl"

[buffers]
x = { type = "f32", data = [1.0, 2.0, 3.0, 4.0] }
a = { type = "f32", len = 4 }
b = { type = "f32", len = 4 }
y = { type = "f32", len = 4 }
z = { type = "f32", len = 4 }

[[nodes]]
name = "main/first"
kernel = "scale"
bind = { input = "x", output = "a", factor = "gain" }
threads = [4]

[[nodes]]
name = "main/second"
kernel = "negate"
bind = { input = "a", output = "b" }
threads = [4]

[[nodes]]
name = "last"
kernel = "scale"
bind = { input = "b", output = "y", factor = 10.0 }
threads = [4]

[[nodes]]
name = "aside"
kernel = "negate"
bind = { input = "x", output = "z" }
threads = [4]
"#;

struct Session {
    harness: Harness<'static, Viewer>,
    folder: TempDir,
}

impl Session {
    fn on(subject: impl FnOnce(&Path) -> Subject) -> Self {
        Self::with(Harness::builder(), subject)
    }

    fn with(builder: HarnessBuilder<Viewer>, subject: impl FnOnce(&Path) -> Subject) -> Self {
        let folder = tempfile::Builder::new().prefix("vue à ").tempdir().unwrap();
        std::fs::write(folder.path().join("ops.wgsl"), SHADER).unwrap();
        std::fs::write(folder.path().join("graph.toml"), GRAPH).unwrap();
        let subject = subject(folder.path());
        let builder = builder
            .with_size([1360.0, 840.0])
            .with_step_dt(0.05)
            .with_max_steps(100);
        let harness = builder.build_eframe(|creation| {
            Viewer::with_renderer(
                &creation.egui_ctx,
                creation.wgpu_render_state.clone(),
                subject,
            )
        });
        let mut session = Self { harness, folder };
        session.settle();
        session
    }

    fn new() -> Self {
        Self::on(|folder| folder.join("graph.toml").into())
    }

    /// On a graph file with this text, beside the usual shader.
    fn on_text(graph: &str) -> Self {
        Self::on(|folder| {
            std::fs::write(folder.join("graph.toml"), graph).unwrap();
            folder.join("graph.toml").into()
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn viewer(&self) -> &Viewer {
        self.harness.state()
    }

    fn capture(&self) -> &Capture {
        self.viewer()
            .capture()
            .unwrap_or_else(|| panic!("nothing is shown: {:?}", self.viewer().problem()))
    }

    /// Steps until something is so and the viewer is at rest. It fails if the viewer keeps repainting.
    fn wait_for(&mut self, is_so: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        loop {
            self.harness.step();
            if !self.viewer().is_busy() && is_so(self) {
                self.harness.run();
                if !self.viewer().is_busy() {
                    return;
                }
            }
            assert!(
                start.elapsed() < Duration::from_secs(120),
                "gave up; the problem is {:?}",
                self.viewer().problem()
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn settle(&mut self) {
        self.wait_for(|_| true);
    }

    #[track_caller]
    fn click(&mut self, name: &str) {
        let is_control =
            |node: &egui_kittest::kittest::AccessKitNode<'_>| node.role() != Role::Label;
        self.harness
            .get(by().label(name).predicate(is_control))
            .click();
        self.settle();
    }

    fn press(&mut self, modifiers: Modifiers, key: Key) {
        self.harness.key_press_modifiers(modifiers, key);
        self.settle();
    }

    #[track_caller]
    fn click_on(&mut self, role: Role, name: &str) {
        self.harness.get_by_role_and_label(role, name).click();
        self.settle();
    }

    /// Steps until something is so, for a viewer that does not come to rest.
    fn until(&mut self, is_so: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !is_so(self) {
            assert!(
                start.elapsed().as_secs() < 120,
                "gave up; the problem is {:?}",
                self.viewer().problem()
            );
            std::thread::sleep(Duration::from_millis(2));
            self.harness.step();
        }
    }

    /// Types over the text in the editor.
    fn retype(&mut self, text: &str) {
        self.harness.get_by_label_contains("Source of").focus();
        self.settle();
        self.press(Modifiers::COMMAND, Key::A);
        self.harness
            .get_by_label_contains("Source of")
            .type_text(text);
        self.settle();
    }

    fn editor_text(&self) -> String {
        self.harness
            .get_by_label_contains("Source of")
            .value()
            .unwrap()
    }

    /// Drops files as a browser does, with no folders.
    fn give(&mut self, files: &[(&str, &[u8])]) {
        let picked = |&(name, bytes): &(&str, &[u8])| Picked {
            path: name.into(),
            bytes: Some(bytes.to_vec()),
        };
        self.harness
            .state_mut()
            .take_files(files.iter().map(picked).collect());
        self.settle();
    }

    fn has(&self, name: &str) -> bool {
        self.harness.query_all_by_label(name).next().is_some()
    }

    fn says(&self, words: &str) -> bool {
        self.harness
            .query_all_by_label_contains(words)
            .next()
            .is_some()
    }

    fn place(&self, name: &str) -> egui::Rect {
        self.harness.get_by_label_contains(name).rect()
    }

    fn values(&self, output: &str) -> Vec<f64> {
        let capture = self.capture();
        let run = capture
            .run
            .as_ref()
            .unwrap_or_else(|| panic!("it has not run: {:?}", self.viewer().problem()));
        run.outputs
            .iter()
            .find(|own| capture[own.resource].name == output)
            .unwrap()
            .array
            .values()
            .collect()
    }
}
