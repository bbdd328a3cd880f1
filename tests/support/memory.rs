//! A process's memory, as Linux reports it.

/// `VmRSS` for what is resident now, or `VmHWM` for the most so far. `None` once the process has ended.
pub fn memory_kb(pid: u32, measure: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.split_once(measure)?.1.split_whitespace().nth(1)?.parse().ok()
}
