//! Measuring a whole process: its heap, and a way for a test to have a process to itself.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    process::Command,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use kernelgraph_wgpu::Result;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);
static HEAP_BYTES: AtomicU64 = AtomicU64::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every request goes to the system's allocator unchanged, and counting allocates nothing.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        HEAP_BYTES.fetch_add(layout.size() as u64, Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size() as u64, Relaxed);
        // SAFETY: `alloc` got the pointer from the same allocator.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// How many allocations all threads have made.
pub fn allocations() -> u64 {
    ALLOCATIONS.load(Relaxed)
}

/// The bytes that Rust code holds, wgpu's included.
pub fn heap_bytes() -> u64 {
    HEAP_BYTES.load(Relaxed)
}

/// A size that Linux gives of this process, such as `VmRSS`, in bytes.
pub fn status(field: &str) -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<u64>().ok()? << 10)
}

/// Runs the calling test again in a process that no other test shares, and there does `work`.
pub fn alone(work: impl FnOnce() -> Result<()>) -> Result<()> {
    printed_alone(work).map(|printed| print!("{}", printed.unwrap_or_default()))
}

/// The same, with what that process printed. Within it, this gives `None`.
pub fn printed_alone(work: impl FnOnce() -> Result<()>) -> Result<Option<String>> {
    const ALONE: &str = "KERNELGRAPH_TEST_ALONE";
    if std::env::var_os(ALONE).is_some() {
        return work().map(|()| None);
    }
    let test = std::thread::current();
    let output = Command::new(std::env::current_exe().unwrap())
        .args([
            test.name().unwrap(),
            "--exact",
            "--include-ignored",
            "--nocapture",
        ])
        .env(ALONE, "1")
        .output()
        .unwrap();
    let report = [output.stdout, output.stderr].concat();
    let report = String::from_utf8_lossy(&report);
    assert!(
        output.status.success() && report.contains("1 passed"),
        "{report}"
    );
    Ok(Some(report.into_owned()))
}
