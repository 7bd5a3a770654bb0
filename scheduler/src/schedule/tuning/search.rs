//! Decides which recipe to measure next. It knows no device: the caller runs each, and says how long it took.
//!
//! It changes one site at a time, and keeps a change that is quicker. The sites take turns, the costliest most often.
//! At each it first tries the model's best of each family of choices, and then the neighbours of the best so far.

use super::{Candidate, Choice, ChoiceSite, Recipe, SiteKey};

/// The share of the time that a candidate must save to be kept, as timings are noisy.
const LEAST_GAIN: f64 = 0.015;
/// The model is trusted to within this factor.
const TRUST: f64 = 3.0;
/// The most families that are tried at a site, and the most neighbours without a gain.
const MOST_FAMILIES: usize = 10;
const PATIENCE: usize = 14;

/// A search in progress.
pub struct Search {
    best: Recipe,
    seconds: f64,
    /// The sites of the best recipe's schedule.
    sites: Vec<ChoiceSite>,
    tried: Vec<Trial>,
}

struct Trial {
    key: SiteKey,
    choice: Choice,
    kept: bool,
}

impl Search {
    /// Starts from a recipe, its time, and the sites of its schedule.
    pub fn new(recipe: Recipe, seconds: f64, sites: Vec<ChoiceSite>) -> Self {
        Self {
            best: recipe,
            seconds,
            sites,
            tried: Vec::new(),
        }
    }

    /// The best recipe so far.
    pub fn best(&self) -> &Recipe {
        &self.best
    }

    /// Whether a time would be the new best.
    pub fn is_gain(&self, seconds: f64) -> bool {
        seconds < self.seconds * (1.0 - LEAST_GAIN)
    }

    /// The next change to measure, with its site, unless the search is over.
    pub fn next_change(&self) -> Option<(&ChoiceSite, Choice)> {
        let open = self.sites.iter().filter_map(|site| {
            let trials = Vec::from_iter(self.tried.iter().filter(|it| it.key == site.key));
            let chosen = site.candidates.iter().find(|it| it.choice == site.chosen);
            let weight = chosen.unwrap_or(&site.candidates[0]).nanoseconds.sqrt();
            Some((
                weight / (1.0 + trials.len() as f64),
                site,
                next_at(site, &trials)?,
            ))
        });
        open.max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|it| (it.1, it.2))
    }

    /// Notes that a change was no gain.
    pub fn reject(&mut self, key: SiteKey, choice: Choice) {
        self.tried.push(Trial {
            key,
            choice,
            kept: false,
        });
    }

    /// Makes a change the best so far, given its time and the sites of its schedule.
    pub fn keep(&mut self, key: SiteKey, choice: Choice, seconds: f64, sites: Vec<ChoiceSite>) {
        let replaced = self
            .sites
            .iter()
            .find(|site| site.key == key)
            .map(|site| site.chosen);
        self.tried.extend(replaced.map(|choice| Trial {
            key,
            choice,
            kept: false,
        }));
        self.tried.push(Trial {
            key,
            choice,
            kept: true,
        });
        (self.best, self.seconds, self.sites) = (self.best.with(key, choice), seconds, sites);
    }
}

fn next_at(site: &ChoiceSite, trials: &[&Trial]) -> Option<Choice> {
    let is_known =
        |choice: Choice| choice == site.chosen || trials.iter().any(|it| it.choice == choice);
    let mut ranked: Vec<Candidate> = site.candidates.clone();
    ranked.sort_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds));
    let limit = ranked[0].nanoseconds * TRUST;
    let ranked = ranked
        .into_iter()
        .take_while(|it| it.nanoseconds <= limit)
        .map(|it| it.choice);
    let mut families = Vec::new();
    let leaders = ranked.clone().filter(|choice| {
        let is_new = !families.contains(&family(choice));
        families.extend(is_new.then(|| family(choice)));
        is_new
    });
    if let Some(leader) = leaders.take(MOST_FAMILIES).find(|&it| !is_known(it)) {
        return Some(leader);
    }
    let since_gain = trials.iter().rev().take_while(|it| !it.kept).count();
    let since_leaders = trials.len().saturating_sub(families.len());
    if since_gain.min(since_leaders) >= PATIENCE {
        return None;
    }
    let unrolled = [8, 1, 4]
        .into_iter()
        .filter_map(|unroll| match site.chosen {
            Choice::Mapping(Some(it)) if site.candidates.iter().any(|it| family(&it.choice).1) => {
                Some(Choice::Mapping(Some(kernelgraph_ir::Mapping {
                    unroll,
                    ..it
                })))
            }
            _ => None,
        });
    let neighbours = ranked.clone().filter(|it| distance(it, &site.chosen) <= 1);
    let mut near = unrolled
        .chain(neighbours)
        .chain(ranked.filter(|it| distance(it, &site.chosen) == 2));
    near.find(|&it| !is_known(it))
}

/// What sets a choice apart in kind and not in degree, and whether it has a long loop.
fn family(choice: &Choice) -> ([u32; 6], bool) {
    match *choice {
        Choice::Mapping(Some(it)) => {
            let parts = it.parts.into_iter().product::<u32>();
            let lanes = 2 * it.lanes.ilog2().div_ceil(3) + u32::from(it.adjacent_lanes);
            let memory = u32::from(it.staged_turns > 0) + 2 * u32::from(it.private_atomics);
            (
                [
                    1,
                    it.cuts.into(),
                    it.first_axis.into(),
                    lanes,
                    memory,
                    parts.ilog2().div_ceil(2),
                ],
                it.unroll > 1,
            )
        }
        Choice::Tiles(Some(it)) => ([1, it.threads, it.rounds, 0, 0, 0], false),
        Choice::Primitive(it) => (
            [1, it.subgroups.into(), it.polls.is_some().into(), 0, 0, 0],
            false,
        ),
        Choice::Inline(inline) => ([inline.into(); 6], false),
        Choice::Mapping(None) | Choice::Tiles(None) => ([0; 6], false),
    }
}

/// In how many ways two choices differ.
fn distance(a: &Choice, b: &Choice) -> usize {
    let differences: &[bool] = match (a, b) {
        (Choice::Mapping(Some(a)), Choice::Mapping(Some(b))) => &[
            (a.cuts, a.first_axis) != (b.cuts, b.first_axis),
            a.workgroup_size != b.workgroup_size || a.lanes != b.lanes,
            a.parts != b.parts,
            a.adjacent_lanes != b.adjacent_lanes,
            a.staged_turns != b.staged_turns,
            a.private_atomics != b.private_atomics,
        ],
        (Choice::Tiles(Some(a)), Choice::Tiles(Some(b))) => &[
            (a.threads, a.rounds) != (b.threads, b.rounds),
            a.halo != b.halo,
            a.code != b.code,
        ],
        (Choice::Primitive(a), Choice::Primitive(b)) => &[
            a.items != b.items,
            a.subgroups != b.subgroups,
            a.polls != b.polls,
        ],
        _ => return 2,
    };
    differences.iter().filter(|&&it| it).count()
}
