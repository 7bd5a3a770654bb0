//! The commands and their flags. The doc comments are the help text.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, ValueHint, value_parser};
use kernelgraph_wgpu::file::{
    Disk, Files, GraphFile, Loader, ShaderOptions, decode_text, parse_value,
};
use kernelgraph_wgpu::{Optimize, Resource, Tuning, Value};

use crate::{Result, print};

/// Plans, runs and inspects graphs of WGSL kernels.
#[derive(Parser)]
#[command(name = "kernelgraph", version)]
pub enum Command {
    /// Plan, compile and run a graph file, and print its outputs
    Run(Run),
    /// Find races, stray indices and the first NaN by running a graph on the CPU; needs no device
    Check(Check),
    /// Show what would run, what is pruned and why; needs no device
    Plan(Plan),
    /// Show what each kernel needs, and how it fits each device
    Info(Info),
    /// Write a JavaScript module that runs a graph file on any WebGPU device
    Build(Build),
    /// List the adapters
    Devices {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Open the viewer
    #[cfg(feature = "view")]
    View {
        /// A graph file, a shader or a capture; without one, the viewer offers its examples
        file: Option<PathBuf>,
        #[command(flatten)]
        shaders: Shaders,
    },
    /// Write a starter graph and its shader
    New {
        /// Where to write them
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
    /// Print the JSON Schema of graph files
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// A graph file, and what replaces its own data and values.
#[derive(Args)]
pub struct GraphArguments {
    /// A graph file, TOML or JSON
    pub file: PathBuf,
    /// Fill a buffer or texture from a .npy, .npz, .safetensors, .bin, PNG or JPEG file
    #[arg(long = "input", value_name = "NAME=PATH", value_parser = input)]
    inputs: Vec<(String, PathBuf)>,
    /// Give a constant, parameter or count another value
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, Value)>,
    #[command(flatten)]
    shaders: Shaders,
}

/// What the shaders' conditions and imports see.
#[derive(Args)]
pub struct Shaders {
    /// Define a name for the shaders' conditions and code
    #[arg(long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Also look in this folder for what shaders include or import
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    include: Vec<PathBuf>,
}

impl Shaders {
    pub fn options(&self) -> ShaderOptions {
        let define = |text: &String| match text.split_once('=') {
            Some((name, value)) => (
                name.trim().to_owned(),
                Some(value.trim().to_owned()).filter(|it| !it.is_empty()),
            ),
            None => (text.trim().to_owned(), None),
        };
        ShaderOptions {
            defines: self.defines.iter().map(define).collect(),
            include: self.include.clone(),
        }
    }
}

/// What is asked of a graph file.
#[derive(Args)]
pub struct Request {
    #[command(flatten)]
    pub source: GraphArguments,
    /// Ask for this resource, in place of the file's outputs
    #[arg(long = "output", value_name = "NAME")]
    outputs: Vec<String>,
    /// Also ask for a resource as it was just after a node
    #[arg(long = "probe", value_name = "NODE:RESOURCE", value_parser = probe)]
    probes: Vec<String>,
    /// Take this phase's nodes, in place of those with no phase
    #[arg(long, value_name = "PHASE")]
    pub phase: Option<String>,
}

/// How freely to rewrite the nodes.
#[derive(Args)]
pub struct Mode {
    /// Run the nodes as written, and share no memory
    #[arg(long)]
    no_optimize: bool,
    /// Optimise only in ways that keep floats bit for bit
    #[arg(long, conflicts_with = "no_optimize")]
    exact: bool,
}

/// The mode, and a tuning's choices.
#[derive(Args)]
pub struct Optimization {
    #[command(flatten)]
    pub mode: Mode,
    /// Use the choices in this file, which `run --save-tuning` wrote
    #[arg(long, value_name = "PATH", conflicts_with = "no_optimize")]
    pub tuning: Option<PathBuf>,
}

/// How often to run, and after what.
#[derive(Args)]
pub struct Runs {
    /// Run this many times; the outputs are those of the last run
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub runs: u32,
    /// First run this phase once, for the persistent resources that it writes
    #[arg(long, value_name = "PHASE")]
    pub setup: Vec<String>,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub request: Request,
    #[command(flatten)]
    pub runs: Runs,
    /// Print each value that the thread with this global invocation id computes
    #[arg(long, value_name = "NODE@X,Y,Z", value_parser = watch)]
    pub watch: Option<(String, [u32; 3])>,
    /// Stop once a workgroup has run this many statements, counted for each of its threads
    #[arg(long, value_name = "STEPS", default_value_t = 1 << 28, value_parser = value_parser!(u64).range(1..))]
    pub step_limit: u64,
    /// The threads in a subgroup: a power of two from 4 to 128
    #[arg(long, value_name = "THREADS", default_value_t = 32)]
    pub subgroup_size: u32,
    /// Also report threads that store the same value to one place
    #[arg(long)]
    pub same_value_races: bool,
    /// Print JSON, with every value of every output
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub request: Request,
    #[command(flatten)]
    pub optimization: Optimization,
    /// A device to run on; `device = 1` in the file is the second given [default: the best]
    #[arg(long = "device", value_name = "INDEX|NAME")]
    pub devices: Vec<String>,
    #[command(flatten)]
    pub runs: Runs,
    /// Save each output as .npy, and pictures as .png too
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub save: Option<PathBuf>,
    /// Start from the persistent resources in this file, but for inputs and data that have changed
    #[arg(long, value_name = "PATH")]
    pub restore_state: Option<PathBuf>,
    /// Save the persistent resources after the last run
    #[arg(long, value_name = "PATH")]
    pub save_state: Option<PathBuf>,
    /// Profile the last run, and save a capture for the viewer
    #[arg(long, value_name = "PATH")]
    pub capture: Option<PathBuf>,
    /// Profile the last run, and save a Chrome trace for Perfetto
    #[arg(long, value_name = "PATH")]
    pub trace: Option<PathBuf>,
    /// Allow saving over a file that the command reads, or two results to one file
    #[arg(long)]
    pub overwrite: bool,
    /// Look for stray indices and the first NaN on the device, and poison uninitialised scratch
    #[arg(long)]
    pub checked: bool,
    /// First measure other ways to run the graph on this device, and use the quickest
    #[arg(long, conflicts_with = "no_optimize")]
    pub tune: bool,
    /// Start no further candidate after this long
    #[arg(long, value_name = "SECONDS", default_value = "8", requires = "tune", value_parser = seconds)]
    pub tune_budget: Duration,
    /// Save what tuning chose, with the choices of --tuning, to ship with an application
    #[arg(long, value_name = "PATH", requires = "tune")]
    pub save_tuning: Option<PathBuf>,
    /// Neither read nor write the disk cache of pipelines and tunings
    #[arg(long)]
    pub no_cache: bool,
    /// Print JSON, with every value of every output
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    pub request: Request,
    #[command(flatten)]
    pub optimization: Optimization,
    /// Print JSON
    #[arg(long, group = "format")]
    pub json: bool,
    /// Print Graphviz source
    #[arg(long, group = "format")]
    pub dot: bool,
    /// Print the kernels that the optimiser generates
    #[arg(long, group = "format")]
    pub wgsl: bool,
    /// Compile for this device, and show what was tuned for it [default: any device with WebGPU's default limits]
    #[arg(long = "device", value_name = "INDEX|NAME")]
    pub devices: Vec<String>,
}

#[derive(Args)]
pub struct Build {
    #[command(flatten)]
    pub source: GraphArguments,
    /// Where to write the module; its types go beside it
    #[arg(long, value_name = "OUT.js")]
    pub js: PathBuf,
    /// Ask for this resource, in place of the file's outputs
    #[arg(long = "output", value_name = "NAME")]
    pub outputs: Vec<String>,
    /// Hand this resource's buffer or texture to the page
    #[arg(long = "export", value_name = "NAME")]
    pub exports: Vec<String>,
    #[command(flatten)]
    pub mode: Mode,
}

#[derive(Args)]
#[command(mut_arg("file", |file| file.help("A graph file, or a .wgsl or .wesl file")))]
pub struct Info {
    #[command(flatten)]
    pub source: GraphArguments,
    /// Show only this kernel
    #[arg(long = "kernel", value_name = "NAME")]
    pub kernels: Vec<String>,
    /// A device to ask [default: all]
    #[arg(long = "device", value_name = "INDEX|NAME")]
    pub devices: Vec<String>,
    /// Compile a twin of each pipeline, and show its registers, spills and code size (Vulkan)
    #[cfg(feature = "driver-stats")]
    #[arg(long)]
    pub driver_stats: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

fn input(text: &str) -> std::result::Result<(String, PathBuf), &'static str> {
    let (name, path) = text
        .split_once('=')
        .filter(|(_, path)| !path.is_empty())
        .ok_or("expected NAME=PATH")?;
    // Shells leave a `~` alone after `=`.
    let at_home = path
        .strip_prefix("~/")
        .and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    Ok((name.to_owned(), at_home.unwrap_or_else(|| path.into())))
}

fn setting(text: &str) -> std::result::Result<(String, Value), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((
        name.trim().to_owned(),
        parse_value(value).map_err(|error| error.to_string())?,
    ))
}

fn watch(text: &str) -> std::result::Result<(String, [u32; 3]), &'static str> {
    const EXPECTED: &str = "expected NODE@X,Y,Z, such as blur@12,7,0";
    let (node, ids) = text.rsplit_once('@').ok_or(EXPECTED)?;
    let mut thread = [0; 3];
    for (axis, id) in ids.split(',').enumerate() {
        *thread.get_mut(axis).ok_or(EXPECTED)? = id.trim().parse().map_err(|_| EXPECTED)?;
    }
    Ok((node.to_owned(), thread))
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let number = text.parse().ok();
    (number.and_then(|it| Duration::try_from_secs_f64(it).ok()))
        .ok_or("expected a number of seconds, 0 or more")
}

fn probe(text: &str) -> std::result::Result<String, &'static str> {
    if text.contains(':') {
        Ok(text.to_owned())
    } else {
        Err("expected NODE:RESOURCE")
    }
}

impl GraphArguments {
    /// The graph file, and the paths of all that was read for it.
    pub fn load(&self) -> Result<(GraphFile, Vec<PathBuf>)> {
        let mut loader = Loader::new();
        loader.shader_options(self.shaders.options());
        for (name, path) in &self.inputs {
            loader.input(name, path);
        }
        for (name, value) in &self.settings {
            loader.set(name, value.clone());
        }
        let file = loader.load(&self.file)?;
        file.warnings
            .iter()
            .for_each(|warning| print::message("warning", warning));
        Ok((file, loader.files_read().to_vec()))
    }
}

impl Request {
    /// As [`GraphArguments::load`], with the outputs that were asked for.
    pub fn load(&self) -> Result<(GraphFile, Vec<PathBuf>)> {
        let (mut file, read) = self.source.load()?;
        if !self.outputs.is_empty() {
            file.set_outputs(&self.outputs)
                .map_err(|error| error.context("--output"))?;
        }
        for probe in &self.probes {
            // Either name may have a colon of its own.
            let splits = || {
                probe
                    .rmatch_indices(':')
                    .map(|(colon, _)| (&probe[..colon], &probe[colon + 1..]))
            };
            let known = splits().find(|(_, resource)| file.resource(resource).is_ok());
            let (node, resource) = known.or_else(|| splits().next()).unwrap_or_default();
            file.probe(node, resource)
                .map_err(|error| error.context("--probe"))?;
        }
        Ok((file, read))
    }

    pub fn plan(&self, file: &GraphFile, outputs: &[Resource]) -> Result<kernelgraph_wgpu::Plan> {
        let plan = match &self.phase {
            Some(phase) => file.graph.plan_phase(phase, outputs)?,
            None => file.graph.plan(outputs)?,
        };
        if outputs.is_empty() && plan.live().next().is_none() {
            print::message(
                "warning",
                &"nothing runs, since there are no outputs; list some in `outputs`, or use --output",
            );
        }
        Ok(plan)
    }
}

impl Optimization {
    /// The choices of `--tuning`. A damaged file only costs speed, so it is a warning, unless it is about to be replaced.
    pub fn load_tuning(&self, run: Option<&Run>) -> Result<Tuning> {
        const MOST_BYTES: u64 = 64 << 20;
        let Some(path) = &self.tuning else {
            return Ok(Tuning::default());
        };
        let saved = run.and_then(|it| it.save_tuning.as_ref());
        if saved == Some(path) && !path.exists() {
            return Ok(Tuning::default());
        }
        let bytes = Disk.read(path, MOST_BYTES);
        let bytes = bytes.map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        let path = path.display();
        let read = decode_text(&bytes).and_then(|text| Tuning::from_json(text.as_bytes()));
        read.or_else(|error| {
            if saved.is_some() && !run.is_some_and(|it| it.overwrite) {
                return Err(format!(
                    "{path}: {error}; to save a tuning without its choices, add --overwrite"
                )
                .into());
            }
            print::message("warning", &error.context(format_args!("{path} is ignored")));
            Ok(Tuning::default())
        })
    }
}

impl Mode {
    pub fn optimize(&self) -> Optimize {
        match (self.no_optimize, self.exact) {
            (true, _) => Optimize::Off,
            (_, true) => Optimize::Exact,
            _ => Optimize::On,
        }
    }
}
