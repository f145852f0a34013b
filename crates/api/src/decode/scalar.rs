//! Gives a scalar's text the type that its field has, whether or not it was quoted.

use itertools::Itertools;
use serde_json::Value;

use crate::{
    Amount, Duration, Taint,
    spec::parse_cidr,
    spelling::{nearest, same_word},
};

/// What is wrong, and the way forward.
type Refusal = (String, String);

pub fn read(text: &str, schema: &Value) -> Result<Value, Refusal> {
    if let Some(choices) = schema["enum"].as_array() {
        return choice(text, &choices.iter().filter_map(Value::as_str).collect_vec());
    }
    match schema["type"].as_str() {
        Some("boolean") => boolean(text),
        Some("integer") => integer(text, schema),
        Some("number") => number(text, schema),
        Some(_) => string(text, schema["format"].as_str()),
        None => match text.parse().map_err(malformed)? {
            Amount::Count(count) => Ok(count.into()),
            percent => Ok(percent.to_string().into()),
        },
    }
}

fn malformed(message: String) -> Refusal {
    (message, "write it as in the example".into())
}

fn choice(text: &str, choices: &[&str]) -> Result<Value, Refusal> {
    if let Some(choice) = choices.iter().find(|choice| same_word(choice, text)) {
        return Ok((*choice).into());
    }
    let help = match nearest(text, choices.iter().copied()) {
        Some(choice) => format!("did you mean {choice}?"),
        None => "use one of those".into(),
    };
    Err((format!("{text:?} is not one of {}", choices.join(", ")), help))
}

/// kops reads YAML 1.1, where `yes` and `on` are true.
fn boolean(text: &str) -> Result<Value, Refusal> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true.into()),
        "false" | "no" | "off" => Ok(false.into()),
        _ => Err((format!("{text:?} is not true or false"), "write true or false".into())),
    }
}

fn integer(text: &str, schema: &Value) -> Result<Value, Refusal> {
    let digits = text.strip_suffix(".0").unwrap_or(text);
    // YAML 1.1 reads 010 as eight and YAML 1.2 as ten, so neither is assumed.
    let ambiguous = digits.len() > 1 && digits.starts_with('0');
    let Some(value) = digits.parse::<i64>().ok().filter(|_| !ambiguous) else {
        let help = "write digits only, with no unit and no leading zero";
        return Err((format!("{text:?} is not a whole number"), help.into()));
    };
    let (least, most) = match schema["format"].as_str() {
        Some("uint32") => (0, u32::MAX.into()),
        _ => (i32::MIN.into(), i32::MAX.into()),
    };
    let least = schema["minimum"].as_i64().unwrap_or(least);
    let most = schema["maximum"].as_i64().unwrap_or(most);
    if !(least..=most).contains(&value) {
        return Err((
            format!("{value} is out of range"),
            format!("use a number from {least} to {most}"),
        ));
    }
    Ok(value.into())
}

fn number(text: &str, schema: &Value) -> Result<Value, Refusal> {
    let Some(value) = text.parse::<f64>().ok().filter(|value| value.is_finite()) else {
        return Err((
            format!("{text:?} is not a number"),
            "write it like 0.5, with no unit".into(),
        ));
    };
    match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        (Some(least), Some(most)) if !(least..=most).contains(&value) => Err((
            format!("{value} is out of range"),
            format!("use a number from {least} to {most}"),
        )),
        _ => Ok(text.parse::<i64>().map_or(value.into(), Value::from)),
    }
}

fn string(text: &str, format: Option<&str>) -> Result<Value, Refusal> {
    let text = match format {
        Some("cidr") => return cidr(text),
        Some("go-duration") => text.parse::<Duration>().map_err(malformed)?.to_string(),
        Some("taint") => text.parse::<Taint>().map_err(malformed)?.to_string(),
        Some("thresholds") if !text.split(',').all(|part| part.contains(['<', '='])) => {
            let example = "memory.available<100Mi,nodefs.available<10%";
            return Err(malformed(format!("{text:?} is not a list such as {example}")));
        }
        _ => text.to_owned(),
    };
    Ok(text.into())
}

fn cidr(text: &str) -> Result<Value, Refusal> {
    match (parse_cidr(text), text.parse::<std::net::IpAddr>()) {
        (Ok(range), _) => Ok(range.trunc().to_string().into()),
        (Err(message), Ok(address)) => {
            Err((message, format!("for one address, write {}", ipnet::IpNet::from(address))))
        }
        (Err(message), _) => Err(malformed(message)),
    }
}
