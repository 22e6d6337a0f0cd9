//! Decides whose words on a forge are instructions.

use std::collections::BTreeMap;

use crate::forge::{Account, Forge, ForgeResult};

/// It remembers each answer, so it should last for one reading. Access can be taken away.
pub struct Writers<'a> {
    forge: &'a dyn Forge,
    known: BTreeMap<Account, bool>,
}

impl<'a> Writers<'a> {
    pub fn new(forge: &'a dyn Forge) -> Self {
        Self { forge, known: BTreeMap::new() }
    }

    /// Reports whether an account has write access.
    pub fn include(&mut self, account: &Account) -> ForgeResult<bool> {
        if let Some(answer) = self.known.get(account) {
            return Ok(*answer);
        }
        let answer = self.forge.has_write_access(account)?;
        self.known.insert(account.clone(), answer);
        Ok(answer)
    }
}
