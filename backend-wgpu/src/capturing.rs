//! Captures of executables, for the viewer and for traces.

use kernelgraph::capture::{self, Capture, Places, Run, Wanted};
use kernelgraph::{Graph, Result};

use crate::pending::{InFlight, Stage};
use crate::{Device, Executable, Pending, Profile};

const PROFILED: &str =
    "To be timed, each command ran in a pass of its own, so this run was slower than a plain one.";
const SHARED: &str = "Nodes that were fused or batched are timed together.";
const NO_TIMESTAMPS: &str = "This device has no timestamp queries, so nodes have no times.";
const NOT_PROFILED: &str = "This run was not profiled, so nodes have no times.";

impl Device {
    /// The adapter's name, less any details in brackets, and its backend.
    #[doc(hidden)]
    pub fn label(&self) -> String {
        let name = self
            .info()
            .name
            .split(" (")
            .next()
            .filter(|name| !name.is_empty())
            .unwrap_or("GPU");
        format!("{name} ({})", self.info().backend)
    }

    /// How each of a graph's kernels fits this device, for [`Capture::devices`]. It compiles nothing.
    pub fn capture(&self, graph: &Graph) -> Result<capture::Device> {
        capture::Device::new(self.label(), graph, |kernel| {
            self.kernel_info(graph, kernel).cloned()
        })
    }
}

impl Executable {
    /// Captures the plan, the schedule, kernel info, and the outputs as the last run left them.
    ///
    /// If that run was made by [`profile`](Self::profile), pass its result for the timings.
    #[must_use]
    pub fn capture(&self, profile: Option<&Profile>) -> Pending<Capture> {
        Pending(Stage::from(self.start_capture(profile)))
    }

    fn start_capture(&self, profile: Option<&Profile>) -> Result<InFlight<Capture>> {
        let (device, places) = (self.device(), Places::new(self.graph()));
        let mut capture = Capture::new(self.plan());
        capture.add_schedule(self.graph(), &self.schedule(), &places);
        capture.devices.push(device.capture(self.plan().graph())?);
        for warning in self.warnings() {
            if !capture.warnings.contains(&warning) {
                capture.warnings.push(warning);
            }
        }
        let mut run = self
            .has_run
            .then(|| timings(&capture, device, profile, &places));
        let wanted = if self.has_run {
            Wanted::of(self.plan(), &places)
        } else {
            Vec::new()
        };
        let reads: Vec<_> = wanted
            .into_iter()
            .map(|wanted| (self.read(wanted.region), wanted))
            .collect();
        Ok(InFlight::new(
            &device.gpu,
            device.gpu.submit(None).0,
            async move {
                if let Some(run) = &mut run {
                    for (read, wanted) in reads {
                        wanted.deliver(read.await?, run)?;
                    }
                }
                capture.run = run;
                Ok(capture)
            },
        ))
    }
}

fn timings(capture: &Capture, device: &Device, profile: Option<&Profile>, places: &Places) -> Run {
    let (mut run, lane) = (Run::default(), device.label());
    for span in profile.iter().flat_map(|profile| &profile.spans) {
        let nodes = places.nodes(span.nodes.iter().copied());
        run.add_span(
            &lane,
            capture.label(&nodes),
            nodes,
            span.start.as_secs_f64(),
            span.duration.as_secs_f64(),
        );
    }
    let note = match profile {
        Some(_) => PROFILED,
        None if device.info().timestamps => NOT_PROFILED,
        None => NO_TIMESTAMPS,
    };
    run.notes.push(note.to_owned());
    run.notes.extend(
        run.spans
            .iter()
            .any(|span| span.nodes.len() > 1)
            .then(|| SHARED.to_owned()),
    );
    run.device = lane;
    run
}
