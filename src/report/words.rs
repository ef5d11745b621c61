//! Single values, as people read them.

pub(super) const UNKNOWN: &str = "unavailable";

pub fn dollars(cost: Option<f64>) -> String {
    cost.map_or(
        UNKNOWN.into(),
        |cost| if cost > 0.0 && cost < 1.0 { format!("${cost:.4}") } else { format!("${cost:.2}") },
    )
}

pub fn duration(seconds: Option<f64>) -> String {
    seconds.map_or(UNKNOWN.into(), |seconds| match seconds {
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    })
}

pub fn interval([low, high]: [f64; 2]) -> String {
    format!("{low:.1} to {high:.1}")
}

/// Without the control characters that could steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}
