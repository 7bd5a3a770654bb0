//! Expresses conditions, indirect launches and texture copies in what WebGPU has.
//!
//! WebGPU cannot skip a command, but it can dispatch no workgroups. So a conditional block starts with
//! a gate kernel, which writes each inner launch's workgroup counts, or zeros, to a table; the launches
//! become indirect, and inner clears and copies become launches.

use smallvec::smallvec;

use super::{
    builtin,
    work::{Call, Nodes, ROW_ALIGNMENT, Resources, TexelCopy, Waves, Work, temporary},
};
use crate::graph::{Amount, Control, Lifetime, NodeKey, Shape, Slice, TextureShape, Workgroups};

/// Where indirect launches leave a count that is past the device's limit: a word for each.
#[derive(Clone, Debug)]
pub struct IndirectReport {
    /// The words.
    pub words: Slice,
    /// The node that each word is for.
    pub nodes: Vec<Nodes>,
}

/// A conditional block's table: a word that says whether it is on, then three for each launch.
struct Table {
    slice: Slice,
    axes: Vec<Amount>,
}

impl Table {
    fn on(&self) -> Slice {
        Slice {
            end: 4,
            ..self.slice
        }
    }
}

struct Gater<'a> {
    resources: &'a mut Resources,
    workgroup_limit: u32,
    /// The table of the innermost conditional block around the work in hand.
    table: Option<Table>,
    report: Option<IndirectReport>,
}

pub(super) fn gate(
    waves: Waves,
    resources: &mut Resources,
    workgroup_limit: u32,
    checked: bool,
) -> (Waves, Option<IndirectReport>) {
    let mut gater = Gater {
        resources,
        workgroup_limit,
        table: None,
        report: None,
    };
    let mut waves = gater.waves(waves);
    let report = gater.report.take().map(|report| IndirectReport {
        words: gater.resize(report.words, report.nodes.len()),
        ..report
    });
    let report = report.filter(|_| checked);
    if let Some(report) = &report {
        waves.insert(
            0,
            vec![Work::Fill {
                target: report.words,
                word: 0,
                nodes: Nodes::new(),
            }],
        );
    }
    (waves, report)
}

impl Gater<'_> {
    /// Each piece of work becomes a sequence, and a wave's sequences run side by side.
    fn waves(&mut self, waves: Waves) -> Waves {
        let (mut result, mut sequence) = (Waves::with_capacity(waves.len()), Vec::new());
        for wave in waves {
            let first = result.len();
            for work in wave {
                self.expand(work, &mut sequence);
                result.resize_with(result.len().max(first + sequence.len()), Vec::new);
                result[first..]
                    .iter_mut()
                    .zip(sequence.drain(..))
                    .for_each(|(wave, work)| wave.push(work));
            }
        }
        result
    }

    fn expand(&mut self, work: Work, out: &mut Vec<Work>) {
        match work {
            Work::Launch(call) => self.launch(call, out),
            Work::Block {
                control,
                body,
                node,
            } => out.push(self.block(control, body, node)),
            Work::Fill {
                target,
                word,
                nodes,
            } => match self.texture(target) {
                None => self.fill(target, word, nodes, out),
                Some(shape) => {
                    for level in levels(target) {
                        self.write_level(&shape, level, &nodes, out, |this, rows, out| {
                            this.fill(rows, word, nodes.clone(), out)
                        });
                    }
                }
            },
            Work::Copy { from, to, nodes } => self.copy(from, to, nodes, out),
            Work::Texels(..) => out.push(work),
        }
    }

    fn block(&mut self, control: Control, body: Waves, node: NodeKey) -> Work {
        let Some(flag) = control.flag else {
            return Work::Block {
                control,
                body: self.waves(body),
                node,
            };
        };
        let slice = temporary(self.resources, "gate", 4, Lifetime::Uninitialized);
        let outer = self.table.replace(Table {
            slice,
            axes: Vec::new(),
        });
        let mut body = self.waves(body);
        let table = std::mem::replace(&mut self.table, outer).expect("this block's table");
        let whole = self.resize(table.slice, 1 + table.axes.len());
        let outer = self.table.as_ref().map_or(flag, Table::on);
        body.insert(
            0,
            vec![Work::Launch(builtin::gate(
                flag,
                outer,
                &table.axes,
                whole,
                smallvec![node],
            ))],
        );
        Work::Block {
            control: Control {
                flag: Some(table.on()),
                ..control
            },
            body,
            node,
        }
    }

    fn launch(&mut self, mut call: Call, out: &mut Vec<Work>) {
        match (call.workgroups, &mut self.table) {
            (Workgroups::Direct(_), None) => {}
            (Workgroups::Direct(axes), Some(table)) => {
                let start = 4 + 4 * table.axes.len() as u64;
                table.axes.extend(axes);
                call.workgroups = Workgroups::Indirect(Slice {
                    start,
                    end: start + 12,
                    ..table.slice
                });
            }
            (Workgroups::Indirect(counts), table) => {
                let report = self.report.get_or_insert_with(|| IndirectReport {
                    words: temporary(
                        self.resources,
                        "indirect report",
                        4,
                        Lifetime::Uninitialized,
                    ),
                    nodes: Vec::new(),
                });
                let start = 4 * report.nodes.len() as u64;
                report.nodes.push(call.nodes.clone());
                let word = Slice {
                    start,
                    end: start + 4,
                    ..report.words
                };
                let checked = temporary(
                    self.resources,
                    "indirect counts",
                    12,
                    Lifetime::Uninitialized,
                );
                let outer = table.as_ref().map(Table::on);
                out.push(Work::Launch(builtin::guard(
                    counts,
                    outer,
                    self.workgroup_limit,
                    checked,
                    word,
                    call.nodes.clone(),
                )));
                call.workgroups = Workgroups::Indirect(checked);
            }
        }
        out.push(Work::Launch(call));
    }

    fn fill(&mut self, target: Slice, word: u32, nodes: Nodes, out: &mut Vec<Work>) {
        if word == 0 && self.table.is_none() {
            out.push(Work::Fill {
                target,
                word,
                nodes,
            });
        } else {
            self.launch(builtin::fill(target, word, nodes), out);
        }
    }

    fn copy(&mut self, from: Slice, to: Slice, nodes: Nodes, out: &mut Vec<Work>) {
        match (self.texture(from), self.texture(to)) {
            (None, None) | (Some(_), Some(_)) if self.table.is_none() => {
                out.push(Work::Copy { from, to, nodes })
            }
            (None, None) => self.launch(builtin::copy_rows(from, to, to.len(), 1, nodes), out),
            (Some(shape), Some(target)) => {
                for (from, to) in levels(from).zip(levels(to)) {
                    let source = self.read_level(&shape, from, &nodes, out);
                    self.write_level(&target, to, &nodes, out, |this, rows, out| {
                        this.copy(source, rows, nodes.clone(), out)
                    });
                }
            }
            (Some(shape), None) => self.copy_texels(
                &shape,
                TexelCopy {
                    texture: from,
                    buffer: to,
                    to_texture: false,
                },
                &nodes,
                out,
            ),
            (None, Some(shape)) => self.copy_texels(
                &shape,
                TexelCopy {
                    texture: to,
                    buffer: from,
                    to_texture: true,
                },
                &nodes,
                out,
            ),
        }
    }

    /// Copies between mip levels and a buffer that holds them one after another, with no padding.
    fn copy_texels(
        &mut self,
        shape: &TextureShape,
        all: TexelCopy,
        nodes: &Nodes,
        out: &mut Vec<Work>,
    ) {
        let mut start = all.buffer.start;
        for level in levels(all.texture) {
            let (length, rows) = shape.rows(level.start as u32);
            let tight = Slice {
                start,
                end: start + length * rows,
                ..all.buffer
            };
            start = tight.end;
            if self.table.is_none()
                && length.is_multiple_of(ROW_ALIGNMENT)
                && tight.start.is_multiple_of(ROW_ALIGNMENT)
            {
                out.push(Work::Texels(
                    TexelCopy {
                        texture: level,
                        buffer: tight,
                        ..all
                    },
                    nodes.clone(),
                ));
            } else if all.to_texture {
                self.write_level(shape, level, nodes, out, |this, padded, out| {
                    this.launch(
                        builtin::copy_rows(tight, padded, length, rows, nodes.clone()),
                        out,
                    );
                });
            } else {
                let padded = self.read_level(shape, level, nodes, out);
                self.launch(
                    builtin::copy_rows(padded, tight, length, rows, nodes.clone()),
                    out,
                );
            }
        }
    }

    fn padded_rows(&mut self, shape: &TextureShape, level: Slice) -> Slice {
        let (length, rows) = shape.rows(level.start as u32);
        let name = format!("rows of {}", self.resources[level.resource].name);
        temporary(
            self.resources,
            &name,
            length.next_multiple_of(ROW_ALIGNMENT).saturating_mul(rows),
            Lifetime::Uninitialized,
        )
    }

    fn read_level(
        &mut self,
        shape: &TextureShape,
        texture: Slice,
        nodes: &Nodes,
        out: &mut Vec<Work>,
    ) -> Slice {
        let buffer = self.padded_rows(shape, texture);
        out.push(Work::Texels(
            TexelCopy {
                texture,
                buffer,
                to_texture: false,
            },
            nodes.clone(),
        ));
        buffer
    }

    /// Copies the rows that `produce` makes to a mip level. Where it may be gated off, they start as the level.
    fn write_level(
        &mut self,
        shape: &TextureShape,
        texture: Slice,
        nodes: &Nodes,
        out: &mut Vec<Work>,
        produce: impl FnOnce(&mut Self, Slice, &mut Vec<Work>),
    ) {
        let buffer = if self.table.is_some() {
            self.read_level(shape, texture, nodes, out)
        } else {
            self.padded_rows(shape, texture)
        };
        produce(self, buffer, out);
        out.push(Work::Texels(
            TexelCopy {
                texture,
                buffer,
                to_texture: true,
            },
            nodes.clone(),
        ));
    }

    fn texture(&self, slice: Slice) -> Option<TextureShape> {
        self.resources[slice.resource].texture().copied()
    }

    /// Gives a temporary its final size, and returns all of it.
    fn resize(&mut self, slice: Slice, words: usize) -> Slice {
        let end = 4 * words as u64;
        self.resources[slice.resource].shape = Shape::Buffer {
            size: end,
            element_size: 4,
            number: None,
        };
        Slice { end, ..slice }
    }
}

fn levels(slice: Slice) -> impl Iterator<Item = Slice> {
    slice.range().map(move |start| Slice {
        start,
        end: start + 1,
        ..slice
    })
}
