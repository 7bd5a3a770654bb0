//! Task graphs as plain data, and what their tasks do.

use std::{
    collections::HashMap,
    path::Path,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::{Duration, Instant},
};

use kernelgraph_benches::Result;
use rand::{Rng, SeedableRng, rngs::SmallRng};

/// For each task, the earlier tasks that it follows.
pub struct Shape {
    pub name: String,
    pub parents: Vec<Vec<usize>>,
}

impl Shape {
    fn new(name: &str, tasks: usize, parents: impl FnMut(usize) -> Vec<usize>) -> Self {
        let mut parents: Vec<_> = (0..tasks).map(parents).collect();
        for list in &mut parents {
            list.sort_unstable();
            list.dedup();
        }
        let name = name.to_owned();
        Self { name, parents }
    }

    /// A chain, a square wavefront, and a random graph, each of `side` squared tasks.
    pub fn synthetic(side: usize) -> Vec<Self> {
        let (tasks, mut rng) = (side * side, SmallRng::seed_from_u64(1));
        let neighbours = |task: usize| {
            let left = (!task.is_multiple_of(side)).then(|| task - 1);
            left.into_iter().chain(task.checked_sub(side)).collect()
        };
        let random = |task: usize| {
            (0..task.min(rng.random_range(0..4)))
                .map(|_| rng.random_range(0..task))
                .collect()
        };
        vec![
            Self::new("chain", tasks, |task| Vec::from_iter(task.checked_sub(1))),
            Self::new("wavefront", tasks, neighbours),
            Self::new("random", tasks, random),
        ]
    }

    /// The tasks of a WfFormat file.
    pub fn recorded(path: &Path) -> Result<Self> {
        let file: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)?;
        let tasks = file["workflow"]["specification"]["tasks"].as_array();
        let mut left: Vec<_> = tasks.ok_or("it has no tasks")?.iter().collect();
        let (mut numbers, mut parents) = (HashMap::new(), Vec::new());
        while !left.is_empty() {
            let known = |task: &serde_json::Value| -> Option<Vec<usize>> {
                let ids = task["parents"].as_array()?.iter();
                ids.map(|id| numbers.get(&id.as_str()).copied()).collect()
            };
            let ready = left
                .iter()
                .enumerate()
                .find_map(|(at, task)| Some((at, known(task)?)));
            let (at, list) = ready.ok_or("its tasks have a cycle")?;
            numbers.insert(left.remove(at)["id"].as_str(), parents.len());
            parents.push(list);
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self::new(
            name.split('-').next().unwrap_or(&name),
            parents.len(),
            |task| parents[task].clone(),
        ))
    }

    /// The length of the longest path to each task, the task included.
    pub fn depths(&self) -> Vec<u32> {
        let mut depths: Vec<u32> = Vec::new();
        for parents in &self.parents {
            depths.push(
                1 + parents
                    .iter()
                    .map(|&parent| depths[parent])
                    .max()
                    .unwrap_or(0),
            );
        }
        depths
    }

    /// No schedule of equal tasks on `workers` takes fewer steps than this (Fernández and Bussell's bound).
    ///
    /// The tasks with at least `head` tasks in a row before them and `tail` after must fit between those steps.
    pub fn least_steps(&self, workers: usize) -> usize {
        let (depths, mut tails) = (self.depths(), vec![0; self.parents.len()]);
        for (task, parents) in self.parents.iter().enumerate().rev() {
            for &parent in parents {
                tails[parent] = tails[parent].max(tails[task] + 1);
            }
        }
        let longest = depths.iter().copied().max().unwrap_or(0) as usize;
        let with_head = |head: usize| {
            let mut by_tail = vec![0; longest];
            let late = (0..depths.len()).filter(|&task| depths[task] as usize > head);
            late.for_each(|task| by_tail[tails[task]] += 1);
            let mut between = 0_usize;
            (0..longest).rev().fold(0, |least, tail| {
                between += by_tail[tail];
                least.max(if between == 0 {
                    0
                } else {
                    head + between.div_ceil(workers) + tail
                })
            })
        };
        (0..longest).map(with_head).max().unwrap_or(0)
    }

    /// What the peers read: the number of tasks, then each one's number of parents and the parents.
    pub fn to_text(&self) -> String {
        let lists = self
            .parents
            .iter()
            .flat_map(|parents| [parents.len()].into_iter().chain(parents.clone()));
        [self.parents.len()]
            .into_iter()
            .chain(lists)
            .map(|number| format!("{number}\n"))
            .collect()
    }
}

/// The same task for every side. With no duration it is empty; otherwise it spins, and notes its depth.
pub struct Load {
    pub parents: Vec<Vec<usize>>,
    pub duration: Duration,
    depths: Vec<AtomicU32>,
}

impl Load {
    pub fn new(shape: &Shape, duration: Duration) -> Self {
        Self {
            parents: shape.parents.clone(),
            duration,
            depths: shape.parents.iter().map(|_| AtomicU32::new(0)).collect(),
        }
    }

    #[inline]
    pub fn run(&self, task: usize) {
        if !std::hint::black_box(self.duration).is_zero() {
            let start = Instant::now();
            let deepest = self.parents[task]
                .iter()
                .map(|&parent| self.depths[parent].load(Relaxed))
                .max();
            while start.elapsed() < self.duration {}
            self.depths[task].store(1 + deepest.unwrap_or(0), Relaxed);
        }
    }

    /// The sum of the depths, which a task that ran too early or not at all makes smaller.
    pub fn checksum(&self) -> u64 {
        self.depths
            .iter()
            .map(|depth| u64::from(depth.load(Relaxed)))
            .sum()
    }
}
