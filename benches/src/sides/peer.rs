//! Sides that are programs of their own: CUDA, and CubeCL.
//!
//! A peer gets a mode and the workload's description as arguments, then answers lines on its
//! standard input. To `RUNS SAMPLES` it answers with a line of `SAMPLES` times in seconds, each for
//! `RUNS` runs and one wait. To `outputs` it answers with a line that holds a count of bytes, and
//! then those bytes.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::{Side, Timed};
use crate::Result;
use crate::workload::Workload;

/// A running peer program.
pub struct Peer {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    /// Starts `program` on `workload`.
    pub fn start(program: &Path, mode: &str, workload: &Workload) -> Result<Self> {
        let mut command = Command::new(program);
        command
            .arg(mode)
            .args(&workload.peer_arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command
            .spawn()
            .map_err(|error| format!("{}: {error}", program.display()))?;
        let answers = BufReader::new(child.stdout.take().expect("standard output is piped"));
        Ok(Self { child, answers })
    }

    fn ask(&mut self, request: &str) -> Result<String> {
        let requests = self.child.stdin.as_mut().expect("standard input is piped");
        requests.write_all(format!("{request}\n").as_bytes())?;
        let mut answer = String::new();
        if self.answers.read_line(&mut answer)? == 0 {
            return Err(format!("the peer program ended early: {}", self.child.wait()?).into());
        }
        Ok(answer)
    }
}

impl Timed for Peer {
    fn sample(&mut self, runs: usize) -> Result<f64> {
        Ok(self.ask(&format!("{runs} 1"))?.trim().parse()?)
    }

    // One request for all, so that the peer does not go to sleep between samples.
    fn samples(&mut self, runs: usize, count: usize) -> Result<Vec<f64>> {
        let answer = self.ask(&format!("{runs} {count}"))?;
        Ok(answer
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<_, _>>()?)
    }
}

impl Side for Peer {
    fn outputs(&mut self) -> Result<Vec<u32>> {
        let bytes: usize = self.ask("outputs")?.trim().parse()?;
        let mut words = vec![0; bytes / 4];
        self.answers
            .read_exact(bytemuck::cast_slice_mut(&mut words))?;
        Ok(words)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes the peer's input, which ends it.
        let _ = self.child.wait();
    }
}

/// A CUDA program, built in a temporary folder.
pub struct Cuda(tempfile::TempDir);

impl Cuda {
    /// Builds `text`, or returns `None` where there is no `nvcc`.
    pub fn build(text: &str) -> Result<Option<Self>> {
        let cuda = Self(tempfile::tempdir()?);
        let source = cuda.0.path().join("peer.cu");
        std::fs::write(&source, text)?;
        let mut nvcc = Command::new("nvcc");
        // WGSL allows the same loose division and square root.
        nvcc.args(["-O3", "-std=c++17", "-arch=native", "--use_fast_math", "-o"]);
        match nvcc.arg(cuda.program()).arg(source).status() {
            Ok(status) if status.success() => Ok(Some(cuda)),
            Ok(status) => Err(format!("nvcc failed: {status}").into()),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(format!("nvcc: {error}").into()),
        }
    }

    /// The built program.
    pub fn program(&self) -> PathBuf {
        self.0.path().join("peer")
    }
}
