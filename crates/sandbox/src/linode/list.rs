//! Paging and the `X-Filter` header.

use serde_json::{Value, json};

use super::input::{Answer, Refusal, items, require};

pub struct Listing<'a> {
    pub filter: Option<&'a str>,
    pub page: Option<&'a str>,
    pub page_size: Option<&'a str>,
}

impl Listing<'_> {
    pub fn page_of(&self, all: Vec<Value>, filterable: &[&str]) -> Answer {
        let number = |given: Option<&str>, default| given.map_or(Some(default), |n| n.parse().ok());
        let size: usize = number(self.page_size, 100).unwrap_or_default();
        require((25..=500).contains(&size), "page_size", "Must be 25-500")?;
        let page = number(self.page, 1).unwrap_or_default();
        require(page > 0, "page", "Must be 1 or more")?;

        let filter: Value = serde_json::from_str(self.filter.unwrap_or("{}"))
            .map_err(|_| Refusal::field("X-Filter", "Filter is not valid JSON"))?;
        check(&filter, filterable)?;
        let kept: Vec<Value> = all.into_iter().filter(|item| matches(&filter, item)).collect();
        let (results, pages) = (kept.len(), kept.len().div_ceil(size).max(1));
        let data: Vec<_> =
            kept.into_iter().skip((page - 1).saturating_mul(size)).take(size).collect();
        Ok(json!({"data": data, "page": page, "pages": pages, "results": results}))
    }
}

fn check(filter: &Value, filterable: &[&str]) -> Answer<()> {
    for (key, wanted) in filter.as_object().into_iter().flatten() {
        match key.as_str() {
            "+and" | "+or" => items(wanted).iter().try_for_each(|part| check(part, filterable))?,
            "+order" | "+order_by" => {}
            field => {
                require(
                    filterable.contains(&field),
                    "X-Filter",
                    &format!("Cannot filter on {field}"),
                )?;
            }
        }
    }
    Ok(())
}

fn matches(filter: &Value, item: &Value) -> bool {
    filter.as_object().into_iter().flatten().all(|(key, wanted)| match key.as_str() {
        "+and" => items(wanted).iter().all(|part| matches(part, item)),
        "+or" => items(wanted).iter().any(|part| matches(part, item)),
        "+order" | "+order_by" => true,
        field => satisfies(&item[field], wanted),
    })
}

fn satisfies(actual: &Value, wanted: &Value) -> bool {
    let folded =
        |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
    if let Some(unwanted) = wanted.get("+neq") {
        return !satisfies(actual, unwanted);
    }
    if let Some(list) = actual.as_array() {
        return list.iter().any(|one| satisfies(one, wanted));
    }
    match wanted.get("+contains") {
        Some(part) => folded(actual).contains(&folded(part)),
        None => folded(actual) == folded(wanted),
    }
}
