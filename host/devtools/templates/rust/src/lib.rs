//! The {{name}} provider. Doc comments on the structs and their fields become its reference.

use bulkhead_sdk::prelude::*;

/// Keeps notes as text files.
#[derive(Provider)]
#[provider(resources(Note))]
#[schema(name = "{{name}}")]
struct Settings {
    /// The folder that holds the notes.
    folder: String,
}

impl Settings {
    fn path(&self, name: &str) -> String {
        format!("{}/{name}.txt", self.folder)
    }
}

/// A note. Import one by its name.
#[derive(Schema)]
#[schema(announces_create)]
struct Note {
    /// The file's name, without `.txt`.
    #[schema(replace, pattern = "^[a-z0-9_-]+$")]
    name: String,
    /// What it says.
    text: String,
}

/// The computed attributes of a note, which only the provider sets.
#[derive(Schema)]
struct Stored {
    /// The same as `name`.
    #[schema(stable)]
    id: String,
    /// The length of the text in bytes.
    size: u64,
}

impl Note {
    fn stored(&self) -> Stored {
        Stored {
            id: self.name.clone(),
            size: self.text.len() as u64,
        }
    }

    fn write(&self, cx: &Context<Settings>) -> Result<Stored> {
        let path = cx.path(&self.name);
        cx.files().write(&path, self.text.as_bytes(), 0o666)?;
        Ok(self.stored())
    }
}

impl Resource for Note {
    type Provider = Settings;
    type Output = Stored;

    fn create(&mut self, cx: &Context<Settings>) -> Result<Stored> {
        let _alone = cx.lock(&self.name)?;
        if cx.files().inspect(&cx.path(&self.name))?.is_some() {
            let taken = Self::NAME.error("there is a note with this name already");
            return Err(taken.hint("import it, or choose another name"));
        }
        // If this call is interrupted from here on, the next run knows which note to look for.
        cx.checkpoint(Stage::Intended, self, &self.stored());
        cx.files().create_directories(&cx.folder, 0o777)?;
        self.write(cx)
    }

    fn read(self, cx: &Context<Settings>, _: Stored) -> Result<Option<(Self, Stored)>> {
        Self::import(cx, &self.name)
    }

    fn delete(&self, cx: &Context<Settings>, _: &Stored) -> Result<()> {
        cx.files().remove(&cx.path(&self.name))
    }
}

impl Update for Note {
    fn update(&mut self, cx: &Context<Settings>, _prior: &Self, _: Stored) -> Result<Stored> {
        self.write(cx)
    }
}

impl Import for Note {
    fn import(cx: &Context<Settings>, id: &str) -> Result<Option<(Self, Stored)>> {
        let Some(bytes) = cx.files().read(&cx.path(id))? else {
            return Ok(None);
        };
        let (name, text) = (id.to_owned(), String::from_utf8(bytes)?);
        let note = Self { name, text };
        let stored = note.stored();
        Ok(Some((note, stored)))
    }
}

#[cfg(test)]
mod tests;
