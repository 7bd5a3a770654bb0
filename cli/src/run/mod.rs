//! `kernelgraph run`.

mod destinations;
mod report;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use indicatif::ProgressBar;
use kernelgraph_wgpu::capture::Capture;
use kernelgraph_wgpu::file::{self, Array, Disk, Files, GraphFile};
use kernelgraph_wgpu::{
    Compiler, Device, Executable, MissingPhase, Profile, Resource, SavedState, Site, State, Tuning,
};

use self::destinations::{Content, Destination};
use self::report::{Report, Stats};
use crate::arguments::{Run, Runs};
use crate::print::{progress_bar, style};
use crate::signals::uninterrupted;
use crate::{Result, devices, print};

/// The phases of one command, which share their devices and a state.
struct Session<'a> {
    arguments: &'a Run,
    file: &'a GraphFile,
    devices: Vec<Device>,
    state: Option<State>,
    /// Several devices cannot share a state, so each phase hands a copy to the next.
    handed_on: Option<SavedState>,
    /// The load and each phase may give the same warning.
    warned: Vec<String>,
    stats: Stats,
    tuning: Tuning,
    /// The last run's, if it was profiled.
    profile: kernelgraph_wgpu::Result<Option<Profile>>,
}

pub fn run(arguments: &Run, out: &mut dyn Write) -> Result {
    let (file, files_read) = arguments.request.load()?;
    // Faults in the graph are reported before any device is opened.
    let wanted = wanted(arguments, &file)?;
    let plan = arguments.request.plan(&file, &wanted)?;
    let pruned = plan
        .pruned()
        .map(|node| Ok(file.graph.node_name(node)?))
        .collect::<Result<_>>()?;
    let setups = arguments
        .runs
        .setup
        .iter()
        .map(|phase| Ok((phase, set_up_by(&file, phase)?)));
    let setups: Vec<_> = setups.collect::<Result<_>>()?;
    let saved = arguments
        .restore_state
        .as_deref()
        .map(read_state)
        .transpose()?;
    let destinations = destinations::checked(arguments, &file, &files_read)?;

    let tuning = arguments.optimization.load_tuning(Some(arguments))?;

    let devices = match &arguments.devices[..] {
        [] => vec![Device::best()?],
        names => devices::open(names)?,
    };
    if !arguments.no_cache {
        devices::use_cache(&devices);
    }
    let stats = Stats {
        device: Vec::from_iter(devices.iter().map(devices::title)).join(", "),
        pruned,
        ..Stats::default()
    };
    // A program that owns its state can pack it, so it shares one only if another program prepares it.
    let is_prepared = !setups.is_empty() || (arguments.tune && saved.is_some());
    if is_prepared && arguments.tune && devices.len() > 1 {
        return Err("on several devices, --tune cannot follow --setup or --restore-state".into());
    }
    let mut session = Session {
        arguments,
        file: &file,
        state: (is_prepared && devices.len() == 1).then(State::new),
        devices,
        handed_on: None,
        warned: file.warnings.clone(),
        stats,
        profile: Ok(None),
        tuning,
    };
    for (done, (phase, written)) in setups.into_iter().enumerate() {
        session.set_up(phase, &written, &arguments.runs.setup[..done])?;
    }
    let phase = arguments.request.phase.as_deref();
    let restored = saved.as_ref().zip(arguments.restore_state.as_deref());
    if arguments.tune {
        session.tune(phase, &wanted, restored)?;
    }
    let mut program = session.compile(phase, &wanted)?;
    if let Err(error) =
        uninterrupted(|| session.devices.iter().try_for_each(Device::save_disk_cache))
    {
        print::message("warning", &error);
    }
    if let Some((saved, path)) = restored {
        session.resume(&mut program, saved, path)?;
    }
    session.note_tuning(&program);
    session.note_missing_phases(&program, &arguments.runs.setup);
    session.run_all(&mut program)?;
    let regions = file.named_outputs().map(|(_, output)| output.contents());
    let read = program.read_all(regions).wait()?;
    let outputs = file.named_outputs().zip(read);
    let outputs = outputs.map(|((name, output), bytes)| Ok((name, output.array(bytes)?)));
    let outputs: Vec<_> = outputs.collect::<Result<_>>()?;
    session.save(&destinations, &program, &outputs)?;
    let report = Report {
        outputs,
        stats: session.stats,
    };
    if arguments.json {
        for note in &report.stats.notes {
            print::message("note", note);
        }
        Ok(print::json(out, &report)?)
    } else {
        report.print(out)
    }
}

/// The outputs, and all that the run adds to a state that is to be saved.
fn wanted(arguments: &Run, file: &GraphFile) -> Result<Vec<Resource>> {
    let mut wanted = file.outputs.clone();
    if arguments.save_state.is_some() {
        let written = file
            .graph
            .persistent_writes_in(arguments.request.phase.as_deref())?;
        wanted.extend(written.into_iter().filter(|it| !file.outputs.contains(it)));
    }
    Ok(wanted)
}

fn set_up_by(file: &GraphFile, phase: &str) -> Result<Vec<Resource>> {
    let written = file.graph.persistent_writes(phase)?;
    if written.is_empty() {
        let warning = format!(
            "the phase `{phase}` writes nothing persistent, so the run will see none of it; add `persistent = true` to what it sets up"
        );
        print::message("warning", &warning);
    }
    Ok(written)
}

fn read_state(path: &Path) -> Result<SavedState> {
    const MOST_BYTES: u64 = 64 << 30;
    let bytes = Disk
        .read(path, MOST_BYTES)
        .map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    Ok(SavedState::from_bytes(&bytes).map_err(|error| error.context(path.display()))?)
}

impl Session<'_> {
    fn set_up(&mut self, phase: &str, written: &[Resource], done: &[String]) -> Result {
        let mut program = self.compile(Some(phase), written)?;
        self.note_missing_phases(&program, done);
        program.run()?.wait()?;
        let exhausted = program.exhausted_loops().wait()?;
        (self.stats.notes).extend(exhausted.iter().map(ToString::to_string));
        if self.devices.len() > 1 {
            self.handed_on = Some(program.save_state().wait()?);
        }
        Ok(())
    }

    fn note_tuning(&mut self, program: &Executable) {
        if !self.arguments.tune && self.arguments.optimization.tuning.is_none() {
            return;
        }
        let note = match program.rewrites().measurements.first() {
            None => "the tuning has no choice for this graph, device and mode, so the defaults ran",
            Some(defaults) if defaults.kept => return,
            Some(_) => "the default rewrites change this graph's outputs, so tuning chose fewer",
        };
        self.stats.notes.push(note.to_owned());
    }

    /// A restored state stands in for every phase.
    fn note_missing_phases(&mut self, program: &Executable, done: &[String]) {
        if self.arguments.restore_state.is_none() {
            let missing = program.plan().missing_phases(done).into_iter();
            let note = |missing: MissingPhase| format!("{missing}; add --setup {}", missing.phase);
            self.stats.notes.extend(missing.map(note));
        }
    }

    fn resume(&mut self, program: &mut Executable, saved: &SavedState, path: &Path) -> Result {
        let new = program.resume_state(saved);
        let new = new
            .map_err(|error| error.context(path.display()))?
            .into_iter();
        let names = new.map(|it| Ok(format!("`{}`", self.file.graph.resource_name(it)?)));
        let names: Vec<_> = names.collect::<Result<_>>()?;
        if !names.is_empty() {
            self.stats.notes.push(format!(
                "the contents given now for {} take the place of the saved ones",
                print::some_of(names)
            ));
        }
        Ok(())
    }

    /// A compiler with the command's options, which shows its progress in `bar`.
    fn compiler<'c>(&self, phase: Option<&str>, bar: ProgressBar) -> Compiler<'c> {
        let mut compiler = Compiler::new(&self.devices)
            .optimize(self.arguments.optimization.mode.optimize())
            .checked(self.arguments.checked)
            .tuning(&self.tuning);
        if let Some(state) = &self.state {
            compiler = compiler.state(state);
        }
        if let Some(phase) = phase {
            compiler = compiler.phase(phase);
        }
        compiler.on_progress(move |done, total| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        })
    }

    /// Tunes on what the first run will start from.
    fn tune(
        &mut self,
        phase: Option<&str>,
        outputs: &[Resource],
        restored: Option<(&SavedState, &Path)>,
    ) -> Result {
        let (graph, start) = (&self.file.graph, Instant::now());
        if let Some((saved, path)) = restored {
            let mut program = self
                .compiler(phase, ProgressBar::hidden())
                .compile(graph, outputs)?;
            program
                .resume_state(saved)
                .map_err(|error| error.context(path.display()))?;
        }
        let bar = progress_bar("tuning", 0).with_style(style("{msg} {wide_bar} {elapsed}"));
        let tuning = self
            .compiler(phase, bar)
            .tune(graph, outputs, self.arguments.tune_budget)
            .wait()?;
        self.stats.candidates = Some(tuning.candidates());
        self.stats.compile_seconds += start.elapsed().as_secs_f64();
        self.tuning.merge(tuning);
        Ok(())
    }

    fn compile(&mut self, phase: Option<&str>, outputs: &[Resource]) -> Result<Executable> {
        let (compiler, start) = (
            self.compiler(phase, progress_bar("compiling", 0)),
            Instant::now(),
        );
        let mut program = compiler.compile(&self.file.graph, outputs)?;
        if let Some(saved) = self.handed_on.take() {
            program.restore_state(&saved)?;
        }
        let arrivals = program
            .transfers()
            .into_iter()
            .filter(|transfer| transfer.to != Site::Host);
        self.stats.transfers = arrivals.count() as u64;
        self.stats.compile_seconds += start.elapsed().as_secs_f64();
        for warning in program.warnings() {
            if !self.warned.contains(&warning) {
                print::message("warning", &warning);
                self.warned.push(warning);
            }
        }
        let stats = program.stats();
        let new: Vec<_> = stats
            .compiled
            .iter()
            .filter(|name| !self.stats.compiled.contains(name))
            .cloned()
            .collect();
        self.stats.compiled.extend(new);
        (self.stats.dispatches, self.stats.device_bytes) = (stats.dispatches, stats.device_bytes);
        (self.stats.copies, self.stats.clears) = (stats.copies, stats.clears);
        Ok(program)
    }

    /// Makes every run. The last is profiled if a file needs that.
    fn run_all(&mut self, program: &mut Executable) -> Result {
        let Run {
            runs: Runs { runs, .. },
            capture,
            trace,
            ..
        } = self.arguments;
        let bar = progress_bar("running", (*runs).into());
        let can_profile = self.devices.len() > 1 || self.devices[0].info().timestamps;
        let profiles = (capture.is_some() || trace.is_some()) && can_profile;
        if profiles {
            program.check_profile()?;
        }
        let mut exhausted = BTreeMap::<_, u32>::new();
        for run in 1..=*runs {
            let start = Instant::now();
            if run == *runs && profiles {
                self.profile = program.profile().wait().map(Some);
                // A `while` can outgrow the profile, and the run's results are good all the same.
                program.finish().wait()?;
            } else {
                program.run()?.wait()?;
            }
            self.stats.run_seconds.push(start.elapsed().as_secs_f64());
            for it in program.exhausted_loops().wait()? {
                *exhausted.entry(it.to_string()).or_default() += 1;
            }
            bar.inc(1);
        }
        let notes = exhausted.into_iter().map(|(note, times)| match runs {
            1 => note,
            _ => format!("{note}, in {times} of {runs} runs"),
        });
        self.stats.notes.extend(notes);
        Ok(())
    }

    /// Attempts every file, whichever fail.
    fn save(
        &self,
        destinations: &[Destination],
        program: &Executable,
        outputs: &[(&str, Array)],
    ) -> Result {
        let capture = LazyCell::new(|| self.capture(program));
        let captured = || capture.as_ref().map_err(Clone::clone);
        let save = |Destination { path, content, .. }: &Destination| {
            let bytes = match *content {
                Content::Output(index, encoding) => outputs[index].1.encode(encoding),
                Content::State => program.save_state().wait().map(|state| state.to_bytes()),
                Content::Capture => captured().map(Capture::to_json),
                Content::Tuning => Ok(self.tuning.to_json()),
                Content::Trace => captured().map(Capture::to_chrome_trace),
            };
            let bytes = bytes
                .map_err(|error| error.context(format_args!("cannot write {}", path.display())))?;
            uninterrupted(|| file::save(path, &bytes))
        };
        let errors = destinations.iter().filter_map(|it| save(it).err());
        let errors = Vec::from_iter(errors.map(|error| error.to_string()));
        match destinations.len() - errors.len() {
            _ if errors.is_empty() => Ok(()),
            0 => Err(errors.join("\n").into()),
            saved => {
                let others = print::counted(saved, "other file was", "other files were");
                Err(format!("{}\n{others} saved", errors.join("\n")).into())
            }
        }
    }

    fn capture(&self, program: &Executable) -> kernelgraph_wgpu::Result<Capture> {
        let mut capture = program
            .capture(self.profile.as_ref().map_err(Clone::clone)?.as_ref())
            .wait()?;
        let title = self.arguments.request.source.file.file_name();
        capture.title = title.unwrap_or_default().display().to_string();
        if let Some(run) = &mut capture.run {
            run.seconds = self.stats.run_seconds.last().copied();
        }
        let known = HashSet::<String>::from_iter(capture.warnings.clone());
        let notes = self.stats.notes.iter().filter(|&it| !known.contains(it));
        capture.warnings.extend(notes.cloned());
        capture.describe_file(self.file);
        Ok(capture)
    }
}
