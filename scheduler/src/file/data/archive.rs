//! Files that hold several named arrays: NumPy's `.npz`, and safetensors.

use std::{
    io::{Cursor, Read},
    path::{Path, PathBuf},
};

use safetensors::{Dtype, SafeTensors};

use super::{invalid, npy};
use crate::{
    Result,
    error::{quoted, unknown_name},
    file::{has_extension, limits::DATA_BYTES},
};

const EXTENSIONS: [&str; 2] = ["npz", "safetensors"];

/// The file and the array in `weights.npz:bias`, if the path is that of an archive.
pub(in crate::file) fn split(path: &Path) -> Option<(PathBuf, Option<&str>)> {
    let is_archive = |file: &Path| EXTENSIONS.iter().any(|it| has_extension(file, it));
    let text = path.to_str().unwrap_or_default();
    let mut parts = text
        .match_indices(':')
        .map(|(at, _)| (Path::new(&text[..at]), Some(&text[at + 1..])));
    let (file, member) = parts.find(|it| is_archive(it.0)).unwrap_or((path, None));
    is_archive(file).then(|| (file.to_owned(), member))
}

/// One array of an archive, as a `.npy` file. With no `member` it is the only one, or else the one called `default`.
pub(in crate::file) fn extract(
    path: &Path,
    file: &[u8],
    member: Option<&str>,
    default: &str,
) -> Result<Vec<u8>> {
    let choose = |mut names: Vec<&str>| {
        names.sort_unstable();
        match (member, &names[..]) {
            (None, [only]) => Ok((*only).to_owned()),
            _ if names.contains(&member.unwrap_or(default)) => {
                Ok(member.unwrap_or(default).to_owned())
            }
            (Some(member), _) => Err(unknown_name("array", member, names)),
            (None, []) => Err(invalid("it holds no arrays")),
            (None, [first, ..]) => Err(invalid(format!(
                "it holds {}; name one after a colon, as in \"{}:{first}\"",
                quoted(&names),
                path.file_name().unwrap_or_default().display()
            ))),
        }
    };
    let array = match has_extension(path, "npz") {
        true => from_npz(file, choose),
        false => from_safetensors(file, choose),
    };
    array.map_err(|error| error.context(path.display()))
}

fn from_npz(file: &[u8], choose: impl Fn(Vec<&str>) -> Result<String>) -> Result<Vec<u8>> {
    let damaged =
        |cause: &dyn std::fmt::Display| invalid(format!("this is not a whole .npz file: {cause}"));
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).map_err(|it| damaged(&it))?;
    let name = choose(
        archive
            .file_names()
            .filter_map(|it| it.strip_suffix(".npy"))
            .collect(),
    )?;
    let entry = archive
        .by_name(&format!("{name}.npy"))
        .map_err(|it| damaged(&it))?;
    let (size, mut bytes) = (entry.size(), Vec::new());
    if size > DATA_BYTES {
        return Err(invalid(format!(
            "`{name}` takes {size} bytes, and the limit is {} MiB",
            DATA_BYTES >> 20
        )));
    }
    // Reading past the stated size makes the reader compare its checksum.
    entry
        .take(size + 1)
        .read_to_end(&mut bytes)
        .map_err(|it| damaged(&it))?;
    match bytes.starts_with(npy::MAGIC) {
        true => Ok(bytes),
        false => Err(damaged(&format_args!("`{name}` is no .npy array"))),
    }
}

fn from_safetensors(file: &[u8], choose: impl Fn(Vec<&str>) -> Result<String>) -> Result<Vec<u8>> {
    let damaged = |cause| invalid(format!("this is not a whole safetensors file: {cause}"));
    let archive = SafeTensors::deserialize(file).map_err(damaged)?;
    let name = choose(archive.names())?;
    let tensor = archive.tensor(&name).map_err(damaged)?;
    let code = match tensor.dtype() {
        Dtype::BOOL => "|b1",
        Dtype::U8 => "|u1",
        Dtype::I8 => "|i1",
        Dtype::U16 => "<u2",
        Dtype::I16 => "<i2",
        Dtype::U32 => "<u4",
        Dtype::I32 => "<i4",
        Dtype::U64 => "<u8",
        Dtype::I64 => "<i8",
        Dtype::F16 => "<f2",
        Dtype::F32 | Dtype::BF16 => "<f4",
        Dtype::F64 => "<f8",
        other => {
            return Err(invalid(format!(
                "`{name}` holds {other}, which cannot be read; convert it to float32"
            )));
        }
    };
    let mut bytes = npy::header(npy::plain(code)?, tensor.shape())?;
    match tensor.dtype() {
        // A bfloat16 is the upper half of an f32.
        Dtype::BF16 => bytes.extend(
            tensor
                .data()
                .chunks_exact(2)
                .flat_map(|it| [0, 0, it[0], it[1]]),
        ),
        _ => bytes.extend_from_slice(tensor.data()),
    }
    Ok(bytes)
}
