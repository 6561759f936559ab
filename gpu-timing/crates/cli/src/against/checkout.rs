//! A copy of a revision's files, which leaves the repository, its index and its working tree as they are.

use std::path::{Path, PathBuf};
use std::process::Command;

use base::{Result, bail, error};

use super::output_of;

/// Files that decide a build and that projects often do not commit. Both sides must have the same.
const UNTRACKED_SETTINGS: [&str; 2] = ["Cargo.lock", ".cargo/config.toml"];

/// The copy is deleted when this is dropped.
pub(super) struct Checkout {
    working_tree: PathBuf,
    folder: PathBuf,
    pub commit: String,
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(folder);
    git
}

impl Checkout {
    /// `workspace` is a folder in the repository. `index` is a file that git may write.
    pub fn new(revision: &str, workspace: &Path, index: &Path) -> Result<Self> {
        let Ok(up) = output_of(git(workspace).args(["rev-parse", "--show-cdup"])) else {
            bail!(
                "{} is not in a git repository, or git is not installed: `--against` takes a program",
                workspace.display()
            );
        };
        let working_tree = workspace.ancestors().nth(up.matches("..").count()).unwrap_or(workspace).to_owned();
        let named = ["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")];
        let Ok(commit) = output_of(git(&working_tree).args(named)) else {
            bail!("git knows no revision `{revision}`: check its name. In a shallow clone, fetch it first");
        };
        // Beside the working tree, a dependency with a path such as `../shader-library` is still found.
        let name = format!(".{}-gpu-timing-against", working_tree.file_name().unwrap_or_default().to_string_lossy());
        let make = |parent: &Path| {
            let folder = parent.join(&name);
            // A run that was killed may have left it.
            let _ = std::fs::remove_dir_all(&folder);
            std::fs::create_dir(&folder).map(|()| folder)
        };
        let beside = working_tree.parent().and_then(|parent| make(parent).ok());
        let folder = beside.map_or_else(|| make(&std::env::temp_dir()), Ok);
        let folder = folder.map_err(|cause| error!("no folder can be made for `{revision}`: {cause}"))?;
        let checkout = Self { working_tree, folder, commit: commit.trim().to_owned() };
        copy_revision(&checkout.working_tree, &checkout.commit, &checkout.folder, index)?;
        for settings in UNTRACKED_SETTINGS.map(|name| workspace.join(name)).iter().filter(|path| path.is_file()) {
            let (copy, tracked) =
                (checkout.place_of(settings), output_of(git(workspace).arg("ls-files").arg(settings))?);
            if tracked.is_empty() && !copy.exists() {
                let copied =
                    copy.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::copy(settings, &copy));
                copied.map_err(|cause| error!("{} could not be copied: {cause}", settings.display()))?;
            }
        }
        Ok(checkout)
    }

    /// Where a path of the working tree is in the copy. Any other path stands for the copy's top.
    pub fn place_of(&self, path: &Path) -> PathBuf {
        self.folder.join(path.strip_prefix(&self.working_tree).unwrap_or(Path::new("")))
    }
}

/// With the submodules that the working tree has checked out.
fn copy_revision(repository: &Path, commit: &str, folder: &Path, index: &Path) -> Result<()> {
    let _ = std::fs::remove_file(index);
    let with_index = |arguments: &[&str]| output_of(git(repository).env("GIT_INDEX_FILE", index).args(arguments));
    with_index(&["read-tree", commit]).map_err(|cause| error!("{}: {cause}. Fetch it first", repository.display()))?;
    with_index(&["checkout-index", "--all", "--force", &format!("--prefix={}/", folder.display())])?;
    for entry in with_index(&["ls-files", "--stage", "-z"])?.split('\0') {
        let submodule = entry.strip_prefix("160000 ").and_then(|rest| rest.split_once(" 0\t"));
        if let Some((commit, path)) = submodule.filter(|(_, path)| repository.join(path).join(".git").exists()) {
            copy_revision(&repository.join(path), commit, &folder.join(path), index)?;
        }
    }
    Ok(())
}

impl Drop for Checkout {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}
