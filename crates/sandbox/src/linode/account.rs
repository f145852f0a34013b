//! What the emulated account holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::input::{Answer, Refusal};
use crate::Clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Table {
    Instances,
    Interfaces,
    Vpcs,
    Subnets,
    Firewalls,
    Devices,
    Balancers,
    BalancerVpcs,
    Configs,
    Nodes,
    Volumes,
    PlacementGroups,
    SshKeys,
    Domains,
    Records,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    /// The id of the row that this one lives under, or 0.
    pub parent: u64,
    pub value: Value,
    pub made: f64,
    /// What the API takes but never gives back.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub hidden: Value,
}

/// Fields that a row takes on later. Linode has no operation objects, only statuses.
#[derive(Serialize, Deserialize)]
struct Transition {
    at: f64,
    table: Table,
    id: u64,
    fields: Value,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Account {
    issued: u64,
    tables: BTreeMap<Table, BTreeMap<u64, Row>>,
    transitions: Vec<Transition>,
    #[serde(skip)]
    clock: Clock,
    /// While set, lists leave out the rows that were made after this time.
    #[serde(skip)]
    pub unlisted_since: Option<f64>,
}

impl Account {
    pub fn advance(&mut self, clock: Clock) {
        self.clock = clock;
        let due: Vec<_> = self.transitions.extract_if(.., |next| next.at <= clock.now).collect();
        for Transition { table, id, fields, .. } in due {
            self.set(table, id, fields);
        }
    }

    pub fn later(&mut self, seconds: f64, table: Table, id: u64, fields: Value) {
        let at = self.clock.after(seconds);
        self.transitions.push(Transition { at, table, id, fields });
    }

    /// Linode's timestamps name no time zone.
    pub fn stamps(&self) -> Value {
        let now = self.clock.timestamp().strftime("%Y-%m-%dT%H:%M:%S").to_string();
        json!({"created": now, "updated": now})
    }

    pub fn next_id(&mut self) -> u64 {
        self.issued += 1;
        1000 + self.issued
    }

    /// An address from the range set aside for benchmarks, which is never routed.
    pub fn public_address(&mut self) -> String {
        let offset = (self.next_id() % (1 << 16)) as u32;
        std::net::Ipv4Addr::from(u32::from_be_bytes([198, 19, 0, 0]) + offset).to_string()
    }

    pub fn insert(&mut self, table: Table, parent: u64, mut value: Value) -> u64 {
        let id = self.next_id();
        value["id"] = id.into();
        let row = Row { parent, value, made: self.clock.now, hidden: Value::Null };
        self.tables.entry(table).or_default().insert(id, row);
        id
    }

    pub fn insert_stamped(&mut self, table: Table, parent: u64, value: Value) -> u64 {
        self.insert(table, parent, merged(value, self.stamps()))
    }

    pub fn rows(&self, table: Table) -> impl Iterator<Item = (u64, &Row)> {
        self.tables.get(&table).into_iter().flatten().map(|(id, row)| (*id, row))
    }

    pub fn children(&self, table: Table, parent: u64) -> impl Iterator<Item = (u64, &Value)> {
        let rows = self.rows(table).filter(move |(_, row)| row.parent == parent);
        rows.map(|(id, row)| (id, &row.value))
    }

    pub fn listed(&self, table: Table, parent: u64) -> impl Iterator<Item = u64> {
        let is_listed = |row: &Row| self.unlisted_since.is_none_or(|since| row.made < since);
        self.rows(table)
            .filter(move |(_, row)| row.parent == parent && is_listed(row))
            .map(|(id, _)| id)
    }

    pub fn row(&self, table: Table, id: u64) -> Answer<&Row> {
        self.tables.get(&table).and_then(|rows| rows.get(&id)).ok_or_else(Refusal::not_found)
    }

    pub fn get(&self, table: Table, id: u64) -> Answer<&Value> {
        Ok(&self.row(table, id)?.value)
    }

    /// A row that a request's body names. A wrong id is then that field's fault, and no 404.
    pub fn referenced(&self, table: Table, id: &Value, field: &str) -> Answer<(u64, &Row)> {
        let found = id.as_u64().and_then(|id| Some((id, self.row(table, id).ok()?)));
        found.ok_or_else(|| Refusal::field(field, format!("{field} is not valid")))
    }

    pub fn set(&mut self, table: Table, id: u64, fields: Value) {
        if let Some(row) = self.row_mut(table, id) {
            row.value = merged(row.value.take(), fields);
        }
    }

    pub fn row_mut(&mut self, table: Table, id: u64) -> Option<&mut Row> {
        self.tables.get_mut(&table)?.get_mut(&id)
    }

    pub fn remove_where(&mut self, table: Table, unwanted: impl Fn(&Row) -> bool) {
        self.tables.entry(table).or_default().retain(|_, row| !unwanted(row));
    }

    /// Removes a row with everything that lives under it.
    pub fn remove(&mut self, table: Table, id: u64) {
        self.tables.entry(table).or_default().remove(&id);
        let below: &[Table] = match table {
            Table::Instances => &[Table::Interfaces],
            Table::Vpcs => &[Table::Subnets],
            Table::Firewalls => &[Table::Devices],
            Table::Balancers => &[Table::Configs, Table::BalancerVpcs],
            Table::Configs => &[Table::Nodes],
            Table::Domains => &[Table::Records],
            _ => &[],
        };
        for &table in below {
            let children: Vec<u64> = self.children(table, id).map(|(id, _)| id).collect();
            children.into_iter().for_each(|child| self.remove(table, child));
        }
    }

    pub fn check_unique(&self, table: Table, parent: u64, own: u64, label: &str) -> Answer<()> {
        let same =
            |other: &Value| other["label"].as_str().is_some_and(|l| l.eq_ignore_ascii_case(label));
        if self.children(table, parent).any(|(id, other)| id != own && same(other)) {
            return Err(Refusal::field("label", "Label must be unique"));
        }
        Ok(())
    }

    pub fn tables(&self) -> impl Iterator<Item = Table> {
        self.tables.iter().filter(|(_, rows)| !rows.is_empty()).map(|(table, _)| *table)
    }
}

pub fn merged(mut base: Value, fields: Value) -> Value {
    if let (Some(base), Value::Object(fields)) = (base.as_object_mut(), fields) {
        base.extend(fields);
    }
    base
}
