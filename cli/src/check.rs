//! `kernelgraph check`.

use std::io::Write;
use std::process::ExitCode;

use kernelgraph_wgpu::file::{Array, GraphFile};
use kernelgraph_wgpu::{CheckReport, Finding, FindingKind, Occasion, Trace};
use serde::Serialize;

use crate::arguments::Check;
use crate::{Result, print, signals, values};

#[derive(Serialize)]
struct Json<'a> {
    findings: Vec<FindingJson<'a>>,
    #[serde(serialize_with = "values::by_name")]
    outputs: Vec<(&'a str, Array)>,
    complete: bool,
    steps: u64,
    notes: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    watch: Option<&'a [Trace]>,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    kind: FindingKind,
    #[serde(flatten)]
    occasion: &'a Occasion,
    thread: Option<[u32; 3]>,
    file: Option<&'a str>,
    line: Option<u32>,
    column: Option<u32>,
    message: &'a str,
    count: u64,
    other_nodes: &'a [String],
}

impl<'a> From<&'a Finding> for FindingJson<'a> {
    fn from(finding: &'a Finding) -> Self {
        let location = finding.location.as_ref();
        Self {
            kind: finding.kind,
            occasion: &finding.occasion,
            thread: finding.thread,
            file: location.map(|it| it.file.as_str()),
            line: location.map(|it| it.line),
            column: location.map(|it| it.column),
            message: &finding.message,
            count: finding.count,
            other_nodes: &finding.other_nodes,
        }
    }
}

pub fn check(arguments: &Check, out: &mut dyn Write) -> Result<ExitCode> {
    let (file, _) = arguments.request.load()?;
    arguments.request.plan(&file, &file.outputs)?;
    let report = interpret(arguments, &file)?;
    let outputs = file.named_outputs().map(|(name, output)| {
        let bytes = report.read(output.contents())?;
        Ok((name, output.array(bytes)?))
    });
    let outputs: Vec<_> = outputs.collect::<Result<_>>()?;
    (report.notes.iter()).for_each(|note| print::message("note", note));
    if arguments.watch.is_some() && report.traces.is_empty() {
        print::message("note", &"the watched thread never ran");
    }
    if arguments.json {
        let json = Json {
            findings: report.findings.iter().map(FindingJson::from).collect(),
            outputs,
            complete: report.complete,
            steps: report.steps,
            notes: &report.notes,
            watch: arguments.watch.as_ref().map(|_| &report.traces[..]),
        };
        print::json(out, &json)?;
    } else {
        for trace in &report.traces {
            writeln!(out, "{}\n", print::plain_lines(trace))?;
        }
        if report.complete && !outputs.is_empty() {
            values::print(out, &outputs)?;
            writeln!(out)?;
        }
        writeln!(out, "{}", print::plain_lines(&report))?;
    }
    Ok(match report.complete && report.findings.is_empty() {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    })
}

fn interpret(arguments: &Check, file: &GraphFile) -> Result<CheckReport> {
    let bar =
        print::progress_bar("checking", 0).with_style(print::style("{msg} {wide_bar} {percent}%"));
    let mut checker = (file.graph.checker())
        .runs(arguments.runs.runs)
        .step_limit(arguments.step_limit)
        .subgroup_size(arguments.subgroup_size)
        .same_value_races(arguments.same_value_races)
        .interrupt(signals::catch_one_interrupt())
        .on_progress(move |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        });
    for phase in &arguments.runs.setup {
        checker = checker.setup(phase);
    }
    if let Some(phase) = &arguments.request.phase {
        checker = checker.phase(phase);
    }
    if let Some((node, thread)) = &arguments.watch {
        let node = file
            .graph
            .node(node)
            .map_err(|error| error.context("--watch"))?;
        checker = checker.watch(node, *thread);
    }
    Ok(checker.check(&file.outputs)?)
}
