//! Numbers as people type them: `1e6`, `2^20`, `1_000`, `64Ki`, `0x40`.

use base::{Result, bail, error};

use crate::suite::MAX_STATES;

const SUFFIXES: [(&str, i128); 9] = [
    ("Ki", 1 << 10),
    ("Mi", 1 << 20),
    ("Gi", 1 << 30),
    ("Ti", 1 << 40),
    ("k", 1_000),
    ("K", 1_000),
    ("M", 1_000_000),
    ("G", 1_000_000_000),
    ("T", 1_000_000_000_000),
];

/// The digits without separators, and the factor that their suffix stands for.
fn split_suffix(text: &str) -> (String, i128) {
    let text = text.trim();
    // `KiB` can only mean `Ki`. `KB` is 1000 to some people and 1024 to others, so it is refused.
    let text = text.strip_suffix('B').filter(|rest| rest.ends_with('i')).unwrap_or(text);
    let suffixed = SUFFIXES.iter().find_map(|&(suffix, factor)| Some((text.strip_suffix(suffix)?, factor)));
    let (digits, factor) = suffixed.unwrap_or((text, 1));
    (digits.trim_end().replace('_', ""), factor)
}

/// Exactly, with no rounding through a float.
pub(super) fn integer(text: &str) -> Result<i128> {
    let (digits, factor) = split_suffix(text);
    let exact = || {
        let (sign, digits) = digits.strip_prefix('-').map_or((1, digits.as_str()), |rest| (-1, rest));
        let unsigned = |digits: &str, radix| i128::try_from(u128::from_str_radix(digits.trim(), radix).ok()?).ok();
        let (mantissa, power) = if let Some(hex) = digits.strip_prefix("0x") {
            (unsigned(hex, 16)?, 0)
        } else if let Some((base, exponent)) = digits.split_once('^') {
            (unsigned(base, 10)?.checked_pow(exponent.trim().parse().ok()?)?, 0)
        } else {
            let (mantissa, exponent) = digits.split_once(['e', 'E']).unwrap_or((digits, "0"));
            let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            // `1.000` is a thousand in much of the world.
            if fraction.len() == 3 && digits == mantissa && factor == 1 {
                return None;
            }
            (
                unsigned(&format!("{whole}{fraction}"), 10)?,
                exponent.parse::<i32>().ok()?.checked_sub(fraction.len() as i32)?,
            )
        };
        let (value, scale) = (mantissa.checked_mul(sign * factor)?, 10i128.checked_pow(power.unsigned_abs())?);
        if power >= 0 { value.checked_mul(scale) } else { (value % scale == 0).then(|| value / scale) }
    };
    exact().ok_or_else(|| error!("`{text}` is not a whole number such as 1000, 1_000, 1e6, 2^20 or 64Ki"))
}

pub(super) fn float(text: &str) -> Result<f64> {
    let (digits, factor) = split_suffix(text);
    let (sign, digits) = digits
        .strip_prefix('-')
        .filter(|rest| !rest.starts_with('-'))
        .map_or((1.0, digits.as_str()), |rest| (-1.0, rest));
    let value = match digits.split_once('^') {
        Some((base, exponent)) => base
            .trim()
            .parse::<f64>()
            .ok()
            .zip(exponent.trim().parse().ok())
            .map(|(base, exponent)| base.powf(exponent)),
        None => digits.parse().ok(),
    };
    let value = value.map(|value| sign * value * factor as f64).filter(|value| value.is_finite());
    value.ok_or_else(|| error!("`{text}` is not a finite number such as 0.5, 1e-3 or 2^-4"))
}

/// How many steps a range takes after its start.
fn steps(text: &str, distance: f64, stride: f64) -> Result<usize> {
    if stride == 0.0 {
        bail!("the range `{text}` has a stride of zero");
    }
    if stride < 0.0 || distance < 0.0 {
        bail!("the range `{text}` runs backward: write start:stop:stride with the smaller end first");
    }
    if distance / stride >= MAX_STATES as f64 {
        bail!("the range `{text}` has more than a million values, which is the limit on states");
    }
    // The stop counts even if floating point falls a hair short of it.
    Ok((distance / stride + 1e-9) as usize)
}

fn bounds<T: From<u8>>(text: &str, parse: fn(&str) -> Result<T>) -> Result<[T; 3]> {
    match text.split(':').collect::<Vec<_>>()[..] {
        [start, stop] => Ok([parse(start)?, parse(stop)?, 1.into()]),
        [start, stop, stride] => Ok([parse(start)?, parse(stop)?, parse(stride)?]),
        _ => bail!("`{text}` is not a range: write start:stop or start:stop:stride"),
    }
}

/// One integer, or a range that includes its stop.
pub(super) fn integers(text: &str) -> Result<Vec<i128>> {
    if !text.contains(':') {
        return Ok(vec![integer(text)?]);
    }
    let [start, stop, stride] = bounds(text, integer)?;
    let distance = stop.saturating_sub(start);
    steps(text, distance as f64, stride as f64)?;
    Ok((0..=distance / stride).map(|step| start + step * stride).collect())
}

pub(super) fn floats(text: &str) -> Result<Vec<f64>> {
    if !text.contains(':') {
        return Ok(vec![float(text)?]);
    }
    let [start, stop, stride] = bounds(text, float)?;
    // In steps of 0.1, the third must be 0.3 and zero must be zero.
    let decimals = (12.0 - start.abs().max(stop.abs()).max(stride).log10()).clamp(0.0, 400.0) as usize;
    let tidy = |value: f64| format!("{value:.decimals$}").parse().unwrap_or(value) + 0.0;
    Ok((0..=steps(text, stop - start, stride)?).map(|step| tidy(start + step as f64 * stride)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_exact_however_they_are_typed() {
        for (text, value) in [
            ("1e6", 1_000_000),
            ("2^20", 1 << 20),
            (" 1_000 ", 1000),
            ("64Ki", 65536),
            ("1.5 MiB", 3 << 19),
            ("2.5e3", 2500),
            ("-2^4", -16),
            ("+3k", 3000),
            ("0x1e", 30),
            ("18446744073709551615", u64::MAX.into()),
        ] {
            assert_eq!(integer(text), Ok(value), "{text}");
        }
        for text in ["", "12abc", "1.5", "1.000", "1e-1", "2^-1", "2^999", "1e99", "--1", "1 2", "4KB", "e5", "."] {
            assert!(integer(text).is_err(), "{text}");
        }
    }

    #[test]
    fn ranges_include_their_stop() {
        assert_eq!(integers("1:9:4").unwrap(), [1, 5, 9]);
        assert_eq!(integers("1Ki:3000:1Ki").unwrap(), [1024, 2048]);
        assert_eq!(floats("-0.3:0.3:0.1").unwrap(), [-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3]);
        assert_eq!(floats("2^-2").unwrap(), [0.25]);
        for (text, cause) in [
            ("1:5:0", "zero"),
            ("5:1", "backward"),
            ("1:5:-1", "backward"),
            ("0:1e18", "million"),
            ("1:2:3:4", "not a range"),
        ] {
            assert!(integers(text).unwrap_err().to_string().contains(cause), "{text}");
            assert!(floats(text).unwrap_err().to_string().contains(cause), "{text}");
        }
        assert!(floats("nan").is_err() && floats("1e999").is_err());
    }
}
