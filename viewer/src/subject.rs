//! What the viewer can open, and the examples that it carries.

use std::path::{Path, PathBuf};

use kernelgraph_wgpu::capture::Capture;
use kernelgraph_wgpu::file::{ShaderOptions, decode_text};
use kernelgraph_wgpu::{Executable, Graph, Plan, Resource};

use crate::icons;
use crate::platform::Picked;

/// Something to view. It is made from a path, a graph, a plan, an executable or a capture; the default is the page
/// of examples.
///
/// The viewer works on a snapshot, and runs it on devices and a state of its own.
#[derive(Default)]
pub struct Subject(pub(crate) Kind);

#[derive(Default)]
pub(crate) enum Kind {
    #[default]
    Welcome,
    /// A graph file, a shader or a capture, and the files that came with it.
    Files {
        root: PathBuf,
        files: Vec<Picked>,
        shaders: ShaderOptions,
    },
    /// With no outputs given, all its results are asked for.
    Graph {
        graph: Graph,
        outputs: Option<Vec<Resource>>,
        phase: Option<String>,
    },
    Capture(Box<Capture>),
}

/// What a graph file is made of, which decides where a dropped file goes.
#[derive(Clone, Default)]
pub(crate) struct Project {
    pub root: PathBuf,
    /// All the files that it names, found or not.
    pub named: Vec<PathBuf>,
    /// The resource that starts as a picture, if there is just one.
    pub picture: Option<String>,
    /// The resource that a dropped picture fills, and the picture.
    pub replacement: Option<(String, PathBuf)>,
}

/// The extensions of shaders, and of data files.
pub(crate) const SHADERS: &[&str] = &["wgsl", "wesl"];
pub(crate) const DATA: &[&str] = &["png", "jpg", "jpeg", "npy", "npz", "safetensors", "bin"];

impl Subject {
    /// Gives a file's shaders the names that are defined, and the folders to look in.
    #[doc(hidden)]
    #[must_use]
    pub fn with_shader_options(mut self, options: ShaderOptions) -> Self {
        if let Kind::Files { shaders, .. } = &mut self.0 {
            *shaders = options;
        }
        self
    }

    /// A built-in example, such as `photo`.
    #[cfg(any(test, target_arch = "wasm32"))]
    pub(crate) fn example(name: &str) -> Option<Self> {
        EXAMPLES
            .iter()
            .find(|example| {
                Path::new(example.files[0].0)
                    .file_stem()
                    .is_some_and(|stem| stem == name)
            })
            .map(Self::from)
    }

    /// A graph file, a shader or a capture, with the files that came with it.
    pub(crate) fn of_files(root: PathBuf, files: Vec<Picked>) -> Self {
        Self(Kind::Files {
            root,
            files,
            shaders: ShaderOptions::default(),
        })
    }
}

impl std::fmt::Debug for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Subject").finish_non_exhaustive()
    }
}

impl From<&Path> for Subject {
    fn from(path: &Path) -> Self {
        Self::of_files(path.to_owned(), Vec::new())
    }
}

impl From<PathBuf> for Subject {
    fn from(path: PathBuf) -> Self {
        path.as_path().into()
    }
}

impl From<&Graph> for Subject {
    fn from(graph: &Graph) -> Self {
        Self(Kind::Graph {
            graph: graph.snapshot(),
            outputs: None,
            phase: None,
        })
    }
}

impl From<&Plan> for Subject {
    fn from(plan: &Plan) -> Self {
        Self(Kind::Graph {
            graph: plan.graph().snapshot(),
            outputs: Some(plan.outputs().collect()),
            phase: Capture::phase_of(plan),
        })
    }
}

impl From<&Executable> for Subject {
    fn from(executable: &Executable) -> Self {
        executable.plan().into()
    }
}

impl From<Capture> for Subject {
    fn from(capture: Capture) -> Self {
        Self(Kind::Capture(Box::new(capture)))
    }
}

impl From<&Example> for Subject {
    fn from(example: &Example) -> Self {
        let files = example.files.iter().map(|&(name, bytes)| Picked {
            path: name.into(),
            bytes: Some(bytes.to_vec()),
        });
        Self::of_files(example.files[0].0.into(), files.collect())
    }
}

pub(crate) struct Example {
    pub title: &'static str,
    pub about: &'static str,
    pub icon: &'static str,
    /// The graph file first.
    files: &'static [(&'static str, &'static [u8])],
}

macro_rules! files {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!("../assets/examples/", $name)))),*]
    };
}

pub(crate) const EXAMPLES: &[Example] = &[
    Example {
        title: "Photo filters",
        about: "Five outputs from one photograph. Untick one and its kernels are pruned.",
        icon: icons::IMAGE,
        files: files!("photo.toml", "photo.wgsl", "rocket.jpg"),
    },
    Example {
        title: "Heat on a plate",
        about: "A loop on the device. Drag the steps and the picture follows.",
        icon: icons::HEAT,
        files: files!("heat.toml", "heat.wgsl"),
    },
    Example {
        title: "Smoke",
        about: "A stable fluid. Press Play, and drag over its picture to stir it.",
        icon: icons::ROTATE,
        files: files!("fluid.toml", "grid.wgsl"),
    },
    Example {
        title: "Many small kernels",
        about: "256 nodes in 16 lanes. Run it to see them fused and batched.",
        icon: icons::SCHEDULE,
        files: files!("lanes.toml", "lanes.wgsl"),
    },
];

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| {
        extensions
            .iter()
            .any(|other| own.eq_ignore_ascii_case(other))
    })
}

/// Whether a text has the name of a file in it.
pub(crate) fn mentions(text: &[u8], file: &Path) -> bool {
    let (text, name) = (
        decode_text(text).unwrap_or_default(),
        file.file_name().unwrap_or_default().to_string_lossy(),
    );
    let starts_a_name = |(at, _)| text[..at].ends_with(['"', '\'', '/', '\\', '<']);
    text.match_indices(&*name).any(starts_a_name)
}

/// A text as the editor holds it, whatever line endings its file has.
pub(crate) fn for_editing(saved: &str) -> String {
    saved.replace("\r\n", "\n")
}
