//! Pure reasoning: from events to a report, and from reports to verdicts.

pub mod affected;
mod deny;
pub mod digest;
pub mod exposure;
pub mod fold;
pub mod gate;
mod hints;
pub mod join;
pub mod merge;
pub mod origin;
pub mod outputs;
pub mod partition;
pub mod preflight;
pub mod preview;
pub mod ranges;
pub mod releases;
pub mod tally;
pub mod tuning;
pub mod waves;
