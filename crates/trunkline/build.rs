//! Lays the functions in `hot-functions.txt` side by side in a release binary.
//!
//! They are a tenth of its code. Left where they fall, they would keep half of it resident, and spread each call over
//! hundreds of pages. A name that no longer exists is ignored; docs/performance.md says how to renew the list.

use std::path::Path;
use std::{env, fs};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=hot-functions.txt");
    let setting = |name| env::var(name).unwrap_or_default();
    // Not every linker that people choose for themselves takes such a script.
    let has_usual_linker = setting("RUSTC_LINKER").is_empty() && !setting("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if setting("TARGET") == "x86_64-unknown-linux-gnu" && setting("PROFILE") == "release" && has_usual_linker {
        let names = fs::read_to_string("hot-functions.txt")?;
        let inputs: String =
            names.split_whitespace().map(|it| format!("*(.text.{it} .text.unlikely.{it})\n")).collect();
        let script = Path::new(&setting("OUT_DIR")).join("hot-functions.ld");
        fs::write(&script, format!("SECTIONS {{ .text.hot : {{\n{inputs}}} }} INSERT BEFORE .text;\n"))?;
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    }
    Ok(())
}
