//! The checked mode: gives each launch a kernel that reports its own bugs, and a range of one buffer to report them in.

use std::sync::Arc;

use foldhash::HashSet;
use kernelgraph_ir::sanitize::RECORD_WORDS;

use super::{
    gate::builtin,
    work::{Call, Nodes, ROW_ALIGNMENT, Resources, Waves, Work, resize, temporary},
};
use crate::{
    Occasion, Result,
    device_facts::DeviceFacts,
    finding::Findings,
    graph::{Argument, Coverage, GraphData, Lifetime, NodeKey, NodeKind, Slice},
    shader::{Instrumented, Shader, info::has_room_for_buffers},
};

const RECORD_BYTES: u64 = 4 * RECORD_WORDS as u64;

/// The records that the launches of a run write.
#[derive(Clone, Debug)]
pub struct FindingsReport {
    /// All the records.
    pub words: Slice,
    launches: Vec<Reporter>,
}

#[derive(Clone, Debug)]
struct Reporter {
    node: NodeKey,
    kernel: Arc<Instrumented>,
    shader: Arc<Shader>,
    first_record: usize,
    /// Its position among the work, and that of the outermost loop around it.
    position: usize,
    in_loop: Option<usize>,
}

struct Instrumenter<'a> {
    graph: &'a GraphData,
    device: &'a DeviceFacts,
    report: FindingsReport,
    /// How much work has been looked at.
    count: usize,
    unchecked: Vec<String>,
    warned: HashSet<*const Instrumented>,
}

/// Returns the report, and a warning for each kernel that cannot be checked.
#[tracing::instrument(level = "debug", skip_all)]
pub(super) fn instrument(
    graph: &GraphData,
    waves: &mut Waves,
    resources: &mut Resources,
    device: &DeviceFacts,
) -> Result<(Option<FindingsReport>, Vec<String>)> {
    let words = temporary(resources, "findings", 0, Lifetime::Uninitialized);
    let mut instrumenter = Instrumenter {
        graph,
        device,
        report: FindingsReport {
            words,
            launches: Vec::new(),
        },
        count: 0,
        unchecked: Vec::new(),
        warned: HashSet::default(),
    };
    instrumenter.body(waves, None)?;
    let Instrumenter {
        mut report,
        unchecked,
        ..
    } = instrumenter;
    if report.launches.is_empty() {
        return Ok((None, unchecked));
    }
    report.words = resize(resources, words, report.words.end as usize / 4);
    let clear = Work::Fill {
        target: report.words,
        word: 0,
        nodes: Nodes::new(),
    };
    waves.insert(0, vec![clear]);
    Ok((Some(report), unchecked))
}

impl Instrumenter<'_> {
    /// A loop's body, or the top level. Its own records lie side by side, so that one dispatch can count a turn in all.
    fn body(&mut self, waves: &mut Waves, in_loop: Option<usize>) -> Result<()> {
        let (start, mut inner) = (self.report.words.end, Vec::new());
        self.launches(waves, in_loop, &mut inner)?;
        let own = Slice {
            start,
            ..self.report.words
        };
        for (body, first) in inner {
            self.body(body, in_loop.or(Some(first)))?;
        }
        if in_loop.is_some() && !own.is_empty() {
            waves.push(vec![Work::Launch(builtin::count_turn(
                own,
                RECORD_WORDS as u32,
            ))]);
        }
        Ok(())
    }

    fn launches<'w>(
        &mut self,
        waves: &'w mut Waves,
        in_loop: Option<usize>,
        loops: &mut Vec<(&'w mut Waves, usize)>,
    ) -> Result<()> {
        for work in waves.iter_mut().flatten() {
            self.count += 1;
            match work {
                Work::Launch(call) => self.launch(call, in_loop)?,
                Work::Block { control, body, .. } => match control.is_loop() {
                    true => loops.push((body, self.count)),
                    false => self.launches(body, in_loop, loops)?,
                },
                _ => {}
            }
        }
        Ok(())
    }

    fn launch(&mut self, call: &mut Call, in_loop: Option<usize>) -> Result<()> {
        let node = call.nodes[0];
        let NodeKind::Launch(launch) = &self.graph.nodes[node].kind else {
            unreachable!("nothing has been rewritten");
        };
        let def = &self.graph.kernels[launch.kernel];
        let kernel = def.instrumented()?;
        if kernel.records.is_empty() {
            return Ok(());
        }
        // On a software device, a kernel with loops may need a buffer of its own to report on them.
        let needed = 1 + u64::from(self.device.software && call.most_turns != Some(0));
        if !has_room_for_buffers(needed, &def.bindings, &self.device.limits) {
            self.unchecked
                .extend(self.warned.insert(Arc::as_ptr(kernel)).then(|| {
                format!(
                    "kernel `{}` is not checked, as {} allows it no further buffer to report in",
                    def.name, self.device.name
                )
            }));
            return Ok(());
        }
        let all = &mut self.report.words;
        let start = all.end;
        all.end += (kernel.records.len() as u64 * RECORD_BYTES).next_multiple_of(ROW_ALIGNMENT);
        let own = Argument::Slice(Slice { start, ..*all }, Coverage::Partial);
        call.arguments = call.arguments.iter().cloned().chain([own]).collect();
        call.kernel = kernel.code.clone();
        self.report.launches.push(Reporter {
            node,
            kernel: kernel.clone(),
            shader: def.shader.clone(),
            first_record: (start / RECORD_BYTES) as usize,
            in_loop,
            position: self.count,
        });
        Ok(())
    }
}

impl FindingsReport {
    /// The error that has what the records of a run show, if they show anything.
    pub fn read(&self, graph: &GraphData, run: u64, words: &[u32]) -> Result<()> {
        let records = words.as_chunks::<RECORD_WORDS>().0;
        let faults = self.launches.iter().flat_map(|launch| {
            let own = launch
                .kernel
                .records
                .iter()
                .zip(&records[launch.first_record..]);
            own.filter_map(move |(kind, record)| {
                let turn = launch.in_loop.map(|_| record[1]);
                Some((launch, turn, kind.read(record, &launch.shader.source)?))
            })
        });
        let (mut faults, mut findings) = (Vec::from_iter(faults), Findings::default());
        faults.sort_by_key(|(it, turn, _)| (it.in_loop.unwrap_or(it.position), *turn, it.position));
        for (launch, turn, fault) in faults {
            let occasion = Occasion {
                setup: None,
                run,
                node: graph.node_name(launch.node),
                turns: turn.into_iter().collect(),
            };
            findings.add(&fault, Some(&launch.shader), &occasion);
        }
        findings.into_result()
    }
}
