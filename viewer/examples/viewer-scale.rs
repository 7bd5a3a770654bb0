//! Measures how long large graphs take to open, beside `kernelgraph plan`, and what a frame costs.
//!
//!     cargo build --release --bin kernelgraph --example viewer-scale
//!     target/release/examples/viewer-scale target/release/kernelgraph
//!
//! There is no window: a frame is the interface's code and its tessellation, without the GPU's drawing.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use egui::{Context, Event, Key, Modifiers, Pos2, RawInput, Rect, vec2};
use kernelgraph_viewer::Viewer;

const SHADER: &str = "
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> sum: array<f32>;
@compute @workgroup_size(64)
fn add(@builtin(global_invocation_id) id: vec3u) { sum[id.x] = a[id.x] + b[id.x]; }";

fn main() -> Result<(), Box<dyn Error>> {
    let binary = std::env::args_os()
        .nth(1)
        .ok_or("give the path of the kernelgraph binary")?;
    let folder = tempfile::tempdir()?;
    println!(
        "| nodes | `plan` | open | ratio | frame, all in view | frame, close up | dearest zoom | select a node |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (lanes, steps) in [(40, 25), (100, 100), (400, 250)] {
        let path = folder.path().join("graph.toml");
        std::fs::write(&path, graph(lanes, steps)?)?;
        let plan = || {
            Command::new(&binary)
                .arg("plan")
                .arg(&path)
                .stdout(Stdio::null())
                .status()
        };
        if !plan()?.success() {
            return Err("`kernelgraph plan` failed".into());
        }
        let plan = median(5, || time(|| drop(plan())));
        let open = median(5, || Window::open(&path).1);

        let mut window = Window::open(&path).0;
        let whole = window.steady_frame();
        window.press(Modifiers::COMMAND, Key::F);
        window.frame(vec![Event::Text(format!("n{}_{}", steps / 2, lanes / 2))]);
        let select = time(|| window.press(Modifiers::NONE, Key::Enter));
        let close = window.steady_frame();
        let zoom_out = |_| {
            window.press(Modifiers::NONE, Key::Minus);
            window.steady_frame()
        };
        let dearest = (0..16).map(zoom_out).fold(close, f64::max);
        let (nodes, ratio) = (lanes * steps, open / plan);
        println!(
            "| {nodes} | {plan:.0} ms | {open:.0} ms | {ratio:.1}× | {whole:.2} ms | {close:.2} ms | {dearest:.1} ms | {select:.0} ms |"
        );
    }
    Ok(())
}

/// Each node adds its own lane to a nearby one, so that edges cross.
fn graph(lanes: usize, steps: usize) -> Result<String, std::fmt::Error> {
    let outputs: Vec<String> = (0..lanes).map(|lane| format!("b{steps}_{lane}")).collect();
    let mut text = format!(
        "version = 1\noutputs = {outputs:?}\n[kernels.add]\nsource = '''{SHADER}'''\n[buffers]\n"
    );
    let cells = |steps| (0..steps).flat_map(move |step| (0..lanes).map(move |lane| (step, lane)));
    for (step, lane) in cells(steps + 1) {
        writeln!(text, "b{step}_{lane} = {{ type = \"f32\", len = 64 }}")?;
    }
    for (step, lane) in cells(steps) {
        let (other, next) = (
            (lane + (step * 5 + lane * lane) % 7)
                .saturating_sub(3)
                .min(lanes - 1),
            step + 1,
        );
        writeln!(
            text,
            "[[nodes]]\nname = \"n{step}_{lane}\"\nkernel = \"add\"\nthreads = [64]"
        )?;
        writeln!(
            text,
            "bind = {{ a = \"b{step}_{lane}\", b = \"b{step}_{other}\", sum = \"b{next}_{lane}\" }}"
        )?;
    }
    Ok(text)
}

/// In milliseconds.
fn time(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

fn median(count: usize, mut measure: impl FnMut() -> f64) -> f64 {
    let mut times: Vec<f64> = (0..count).map(|_| measure()).collect();
    times.sort_by(f64::total_cmp);
    times[count / 2]
}

struct Window {
    context: Context,
    viewer: Viewer,
}

impl Window {
    /// Gives the time until the first frame with the graph in it, then lets the viewer come to rest.
    fn open(path: &Path) -> (Self, f64) {
        let start = Instant::now();
        let context = Context::default();
        let mut window = Self {
            viewer: Viewer::new(&context, path),
            context,
        };
        window.wait_until(|viewer| viewer.capture().is_some());
        let milliseconds = start.elapsed().as_secs_f64() * 1e3;
        window.wait_until(|viewer| !viewer.is_busy());
        (window, milliseconds)
    }

    fn wait_until(&mut self, is_done: impl Fn(&Viewer) -> bool) {
        while !is_done(&self.viewer) {
            assert_eq!(self.viewer.problem(), None);
            std::thread::sleep(Duration::from_millis(2));
            self.frame(Vec::new());
        }
    }

    fn frame(&mut self, events: Vec<Event>) {
        let screen_rect = Some(Rect::from_min_size(Pos2::ZERO, vec2(1920.0, 1080.0)));
        let mut output = self.context.run_ui(
            RawInput {
                screen_rect,
                events,
                ..RawInput::default()
            },
            |ui| self.viewer.show(ui),
        );
        std::hint::black_box(
            self.context
                .tessellate(std::mem::take(&mut output.shapes), 1.0),
        );
        output.drop_without_applying_deltas();
    }

    fn press(&mut self, modifiers: Modifiers, key: Key) {
        for pressed in [true, false] {
            self.frame(vec![Event::Key {
                key,
                physical_key: None,
                pressed,
                repeat: false,
                modifiers,
            }]);
        }
    }

    fn steady_frame(&mut self) -> f64 {
        median(21, || time(|| self.frame(Vec::new())))
    }
}
