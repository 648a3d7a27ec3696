//! Writing the changes to the file, the vault and the record of origins.

use anyhow::Result;
use trunkline_gateway::config::{Editor, ServerEntry, schema};
use trunkline_gateway::home;

use super::keys::stored_keys;
use super::rules::POLICY;
use super::{Own, differences, origins};

const SCHEMA_FILE: &str = "config.schema.json";

impl Own {
    /// Keys are stored before the file names them, and removed after it has ceased to.
    pub fn save(&mut self) -> Result<()> {
        let list = self.editor.before.server_list();
        if self.editor.original.is_none() && self.file == self.home.config_file() {
            self.editor.set(&["$schema"], &format!("./{SCHEMA_FILE}").into());
        }
        for (name, mut entry) in self.servers.clone() {
            let saved = self.saved.get(&name);
            // An entry that only goes to other apps or projects stays as the person wrote it.
            let settings = |it: &ServerEntry| ServerEntry { apps: None, projects: Vec::new(), ..it.clone() };
            if saved.is_none_or(|saved| settings(saved) != settings(&entry)) {
                self.store_keys(&name, &mut entry)?;
            }
            let (place, after) = ([list.to_owned(), name.clone()], entry.written());
            match saved {
                None => self.editor.set(&place, &after),
                Some(saved) => {
                    for (path, value) in differences(&saved.written(), &after) {
                        let path = [&place[..], &path].concat();
                        match value {
                            Some(value) => self.editor.set(&path, value),
                            None => self.editor.remove(&path),
                        }
                    }
                }
            }
            self.servers.insert(name, entry);
        }
        for name in self.saved.keys().filter(|name| !self.servers.contains_key(*name)) {
            self.editor.remove(&[list, name]);
            // A later server of this name must not inherit what this one was allowed.
            let is_its_tool = |tool: &str| tool.starts_with(&format!("{name}__"));
            self.editor.exclude(&POLICY, |rule| {
                rule["action"] == "allow"
                    && (rule["server"] == **name || rule["tool"].as_str().is_some_and(is_its_tool))
            });
            self.origins.retain(|_, origin| origin.name != *name);
        }
        self.editor.save()?;
        origins::write(&self.home, &self.file, &self.origins)?;
        home::replace(&self.home.config.join(SCHEMA_FILE), schema().as_bytes())?;
        let used: Vec<String> = self.servers.values().flat_map(stored_keys).collect();
        let mut unused = self.saved.values().flat_map(stored_keys).filter(|key| !used.contains(key));
        unused.try_for_each(|key| self.around.vault.remove(&key))?;
        (self.editor, self.saved) = (Editor::open(&self.file)?, self.servers.clone());
        Ok(())
    }
}
