//! Numbers with units, to four significant digits.

pub fn significant(value: f64) -> String {
    let decimals = [999.95, 99.995, 9.9995].iter().position(|&bound| value.abs() >= bound).unwrap_or(3);
    format!("{value:.decimals$}")
}

/// `units` rise by factors of `step`, from the unit of `value`.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while unit + 1 < units.len() && value.abs() >= step - 0.05 {
        (value, unit) = (value / step, unit + 1);
    }
    format!("{} {}", significant(value), units[unit]).trim_end().to_owned()
}

pub fn time(seconds: f64) -> String {
    scaled(seconds * 1e9, 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn energy(joules: f64) -> String {
    scaled(joules * 1e6, 1000.0, &["µJ", "mJ", "J"])
}

/// With a decimal prefix: `2.5e9` and `B/s` give `2.500 GB/s`.
pub fn decimal(value: f64, unit: &str) -> String {
    let units = ["", "k", "M", "G", "T", "P", "E"].map(|prefix| format!("{prefix}{unit}"));
    scaled(value, 1000.0, &units.each_ref().map(String::as_str))
}

pub fn bytes(count: u64) -> String {
    scaled(count as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub fn percent(share: f64) -> String {
    let decimals = if share.abs() < 0.09995 { 2 } else { 1 };
    format!("{:.decimals$}%", share * 100.0)
}

/// A count for one call, which is whole unless the calls differ.
pub fn ratio(each: f64) -> String {
    if each.fract() == 0.0 { each.to_string() } else { decimal(each, "") }
}

/// `1 state`, `2 states`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let times = [0.3e-9, 1.8904e-6, 99.996e-6, 999.96e-6, 1234.0].map(time);
        assert_eq!(times, ["0.300 ns", "1.890 µs", "100.0 µs", "1.000 ms", "1234 s"]);
        assert_eq!([decimal(3.1e12, "B/s"), decimal(12.0, ""), bytes(50 << 20)], ["3.100 TB/s", "12.00", "50.00 MiB"]);
    }
}
