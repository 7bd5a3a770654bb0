//! Arrays on the host: what data files decode to, and what outputs are saved from.

pub(super) mod archive;
mod image;
mod layout;
mod npy;
mod records;
mod structure;
pub(super) mod texels;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use ::image::ImageFormat;
use half::f16;

pub use self::{
    layout::{Image, Layout},
    structure::Struct,
};
use super::limits::DATA_BYTES;
use crate::{Element, Error, ErrorKind, Format, Result, Value};

/// Elements in little-endian bytes, with their layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    layout: Layout,
    bytes: Vec<u8>,
}

impl Array {
    /// Fails unless there are as many bytes as the layout needs.
    pub fn new(layout: Layout, bytes: Vec<u8>) -> Result<Self> {
        if layout.byte_len() != bytes.len() as u64 {
            let (element, shape) = (layout.type_name(), &layout.shape);
            let (needed, given) = (layout.byte_len(), bytes.len());
            return Err(invalid(format!(
                "{element} elements of shape {shape:?} take {needed} bytes, not {given}"
            )));
        }
        Ok(Self { layout, bytes })
    }

    /// Decodes a `.npy`, PNG or JPEG file by its contents, or a raw file if `path` ends in `.bin`.
    /// A `.npz` or `.safetensors` file gives its only array, or the one after a colon: `weights.npz:bias`.
    ///
    /// The values are converted to `element` if one is given. A picture gets `channels` channels, 1 to 4, with values
    /// from 0 to 1 as floats and from 0 to 255 as integers. A 16-bit integer type gets a 16-bit picture's own values.
    pub fn decode(
        path: impl AsRef<Path>,
        bytes: &[u8],
        element: Option<Element>,
        channels: u32,
    ) -> Result<Self> {
        let path = path.as_ref();
        let member =
            archive::split(path).map(|(file, member)| archive::extract(&file, bytes, member, ""));
        Self::decode_numbers(
            path,
            member.transpose()?.as_deref().unwrap_or(bytes),
            element,
            channels,
            false,
        )
    }

    pub(super) fn decode_numbers(
        path: &Path,
        bytes: &[u8],
        element: Option<Element>,
        channels: u32,
        is_deep: bool,
    ) -> Result<Self> {
        let array = Kind::of(path, bytes).and_then(|kind| match kind {
            Kind::Npy => npy::decode(bytes, element),
            Kind::Raw => decode_raw(bytes, element),
            Kind::Image(_) if !(1..=4).contains(&channels) => Err(invalid(format!(
                "a picture has 1 to 4 channels, not {channels}"
            ))),
            Kind::Image(format) => {
                let element = element.unwrap_or(Element::U8);
                image::decode(bytes, format, |width, height| {
                    Layout::of_image(element, width, height, channels).deep(is_deep)
                })
            }
        });
        array.map_err(|error| error.context(path.display()))
    }

    pub(super) fn decode_structs(
        path: &Path,
        bytes: &[u8],
        structure: &Arc<Struct>,
    ) -> Result<Self> {
        let name = structure.name();
        let array = Kind::of(path, bytes).and_then(|kind| match kind {
            Kind::Npy => records::decode(bytes, structure),
            Kind::Raw => decode_raw_structs(bytes, structure),
            Kind::Image(_) => Err(invalid(format!(
                "a picture cannot fill a buffer of `{name}`"
            ))),
        });
        array.map_err(|error| error.context(path.display()))
    }

    /// Decodes a data file to the values of a texture in `format`.
    pub(super) fn decode_texels(path: &Path, bytes: &[u8], format: Format) -> Result<Self> {
        let array = Kind::of(path, bytes).and_then(|kind| match kind {
            Kind::Npy => texels::read_values(format, |element| npy::decode(bytes, Some(element))),
            Kind::Raw => decode_raw_texels(bytes, format),
            Kind::Image(stored) => image::decode(bytes, stored, |width, height| {
                Layout::of_texels(format, width, height)
            }),
        });
        array.map_err(|error| error.context(path.display()))
    }

    /// Converts numbers to elements. Floats are rounded; an integer type takes only the values that it holds exactly.
    pub(super) fn from_values(
        layout: Layout,
        values: impl IntoIterator<Item = f64>,
    ) -> Result<Self> {
        check_size(&layout)?;
        let mut bytes = Vec::with_capacity(layout.byte_len() as usize);
        for (index, value) in values.into_iter().enumerate() {
            let (element, offset) = layout.place_of(index);
            bytes.resize(offset, 0);
            if !push(&mut bytes, element, value) {
                let place = layout
                    .structure
                    .as_ref()
                    .map_or(format!("element {index}"), |it| {
                        let count = it.numbers().len();
                        format!(
                            "`{}` of element {}",
                            it.number_names()[index % count],
                            index / count
                        )
                    });
                return Err(invalid(format!(
                    "{place} is {value:?}, which {element} cannot hold"
                )));
            }
        }
        bytes.resize(bytes.len().next_multiple_of(layout.item_size()), 0);
        Self::new(layout, bytes)
    }

    /// The type and shape of the elements.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Gives up the elements' bytes.
    #[doc(hidden)]
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The elements, little-endian.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// One number, exactly. Each struct has several, in the order of its fields.
    ///
    /// # Panics
    ///
    /// If `index` is past the last number.
    pub fn value(&self, index: usize) -> f64 {
        let (element, offset) = self.layout.place_of(index);
        let bytes = &self.bytes[offset..][..element.size()];
        let word = || u32::from_le(bytemuck::pod_read_unaligned(bytes));
        let pair = || [bytes[0], bytes[1]];
        match element {
            Element::U8 => f64::from(bytes[0]),
            Element::I8 => f64::from(bytes[0].cast_signed()),
            Element::U16 => f64::from(u16::from_le_bytes(pair())),
            Element::I16 => f64::from(i16::from_le_bytes(pair())),
            Element::F16 => f16::from_le_bytes(pair()).to_f64(),
            Element::U32 => f64::from(word()),
            Element::I32 => f64::from(word().cast_signed()),
            Element::F32 => f64::from(f32::from_bits(word())),
        }
    }

    /// Every number, exactly.
    pub fn values(&self) -> impl ExactSizeIterator<Item = f64> + Clone {
        let each = self
            .layout
            .structure
            .as_ref()
            .map_or(1, |it| it.numbers().len());
        (0..self.bytes.len() / self.layout.item_size() * each).map(|index| self.value(index))
    }

    /// Each struct with its members by name, if the elements are structs.
    pub fn structs(&self) -> Option<impl Iterator<Item = Value>> {
        let (structure, mut values) = (self.layout.structure.as_ref()?, self.values());
        let mut next = move || values.next().unwrap_or(0.0);
        Some((0..self.layout.len()).map(move |_| structure::value(&structure.fields, &mut next)))
    }

    /// Each field of its structs as an array of its own, with a name such as `position` or `body.mass`.
    pub fn fields(&self) -> impl Iterator<Item = (String, Self)> {
        let leaves = self
            .layout
            .structure
            .iter()
            .flat_map(|it| it.leaves().into_iter().map(move |leaf| (it, leaf)));
        leaves.map(|(structure, leaf)| {
            let element = structure.numbers()[leaf.places[0]].0;
            let mut bytes = Vec::new();
            for record in self.bytes.chunks_exact(structure.size()) {
                let offsets = leaf
                    .places
                    .iter()
                    .map(|&place| structure.numbers()[place].1);
                offsets.for_each(|at| bytes.extend_from_slice(&record[at..][..element.size()]));
            }
            let layout = Layout::new(element, [&self.layout.shape[..], &leaf.shape].concat());
            (leaf.name, Self { layout, bytes })
        })
    }

    /// The bytes of a `.npy` file. Structs make a structured array.
    pub fn to_npy(&self) -> Result<Vec<u8>> {
        match &self.layout.structure {
            Some(structure) => records::encode(self, structure),
            None => npy::encode(self),
        }
    }

    /// The bytes of a PNG file, or `None` if this is not a picture with at least one pixel.
    ///
    /// It has 16 bits for each sample if its integers go up to 65,535, and otherwise 8.
    pub fn to_png(&self) -> Option<Vec<u8>> {
        image::encode_png(self)
    }

    /// Saves `name.npy` in `folder`, and `name.png` too if this is a picture, and gives their paths.
    ///
    /// No name leads outside the folder: what is unsafe in a file's name becomes `%` and its bytes in hexadecimal.
    pub fn save(&self, folder: impl AsRef<Path>, name: &str) -> Result<Vec<PathBuf>> {
        let saves = self.layout.files(name).map(|(encoding, name)| {
            let path = folder.as_ref().join(name);
            super::save(&path, &self.encode(encoding)?).map(|()| path)
        });
        // One failure does not stop the other file.
        Vec::from_iter(saves).into_iter().collect()
    }

    /// The bytes of one of its layout's [files](Layout::files).
    #[doc(hidden)]
    pub fn encode(&self, encoding: Encoding) -> Result<Vec<u8>> {
        match encoding {
            Encoding::Npy => self.to_npy(),
            Encoding::Png => self.to_png().ok_or_else(|| invalid("it is not a picture")),
        }
    }
}

/// A kind of file that an array is read from.
enum Kind {
    Npy,
    Raw,
    Image(ImageFormat),
}

impl Kind {
    /// Only a raw file goes by its name. The others go by their first bytes.
    fn of(path: &Path, file: &[u8]) -> Result<Self> {
        match ::image::guess_format(file) {
            _ if file.starts_with(npy::MAGIC) => Ok(Self::Npy),
            _ if super::has_extension(path, "bin") => Ok(Self::Raw),
            Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg)) => Ok(Self::Image(format)),
            _ if file.is_empty() => Err(invalid("the file is empty")),
            _ => Err(invalid(format!(
                "this is a {}, whose contents are not .npy, PNG or JPEG, and whose name does not end in .npz, \
                 .safetensors or, for raw little-endian elements, .bin; convert it, as with numpy.save",
                (path.extension()).map_or("file with no extension".into(), |it| format!(
                    ".{} file",
                    it.display()
                ))
            ))),
        }
    }
}

/// A kind of file that an array is saved as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// NumPy's `.npy`.
    Npy,
    /// PNG.
    Png,
}

impl Layout {
    /// The files that an array called `name` is saved as.
    #[doc(hidden)]
    pub fn files(&self, name: &str) -> impl Iterator<Item = (Encoding, String)> + use<> {
        let stem = super::file_stem(name);
        let has_pixels = self.image.is_some() && self.len() > 0;
        let png = has_pixels.then(|| (Encoding::Png, format!("{stem}.png")));
        std::iter::once((Encoding::Npy, format!("{stem}.npy"))).chain(png)
    }
}

fn is_float(element: Element) -> bool {
    matches!(element, Element::F16 | Element::F32)
}

/// Appends `value`, and says whether the type could hold it.
fn push(bytes: &mut Vec<u8>, element: Element, value: f64) -> bool {
    let mut store = |stored: &[u8], holds: bool| {
        bytes.extend_from_slice(stored);
        holds
    };
    macro_rules! whole {
        ($type:ty) => {
            store(
                &(value as $type).to_le_bytes(),
                f64::from(value as $type) == value,
            )
        };
    }
    match element {
        Element::U8 => whole!(u8),
        Element::I8 => whole!(i8),
        Element::U16 => whole!(u16),
        Element::I16 => whole!(i16),
        Element::U32 => whole!(u32),
        Element::I32 => whole!(i32),
        Element::F32 => store(
            &(value as f32).to_le_bytes(),
            (value as f32).is_finite() == value.is_finite(),
        ),
        Element::F16 => {
            let rounded = f16::from_bits(kernelgraph_ir::Scalar::F16.round(value) as u16);
            store(
                &rounded.to_le_bytes(),
                rounded.is_finite() == value.is_finite(),
            )
        }
    }
}

pub(super) fn decode_raw(bytes: &[u8], element: Option<Element>) -> Result<Array> {
    let element = element.ok_or_else(|| {
        invalid("a raw file does not say what it holds; give the buffer a `type`")
    })?;
    if !bytes.len().is_multiple_of(element.size()) {
        return Err(invalid(format!(
            "{} bytes are not a whole number of {element} elements",
            bytes.len()
        )));
    }
    Array::new(
        Layout::new(element, [bytes.len() / element.size()]),
        bytes.to_vec(),
    )
}

pub(super) fn decode_raw_structs(bytes: &[u8], structure: &Arc<Struct>) -> Result<Array> {
    let (len, name, size) = (bytes.len(), structure.name(), structure.size());
    if !len.is_multiple_of(size) {
        return Err(invalid(format!(
            "{len} bytes are not a whole number of `{name}`, which takes {size}"
        )));
    }
    Array::new(
        Layout::of_structs(structure.clone(), [len / size]),
        bytes.to_vec(),
    )
}

pub(super) fn decode_raw_texels(bytes: &[u8], format: Format) -> Result<Array> {
    let (len, size) = (bytes.len(), format.texel_size() as usize);
    if !len.is_multiple_of(size) {
        return Err(invalid(format!(
            "{len} bytes are not a whole number of {format} texels"
        )));
    }
    let values = len / size * format.channels() as usize;
    let layout = Layout::new(texels::element_for(format), [values]);
    Array::from_texels(layout, format, bytes.to_vec())
}

fn check_size(layout: &Layout) -> Result<()> {
    match layout.byte_len() {
        bytes if bytes > DATA_BYTES => Err(invalid(format!(
            "the data takes {bytes} bytes, and the limit is {} MiB",
            DATA_BYTES >> 20
        ))),
        _ => Ok(()),
    }
}

fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::File, message.to_string())
}
