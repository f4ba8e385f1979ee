"""The part of playgate that runs inside Ansible. `model/event.rs` describes what it sends."""
