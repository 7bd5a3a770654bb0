//! All phases of a graph file, scheduled for one device and written as JSON in WebGPU's own terms.
//!
//! The JavaScript runtime carries a manifest out. `bindings/js/src/runtime/manifest.ts` describes each key.

mod memory;
mod parameters;
mod pipelines;
pub mod queries;
mod steps;

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Value as Json, json};
use slotmap::SecondaryMap;

use crate::{
    Plan, Resource, Result,
    device_facts::DeviceFacts,
    ensure,
    file::GraphFile,
    graph::{GraphData, Lifetime, ParameterKey, ResourceKey},
    schedule::{Nodes, Schedule, ScheduleOptions, fingerprint},
};

/// A graph file with a schedule for each of its phases. The phases share their parameters and persistent resources.
pub struct Manifest {
    /// The graph. A resource's number is its place among the file's.
    pub file: GraphFile,
    /// What it is scheduled for.
    pub device: Arc<DeviceFacts>,
    /// What it was asked for.
    pub options: ScheduleOptions,
    /// The nodes with no phase come first.
    pub phases: Vec<Phase>,
}

/// One phase of a [`Manifest`].
#[derive(Clone)]
pub struct Phase {
    /// Its name, if it has one.
    pub name: Option<String>,
    /// What runs.
    pub plan: Arc<Plan>,
    /// What it is scheduled with.
    pub options: ScheduleOptions,
    /// How it runs.
    pub schedule: Arc<Schedule>,
}

impl Phase {
    /// The same plan, scheduled with other options.
    pub fn rescheduled(&self, device: &DeviceFacts, options: ScheduleOptions) -> Result<Self> {
        Ok(Self {
            schedule: Arc::new(Schedule::new(&self.plan, device, &options)?),
            options,
            ..self.clone()
        })
    }
}

/// The number that stands for each resource and parameter.
struct Numbers {
    resources: SecondaryMap<ResourceKey, usize>,
    parameters: HashMap<ParameterKey, usize>,
}

impl Manifest {
    /// Plans and schedules each phase. What `options` exports becomes an output too.
    pub fn new(
        mut file: GraphFile,
        device: Arc<DeviceFacts>,
        options: ScheduleOptions,
    ) -> Result<Self> {
        for &key in &options.exported {
            let (def, resource) = (
                &file.graph.data().resources[key],
                file.graph.data().resource(key),
            );
            let is_own = def.lifetime != Lifetime::Imported;
            ensure!(
                is_own,
                Usage,
                "`{}` is imported, so it cannot be exported",
                def.name
            );
            if !file.outputs.contains(&resource) {
                file.outputs.push(resource);
            }
        }
        let plans = file.graph.plan_phases(&file.outputs)?;
        let shared_state = plans.len() > 1;
        let phases = plans.into_iter().map(|(name, plan)| {
            let (exported, held) =
                (options.exported.iter()).partition(|it| plan.output_keys().contains(it));
            let mut options = ScheduleOptions {
                shared_state,
                exported,
                held,
                ..options.clone()
            };
            if options.tuning.candidates() > 0 {
                options.tuned = options.tuning.get(&fingerprint(&plan, &device, &options));
            }
            Ok(Phase {
                schedule: Arc::new(Schedule::new(&plan, &device, &options)?),
                plan: Arc::new(plan),
                name,
                options,
            })
        });
        Ok(Self {
            phases: phases.collect::<Result<_>>()?,
            file,
            device,
            options,
        })
    }

    /// The keys of some of a file's resources.
    pub fn keys(file: &GraphFile, names: &[String]) -> Result<Vec<ResourceKey>> {
        let keys = names.iter().map(|name| Ok(file.resource(name)?.handle.key));
        keys.collect()
    }

    /// The graph.
    pub fn graph(&self) -> &GraphData {
        self.file.graph.data()
    }

    /// The resources, in the order of their numbers.
    pub fn resources(&self) -> impl Iterator<Item = ResourceKey> {
        self.file.resources().map(|it| it.1.handle.key)
    }

    /// The JSON, with these phases in place of its own.
    pub fn to_json(&self, phases: &[Phase]) -> Json {
        let numbers = self.numbers();
        let phase = |phase| steps::Writer::new(self, &numbers, phase).phase();
        json!({
            "resources": memory::resources(self),
            "parameters": parameters::parameters(self.graph()),
            "derivations": parameters::derivations(self.graph(), &numbers),
            "runNumber": self.graph().run_number.map(|key| numbers.parameters[&key]),
            "phases": Vec::from_iter(phases.iter().map(phase)),
        })
    }

    /// The nodes of each of a phase's commands, by the numbers that the JSON gives those.
    pub fn commands(&self, phase: &Phase) -> Vec<Nodes> {
        let numbers = self.numbers();
        let mut writer = steps::Writer::new(self, &numbers, phase);
        writer.phase();
        writer.commands
    }

    /// What works but deserves a look, in all phases.
    pub fn warnings(&self) -> Vec<String> {
        let all = self
            .phases
            .iter()
            .flat_map(|it| [it.schedule.warnings.clone(), it.plan.warnings()]);
        Vec::from_iter(indexmap::IndexSet::<_>::from_iter(all.flatten()))
    }

    fn is_output(&self) -> impl Fn(Resource) -> bool {
        let outputs = foldhash::HashSet::from_iter(&self.file.outputs);
        move |resource| outputs.contains(&resource)
    }

    fn numbers(&self) -> Numbers {
        Numbers {
            resources: self.resources().zip(0..).collect(),
            parameters: self.graph().parameters.keys().zip(0..).collect(),
        }
    }
}
