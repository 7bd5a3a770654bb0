//! Captures of executables, for the viewer and for traces.

use kernelgraph::capture::{self, Capture, Places, Run, Wanted};
use kernelgraph::{Graph, Result, Site};

use crate::{Device, Executable, Lane, Pending, Profile};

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

    /// How each of a graph's kernels fits this device, for a capture. It compiles nothing.
    #[doc(hidden)]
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
        self.start_capture(profile).unwrap_or_else(Pending::failed)
    }

    fn start_capture(&self, profile: Option<&Profile>) -> Result<Pending<Capture>> {
        let places = Places::new(self.graph());
        let mut capture = Capture::new(self.plan());
        for part in self.programs() {
            capture.add_schedule(self.graph(), &part.schedule(), &self.values, &places);
        }
        if self.is_placed() {
            // A resource may lie at several sites, and has no one place to show.
            capture
                .resources
                .iter_mut()
                .for_each(|resource| resource.memory = None);
            capture.device_bytes = Some(self.stats().device_bytes);
        }
        for device in self.devices() {
            capture.devices.push(device.capture(self.plan().graph())?);
        }
        for warning in self.warnings() {
            if !capture.warnings.contains(&warning) {
                capture.warnings.push(warning);
            }
        }
        let mut run = self
            .has_run
            .then(|| timings(&capture, self, profile, &places));
        let wanted = if self.has_run {
            Wanted::of(self.plan(), &places)
        } else {
            Vec::new()
        };
        let read = self.read_all(wanted.iter().map(|wanted| wanted.region));
        let exhausted = self.exhausted_loops();
        Ok(Pending::awaited(async move {
            let exhausted = exhausted.await?;
            (capture.warnings).extend(exhausted.iter().map(ToString::to_string));
            if let Some(run) = &mut run {
                for (bytes, wanted) in read.await?.into_iter().zip(wanted) {
                    wanted.deliver(bytes, run)?;
                }
            }
            capture.run = run;
            Ok(capture)
        }))
    }
}

/// Devices are numbered where there are several, as two may have one name.
/// Each device stands above its transfers, and the workers come last, as they may be many.
fn lane_order(lane: Lane) -> (usize, usize) {
    match lane {
        Lane::Device(index) => (index, 0),
        Lane::Transfers(index) => (index, 1),
        Lane::Worker(worker) => (usize::MAX, worker),
    }
}

fn lane_name(devices: &[Device], lane: Lane) -> String {
    let (index, name) = match lane {
        Lane::Worker(worker) => return format!("worker {worker}"),
        Lane::Device(index) => (index, devices[index].label()),
        Lane::Transfers(index) => (index, "transfers".to_owned()),
    };
    if devices.len() == 1 {
        name
    } else {
        format!("{index}: {name}")
    }
}

fn timings(
    capture: &Capture,
    program: &Executable,
    profile: Option<&Profile>,
    places: &Places,
) -> Run {
    let (mut run, devices) = (Run::default(), program.devices());
    let mut spans = Vec::from_iter(profile.iter().flat_map(|profile| &profile.spans));
    spans.sort_by_key(|span| lane_order(span.lane));
    for span in spans {
        let nodes = places.nodes(span.nodes.iter().copied());
        let copied = span.transfer.map(|transfer| {
            let way = if transfer.to == Site::Host {
                "download"
            } else {
                "upload"
            };
            let name = program.plan().graph().resource_name(transfer.resource);
            format!("{way} {} ({} B)", name.unwrap_or_default(), transfer.bytes)
        });
        run.add_span(
            &lane_name(devices, span.lane),
            copied.unwrap_or_else(|| capture.label(&nodes)),
            nodes,
            span.start.as_secs_f64(),
            span.duration.as_secs_f64(),
        );
    }
    run.explain_timings(
        profile.is_some(),
        devices.iter().all(|it| it.info().timestamps),
    );
    let labels: Vec<_> = devices.iter().map(Device::label).collect();
    run.device = if labels.is_empty() {
        "the host".to_owned()
    } else {
        labels.join(", ")
    };
    run
}
