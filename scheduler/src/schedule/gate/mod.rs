//! Expresses conditions, indirect launches and texture copies in what WebGPU has.
//!
//! WebGPU cannot skip a command, but it can dispatch no workgroups. So a conditional block starts with
//! a gate kernel, which writes each inner launch's workgroup counts, or zeros, to a table; the launches
//! become indirect, and inner clears and copies become launches.

pub(super) mod builtin;
mod transfers;

use smallvec::smallvec;

use super::{
    check::check_resource,
    work::{Call, Nodes, Resources, Waves, Work, temporary},
};
use crate::{
    Result,
    device_facts::{DeviceFacts, Limits},
    graph::{Amount, Control, Lifetime, NodeKey, Shape, Slice, Workgroups},
};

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
    limits: &'a Limits,
    /// The table of the innermost conditional block around the work in hand.
    table: Option<Table>,
    report: Option<IndirectReport>,
}

pub(super) fn gate(
    waves: Waves,
    resources: &mut Resources,
    device: &DeviceFacts,
    checked: bool,
) -> Result<(Waves, Option<IndirectReport>)> {
    check_transfers(&waves, resources, device)?;
    let mut gater = Gater {
        resources,
        limits: &device.limits,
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
    Ok((waves, report))
}

/// Fills and copies are cut into pieces, so what is far too large must be refused first.
fn check_transfers(waves: &Waves, resources: &Resources, device: &DeviceFacts) -> Result<()> {
    let check = |slice: &Slice| check_resource(&resources[slice.resource], device);
    waves.iter().flatten().try_for_each(|work| match work {
        Work::Fill { target, .. } => check(target),
        Work::Copy { from, to, .. } => check(from).and(check(to)),
        Work::Block { body, .. } => check_transfers(body, resources, device),
        Work::Launch(_) | Work::Texels(..) => Ok(()),
    })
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
            } => self.fill(target, word, nodes, out),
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
                    self.limits.max_workgroups_per_axis,
                    checked,
                    word,
                    call.nodes.clone(),
                )));
                call.workgroups = Workgroups::Indirect(checked);
            }
        }
        out.push(Work::Launch(call));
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
