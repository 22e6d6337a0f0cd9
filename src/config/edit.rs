//! Changing the repository's config file, and keeping its comments and other keys.

use std::path::Path;

use serde::Serialize;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike, value};

use super::{
    FILE,
    layers::{self, Layer},
    settings::Settings,
};
use crate::{
    error::{Context, Result},
    model::terms::gate::Gate,
    sys::{files, git::Repo},
};

pub struct Draft {
    document: DocumentMut,
    /// As the file was when it was read.
    pub settings: Settings,
}

/// What became of a value that was offered.
#[derive(Clone, Copy, PartialEq)]
pub enum EditOutcome {
    Added,
    AlreadyThere,
    /// The file has another value, which stands.
    Differs,
}

fn table_of(value: &impl Serialize) -> Result<Table> {
    let document: DocumentMut = toml::to_string(value).context(FILE)?.parse().context(FILE)?;
    let unplaced =
        |(key, item): (&str, &Item)| (key.to_owned(), item.clone().into_value().map_or_else(|item| item, Item::Value));
    Ok(document.as_table().iter().map(unplaced).collect())
}

/// A gate with only the keys that differ from the defaults.
pub fn gate_table(gate: &Gate) -> Result<Table> {
    let (mut table, plain) = (table_of(gate)?, table_of(&Gate::new(gate.name.clone(), Vec::new()))?);
    table.retain(|key, item| {
        key == "name" || plain.get(key).is_none_or(|default| default.to_string() != item.to_string())
    });
    Ok(table)
}

impl Draft {
    pub fn read(repo: &Repo) -> Result<Self> {
        let text = layers::checkout_file(repo, FILE)?.unwrap_or_default();
        let settings = Settings::from_layers(&[Layer { source: FILE.into(), text: text.clone() }])?;
        Ok(Self { document: text.parse().context(FILE)?, settings })
    }

    fn section(&mut self, name: &str) -> &mut dyn TableLike {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let section = self.document.entry(name).or_insert(Item::Table(implicit));
        section.as_table_like_mut().expect("the settings were read, so each section is a table")
    }

    /// As `[[gates]]` tables, however they were written.
    fn gates(&mut self) -> &mut ArrayOfTables {
        let listed = self.document.remove("gates").and_then(|gates| gates.into_array_of_tables().ok());
        let gates = self.document.entry("gates").or_insert(Item::ArrayOfTables(listed.unwrap_or_default()));
        gates.as_array_of_tables_mut().expect("it was just put there")
    }

    pub fn set(&mut self, section: &str, key: &str, value: impl Serialize) -> Result<()> {
        let item = match toml::Value::try_from(&value).context(FILE)? {
            toml::Value::Table(_) => Item::Table(table_of(&value)?),
            plain => Item::Value(plain.to_string().parse().context(FILE)?),
        };
        self.section(section).insert(key, item);
        Ok(())
    }

    /// Sets a key, unless the file has it.
    pub fn offer(&mut self, section: &str, key: &str, value: impl Serialize) -> Result<EditOutcome> {
        let present: toml::Table = self.document.to_string().parse().context(FILE)?;
        match present.get(section).and_then(|section| section.get(key)) {
            Some(own) if *own == toml::Value::try_from(&value).context(FILE)? => Ok(EditOutcome::AlreadyThere),
            Some(_) => Ok(EditOutcome::Differs),
            None => self.set(section, key, value).map(|()| EditOutcome::Added),
        }
    }

    /// Adds a gate, unless the file has one of its name.
    pub fn offer_gate(&mut self, gate: &Gate) -> Result<EditOutcome> {
        let present: Settings = toml::from_str(&self.document.to_string()).context(FILE)?;
        if let Some(own) = present.gates.iter().flatten().find(|own| own.name == gate.name) {
            return Ok(if own.line() == gate.line() { EditOutcome::AlreadyThere } else { EditOutcome::Differs });
        }
        self.gates().push(gate_table(gate)?);
        Ok(EditOutcome::Added)
    }

    /// Gives the gate of this name this command, and leaves its other keys.
    pub fn set_command(&mut self, gate: &Gate) {
        let tables = self.gates().iter_mut();
        for table in tables.filter(|table| table.get("name").and_then(Item::as_str) == Some(&gate.name)) {
            let (key, other, item) = match &gate.shell {
                Some(line) => ("shell", "command", value(line)),
                None => ("command", "shell", value(Array::from_iter(&gate.command))),
            };
            table.remove(other);
            table[key] = item;
        }
    }

    /// Fails if the result would not be a valid config.
    pub fn text(&self) -> Result<String> {
        let layer = Layer { source: format!("{FILE}, as it would be"), text: self.document.to_string() };
        Settings::from_layers(std::slice::from_ref(&layer))
            .map_err(|error| error.hint(format!("nothing was written; correct that, in your command or in {FILE}")))?;
        Ok(layer.text)
    }

    pub fn save(&self, repo: &Repo) -> Result<()> {
        files::replace(repo.checkout()?, Path::new(FILE), &self.text()?)
    }
}
