//! The vocabulary: what Ansible tells playgate, and what playgate tells everyone else.

pub mod commit;
pub mod event;
pub mod intent;
pub mod release;
pub mod report;
pub mod told;
