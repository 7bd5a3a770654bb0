//! What the optimiser and the tuner gain on ordinary programs: the graph files in `benches/programs`.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use clap::Parser;
use kernelgraph_benches::{
    Result, child,
    measure::{median, seconds, timed},
    report::{Table, duration, heading, number},
    sides::{Timed, compare},
};
use kernelgraph_wgpu::{
    Compiler, Device, Element, Executable, Optimize, State, Tuning,
    file::{GraphFile, Loader},
};

/// How far a float may be from that of the program as written, as a share of its output's greatest magnitude.
const TOLERANCE: f64 = 1e-3;

/// Runs each program as written, optimised and tuned. Outputs that differ fail the run.
#[derive(Parser)]
struct Arguments {
    /// The graph files to run (default: all in benches/programs)
    files: Vec<PathBuf>,
    /// The device to measure, by index or part of its name (default: the best)
    #[arg(long)]
    device: Option<String>,
    /// Divide the programs' sides by this, as a software device needs
    #[arg(long, default_value_t = 1)]
    shrink: u32,
    /// The seconds to tune each program for
    #[arg(long, default_value_t = 8.0)]
    budget: f64,
    /// How many new processes time each first result
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    cold_samples: u8,
    /// Measures the checked mode and the interpreter, in place of the optimiser
    #[arg(long)]
    checks: bool,
    /// Prints the seconds to one first result, with the optimiser or without
    #[arg(long, hide = true)]
    cold: Option<bool>,
}

/// A program on its own state, which its `init` phase has filled.
struct Program<'a> {
    file: &'a GraphFile,
    device: &'a Device,
    state: State,
}

struct Running(Executable);

impl Timed for Running {
    fn sample(&mut self, runs: usize) -> Result<f64> {
        seconds(|| {
            (1..runs).try_for_each(|_| self.0.run().map(drop))?;
            Ok(self.0.run()?.wait()?)
        })
    }
}

impl<'a> Program<'a> {
    fn new(file: &'a GraphFile, device: &'a Device) -> Result<Self> {
        let state = State::new();
        if file.graph.data().phases.iter().any(|phase| phase == "init") {
            let compiler = device
                .compiler()
                .state(&state)
                .phase("init")
                .optimize(Optimize::Off);
            compiler
                .compile(&file.graph, file.graph.persistent_writes("init")?)?
                .run()?
                .wait()?;
        }
        Ok(Self {
            file,
            device,
            state,
        })
    }

    fn compiler(&self) -> Compiler<'a> {
        self.device.compiler().state(&self.state)
    }

    /// Compiles and runs once.
    fn start(&self, optimize: Optimize, tuning: &Tuning) -> Result<Running> {
        let compiler = self.compiler().optimize(optimize).tuning(tuning);
        let mut running = Running(compiler.compile(&self.file.graph, &self.file.outputs[..])?);
        running.sample(1)?;
        Ok(running)
    }

    /// Each output's values, and how far they may be off.
    fn outputs(&self, running: &Running) -> Result<Vec<(Vec<f64>, f64)>> {
        let all = self.file.named_outputs().map(|(_, output)| {
            let array = output.array(running.0.read(output.contents()).wait()?)?;
            let values = Vec::from_iter(array.values());
            let allowed = match array.layout().element {
                Element::F32 | Element::F16 => {
                    TOLERANCE * values.iter().fold(0.0, |most, it| it.abs().max(most))
                }
                // A texel may round the other way.
                Element::U8 => 1.0,
                _ => 0.0,
            };
            Ok((values, allowed))
        });
        all.collect()
    }

    /// Fails unless the outputs are near those of the program as written.
    fn compare(&self, running: &Running, expected: &[(Vec<f64>, f64)], path: &Path) -> Result<()> {
        for ((found, _), (expected, allowed)) in self.outputs(running)?.iter().zip(expected) {
            if !found
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).abs() <= *allowed)
            {
                return Err(format!(
                    "{}: the outputs have changed\n{}",
                    path.display(),
                    running.0.rewrites()
                )
                .into());
            }
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let mut arguments = Arguments::parse();
    let device = arguments
        .device
        .as_deref()
        .map_or_else(Device::best, Device::select)?;
    if arguments.files.is_empty() {
        let entries = std::fs::read_dir("benches/programs")?.map(|entry| Ok(entry?.path()));
        arguments.files = entries.collect::<Result<_>>()?;
        arguments
            .files
            .retain(|path| path.extension().is_some_and(|it| it == "toml"));
        arguments.files.sort();
    }
    if let Some(on) = arguments.cold {
        let file = load(&arguments.files[0], arguments.shrink)?;
        let (program, optimize) = (
            Program::new(&file, &device)?,
            if on { Optimize::On } else { Optimize::Off },
        );
        println!(
            "{}",
            seconds(|| program.start(optimize, &Tuning::default()))?
        );
        return Ok(());
    }
    if arguments.checks {
        return checks(&arguments, &device);
    }
    heading(&format!("Ordinary programs on {}", device.info().name));
    let mut table = Table::new([
        "program",
        "as written",
        "default",
        "gain",
        "tuned",
        "gain",
        "tuning",
        "first result, as written",
        "default",
    ]);
    let mut logarithms = [0.0; 2];
    for path in &arguments.files {
        let (times, tuning) = measure(&arguments, &device, path)?;
        let (gains, cold) = (
            [times[0] / times[1], times[0] / times[2]],
            cold_starts(&arguments, &device, path)?,
        );
        (0..2).for_each(|at| logarithms[at] += gains[at].ln());
        let name = path.file_stem().unwrap_or_default().display().to_string();
        let ([written, default, tuned], [a, b]) =
            (times.map(duration), gains.map(|it| number(it) + "×"));
        table.row([
            name,
            written,
            default,
            a,
            tuned,
            b,
            tuning,
            duration(cold[0]),
            duration(cold[1]),
        ]);
    }
    let [a, b] = logarithms.map(|sum| number((sum / arguments.files.len() as f64).exp()) + "×");
    table.row(["geometric mean", "", "", &a, "", &b, "", "", ""]);
    table.print();
    Ok(())
}

/// The checked mode against the nodes as written, and the interpreter's speed on programs of an eighth of the side.
fn checks(arguments: &Arguments, device: &Device) -> Result<()> {
    heading(&format!("Checks on {}", device.info().name));
    let mut table = Table::new([
        "program",
        "as written",
        "checked",
        "cost",
        "interpreter, steps a second",
    ]);
    for path in &arguments.files {
        let file = load(path, arguments.shrink)?;
        let (plain, checked) = (Program::new(&file, device)?, Program::new(&file, device)?);
        let program = checked
            .compiler()
            .checked(true)
            .compile(&file.graph, &file.outputs[..])?;
        let mut sides = [
            plain.start(Optimize::Off, &Tuning::default())?,
            Running(program),
        ];
        sides[1].sample(1)?;
        checked.compare(&sides[1], &plain.outputs(&sides[0])?, path)?;
        let timings = compare(sides.iter_mut().map(|side| side as &mut dyn Timed), 0.05)?;
        let [written, checked] = [0, 1].map(|side| timings[side].latency);

        let small = load(path, arguments.shrink.max(8))?;
        let (took, report) = timed(|| {
            let phases = small.graph.data().phases.iter();
            let checker = phases.fold(small.graph.checker(), |checker, phase| checker.setup(phase));
            Ok(checker.check(&small.outputs)?)
        })?;
        if !report.findings.is_empty() {
            return Err(report.to_string().into());
        }
        table.row([
            path.file_stem().unwrap_or_default().display().to_string(),
            duration(written),
            duration(checked),
            number(checked / written) + "×",
            number(report.steps as f64 / took / 1e6) + " million",
        ]);
    }
    table.print();
    Ok(())
}

fn load(path: &Path, shrink: u32) -> Result<GraphFile> {
    let mut loader = Loader::new();
    if shrink > 1 {
        loader.set("shrink", shrink);
    }
    Ok(loader.load(path)?)
}

/// The latencies as written, by default and tuned, and what tuning took.
fn measure(arguments: &Arguments, device: &Device, path: &Path) -> Result<([f64; 3], String)> {
    let file = load(path, arguments.shrink)?;
    let programs = [(); 3].map(|()| Program::new(&file, device)).into_iter();
    let programs = programs.collect::<Result<Vec<_>>>()?;
    let budget = Duration::try_from_secs_f64(arguments.budget)?;
    let (took, tuning) = timed(|| {
        Ok(programs[2]
            .compiler()
            .tune(&file.graph, &file.outputs[..], budget)
            .wait()?)
    })?;
    let mut sides = [
        programs[0].start(Optimize::Off, &Tuning::default())?,
        programs[1].start(Optimize::On, &Tuning::default())?,
        programs[2].start(Optimize::On, &tuning)?,
    ];
    let expected = programs[0].outputs(&sides[0])?;
    for (program, side) in programs.iter().zip(&sides).skip(1) {
        program.compare(side, &expected, path)?;
    }
    let timings = compare(sides.iter_mut().map(|side| side as &mut dyn Timed), 0.05)?;
    let tuning = format!("{} in {}", tuning.candidates(), duration(took));
    Ok(([0, 1, 2].map(|side| timings[side].latency), tuning))
}

/// The seconds to compile and run once, as written and by default. Each sample is a process with the drivers' caches off.
fn cold_starts(arguments: &Arguments, device: &Device, path: &Path) -> Result<[f64; 2]> {
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..arguments.cold_samples {
        for (samples, on) in samples.iter_mut().zip(["false", "true"]) {
            let mut job = Command::new(std::env::current_exe()?);
            job.env("__GL_SHADER_DISK_CACHE", "0")
                .env("MESA_SHADER_CACHE_DISABLE", "true");
            job.arg(path)
                .args(["--cold", on, "--device", &device.info().index.to_string()]);
            samples.push(
                child::output(job.args(["--shrink", &arguments.shrink.to_string()]))?
                    .trim()
                    .parse()?,
            );
        }
    }
    Ok(samples.map(median))
}
