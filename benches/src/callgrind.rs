//! Exact instruction counts, from valgrind's callgrind.

use std::process::Command;

use crate::{Result, child};

/// Whether valgrind is installed. If not, says that the counts are left out.
pub fn is_installed() -> bool {
    let installed = Command::new("valgrind").arg("--version").output().is_ok();
    if !installed {
        println!("Instruction counts are left out: valgrind is not installed.\n");
    }
    installed
}

/// The instructions that a [`child::Job`] executes: on all threads, or only `inside` a function.
pub fn instructions(job: &str, inside: Option<&str>) -> Result<f64> {
    let profile = tempfile::NamedTempFile::new()?;
    let mut valgrind = Command::new("valgrind");
    valgrind
        .arg("--tool=callgrind")
        .arg(format!("--callgrind-out-file={}", profile.path().display()));
    valgrind.args(inside.map(|function| format!("--toggle-collect=*{function}")));
    child::output(valgrind.arg(std::env::current_exe()?).args(job.split(' ')))?;
    let profile = std::fs::read_to_string(profile.path())?;
    let total = profile
        .lines()
        .find_map(|line| line.strip_prefix("totals: "));
    match total.map(str::parse::<f64>).transpose()? {
        Some(total) if total > 0.0 => Ok(total),
        _ => {
            Err(format!("callgrind counted nothing for `{job}`; is this program stripped?").into())
        }
    }
}
