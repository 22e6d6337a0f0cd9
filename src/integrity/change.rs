//! A change as the checks see it: the edited paths, and the text of any file before and after.

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Absent,
    /// Without a byte order mark, and with `\n` for every line end.
    Text(String),
    /// A link, a submodule, or a blob that is too large or cannot be read.
    Opaque,
}

impl Content {
    pub fn decode(bytes: &[u8]) -> Self {
        let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
        // A lossy decoding would make different bytes look equal.
        let text = str::from_utf8(bytes).map_or_else(|_| bytes.iter().map(|&b| char::from(b)).collect(), str::to_owned);
        Self::Text(text.replace("\r\n", "\n"))
    }

    /// Empty unless there is text.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Absent | Self::Opaque => "",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Blob {
    pub id: String,
    /// False for a link or a submodule.
    pub is_file: bool,
}

pub struct Edit {
    pub path: String,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

pub trait Store {
    fn blob(&self, id: &str) -> Content;
    /// The id of what the base holds at a path.
    fn on_base(&self, path: &str) -> Option<String>;
}

pub struct TreeChange<'s> {
    edits: Vec<Edit>,
    store: &'s dyn Store,
}

impl<'s> TreeChange<'s> {
    pub fn new(mut edits: Vec<Edit>, store: &'s dyn Store) -> Self {
        edits.retain(|edit| edit.old != edit.new);
        edits.sort_by(|a, b| a.path.cmp(&b.path));
        Self { edits, store }
    }

    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    pub fn edit(&self, path: &str) -> Option<&Edit> {
        self.edits.binary_search_by(|edit| edit.path.as_str().cmp(path)).ok().map(|index| &self.edits[index])
    }

    pub fn existed(&self, path: &str) -> bool {
        self.edit(path).map_or_else(|| self.store.on_base(path).is_some(), |edit| edit.old.is_some())
    }

    pub fn before(&self, path: &str) -> Content {
        match self.edit(path) {
            Some(edit) => self.read(edit.old.as_ref()),
            None => self.store.on_base(path).map_or(Content::Absent, |id| self.store.blob(&id)),
        }
    }

    pub fn after(&self, path: &str) -> Content {
        self.edit(path).map_or_else(|| self.before(path), |edit| self.read(edit.new.as_ref()))
    }

    fn read(&self, blob: Option<&Blob>) -> Content {
        blob.map_or(Content::Absent, |blob| if blob.is_file { self.store.blob(&blob.id) } else { Content::Opaque })
    }
}
