//! A graph file with its keys checked and its names and expressions still unresolved.

mod fields;
mod node;
mod resource;

use compact_str::CompactString;
use indexmap::IndexMap;

pub(super) use self::fields::Expression;
use self::fields::{Fields, Read, expressions, name, names, one_or_more, table};
pub(super) use self::node::{Action, Grid, Launch, Loop, Node, Primitive, Task};
pub(super) use self::resource::{Buffer, Contents, Size, Texture};
use super::syntax::{Content, Fault, Item, Name, Offset};
use crate::{Sampler, graph::formula};

/// The newest `version` that can be read.
const VERSION: i64 = 1;

const BODY_KEYS: [&str; 11] = [
    "ports",
    "assertions",
    "constants",
    "parameters",
    "counts",
    "kernels",
    "buffers",
    "textures",
    "samplers",
    "subgraphs",
    "nodes",
];

const FILE_KEYS: [&str; 3] = ["version", "outputs", "$schema"];
const KERNEL_KEYS: [&str; 6] = ["file", "source", "entry", "overrides", "defines", "include"];

pub(super) type Named<T> = IndexMap<CompactString, T, foldhash::fast::RandomState>;

/// A whole file, or a subgraph written inside one.
#[derive(Default)]
pub(super) struct Document {
    pub outputs: Vec<Name>,
    pub ports: Vec<Name>,
    pub assertions: Vec<Assertion>,
    pub kernels: Named<Kernel>,
    pub subgraphs: Named<Subgraph>,
    pub declarations: Named<Declaration>,
    /// What the kernels and declarations count as, towards the limit.
    pub declared_items: u64,
    pub nodes: Vec<Node>,
}

pub(super) struct Kernel {
    pub at: Offset,
    pub shader: Shader,
    pub entry: Option<Name>,
    pub overrides: Vec<(Name, Expression)>,
    pub defines: Vec<(Name, Item)>,
    pub include: Vec<Name>,
}

pub(super) struct Assertion {
    pub that: Expression,
    pub message: Name,
}

pub(super) enum Shader {
    /// There is at least one.
    Files(Vec<Name>),
    Inline(Name),
}

pub(super) enum Subgraph {
    File(Name),
    Inline(Box<Document>),
}

/// Something that `bind` and expressions can name. All kinds share one set of names.
pub(super) struct Declaration {
    pub at: Offset,
    pub kind: Declared,
    /// The names in its expressions, which must be defined before it.
    pub needs: Vec<CompactString>,
}

pub(super) enum Declared {
    Constant(Item),
    Parameter(Item),
    Count { value: Expression, max: Expression },
    Buffer(Box<Buffer>),
    Texture(Box<Texture>),
    Sampler(Sampler),
}

impl Document {
    pub fn read(file: Item) -> Read<Self> {
        // A newer file may have keys that are unknown here, and its version is the better message.
        check_version(&file)?;
        let known = [&BODY_KEYS[..], &FILE_KEYS].concat();
        let mut fields = Fields::new(file, &known)?;
        let outputs = fields.take("outputs", names)?.unwrap_or_default();
        Ok(Self {
            outputs,
            ..Self::read_body(fields)?
        })
    }

    fn read_body(mut fields: Fields) -> Read<Self> {
        let mut document = Self {
            ports: fields.take("ports", names)?.unwrap_or_default(),
            nodes: fields
                .take("nodes", |nodes| Node::read_all(nodes, 0))?
                .unwrap_or_default(),
            assertions: fields
                .take("assertions", |all| one_or_more(all, Assertion::read))?
                .unwrap_or_default(),
            ..Self::default()
        };
        document.declared_items += document.assertions.len() as u64;
        for (name, item) in fields.take("kernels", table)?.unwrap_or_default() {
            document.declared_items += item.items(Some("source"));
            document.kernels.insert(name.text, Kernel::read(item)?);
        }
        for (name, item) in fields.take("subgraphs", table)?.unwrap_or_default() {
            document.subgraphs.insert(name.text, Subgraph::read(item)?);
        }
        type Reader = fn(Item) -> Read<Declared>;
        let sections: [(&str, Reader); 6] = [
            ("constants", |item| Ok(Declared::Constant(item))),
            ("parameters", |item| Ok(Declared::Parameter(item))),
            ("counts", read_count),
            ("textures", |item| {
                Ok(Declared::Texture(Box::new(Texture::read(item)?)))
            }),
            ("buffers", |item| {
                Ok(Declared::Buffer(Box::new(Buffer::read(item)?)))
            }),
            ("samplers", |item| {
                resource::sampler(item).map(Declared::Sampler)
            }),
        ];
        for (section, read) in sections {
            for (name, item) in fields.take(section, table)?.unwrap_or_default() {
                document.declared_items += item.items(None);
                let mut needs = Vec::new();
                collect_needs(
                    &item,
                    if matches!(section, "parameters" | "constants") {
                        &[]
                    } else {
                        &resource::WORD_KEYS
                    },
                    &mut needs,
                );
                let kind = read(item)?;
                document.add_needs_of_struct(&kind, &mut needs);
                document.declare(
                    name.clone(),
                    Declaration {
                        at: name.at,
                        kind,
                        needs,
                    },
                )?;
            }
        }
        match document
            .ports
            .iter()
            .find(|port| document.declarations.contains_key(&port.text))
        {
            Some(port) => Err(declared_twice(port)),
            None => Ok(document),
        }
    }

    /// The constants, parameters and counts: what can be given another value from outside.
    pub fn value_names(&self) -> impl Iterator<Item = &str> {
        let is_value = |kind: &Declared| {
            matches!(
                kind,
                Declared::Constant(_) | Declared::Parameter(_) | Declared::Count { .. }
            )
        };
        self.declarations
            .iter()
            .filter(move |(_, declared)| is_value(&declared.kind))
            .map(|(name, _)| name.as_str())
    }

    /// A struct's layout may depend on what its kernel defines.
    fn add_needs_of_struct(&self, declared: &Declared, needs: &mut Vec<CompactString>) {
        if let Declared::Buffer(buffer) = declared
            && let Some([kernel, _]) = &buffer.structure
            && let Some(kernel) = self.kernels.get(&kernel.text)
        {
            (kernel.defines.iter()).for_each(|(_, item)| collect_needs(item, &[], needs));
        }
    }

    fn declare(&mut self, name: Name, declaration: Declaration) -> Read<()> {
        match self.declarations.insert(name.text.clone(), declaration) {
            Some(_) => Err(declared_twice(&name)),
            None => Ok(()),
        }
    }
}

fn declared_twice(name: &Name) -> Fault {
    let rule = "buffers, textures, samplers, constants, parameters, counts and ports share one set of names";
    Fault::new(
        name.at,
        format!("`{}` is declared twice: {rule}", name.text),
    )
}

fn check_version(file: &Item) -> Read<()> {
    let Content::Table(entries) = &file.content else {
        return Ok(());
    };
    let Some((_, version)) = entries.iter().find(|(key, _)| key.text == "version") else {
        return Ok(());
    };
    match version.content {
        Content::Integer(VERSION) => Ok(()),
        Content::Float(number) if number == VERSION as f64 => Ok(()),
        Content::Integer(newer) if newer > VERSION => Err(Fault::new(
            version.at,
            format!(
                "the file has version {newer}, and this kernelgraph reads version {VERSION}; update kernelgraph"
            ),
        )),
        _ => Err(version.expected(&format!("version {VERSION}"))),
    }
}

fn collect_needs(item: &Item, skipped: &[&str], needs: &mut Vec<CompactString>) {
    match &item.content {
        Content::Text(text) => needs.extend(formula::names(text).map(CompactString::from)),
        Content::List(items) => items
            .iter()
            .for_each(|item| collect_needs(item, skipped, needs)),
        Content::Table(entries) => entries
            .iter()
            .filter(|(key, _)| !skipped.contains(&&*key.text))
            .for_each(|(_, item)| collect_needs(item, skipped, needs)),
        _ => {}
    }
}

fn read_count(item: Item) -> Read<Declared> {
    let mut fields = Fields::new(item, &["value", "max"])?;
    let max = fields.require("max", Expression::read)?;
    let value = fields
        .take("value", Expression::read)?
        .unwrap_or_else(|| max.clone());
    Ok(Declared::Count { value, max })
}

impl Kernel {
    fn read(item: Item) -> Read<Self> {
        let mut fields = Fields::new(item, &KERNEL_KEYS)?;
        let shader = match fields.one_of(&["file", "source"])? {
            Some("file") => Shader::Files(fields.require("file", |item| match item.as_list() {
                Some([]) => Err(item.expected("at least one file")),
                _ => names(item),
            })?),
            Some(_) => Shader::Inline(fields.require("source", name)?),
            None => return Err(Fault::new(fields.at, "a kernel needs `file` or `source`")),
        };
        Ok(Self {
            at: fields.at,
            shader,
            entry: fields.take("entry", name)?,
            overrides: fields.take("overrides", expressions)?.unwrap_or_default(),
            defines: fields.take("defines", table)?.unwrap_or_default(),
            include: fields.take("include", names)?.unwrap_or_default(),
        })
    }
}

impl Assertion {
    fn read(item: Item) -> Read<Self> {
        let mut fields = Fields::new(item, &["that", "message"])?;
        Ok(Self {
            that: fields.require("that", Expression::read)?,
            message: fields.require("message", name)?,
        })
    }
}

impl Subgraph {
    fn read(item: Item) -> Read<Self> {
        let mut fields = Fields::new(item, &[&BODY_KEYS[..], &["file"]].concat())?;
        match fields.take("file", name)? {
            Some(path) => fields.finish("`file`").map(|()| Self::File(path)),
            None => Ok(Self::Inline(Box::new(Document::read_body(fields)?))),
        }
    }
}

/// The keys of each kind of table, by its place in the schema.
#[cfg(test)]
pub(super) fn known_keys() -> [(&'static str, Vec<&'static str>); 5] {
    [
        ("", [&BODY_KEYS[..], &FILE_KEYS].concat()),
        ("/$defs/kernel", KERNEL_KEYS.to_vec()),
        ("/$defs/buffer", resource::BUFFER_KEYS.to_vec()),
        ("/$defs/texture", resource::TEXTURE_KEYS.to_vec()),
        ("/$defs/node", node::KEYS.to_vec()),
    ]
}
