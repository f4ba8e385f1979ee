//! One report, and a file for each format that it is read in. Nothing here can see a secret.

pub mod artifacts;
pub mod comment;
pub mod github;
pub mod html;
pub mod junit;
pub mod markdown;
pub mod marker;
pub mod merge;
pub mod outputs;
mod summary;
pub mod terminal;
