//! What people read, whole. `UPDATE_EXPECT=1` rewrites the snapshots.

use crate::support::*;

#[test]
fn the_comment_the_junit_file_and_the_summary() {
    assert_snapshots_of_varied(&varied());
}
