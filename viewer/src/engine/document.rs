//! A graph that is open, and what the user has chosen for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kernelgraph_wgpu::capture::{self, Capture, ResourceIndex};
use kernelgraph_wgpu::file::GraphFile;
use kernelgraph_wgpu::{Device, Graph, Parameter, Plan, Resource, Result, Value};

/// By name, so that they outlast a reload.
#[derive(Default)]
pub struct Choices {
    /// The outputs that were ticked or unticked.
    pub outputs: BTreeMap<String, bool>,
    pub parameters: BTreeMap<String, Vec<f64>>,
    pub phase: Option<String>,
}

pub struct Document {
    title: String,
    file: GraphFile,
    files_read: Vec<PathBuf>,
    pub choices: Choices,
}

impl Document {
    pub fn of_file(file: GraphFile, title: String, files_read: Vec<PathBuf>) -> Self {
        Self {
            title,
            file,
            files_read,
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
            ..Self::of_file(file, "graph".to_owned(), Vec::new())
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
        } = std::mem::take(&mut earlier.choices);
        outputs.retain(|name, _| is_asked(self, name) == is_asked(&earlier, name));
        parameters.retain(|name, _| initial(self, name) == initial(&earlier, name));
        let phase = phase.filter(|phase| self.graph().data().phase(Some(phase)).is_ok());
        self.choices = Choices {
            outputs,
            parameters,
            phase,
        };
    }

    pub fn graph(&self) -> &Graph {
        &self.file.graph
    }

    /// Its file, with one resource resized.
    pub fn resized(&self, resource: ResourceIndex, size: &[usize]) -> Result<GraphFile> {
        let (mut file, graph) = (self.file.snapshot(), self.graph().data());
        if let Some((key, def)) = graph.resources.iter().nth(resource.0) {
            match file.resource(&def.name) {
                Ok(_) => file.resize(&def.name, size)?,
                Err(_) => file.graph.resize(graph.resource(key), size)?,
            }
        }
        Ok(file)
    }

    pub fn replace_file(&mut self, file: GraphFile) {
        self.file = file;
    }

    pub fn reads(&self, path: &Path) -> bool {
        self.files_read
            .iter()
            .any(|read| read.file_name() == path.file_name())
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

    /// The persistent resources that the chosen phase's nodes write.
    fn state_written(&self) -> impl Iterator<Item = Resource> {
        let (graph, mut uses) = (self.graph().data(), Vec::new());
        let phase = graph
            .phase(self.choices.phase.as_deref())
            .unwrap_or_default();
        graph
            .nodes
            .values()
            .filter(|node| node.phase == phase)
            .for_each(|node| graph.append_uses(node, &mut uses));
        let written = uses
            .into_iter()
            .filter(|used| used.access.writes())
            .map(|used| used.slice.resource);
        written
            .filter(|&key| graph.resources[key].lifetime.outlives_run())
            .map(|key| graph.resource(key))
    }

    /// Whether a run may do more than fill scratch memory, and so must not be made twice.
    pub fn has_effects(&self) -> bool {
        let mut nodes = self.graph().data().nodes.values();
        self.state_written().next().is_some()
            || self.graph().data().run_number.is_some()
            || nodes.any(|node| node.leaves_first_device())
    }

    /// What is ticked. A phase also gives the persistent resources that it writes, as they are what it is for.
    pub fn outputs(&self) -> Vec<Resource> {
        let graph = self.graph().data();
        let mut asked: foldhash::HashSet<Resource> = self.file.outputs.iter().copied().collect();
        if self.choices.phase.is_some() {
            asked.extend(self.state_written());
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
