//! Expresses conditions, indirect launches and texture copies in what WebGPU has.
//!
//! WebGPU cannot skip a command, but it can dispatch no workgroups. So a conditional block starts with
//! a gate kernel, which writes each inner launch's workgroup counts, or zeros, to a table; the launches
//! become indirect, and inner clears and copies become launches.

pub(super) mod builtin;
mod transfers;

use smallvec::smallvec;

use super::{
    limits::check_resource,
    work::{Call, Nodes, Resources, Waves, Work, resize, side_by_side, temporary},
};
use crate::{
    Result,
    device_facts::{DeviceFacts, Limits},
    graph::{Amount, Control, Lifetime, NodeKey, Slice, Workgroups},
};

/// Words in which the device tells the host of something, one for each of some nodes.
#[derive(Clone, Debug)]
pub struct Report {
    /// The words.
    pub words: Slice,
    /// The node that each word is for.
    pub nodes: Vec<Nodes>,
}

impl Report {
    /// Adds a word to a report, which it starts if there is none yet.
    fn add(report: &mut Option<Self>, resources: &mut Resources, nodes: Nodes) -> Slice {
        let report = report.get_or_insert_with(|| Self {
            words: temporary(resources, "report", 0, Lifetime::Uninitialized),
            nodes: Vec::new(),
        });
        let start = report.words.end;
        report.nodes.push(nodes);
        report.words = resize(resources, report.words, report.nodes.len());
        Slice {
            start,
            ..report.words
        }
    }
}

/// What the host can read after a run.
#[derive(Default)]
pub(super) struct Reports {
    /// For each indirect launch, a count that was past the device's limit.
    pub indirect: Option<Report>,
    /// For each `while`, whether it stopped at its greatest count.
    pub exhausted: Option<Report>,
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
    /// How many loops are around it.
    loops: u32,
    /// Whether a `while` is in a loop, so that its word gathers several answers and must start as 0.
    has_inner_while: bool,
    reports: Reports,
}

#[tracing::instrument(level = "debug", skip_all)]
pub(super) fn gate(
    waves: Waves,
    resources: &mut Resources,
    device: &DeviceFacts,
) -> Result<(Waves, Reports)> {
    check_transfers(&waves, resources, device)?;
    let mut gater = Gater {
        resources,
        limits: &device.limits,
        table: None,
        loops: 0,
        has_inner_while: false,
        reports: Reports::default(),
    };
    let mut waves = gater.waves(waves);
    let reports = gater.reports;
    let gathered = reports.exhausted.iter().filter(|_| gater.has_inner_while);
    let clears = reports
        .indirect
        .iter()
        .chain(gathered)
        .map(|report| Work::Fill {
            target: report.words,
            word: 0,
            nodes: Nodes::new(),
        });
    let clears = Vec::from_iter(clears);
    if !clears.is_empty() {
        waves.insert(0, clears);
    }
    Ok((waves, reports))
}

/// Fills and copies are cut into pieces, so what is far too large must be refused first.
fn check_transfers(waves: &Waves, resources: &Resources, device: &DeviceFacts) -> Result<()> {
    let check = |slice: &Slice| check_resource(&resources[slice.resource], device);
    waves.iter().flatten().try_for_each(|work| match work {
        Work::Fill { target, .. } => check(target),
        Work::Copy { from, to, .. } => check(from).and(check(to)),
        Work::Block { body, .. } => check_transfers(body, resources, device),
        Work::Launch(_) | Work::Swap(..) | Work::Primitive(..) | Work::Texels(..) => Ok(()),
    })
}

impl Gater<'_> {
    fn waves(&mut self, waves: Waves) -> Waves {
        side_by_side(waves, |work, sequence| self.expand(work, sequence))
    }

    fn expand(&mut self, work: Work, out: &mut Vec<Work>) {
        match work {
            Work::Launch(call) => self.launch(call, out),
            Work::Block {
                control,
                body,
                node,
            } => {
                self.loops += u32::from(control.is_loop());
                out.push(self.block(control, body, node));
                self.loops -= u32::from(control.is_loop());
                let flag = control.flag.filter(|_| control.is_loop());
                out.extend(flag.map(|flag| self.after_while(flag, node)));
            }
            Work::Fill {
                target,
                word,
                nodes,
            } => self.fill(target, word, nodes, out),
            Work::Copy { from, to, nodes } => self.copy(from, to, nodes, out),
            Work::Swap(..) | Work::Primitive(..) | Work::Texels(..) => out.push(work),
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
        let whole = resize(self.resources, table.slice, 1 + table.axes.len());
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

    /// A flag that is still set after the last iteration did not end the loop.
    fn after_while(&mut self, flag: Slice, node: NodeKey) -> Work {
        let word = Report::add(&mut self.reports.exhausted, self.resources, smallvec![node]);
        let outer = self.table.as_ref().map_or(flag, Table::on);
        let is_inner = self.loops > 0;
        self.has_inner_while |= is_inner;
        Work::Launch(builtin::after_while(flag, outer, is_inner, word))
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
                let nodes = call.nodes.clone();
                let word = Report::add(&mut self.reports.indirect, self.resources, nodes);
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
                )));
                call.workgroups = Workgroups::Indirect(checked);
            }
        }
        out.push(Work::Launch(call));
    }
}
