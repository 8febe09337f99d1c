//! From a path to text of a known kind.

use std::fs;
use std::io::{self, Read};
use std::path::{self, Path};

use super::discover::File;
use super::report::Problem;
use super::scan::Kind;

const MAX_MIB: u64 = 2;
const MAX_BYTES: u64 = MAX_MIB << 20;
const HEADER_BYTES: u64 = 256;

pub struct Source {
    pub kind: Kind,
    pub text: String,
}

/// Gives `None` for a file that is none of the linter's business.
pub fn source(file: &File) -> Result<Option<Source>, Problem> {
    let path = file.path.as_path();
    let refuse = |message: &str, hint| Problem::error(path, message, hint);
    let unreadable =
        |error| refuse(&format!("cannot read it: {error}"), "check the file's permissions");

    // Folders such as `.ssh` tell a file's kind, even when the command runs inside them.
    let full_name = file
        .path_in_repository
        .clone()
        .map_or_else(|| path::absolute(path), Ok)
        .map_err(unreadable)?;
    let kind_by_name = Kind::of_path(&full_name);
    let is_expected = kind_by_name.is_some() || file.is_named;
    if !is_expected && !Kind::may_have_header(&full_name) {
        return Ok(None);
    }

    // Opening a FIFO would wait for a writer, so look first.
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => {}
        Ok(metadata) if is_expected && !metadata.is_dir() => {
            return Err(refuse(
                "it is a pipe, a socket or a device",
                "put its content in a regular file",
            ));
        }
        Err(error) if !path.is_symlink() => return Err(unreadable(error)),
        Err(error) if is_expected => {
            let message = format!("skipped a link that leads nowhere: {error}");
            return Err(Problem::warning(
                path,
                message,
                "create its target first, or remove the link",
            ));
        }
        _ => return Ok(None),
    }

    let kind = match kind_by_name {
        Some(kind) => Some(kind),
        None => {
            let head = read_at_most(path, HEADER_BYTES).map_err(unreadable)?;
            Kind::of_header(without_bom(&head))
        }
    };
    let Some(kind) = kind else {
        let hint =
            "give it its usual name or a shebang, or name its folder to check only the known kinds";
        return if file.is_named {
            Err(refuse("not checked: unknown kind of file", hint))
        } else {
            Ok(None)
        };
    };

    let bytes = read_at_most(path, MAX_BYTES + 1).map_err(unreadable)?;
    if bytes.len() as u64 > MAX_BYTES {
        let message = format!("it is larger than the limit of {MAX_MIB} MiB");
        return Err(refuse(&message, "split it, or leave it out with --exclude"));
    }
    if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") {
        return Err(refuse("it is saved as UTF-16", "save it as UTF-8"));
    }
    if bytes.contains(&0) {
        let hint = "save it as UTF-8, or leave it out with --exclude";
        return Err(refuse("it holds NUL bytes, so it is binary or UTF-16", hint));
    }
    Ok(Some(Source { kind, text: String::from_utf8_lossy(without_bom(&bytes)).into_owned() }))
}

fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8192);
    fs::File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes)
}
