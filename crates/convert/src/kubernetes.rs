//! Values that every Kubernetes API writes the same way.

use cloudup_api::{Taint, TaintEffect, parse_version};

use crate::field::Field;

/// The oldest minor version that cloudup's bootstrap installs.
const OLDEST_MINOR: u64 = 31;

pub fn taints(list: &Field) -> Vec<Taint> {
    let taint = |taint: &Field| Taint {
        key: taint.at("key").required(),
        value: taint.at("value").text().unwrap_or_default(),
        effect: taint.at("effect").parse().unwrap_or(TaintEffect::NoSchedule),
    };
    list.items().iter().map(taint).collect()
}

pub fn version(field: &Field) -> Option<String> {
    let version = field.read("a Kubernetes version", |text| parse_version(text).ok())?;
    if version.minor < OLDEST_MINOR {
        let oldest = format!("1.{OLDEST_MINOR}.0");
        field.to_do(format!("cloudup cannot install {version}, so the manifest asks for {oldest}"));
        return Some(oldest);
    }
    Some(version.to_string())
}

/// A size in GiB, rounded up. Both clouds call that unit GB.
pub fn gibibytes(field: &Field) -> Option<u32> {
    field.read("a size such as 50Gi or 1Ti", whole_gibibytes)
}

fn whole_gibibytes(text: &str) -> Option<u32> {
    let size = (quantity(text)? / f64::from(1 << 30)).ceil();
    // A bare number is bytes, which is never what was meant for a disk.
    let has_unit = text.ends_with(char::is_alphabetic);
    (has_unit && (1.0..=f64::from(u32::MAX)).contains(&size)).then_some(size as u32)
}

pub fn quantity(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let (base, power): (f64, _) = match text.strip_prefix(number)? {
        "" => (1.0, 0),
        "m" => return Some(number.parse::<f64>().ok()? / 1000.0),
        unit => {
            let (letter, base) = unit.strip_suffix('i').map_or((unit, 1000.0), |it| (it, 1024.0));
            let mut letters = ["K", "M", "G", "T", "P"].into_iter().zip(1..);
            (base, letters.find(|(known, _)| *known == letter || (letter, *known) == ("k", "K"))?.1)
        }
    };
    Some(number.parse::<f64>().ok()? * base.powi(power))
}

#[cfg(test)]
mod tests {
    use super::whole_gibibytes;

    #[test]
    fn a_size_keeps_its_unit() {
        for (text, size) in
            [("50Gi", 50), ("1Ti", 1024), ("1.5Ti", 1536), ("100G", 94), ("20480Mi", 20)]
        {
            assert_eq!(whole_gibibytes(text), Some(size), "{text}");
        }
        for text in ["foo", "50", "50GB", "-1Gi", "Gi", "1e99Gi", "infGi"] {
            assert_eq!(whole_gibibytes(text), None, "{text}");
        }
    }
}
