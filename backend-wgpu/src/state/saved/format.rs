//! The stored form of a saved state.

use kernelgraph::{
    Error, Result, ensure, error,
    internal::{Digest, Signature},
};

use super::{Description, Record, SavedState};

const MAGIC: &[u8; 8] = b"KGSTATE\0";
const VERSION: u64 = 2;
/// The type of a record that holds the number of a run.
const RUN: &str = "run";
/// The length of a field that is absent.
const ABSENT: u64 = u64::MAX;

impl SavedState {
    /// The state as bytes to store.
    ///
    /// They are `KGSTATE\0`, the format version 2, a number of resources, those resources, and a hash of all before it.
    /// Numbers are little-endian `u64`, and hashes are XXH3's 128 bits, little-endian. A resource is six fields, each
    /// behind its length in bytes, or `u64::MAX` if it is absent:
    ///
    /// 1. Its name.
    /// 2. Its contents, absent for zeros.
    /// 3. Its type: `f32` and the like, `struct`, or a texture's format and `2d`, `2d-array` or `3d`.
    /// 4. Its shape: a number for each axis, or a texture's width, height, depth and mip levels.
    /// 5. The hash of the data that it began as.
    /// 6. The hash of its graph's own data, which an input may have replaced.
    ///
    /// If the graph uses the number of the run, each phase has one more entry. That has the phase's name, the type `run`,
    /// and the next run's number as its one axis.
    ///
    /// Version 1 has the first two fields alone, and no hash at its end. There, and wherever the type is absent, absent
    /// contents are whatever the resource starts as.
    pub fn to_bytes(&self) -> Vec<u8> {
        let runs = self.run_numbers.iter().map(|(phase, &number)| Record {
            name: phase.clone(),
            contents: None,
            description: Some(Description {
                signature: Signature {
                    kind: RUN.into(),
                    axes: vec![number],
                },
                began_as: None,
                graph_data: None,
            }),
        });
        let runs = Vec::from_iter(runs);
        let count = (self.records.len() + runs.len()) as u64;
        let mut bytes = [*MAGIC, VERSION.to_le_bytes(), count.to_le_bytes()].concat();
        for record in self.records.iter().chain(&runs) {
            let description = record.description.as_ref();
            let axes = description.map(|it| {
                Vec::from_iter(it.signature.axes.iter().flat_map(|len| len.to_le_bytes()))
            });
            for field in [
                Some(record.name.as_bytes()),
                record.contents.as_deref(),
                description.map(|it| it.signature.kind.as_bytes()),
                axes.as_deref(),
                description.and_then(|it| Some(&it.began_as.as_ref()?.0[..])),
                description.and_then(|it| Some(&it.graph_data.as_ref()?.0[..])),
            ] {
                let length = field.map_or(ABSENT, |field| field.len() as u64);
                bytes.extend(length.to_le_bytes());
                bytes.extend(field.unwrap_or_default());
            }
        }
        bytes.extend(Digest::of(&bytes).0);
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) made, in this or an earlier release.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let rest = bytes.strip_prefix(MAGIC);
        let rest = rest.ok_or_else(|| error!(File, "this is not a saved state"))?;
        let mut reader = Reader { rest };
        let version = reader.number()?;
        ensure!(
            (1..=VERSION).contains(&version),
            File,
            "the saved state has format version {version}, and this release reads 1 to {VERSION}"
        );
        let records = (0..reader.number()?).map(|_| reader.record(version));
        let mut records = records.collect::<Result<Vec<_>>>()?;
        if version > 1 {
            let hashed = &bytes[..bytes.len() - reader.rest.len()];
            if reader.take(size_of::<Digest>() as u64)? != Digest::of(hashed).0 {
                return Err(damaged("its checksum does not match"));
            }
        }
        ensure!(
            reader.rest.is_empty(),
            File,
            "the saved state has {} bytes past its end",
            reader.rest.len()
        );
        let mut run_numbers = super::RunNumbers::new();
        records.retain(|record| {
            let signature = record.description.as_ref().map(|it| &it.signature);
            let number = signature
                .filter(|it| it.kind == RUN)
                .and_then(|it| it.axes.first());
            run_numbers.extend(number.map(|&number| (record.name.clone(), number)));
            number.is_none()
        });
        Ok(Self {
            records,
            run_numbers,
        })
    }
}

fn damaged(cause: &str) -> Error {
    error!(File, "the saved state is damaged: {cause}")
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
                "the saved state is cut short or damaged: {length} more bytes are needed, and {} are left",
                self.rest.len()
            )
        })
    }

    fn number(&mut self) -> Result<u64> {
        Ok(u64::from_le(bytemuck::pod_read_unaligned(self.take(8)?)))
    }

    fn field(&mut self) -> Result<Option<&'a [u8]>> {
        Some(self.number()?)
            .filter(|&length| length != ABSENT)
            .map(|length| self.take(length))
            .transpose()
    }

    fn text(&mut self) -> Result<Option<String>> {
        Ok((self.field()?).map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
    }

    fn digest(&mut self) -> Result<Option<Digest>> {
        let digest = self.field()?.map(|bytes| bytes.try_into().map(Digest));
        (digest.transpose()).map_err(|_| damaged("a hash has the wrong length"))
    }

    fn record(&mut self, version: u64) -> Result<Record> {
        Ok(Record {
            name: self.text()?.unwrap_or_default(),
            contents: self.field()?.map(<[u8]>::to_vec),
            description: if version > 1 {
                self.description()?
            } else {
                None
            },
        })
    }

    fn description(&mut self) -> Result<Option<Description>> {
        let (kind, axes) = (self.text()?, self.field()?.unwrap_or_default());
        let axes = axes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let (began_as, graph_data) = (self.digest()?, self.digest()?);
        Ok(kind.map(|kind| Description {
            signature: Signature {
                kind,
                axes: axes.collect(),
            },
            began_as,
            graph_data,
        }))
    }
}
