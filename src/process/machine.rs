//! How much this job may use of the machine.

#[derive(Clone, Copy)]
pub struct Size {
    pub cores: usize,
    pub memory: u64,
}

/// Both figures respect a container's limits.
pub fn size() -> Size {
    let number = |file: &str, label: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    let limits = [
        number("/proc/meminfo", "MemAvailable:").map(|kibibytes| kibibytes * 1024),
        number("/sys/fs/cgroup/memory.max", ""),
        number("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""),
    ];
    Size {
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        memory: limits.into_iter().flatten().min().unwrap_or(u64::MAX),
    }
}
