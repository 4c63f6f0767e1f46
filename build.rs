//! Compresses the page's files, and lists them for `channels/web/assets.rs`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use flate2::Compression;
use flate2::write::GzEncoder;

const PAGE: &str = "src/channels/web/page";

fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { found.extend(files(&path)?) } else { found.push(path) }
    }
    found.sort();
    Ok(found)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={PAGE}");
    let mut list = String::new();
    for path in files(Path::new(PAGE))? {
        let mut packer = GzEncoder::new(Vec::new(), Compression::best());
        packer.write_all(&fs::read(&path)?)?;
        list += &format!("({:?}, b\"{}\"),\n", path.strip_prefix(PAGE)?, packer.finish()?.escape_ascii());
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("page.rs"), format!("&[{list}]"))?)
}
