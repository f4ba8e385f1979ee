//! The one report: how it is built, and a file for each format that it is read in.

pub mod artifacts;
pub mod build;
pub mod comment;
pub mod comment_marker;
mod foresight;
pub mod github;
pub mod html;
pub mod junit;
pub mod markdown;
pub mod merge;
mod noise;
pub mod outputs;
mod overview;
pub mod record;
pub mod rerun;
mod sorting;
pub mod sum;
mod summary;
pub mod terminal;
