//! A run in Chrome's trace event format, which Perfetto and `chrome://tracing` open.

use serde_json::{Value, json};

use super::Capture;

/// A span lists no more of its nodes than this.
const MOST_NAMES: usize = 64;

impl Capture {
    /// The run's spans as a Chrome trace, with a process for each lane. It has no events if nothing was timed.
    pub fn to_chrome_trace(&self) -> Vec<u8> {
        let mut events: Vec<Value> = Vec::new();
        for run in self.run.iter() {
            for (at, (lane, rows)) in run.lanes.iter().zip(run.rows()).enumerate() {
                let process = at + 1;
                events.push(json!({"ph": "M", "name": "process_name", "pid": process, "args": {"name": lane.name}}));
                // Slices on one thread must nest, so spans that overlap get threads of their own.
                for (row, spans) in rows.iter().enumerate() {
                    let thread = 100 * process + row;
                    let name = format!("row {}", row + 1);
                    events.push(json!({"ph": "M", "name": "thread_name", "pid": process, "tid": thread, "args": {"name": name}}));
                    events.extend(spans.iter().map(|&span| &run.spans[span]).map(|span| {
                        let names: Vec<&str> = span.nodes.iter().take(MOST_NAMES).map(|&node| self[node].name.as_str()).collect();
                        let [start, end] = [span.start, span.end()].map(|seconds| (seconds * 1e9).round());
                        json!({
                            "ph": "X", "name": span.label, "cat": "kernelgraph", "pid": process, "tid": thread,
                            "ts": start / 1e3, "dur": (end - start) / 1e3, "args": {"nodes": names},
                        })
                    }));
                }
            }
        }
        let notes: Vec<&String> = self.run.iter().flat_map(|run| &run.notes).collect();
        let trace = json!({"traceEvents": events, "displayTimeUnit": "ns", "otherData": {"title": self.title, "notes": notes}});
        trace.to_string().into_bytes()
    }
}
