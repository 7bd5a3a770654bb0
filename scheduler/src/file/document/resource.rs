//! The keys of buffers, textures and samplers.

use super::fields::{Expression, Fields, Read, name, word};
use crate::file::syntax::{Content, Fault, Item, Name};
use crate::{AddressMode, Element, Format, Lifetime, Sampler};

/// The keys whose strings are not expressions.
pub(super) const WORD_KEYS: [&str; 5] = ["type", "file", "format", "filter", "address"];

pub(super) const BUFFER_KEYS: [&str; 12] = [
    "type",
    "data",
    "file",
    "len",
    "shape",
    "width",
    "height",
    "channels",
    "bits",
    "persistent",
    "uninitialized",
    "imported",
];
pub(super) const TEXTURE_KEYS: [&str; 9] = [
    "format",
    "size",
    "layers",
    "mips",
    "data",
    "file",
    "persistent",
    "uninitialized",
    "imported",
];

pub(in crate::file) struct Buffer {
    pub element: Option<Element>,
    /// The kernel and the struct in `type = "kernel::Struct"`.
    pub structure: Option<[Name; 2]>,
    /// Whether a picture's integers go up to 65,535.
    pub is_deep: bool,
    pub size: Option<Size>,
    pub channels: Option<Expression>,
    pub contents: Option<Contents>,
    pub lifetime: Lifetime,
}

pub(in crate::file) enum Size {
    Len(Expression),
    Shape(Vec<Expression>),
    Picture {
        width: Expression,
        height: Expression,
    },
}

pub(in crate::file) enum Contents {
    Data(Item),
    File(Name),
}

pub(in crate::file) struct Texture {
    pub format: Format,
    pub size: Option<Vec<Expression>>,
    pub layers: Option<Expression>,
    /// `None` for as many as the size allows.
    pub mips: Option<Expression>,
    pub contents: Option<Contents>,
    pub lifetime: Lifetime,
}

impl Buffer {
    pub(super) fn read(item: Item) -> Read<Self> {
        /// As many axes as NumPy allows.
        const AXES: usize = 64;
        let mut fields = Fields::new(item, &BUFFER_KEYS)?;
        fields.one_of(&["len", "shape", "height"])?;
        let size = match fields.one_of(&["len", "shape", "width"])? {
            Some("len") => Some(Size::Len(fields.require("len", Expression::read)?)),
            Some("shape") => {
                Some(Size::Shape(fields.require("shape", |item| {
                    Expression::read_axes(item, 1, AXES)
                })?))
            }
            None if !fields.has("height") => None,
            _ => Some(Size::Picture {
                width: fields.require("width", Expression::read)?,
                height: fields.require("height", Expression::read)?,
            }),
        };
        let (contents, lifetime) = storage(&mut fields)?;
        let (element, structure) = fields.take("type", element_type)?.unwrap_or_default();
        let is_deep = fields.take("bits", |item| match (&item.content, element) {
            (Content::Integer(bits @ (8 | 16)), Some(Element::U32 | Element::I32)) => {
                Ok(*bits == 16)
            }
            (Content::Integer(8 | 16), _) => {
                Err(Fault::new(item.at, "`bits` needs the `type` u32 or i32"))
            }
            _ => Err(item.expected("8 or 16")),
        })?;
        Ok(Self {
            element,
            structure,
            is_deep: is_deep.unwrap_or(false),
            size,
            channels: fields.take("channels", Expression::read)?,
            contents,
            lifetime,
        })
    }
}

fn element_type(item: Item) -> Read<(Option<Element>, Option<[Name; 2]>)> {
    if let Content::Text(text) = &item.content
        && let Some(parts) = text.rsplit_once("::")
    {
        let name = |text: &str| Name {
            at: item.at,
            text: text.into(),
        };
        return Ok((None, Some(<[_; 2]>::from(parts).map(name))));
    }
    let number = word(item, "type", Element::IN_BUFFERS);
    let hint = |Fault { at, message }| {
        Fault::new(
            at,
            format!("{message}; a shader's struct is written `kernel::Struct`"),
        )
    };
    Ok((Some(number.map_err(hint)?), None))
}

impl Texture {
    pub(super) fn read(item: Item) -> Read<Self> {
        let mut fields = Fields::new(item, &TEXTURE_KEYS)?;
        let formats: Vec<_> = Format::ALL
            .iter()
            .map(|&format| (format.name(), format))
            .collect();
        let one = Expression::Number(fields.at, 1.0);
        let mips = fields.take("mips", |item| match item.content {
            Content::Bool(all) => Ok((!all).then(|| one.clone())),
            _ => Expression::read(item).map(Some),
        })?;
        let (contents, lifetime) = storage(&mut fields)?;
        Ok(Self {
            format: fields.require("format", |item| word(item, "texture format", &formats))?,
            size: fields.take("size", |item| Expression::read_axes(item, 2, 3))?,
            layers: fields.take("layers", Expression::read)?,
            mips: mips.unwrap_or(Some(one)),
            contents,
            lifetime,
        })
    }
}

fn storage(fields: &mut Fields) -> Read<(Option<Contents>, Lifetime)> {
    let contents = match fields.one_of(&["data", "file"])? {
        Some("data") => fields.take("data", |item| Ok(Contents::Data(item)))?,
        _ => fields.take("file", name)?.map(Contents::File),
    };
    let is_stated = fields.has("persistent");
    let is_persistent = fields.flag("persistent")?;
    if is_stated && !is_persistent && contents.is_some() {
        let rule = "`persistent = false` does not go with data, which is kept between runs; \
                    to start each run afresh, copy the data to another resource";
        return Err(Fault::new(fields.at, rule));
    }
    let lifetime = match (
        is_persistent || contents.is_some(),
        fields.flag("uninitialized")?,
    ) {
        (true, true) => {
            return Err(Fault::new(
                fields.at,
                "`uninitialized` does not go with data or `persistent`",
            ));
        }
        (true, false) => Lifetime::Persistent,
        (false, true) => Lifetime::Uninitialized,
        (false, false) => Lifetime::Scratch,
    };
    match (fields.flag("imported")?, lifetime) {
        (false, _) => Ok((contents, lifetime)),
        (true, Lifetime::Scratch) => Ok((None, Lifetime::Imported)),
        (true, _) => Err(Fault::new(
            fields.at,
            "`imported` does not go with data, `persistent` or `uninitialized`",
        )),
    }
}

pub(super) fn sampler(item: Item) -> Read<Sampler> {
    let mut fields = Fields::new(item, &["filter", "address"])?;
    let filters = [
        ("nearest", Sampler::nearest()),
        ("linear", Sampler::linear()),
    ];
    let modes = [
        ("clamp", AddressMode::Clamp),
        ("repeat", AddressMode::Repeat),
        ("mirror", AddressMode::Mirror),
    ];
    let sampler = fields
        .take("filter", |item| word(item, "filter", &filters))?
        .unwrap_or(Sampler::nearest());
    Ok(sampler.address(
        fields
            .take("address", |item| word(item, "address mode", &modes))?
            .unwrap_or(AddressMode::Clamp),
    ))
}
