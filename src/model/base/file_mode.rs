//! The modes that git gives to the entries of a tree, as it prints them.

/// A change has this mode on the side where the path does not exist.
pub const ABSENT: &str = "000000";
pub const PLAIN: &str = "100644";
pub const EXECUTABLE: &str = "100755";
pub const LINK: &str = "120000";
pub const SUBMODULE: &str = "160000";

/// Reports whether the entry is a file, executable or not. Old repositories have such modes as 100664 too.
pub fn is_file(mode: &str) -> bool {
    mode.starts_with("100")
}
