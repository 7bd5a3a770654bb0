//! A copy of a state's contents on the host.

use std::fmt;

use foldhash::HashMap;
use kernelgraph::{
    Lifetime, Result, ensure, error,
    internal::{GraphData, ResourceDef, ResourceKey},
};

const MAGIC: &[u8; 8] = b"KGSTATE\0";
const VERSION: u64 = 1;

/// The contents of a state's persistent resources, by name. It restores on any device.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SavedState {
    /// Each persistent resource in the order of its making, with `None` if it still was as it starts.
    pub(crate) resources: Vec<(String, Option<Vec<u8>>)>,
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
    bytes.resize(resource.bytes(0..resource.extent()) as usize, 0);
    bytes
}

impl SavedState {
    /// The state as bytes to store.
    ///
    /// They are `KGSTATE\0`, a format version, a number of resources, then each one's name and contents
    /// behind their lengths. Numbers are little-endian `u64`, and the length `u64::MAX` marks an untouched resource.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [
            *MAGIC,
            VERSION.to_le_bytes(),
            (self.resources.len() as u64).to_le_bytes(),
        ]
        .concat();
        for field in self
            .resources
            .iter()
            .flat_map(|(name, data)| [Some(name.as_bytes()), data.as_deref()])
        {
            bytes.extend(
                field
                    .map_or(u64::MAX, |field| field.len() as u64)
                    .to_le_bytes(),
            );
            bytes.extend(field.unwrap_or_default());
        }
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) made.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader {
            rest: bytes
                .strip_prefix(MAGIC)
                .ok_or_else(|| error!(File, "this is not a saved state"))?,
        };
        let version = reader.number()?;
        ensure!(
            version == VERSION,
            File,
            "the saved state has format version {version}, and this release reads {VERSION}"
        );
        let resources = (0..reader.number()?).map(|_| {
            let name = String::from_utf8_lossy(reader.field()?.unwrap_or_default()).into_owned();
            Ok((name, reader.field()?.map(<[u8]>::to_vec)))
        });
        let resources = resources.collect::<Result<_>>()?;
        ensure!(
            reader.rest.is_empty(),
            File,
            "the saved state has {} bytes past its end",
            reader.rest.len()
        );
        Ok(Self { resources })
    }

    /// Pairs each persistent resource with its contents. Resources of one name pair up in order.
    pub(crate) fn match_up(
        &self,
        graph: &GraphData,
    ) -> Result<Vec<(ResourceKey, Option<Vec<u8>>)>> {
        let mut by_name: HashMap<&str, Vec<_>> = HashMap::default();
        self.resources
            .iter()
            .rev()
            .for_each(|(name, data)| by_name.entry(name).or_default().push(data));
        let matched = persistent(graph).map(|key| {
            let resource = &graph.resources[key];
            let (name, needed) = (resource.name.as_str(), resource.bytes(0..resource.extent()));
            let data = by_name
                .get_mut(name)
                .and_then(Vec::pop)
                .ok_or_else(|| error!(Name, "the saved state has no `{name}`"))?;
            let saved = data.as_ref().map_or(needed, |data| data.len() as u64);
            ensure!(
                saved == needed,
                Binding,
                "`{name}` has {needed} bytes, and the saved state has {saved} for it"
            );
            Ok((key, data.clone()))
        });
        let matched = matched.collect::<Result<_>>()?;
        match self
            .resources
            .iter()
            .find(|(name, _)| !by_name[name.as_str()].is_empty())
        {
            Some((name, _)) => Err(error!(
                Name,
                "the saved state has `{name}`, and the graph has no such persistent resource"
            )),
            None => Ok(matched),
        }
    }
}

struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: u64) -> Result<&'a [u8]> {
        let taken = usize::try_from(length)
            .ok()
            .and_then(|length| self.rest.split_off(..length));
        taken.ok_or_else(|| {
            error!(
                File,
                "the saved state is cut short: {length} more bytes are needed, and {} are left",
                self.rest.len()
            )
        })
    }

    fn number(&mut self) -> Result<u64> {
        Ok(u64::from_le(bytemuck::pod_read_unaligned(self.take(8)?)))
    }

    fn field(&mut self) -> Result<Option<&'a [u8]>> {
        Some(self.number()?)
            .filter(|&length| length != u64::MAX)
            .map(|length| self.take(length))
            .transpose()
    }
}

impl fmt::Debug for SavedState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.resources.iter().map(|(name, _)| name))
            .finish()
    }
}
