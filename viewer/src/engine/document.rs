//! A graph that is open, and what the user has chosen for it.

use std::collections::{BTreeMap, BTreeSet};

use kernelgraph_wgpu::capture::{self, Capture, ResourceIndex};
use kernelgraph_wgpu::file::GraphFile;
use kernelgraph_wgpu::internal::NodeKind;
use kernelgraph_wgpu::{
    Device, Executable, Graph, Lifetime, Parameter, Plan, Resource, Result, Value,
};

/// By name, so that they outlast a reload.
#[derive(Default)]
pub struct Choices {
    /// The outputs that were ticked or unticked.
    pub outputs: BTreeMap<String, bool>,
    pub parameters: BTreeMap<String, Vec<f64>>,
    pub phase: Option<String>,
    /// The resources that were resized, each with its axes in the file and the size that it was given.
    sizes: BTreeMap<String, (Vec<u64>, Vec<usize>)>,
}

pub struct Document {
    title: String,
    file: GraphFile,
    pub choices: Choices,
}

impl Document {
    pub fn of_file(file: GraphFile, title: String) -> Self {
        Self {
            title,
            file,
            choices: Choices::default(),
        }
    }

    pub fn of_graph(graph: Graph, outputs: Option<Vec<Resource>>, phase: Option<String>) -> Self {
        let mut file = GraphFile::default();
        file.outputs = outputs.unwrap_or_else(|| results(&graph));
        file.graph = graph;
        Self {
            choices: Choices {
                phase,
                ..Choices::default()
            },
            ..Self::of_file(file, "graph".to_owned())
        }
    }

    /// Takes over the choices made before a reload, but for those that the file itself has changed since.
    pub fn keep_choices(&mut self, mut earlier: Self) {
        let initial = |document: &Self, name: &str| {
            document
                .graph()
                .data()
                .parameters
                .values()
                .find(|def| def.name == name)
                .map(|def| def.initial.clone())
        };
        let is_asked = |document: &Self, name: &str| {
            document
                .file
                .named_outputs()
                .any(|(output, _)| output == name)
        };
        let Choices {
            mut outputs,
            mut parameters,
            phase,
            mut sizes,
        } = std::mem::take(&mut earlier.choices);
        outputs.retain(|name, _| is_asked(self, name) == is_asked(&earlier, name));
        parameters.retain(|name, _| initial(self, name) == initial(&earlier, name));
        let phase = phase.filter(|phase| self.graph().data().phase(Some(phase)).is_ok());
        sizes.retain(|name, (declared, size)| {
            self.axes(name).as_ref() == Some(declared) && self.file.resize(name, size).is_ok()
        });
        self.choices = Choices {
            outputs,
            parameters,
            phase,
            sizes,
        };
    }

    pub fn graph(&self) -> &Graph {
        &self.file.graph
    }

    /// Its file, with one resource resized.
    pub fn resized(&self, resource: ResourceIndex, size: &[usize]) -> Result<GraphFile> {
        let mut file = self.file.snapshot();
        if let Some(handle) = self.resource(resource) {
            let name = self.graph().resource_name(handle)?;
            match file.resource(name) {
                Ok(_) => file.resize(name, size)?,
                Err(_) => file.graph.resize(handle, size)?,
            }
        }
        Ok(file)
    }

    /// Goes on with what [`resized`](Self::resized) gave.
    pub fn take_resized(&mut self, file: GraphFile, resource: ResourceIndex, size: Vec<usize>) {
        if let Some(def) = self.file.graph.data().resources.values().nth(resource.0) {
            let entry = self.choices.sizes.entry(def.name.clone());
            entry.or_insert_with(|| (def.axes().to_vec(), Vec::new())).1 = size;
        }
        self.file = file;
    }

    fn axes(&self, name: &str) -> Option<Vec<u64>> {
        let def = self
            .graph()
            .data()
            .resources
            .values()
            .find(|def| def.name == name)?;
        Some(def.axes().to_vec())
    }

    pub fn resource(&self, index: ResourceIndex) -> Option<Resource> {
        let graph = self.graph().data();
        Some(graph.resource(graph.resources.keys().nth(index.0)?))
    }

    /// The name of the picture that the graph starts from, if there is just one.
    pub fn only_picture(&self) -> Option<&str> {
        let graph = self.graph().data();
        let has_data = |resource| {
            graph
                .resource_key(resource)
                .is_ok_and(|key| graph.resources[key].data.is_some())
        };
        let mut pictures = self
            .file
            .resources()
            .filter(|(_, named)| named.layout.image.is_some() && has_data(named.handle));
        pictures
            .next()
            .filter(|_| pictures.next().is_none())
            .map(|(name, _)| name)
    }

    /// The persistent resources that a phase's nodes write.
    fn state_written(&self, phase: Option<&str>) -> Vec<Resource> {
        self.graph().persistent_writes_in(phase).unwrap_or_default()
    }

    pub fn persistent_names(&self) -> BTreeSet<String> {
        let all = self.graph().data().resources.values();
        all.filter(|def| def.lifetime == Lifetime::Persistent)
            .map(|def| def.name.clone())
            .collect()
    }

    /// Whether a run of some phase leaves anything for the next.
    pub fn has_state(&self) -> bool {
        let graph = self.graph().data();
        let mut phases = graph
            .phases
            .iter()
            .map(|it| Some(it.as_str()))
            .chain([None]);
        graph.run_number.is_some() || phases.any(|phase| !self.state_written(phase).is_empty())
    }

    /// Whether it has host tasks, or nodes that are pinned to other devices.
    pub fn leaves_first_device(&self) -> bool {
        self.graph()
            .data()
            .nodes
            .values()
            .any(|node| node.leaves_first_device())
    }

    pub fn has_while(&self) -> bool {
        let mut nodes = self.graph().data().nodes.values();
        nodes.any(
            |node| matches!(&node.kind, NodeKind::Block(it) if it.is_loop() && it.flag.is_some()),
        )
    }

    /// The phases that fill what the chosen one reads, whatever is ticked. A named phase counts only on those before it.
    pub fn setup_phases(&self) -> Result<Vec<String>> {
        let (graph, phase) = (self.graph().data(), self.choices.phase.as_deref());
        let earlier = graph
            .phases
            .iter()
            .map(|it| it.as_str())
            .take_while(|&it| Some(it) != phase);
        let earlier = Vec::from_iter(earlier);
        if earlier.is_empty() {
            return Ok(Vec::new());
        }
        let all = Vec::from_iter(graph.resources.keys().map(|key| graph.resource(key)));
        let missing = Plan::new(self.graph(), phase, &all)?.missing_phases(&[""; 0]);
        Ok(missing
            .into_iter()
            .map(|it| it.phase)
            .filter(|it| earlier.contains(&it.as_str()))
            .collect())
    }

    /// What is ticked. A phase also gives the persistent resources that it writes, as they are what it is for.
    pub fn outputs(&self) -> Vec<Resource> {
        let graph = self.graph().data();
        let mut asked: foldhash::HashSet<Resource> = self.file.outputs.iter().copied().collect();
        if let Some(phase) = &self.choices.phase {
            asked.extend(self.state_written(Some(phase)));
        }
        let all = graph
            .resources
            .iter()
            .map(|(key, def)| (graph.resource(key), self.choices.outputs.get(&def.name)));
        all.filter(|(resource, choice)| choice.copied().unwrap_or(asked.contains(resource)))
            .map(|(resource, _)| resource)
            .collect()
    }

    /// The parameters that the user has changed.
    pub fn values(&self) -> impl Iterator<Item = (Parameter, Value)> {
        capture::Parameter::handles(self.graph().data()).filter_map(|(parameter, def)| {
            Some((
                parameter,
                capture::Parameter::value(&def.initial, self.choices.parameters.get(&def.name)?),
            ))
        })
    }

    pub fn set_values(&self, program: &mut Executable) -> Result<()> {
        self.values()
            .try_for_each(|(parameter, value)| program.set(parameter, value))
    }

    /// Plans the graph. It compiles nothing.
    pub fn capture(&self, devices: &[Device]) -> Result<Capture> {
        let plan = Plan::new(self.graph(), self.choices.phase.as_deref(), &self.outputs())?;
        self.complete(Capture::new(&plan), devices)
    }

    /// Adds what the file, the user and the devices have to say.
    pub fn complete(&self, mut capture: Capture, devices: &[Device]) -> Result<Capture> {
        capture.title.clone_from(&self.title);
        capture.describe_file(&self.file);
        for parameter in &mut capture.parameters {
            self.choices
                .parameters
                .get(&parameter.name)
                .into_iter()
                .for_each(|numbers| parameter.numbers.clone_from(numbers));
        }
        capture.devices = devices
            .iter()
            .map(|device| device.capture(self.graph()))
            .collect::<Result<_>>()?;
        if devices.is_empty() {
            capture
                .devices
                .push(capture::Device::with_default_limits(self.graph()));
        }
        Ok(capture)
    }
}

/// The resources whose last use is a write.
fn results(graph: &Graph) -> Vec<Resource> {
    let (graph, mut uses) = (graph.data(), Vec::new());
    graph
        .program_order()
        .for_each(|(_, node)| graph.append_uses(node, &mut uses));
    let last: BTreeMap<_, bool> = uses
        .iter()
        .map(|used| (used.slice.resource, used.access.writes()))
        .collect();
    last.into_iter()
        .filter(|&(_, is_written)| is_written)
        .map(|(key, _)| graph.resource(key))
        .collect()
}
