//! A copy of a state's contents on the host, and how it is matched to a graph.

mod format;

use std::{collections::BTreeMap, fmt};

use foldhash::HashMap;
use kernelgraph::{
    Lifetime, Result, ensure, error,
    internal::{DataSource, Digest, GraphData, ResourceDef, ResourceKey, Signature},
};
use slotmap::SecondaryMap;

/// The contents of a state's persistent resources, by name. It restores on any device.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SavedState {
    /// Each persistent resource, in the order of its making.
    records: Vec<Record>,
    run_numbers: RunNumbers,
}

#[derive(Clone, PartialEq, Eq)]
struct Record {
    name: String,
    /// Version 1 of the format has none.
    description: Option<Description>,
    /// `None` is zeros. Without a description, it is whatever the resource starts as.
    contents: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Eq)]
struct Description {
    signature: Signature,
    /// The data that the contents began as, however many saves ago.
    began_as: Option<Digest>,
    /// The graph's own data at the time of the save, whether or not an input replaced it.
    graph_data: Option<Digest>,
}

/// For each resource that was restored, the data that its contents began as.
pub(crate) type InitialDigests = SecondaryMap<ResourceKey, Option<Digest>>;

/// The number of the next run of each phase, in a graph that uses it. The nodes with no phase have the empty name.
pub(crate) type RunNumbers = BTreeMap<String, u64>;

/// What a state has taken over from a saved one, to hand on to the next save.
#[derive(Clone, Default)]
pub(crate) struct Inherited {
    pub initial_digests: InitialDigests,
    pub run_numbers: RunNumbers,
}

/// All of a resource's bytes, or `None` if it is as it starts.
pub(crate) type Contents = Option<Vec<u8>>;

/// Which wins where a resource has been given other data since the save.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precedence {
    Saved,
    NewData,
    /// New data wins, and so does all that the graph now declares otherwise.
    Graph,
}

/// What restoring a saved state does to a graph's resources.
#[derive(Default)]
pub(crate) struct Restoration {
    pub contents: Vec<(ResourceKey, Contents)>,
    pub initial_digests: InitialDigests,
    /// Those that are left alone, as their data is new.
    pub changed_inputs: Vec<ResourceKey>,
}

/// The resources that a saved state holds.
pub(crate) fn persistent(graph: &GraphData) -> impl Iterator<Item = ResourceKey> {
    graph
        .resources
        .iter()
        .filter(|(_, resource)| resource.lifetime == Lifetime::Persistent)
        .map(|(key, _)| key)
}

/// All of a resource, as it starts.
pub(crate) fn initial(resource: &ResourceDef) -> Vec<u8> {
    let mut bytes = resource.data.as_deref().unwrap_or_default().to_vec();
    bytes.resize(size(resource) as usize, 0);
    bytes
}

fn size(resource: &ResourceDef) -> u64 {
    resource.bytes(0..resource.extent())
}

impl SavedState {
    /// Takes the contents of each of the graph's [`persistent`] resources.
    pub(crate) fn new(
        graph: &GraphData,
        Inherited {
            initial_digests,
            run_numbers,
        }: Inherited,
        all: Vec<Contents>,
    ) -> Self {
        let record = |(key, contents): (ResourceKey, Contents)| {
            let resource = &graph.resources[key];
            let given = resource.data.as_deref().map(Digest::of);
            let description = Description {
                signature: resource.signature(),
                began_as: initial_digests.get(key).copied().unwrap_or(given),
                graph_data: match resource.data_source() {
                    DataSource::Graph => given,
                    DataSource::Input { replaced } => replaced,
                },
            };
            Record {
                name: resource.name.clone(),
                description: Some(description),
                // The data may not be given again, so it is saved even if no run has needed it.
                contents: contents.or_else(|| given.map(|_| initial(resource))),
            }
        };
        Self {
            records: persistent(graph).zip(all).map(record).collect(),
            run_numbers,
        }
    }

    /// Leaves out the resources that are not wanted, for [`Executable::carry_state`](crate::Executable::carry_state).
    #[doc(hidden)]
    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.records.retain(|record| is_wanted(&record.name));
    }

    pub(crate) fn run_numbers(&self) -> &RunNumbers {
        &self.run_numbers
    }

    /// Pairs each persistent resource with its record. Resources of one name pair up in order.
    pub(crate) fn match_up(&self, graph: &GraphData, wins: Precedence) -> Result<Restoration> {
        let mut by_name: HashMap<&str, Vec<&Record>> = HashMap::default();
        for record in self.records.iter().rev() {
            by_name.entry(&record.name).or_default().push(record);
        }
        let mut restoration = Restoration::default();
        for key in persistent(graph) {
            let resource = &graph.resources[key];
            let name = resource.name.as_str();
            let record = by_name.get_mut(name).and_then(Vec::pop);
            let description = record.and_then(|record| record.description.as_ref());
            if wins == Precedence::Graph
                && description.is_none_or(|it| it.signature != resource.signature())
            {
                restoration.changed_inputs.extend(record.map(|_| key));
                continue;
            }
            let is_new = wins != Precedence::Saved
                && match (description, record) {
                    (Some(description), _) => description.has_new_data(resource),
                    (None, Some(_)) => matches!(resource.data_source(), DataSource::Input { .. }),
                    (None, None) => resource.data.is_some(),
                };
            if let Some(Description { signature, .. }) = description {
                let own = resource.signature();
                // New data may bring a new shape. A new type changes the bytes of the old data too, and is no news.
                ensure!(
                    own == *signature || is_new && own.kind == signature.kind,
                    Binding,
                    "`{name}` has the type and shape {own}, and the saved state has {signature} for it"
                );
            }
            if is_new {
                restoration.changed_inputs.push(key);
                continue;
            }
            let record = record.ok_or_else(|| error!(Name, "the saved state has no `{name}`"))?;
            restoration
                .contents
                .push((key, record.contents_for(resource)?));
            let began_as = description.map(|description| (key, description.began_as));
            restoration.initial_digests.extend(began_as);
        }
        let mut names = self.records.iter().map(|record| record.name.as_str());
        match names.find(|name| wins != Precedence::Graph && !by_name[name].is_empty()) {
            Some(name) => Err(error!(
                Name,
                "the saved state has `{name}`, and the graph has no such persistent resource"
            )),
            None => Ok(restoration),
        }
    }
}

impl Description {
    /// Leaving out an input brings back the graph's own data, and that is new only if it was edited.
    fn has_new_data(&self, resource: &ResourceDef) -> bool {
        let given = resource.data.as_deref().map(Digest::of);
        let is_input = matches!(resource.data_source(), DataSource::Input { .. });
        given.is_some() && given != self.began_as && (is_input || given != self.graph_data)
    }
}

impl Record {
    fn contents_for(&self, resource: &ResourceDef) -> Result<Contents> {
        let (name, needed) = (&self.name, size(resource));
        let Some(bytes) = &self.contents else {
            let needs_zeros = self.description.is_some() && resource.data.is_some();
            return Ok(needs_zeros.then(|| vec![0; needed as usize]));
        };
        ensure!(
            bytes.len() as u64 == needed,
            Binding,
            "`{name}` has {needed} bytes, and the saved state has {} for it",
            bytes.len()
        );
        // What is as it starts takes no memory on the device until it is needed.
        Ok((resource.data.as_deref() != Some(bytes)).then(|| bytes.clone()))
    }
}

impl fmt::Debug for SavedState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.records.iter().map(|record| &record.name))
            .finish()
    }
}
