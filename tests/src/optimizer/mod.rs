//! The optimiser's conditions, each as a case that would go wrong without it, and random kernels.

pub mod across;
pub mod batching;
pub mod copies;
pub mod fusing;
pub mod growth;
pub mod language;
pub mod mapping;
pub mod random_kernels;
pub mod random_programs;
mod trial;
pub mod tuning;
