//! The keys of a node.

use super::fields::{Expression, Fields, Read, expressions, name, names, table};
use crate::file::limits::NESTING;
use crate::file::syntax::{Content, Fault, Item, Name, Offset, split_range};

pub(super) const KEYS: [&str; 28] = [
    "name",
    "kernel",
    "bind",
    "threads",
    "workgroups",
    "indirect",
    "overwrites",
    "overrides",
    "clear",
    "copy",
    "swap",
    "primitive",
    "count",
    "bits",
    "task",
    "reads",
    "writes",
    "subgraph",
    "nodes",
    "repeat",
    "index",
    "while",
    "if",
    "for",
    "after",
    "keep",
    "phase",
    "device",
];

pub(in crate::file) struct Node {
    pub at: Offset,
    /// What each copy counts as, towards the limit.
    pub items: u64,
    pub name: Option<Name>,
    pub action: Action,
    pub each: Option<Box<Loop>>,
    pub after: Vec<Name>,
    pub keep: bool,
    pub phase: Option<Name>,
    pub device: Option<Expression>,
}

pub(in crate::file) enum Action {
    Launch(Launch),
    Clear(Name),
    Copy {
        from: Name,
        to: Name,
    },
    Swap([Name; 2]),
    Primitive(Primitive),
    Task(Task),
    Instance {
        subgraph: Name,
        bind: Vec<(Name, Item)>,
    },
    Repeat {
        times: Expression,
        flag: Option<Name>,
        index: Option<Name>,
        nodes: Vec<Node>,
    },
    If {
        flag: Name,
        nodes: Vec<Node>,
    },
    Group(Vec<Node>),
}

pub(in crate::file) struct Launch {
    pub kernel: Name,
    pub bind: Vec<(Name, Item)>,
    pub grid: Grid,
    pub overwrites: Vec<Name>,
    pub overrides: Vec<(Name, Expression)>,
}

pub(in crate::file) struct Primitive {
    pub kind: Name,
    pub bind: Vec<(Name, Item)>,
    pub count: Option<Expression>,
    /// The end of a range of bits, or its start and its end.
    pub bits: Option<Vec<Expression>>,
}

pub(in crate::file) struct Task {
    pub function: Name,
    pub reads: Vec<Name>,
    pub writes: Vec<Name>,
}

pub(in crate::file) enum Grid {
    Threads(Vec<Expression>),
    Workgroups(Vec<Expression>),
    Indirect(Name),
}

/// `for = "variable in start..end"`, which is expanded as the file loads.
pub(in crate::file) struct Loop {
    pub variable: Name,
    pub start: Expression,
    pub end: Expression,
}

impl Node {
    pub(super) fn read_all(item: Item, depth: usize) -> Read<Vec<Self>> {
        match item.content {
            _ if depth > NESTING => Err(Fault::new(
                item.at,
                format!("blocks are nested more than {NESTING} deep"),
            )),
            Content::List(items) => items
                .into_iter()
                .map(|item| Self::read(item, depth))
                .collect(),
            _ => Err(item.expected("an array of nodes (in TOML, `[[nodes]]`)")),
        }
    }

    fn read(item: Item, depth: usize) -> Read<Self> {
        let items = item.items(Some("nodes"));
        let mut fields = Fields::new(item, &KEYS)?;
        let (action, chosen) = Action::read(&mut fields, depth)?;
        let node = Self {
            at: fields.at,
            items,
            name: fields.take("name", name)?,
            action,
            each: fields.take("for", Loop::read)?.map(Box::new),
            after: fields.take("after", names)?.unwrap_or_default(),
            keep: fields.flag("keep")?,
            phase: fields.take("phase", name)?,
            device: fields.take("device", Expression::read)?,
        };
        fields.finish(chosen).map(|()| node)
    }
}

impl Action {
    /// Also gives the key that decided the kind of node.
    fn read(fields: &mut Fields, depth: usize) -> Read<(Self, &'static str)> {
        Ok(
            match fields.one_of(&[
                "kernel",
                "primitive",
                "task",
                "clear",
                "copy",
                "swap",
                "subgraph",
                "nodes",
            ])? {
                Some("kernel") => {
                    let launch = Launch {
                        kernel: fields.require("kernel", name)?,
                        bind: fields.take("bind", table)?.unwrap_or_default(),
                        grid: Grid::read(fields)?,
                        overwrites: fields.take("overwrites", names)?.unwrap_or_default(),
                        overrides: fields.take("overrides", expressions)?.unwrap_or_default(),
                    };
                    (Self::Launch(launch), "`kernel`")
                }
                Some("primitive") => {
                    let primitive = Primitive {
                        kind: fields.require("primitive", name)?,
                        bind: fields.take("bind", table)?.unwrap_or_default(),
                        count: fields.take("count", Expression::read)?,
                        bits: fields.take("bits", |item| Expression::read_axes(item, 1, 2))?,
                    };
                    (Self::Primitive(primitive), "`primitive`")
                }
                Some("task") => {
                    let task = Task {
                        function: fields.require("task", name)?,
                        reads: fields.take("reads", names)?.unwrap_or_default(),
                        writes: fields.take("writes", names)?.unwrap_or_default(),
                    };
                    (Self::Task(task), "`task`")
                }
                Some("clear") => (Self::Clear(fields.require("clear", name)?), "`clear`"),
                Some("copy") => {
                    let mut ends =
                        fields.require("copy", |item| Fields::new(item, &["from", "to"]))?;
                    (
                        Self::Copy {
                            from: ends.require("from", name)?,
                            to: ends.require("to", name)?,
                        },
                        "`copy`",
                    )
                }
                Some("swap") => {
                    let two = |item: Item| {
                        let fault = item.expected("an array of two names");
                        names(item)?.try_into().map_err(|_| fault)
                    };
                    (Self::Swap(fields.require("swap", two)?), "`swap`")
                }
                Some("subgraph") => {
                    let bind = fields.take("bind", table)?.unwrap_or_default();
                    (
                        Self::Instance {
                            subgraph: fields.require("subgraph", name)?,
                            bind,
                        },
                        "`subgraph`",
                    )
                }
                Some(_) => (Self::read_block(fields, depth)?, "`nodes`"),
                None => {
                    return Err(Fault::new(
                        fields.at,
                        "a node needs `kernel`, `primitive`, `task`, `clear`, `copy`, `swap`, `subgraph` or `nodes`",
                    ));
                }
            },
        )
    }

    fn read_block(fields: &mut Fields, depth: usize) -> Read<Self> {
        fields.one_of(&["if", "while"])?;
        fields.one_of(&["if", "repeat"])?;
        let nodes = fields.require("nodes", |nodes| Node::read_all(nodes, depth + 1))?;
        if fields.has("index") && !fields.has("repeat") {
            return Err(Fault::new(fields.at, "`index` needs `repeat`"));
        }
        if let Some(flag) = fields.take("if", name)? {
            return Ok(Self::If { flag, nodes });
        }
        match (
            fields.take("repeat", Expression::read)?,
            fields.take("while", name)?,
        ) {
            (Some(times), flag) => Ok(Self::Repeat {
                times,
                flag,
                index: fields.take("index", name)?,
                nodes,
            }),
            (None, Some(flag)) => Err(Fault::new(
                flag.at,
                "`while` needs `repeat`, the greatest number of iterations",
            )),
            (None, None) => Ok(Self::Group(nodes)),
        }
    }
}

impl Grid {
    fn read(fields: &mut Fields) -> Read<Self> {
        let axes = |item| Expression::read_axes(item, 1, 3);
        match fields.one_of(&["threads", "workgroups", "indirect"])? {
            Some("threads") => fields.require("threads", axes).map(Self::Threads),
            Some("workgroups") => fields.require("workgroups", axes).map(Self::Workgroups),
            Some(_) => fields.require("indirect", name).map(Self::Indirect),
            None => Err(Fault::new(
                fields.at,
                "a node with `kernel` needs `threads`, `workgroups` or `indirect`",
            )),
        }
    }
}

impl Loop {
    fn read(item: Item) -> Read<Self> {
        let Name { at, text } = name(item)?;
        let parts = text
            .split_once(" in ")
            .and_then(|(variable, range)| Some((variable, split_range(range)?)));
        let (variable, (start, end)) =
            parts.ok_or_else(|| Fault::new(at, "expected a range such as \"i in 0..4\""))?;
        Ok(Self {
            variable: Name {
                at,
                text: variable.trim().into(),
            },
            start: Expression::Text(at, start.into()),
            end: Expression::Text(at, end.into()),
        })
    }
}
