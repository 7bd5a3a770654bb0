//! The binary, run as a user runs it.

mod applications;
mod check;
#[cfg(unix)]
mod faults;
mod formats;
mod graph_files;
mod inspect;
#[cfg(target_os = "linux")]
mod limits;
// Only on Linux can `view` be kept from opening its window.
#[cfg(all(target_os = "linux", feature = "view"))]
mod manual;
mod reports;
mod run;
mod saving;
mod states;
mod texels;
mod tuning;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

const SHADER: &str = "
@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(2) var<uniform> amount: f32;
@group(0) @binding(3) var<storage, read_write> counter: u32;
@compute @workgroup_size(64) fn scale(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) { output[id.x] = input[id.x] * amount; }
}
@compute @workgroup_size(1) fn add(@builtin(global_invocation_id) id: vec3u) { output[id.x] += amount; }
@compute @workgroup_size(1) fn count_down() { counter -= 1u; }
";

const HEAD: &str = r#"
outputs = ["y"]
kernels = { scale.file = "ops.wgsl", add.file = "ops.wgsl", count_down.file = "ops.wgsl" }
"#;

/// `y = 2 x`, and `z = 3 y`, which is pruned.
const SCALING: &str = r#"
parameters.factor = 2
buffers.x = { type = "f32", data = [1, 2, 3] }
buffers.y = { type = "f32", len = "x.len" }
buffers.z = { type = "f32", len = "x.len" }
nodes = [
    { kernel = "scale", bind = { input = "x", output = "y", amount = "factor" }, threads = ["x.len"] },
    { name = "triple", kernel = "scale", bind = { input = "y", output = "z", amount = 3 }, threads = ["x.len"] },
]"#;

/// A path in the repository.
fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The files in a folder and below it, but for what tools put there.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if !entry.file_type().unwrap().is_dir() {
            files.push(entry.path());
        } else if !name.starts_with('.') && name != "target" && name != "node_modules" {
            files.extend(files_under(&entry.path()));
        }
    }
    files.sort();
    files
}

/// A folder to run in, with `ops.wgsl` and `g.toml`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(graph: &str) -> Self {
        let folder = Self(
            tempfile::Builder::new()
                .prefix("déjà vu ")
                .tempdir()
                .unwrap(),
        );
        folder.write("ops.wgsl", SHADER);
        folder.write("g.toml", format!("{HEAD}{graph}"));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernelgraph"));
        command
            .args(arguments.split(' '))
            .current_dir(self.0.path())
            .env("KERNELGRAPH_CACHE", self.path("cache"));
        command
    }

    /// Runs a line of shell in which `kernelgraph` is the binary under test.
    #[cfg(unix)]
    fn shell(&self, line: &str) -> (Option<i32>, String) {
        let binaries = Path::new(env!("CARGO_BIN_EXE_kernelgraph")).parent();
        let output = Command::new("sh")
            .args(["-c", &format!("PATH=$0:$PATH; {line}")])
            .args(binaries)
            .current_dir(self.0.path())
            .env("KERNELGRAPH_CACHE", self.path("cache"))
            .env("HOME", self.path("home"))
            .env_remove("DISPLAY")
            .env_remove("WAYLAND_DISPLAY")
            .output()
            .unwrap();
        (
            output.status.code(),
            String::from_utf8_lossy(&output.stderr).into_owned(),
        )
    }

    fn expect(&self, status: i32, arguments: &str) -> (String, String) {
        let Output {
            status: found,
            stdout,
            stderr,
        } = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "{arguments}\n{stderr}");
        (stdout, stderr)
    }

    fn text(&self, arguments: &str) -> String {
        self.expect(0, arguments).0
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    fn output(&self, arguments: &str, name: &str) -> Vec<f64> {
        serde_json::from_value(self.json(arguments)["outputs"][name].take()).unwrap()
    }

    /// The output `y` of `g.toml`.
    fn y(&self, flags: &str) -> Vec<f64> {
        self.output(format!("run g.toml {flags}").trim_end(), "y")
    }

    fn error(&self, arguments: &str) -> String {
        let (stdout, stderr) = self.expect(1, arguments);
        assert_eq!(stdout, "");
        stderr
    }
}
