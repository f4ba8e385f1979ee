//! `include_dir` alone would miss a new file.

fn main() {
    println!("cargo::rerun-if-changed=python");
}
