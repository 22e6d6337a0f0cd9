//! The object database, through gix. It is opened without the ref store, which gix misreads in
//! reftable repositories, and so it ignores replace refs too.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs::File,
    io,
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use bstr::{BStr, ByteSlice};
use gix_hash::ObjectId;
use gix_object::{Find, FindExt, Kind, Write, tree::EntryKind};

use super::TreeEntry;
use crate::{
    error::{Context, Error, Result},
    model::{
        base::{
            diff::RawChange,
            file_mode,
            ids::{CommitId, TreeId},
            paths, record,
            text::{clip, without_invisible},
        },
        evidence::approval::Person,
    },
    sys::clock,
};

/// Files to write into a tree, by path. `None` removes one.
pub type Edits = BTreeMap<String, Option<Vec<u8>>>;

/// A path with its new entry. `None` removes it.
type TreeEdit<'p> = (&'p [u8], Option<(EntryKind, ObjectId)>);

const PACK_CACHE_BYTES: usize = 8 << 20;

pub fn open(objects_dir: &Path, format: &str) -> Result<Arc<gix_odb::Store>> {
    let kind = gix_hash::Kind::from_str(format).map_err(anyhow::Error::msg).context("unknown object format")?;
    Ok(gix_odb::at(objects_dir, kind).context("cannot open the object database")?.store())
}

pub fn gix_id(hex: &str) -> ObjectId {
    ObjectId::from_hex(hex.as_bytes()).expect("ids are checked when they are made")
}

fn parse_id<T: FromStr<Err = String>>(id: ObjectId) -> T {
    id.to_string().parse().expect("gix prints valid ids")
}

/// The parts of a commit that this tool reads.
pub struct Commit {
    pub tree: TreeId,
    pub parents: Vec<CommitId>,
    /// Seconds since the epoch.
    pub authored: i64,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> String {
        clip(self.message.lines().next().unwrap_or_default(), 200)
    }

    pub fn is_campaign_work(&self) -> bool {
        self.trailers("Autopilot-Campaign").next().is_some()
    }

    /// Returns the values of a trailer from anywhere in the message.
    /// A squash indents or lists the messages that it joins, so their trailers are not at the end.
    pub fn trailers(&self, key: &str) -> impl Iterator<Item = &str> {
        self.message.lines().filter_map(move |line| {
            let value = line.trim().strip_prefix(key)?.strip_prefix(':')?;
            Some(value.trim())
        })
    }
}

/// One thread's view of the database.
pub struct Objects {
    handle: gix_odb::Handle,
    directory: PathBuf,
    unsynced: RefCell<Vec<ObjectId>>,
}

impl Find for Objects {
    fn try_find<'a>(
        &self,
        id: &gix_hash::oid,
        buffer: &'a mut Vec<u8>,
    ) -> gix_error::Result<Option<gix_object::Data<'a>>> {
        self.handle.try_find(id, buffer)
    }
}

/// Remembers what it writes, since gix never syncs to disk.
impl Write for Objects {
    fn write_buf_with_known_id(&self, kind: Kind, from: &[u8], _: ObjectId) -> gix_error::Result<ObjectId> {
        self.write_buf(kind, from)
    }

    /// Tries up to three times, since `git gc` may remove an emptied directory just as we put an object there.
    fn write_stream(&self, kind: Kind, size: u64, from: &mut dyn io::Read) -> gix_error::Result<ObjectId> {
        // Every caller writes from memory, so reading cannot fail.
        let mut bytes = Vec::new();
        _ = from.read_to_end(&mut bytes);

        let mut retries_left = 2;
        loop {
            match self.handle.write_stream(kind, size, &mut &bytes[..]) {
                Ok(id) => {
                    self.unsynced.borrow_mut().push(id);
                    return Ok(id);
                }
                Err(error) if retries_left == 0 => return Err(error),
                Err(_) => retries_left -= 1,
            }
        }
    }

    fn write_stream_with_known_id(
        &self,
        kind: Kind,
        size: u64,
        from: &mut dyn io::Read,
        _: ObjectId,
    ) -> gix_error::Result<ObjectId> {
        self.write_stream(kind, size, from)
    }
}

/// What a tree has at a path.
enum Place {
    File(ObjectId),
    Folder(ObjectId),
    Free,
    /// A file, a link or a submodule is where one of the path's folders would be.
    BelowAFile,
}

impl Objects {
    /// The largest blob that is read whole. A step's events can hold a plan and a policy, each at the record limit.
    pub const MAX_READ_BYTES: u64 = 8 * record::MAX_BYTES as u64;

    pub fn new(store: &Arc<gix_odb::Store>, directory: &Path) -> Self {
        let handle = store.to_cache().with_pack_cache(new_pack_cache);
        Self { handle, directory: directory.to_owned(), unsynced: RefCell::default() }
    }

    /// Reads a stored record, refusing one that is too large to be ours.
    pub fn record(&self, id: ObjectId) -> Result<Vec<u8>> {
        let what = format!("cannot read blob {id}");
        let header = gix_object::FindHeader::try_header(&self.handle, &id).context(&what)?;
        if header.is_some_and(|header| header.size > Self::MAX_READ_BYTES) {
            return Err(Error::environment(format!("blob {id} is over the size limit for a record")));
        }
        Ok(self.find_blob(&id, &mut Vec::new()).context(what)?.data.to_vec())
    }

    pub fn commit(&self, id: &CommitId) -> Result<Commit> {
        let mut buffer = Vec::new();
        let commit = self.find_commit(&gix_id(id), &mut buffer).context(format!("cannot read commit {id}"))?;
        Ok(Commit {
            tree: parse_id(commit.tree()),
            parents: commit.parents().map(parse_id).collect(),
            authored: commit.author().map(|author| author.seconds()).unwrap_or(0),
            message: commit.message.to_str_lossy().into_owned(),
        })
    }

    pub fn size(&self, id: &str) -> Option<u64> {
        gix_object::FindHeader::try_header(&self.handle, &gix_id(id)).ok()?.map(|header| header.size)
    }

    pub fn has(&self, id: &str) -> bool {
        gix_object::Exists::exists(&self.handle, &gix_id(id))
    }

    fn tree(&self, id: ObjectId) -> Result<gix_object::Tree> {
        Ok(self.find_tree(&id, &mut Vec::new()).context(format!("cannot read tree {id}"))?.into())
    }

    /// Returns the blob or tree at a path.
    pub fn lookup(&self, tree: &TreeId, path: &str) -> Result<Option<ObjectId>> {
        match self.walk_to(tree, path)? {
            Place::File(id) | Place::Folder(id) => Ok(Some(id)),
            Place::Free | Place::BelowAFile => Ok(None),
        }
    }

    /// Reports whether a file could be added at a path without taking the place of anything.
    pub fn is_free(&self, tree: &TreeId, path: &str) -> Result<bool> {
        Ok(matches!(self.walk_to(tree, path)?, Place::Free))
    }

    /// Returns the path if it is a file's, or those of all files below it. An empty path is the top of the tree.
    pub fn paths_at(&self, tree: &TreeId, path: &str) -> Result<Vec<String>> {
        let place = if path.is_empty() { Place::Folder(gix_id(tree)) } else { self.walk_to(tree, path)? };
        match place {
            Place::File(_) => Ok(vec![path.to_owned()]),
            Place::Folder(id) => Ok(self.files(id)?.keys().map(|below| paths::join(path, below)).collect()),
            Place::Free | Place::BelowAFile => Ok(Vec::new()),
        }
    }

    fn walk_to(&self, tree: &TreeId, path: &str) -> Result<Place> {
        let mut id = gix_id(tree);
        let mut is_a_folder = true;
        for name in path.split('/') {
            if !is_a_folder {
                return Ok(Place::BelowAFile);
            }
            let Some(entry) = self.tree(id)?.entries.into_iter().find(|entry| entry.filename == name) else {
                return Ok(Place::Free);
            };
            id = entry.oid;
            is_a_folder = entry.mode.is_tree();
        }
        Ok(if is_a_folder { Place::Folder(id) } else { Place::File(id) })
    }

    /// Returns every file below a tree, by path.
    pub fn files(&self, tree: ObjectId) -> Result<BTreeMap<String, ObjectId>> {
        let mut files = BTreeMap::new();
        let mut unvisited = vec![(String::new(), tree)];
        while let Some((prefix, tree)) = unvisited.pop() {
            for entry in self.tree(tree)?.entries {
                let path = format!("{prefix}{}", entry.filename);
                if entry.mode.is_tree() {
                    unvisited.push((path + "/", entry.oid));
                } else {
                    files.insert(path, entry.oid);
                }
            }
        }
        Ok(files)
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<ObjectId> {
        self.write_buf(Kind::Blob, bytes).context("cannot write an object")
    }

    pub fn edit_tree(&self, base: Option<&TreeId>, edits: &Edits) -> Result<TreeId> {
        let mut entries = Vec::new();
        for (path, contents) in edits {
            let entry = match contents {
                Some(bytes) => Some((EntryKind::Blob, self.write_blob(bytes)?)),
                None => None,
            };
            entries.push((path.as_bytes(), entry));
        }
        self.set_entries(base, entries)
    }

    /// Returns the tree with new contents for some of its files, which stay executable if they are.
    pub fn rewrite_files(&self, tree: &TreeId, files: &[(&TreeEntry, Vec<u8>)]) -> Result<TreeId> {
        let mut entries = Vec::new();
        for (file, contents) in files {
            let kind = if file.mode == file_mode::EXECUTABLE { EntryKind::BlobExecutable } else { EntryKind::Blob };
            entries.push((file.path.as_bytes(), Some((kind, self.write_blob(contents)?))));
        }
        self.set_entries(Some(tree), entries)
    }

    /// Returns the tree with these of its changes undone.
    pub fn revert(&self, tree: &TreeId, changes: &[RawChange]) -> Result<TreeId> {
        let entries = changes.iter().map(|change| (&change.path[..], entry_before(change))).collect();
        self.set_entries(Some(tree), entries)
    }

    fn set_entries(&self, base: Option<&TreeId>, mut entries: Vec<TreeEdit>) -> Result<TreeId> {
        let root = match base {
            Some(base) => self.tree(gix_id(base))?,
            None => gix_object::Tree::empty(),
        };
        let mut editor = gix_object::tree::Editor::new(root, self, self.handle.store_ref().object_hash());

        // Removals go first, so that a file can take the place of a directory.
        entries.sort_by_key(|(_, entry)| entry.is_some());
        for (path, entry) in entries {
            let names = path.split_str("/").map(BStr::new);
            let edited = match entry {
                Some((kind, id)) => editor.upsert(names, kind, id),
                None => editor.remove(names),
            };
            edited.context(format!("cannot edit {}", path.as_bstr()))?;
        }

        let id = editor.write(|tree| self.write(tree)).context("cannot write a tree")?;
        Ok(parse_id(id))
    }

    /// Writes an unsigned commit, and syncs it to disk with all that was written before it.
    pub fn write_commit(&self, tree: &TreeId, parents: &[&CommitId], by: &Person, message: &str) -> Result<CommitId> {
        let time = gix_object::date::Time::new(clock::now().0.as_second(), 0);
        let author = gix_actor::Signature { name: by.name.as_str().into(), email: by.email.as_str().into(), time };
        let commit = gix_object::Commit {
            tree: gix_id(tree),
            parents: parents.iter().map(|parent| gix_id(parent)).collect(),
            committer: author.clone(),
            author,
            encoding: None,
            message: format!("{}\n", without_invisible(message).trim_end()).into(),
            extra_headers: Vec::new(),
        };
        let id = self.write(&commit).context("cannot write a commit")?;
        self.sync_written_objects()?;
        Ok(parse_id(id))
    }

    fn sync_written_objects(&self) -> Result<()> {
        for written in self.unsynced.take() {
            let hex = written.to_string();
            match File::open(self.directory.join(&hex[..2]).join(&hex[2..])) {
                // `git gc` has packed it, and syncs its packs.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound && self.has(&hex) => {}
                file => file.and_then(|file| file.sync_all()).context(format!("cannot sync object {hex}"))?,
            }
        }
        Ok(())
    }
}

fn new_pack_cache() -> Box<gix_odb::cache::PackCache> {
    Box::new(gix_pack::cache::lru::MemoryCappedHashmap::new(PACK_CACHE_BYTES))
}

/// Returns the entry that a change's path had before, or `None` if the change added it.
fn entry_before(change: &RawChange) -> Option<(EntryKind, ObjectId)> {
    let kind = match change.old_mode.as_str() {
        file_mode::ABSENT => return None,
        file_mode::EXECUTABLE => EntryKind::BlobExecutable,
        file_mode::LINK => EntryKind::Link,
        file_mode::SUBMODULE => EntryKind::Commit,
        _ => EntryKind::Blob,
    };
    Some((kind, gix_id(&change.old_blob)))
}
