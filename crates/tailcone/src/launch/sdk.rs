//! What a C or C++ build needs: the header, the library, and the command that the library uses as its helper.

use std::fs;
use std::path::{Path, PathBuf};

use super::library::{Libraries, digest, put};
use crate::error::{Context, Result};

/// Where they have been installed.
pub struct Sdk(PathBuf);

impl Libraries {
    /// Installs them under `prefix`, or else in a folder of the user's own for this very release.
    pub fn install_sdk(&self, prefix: Option<&Path>) -> Result<Sdk> {
        let command = fs::read("/proc/self/exe").to("read the tailcone command")?;
        let data = || {
            crate::settings::variable("XDG_DATA_HOME")
                .map(PathBuf::from)
                .or_else(|| Some(std::env::home_dir()?.join(".local/share")))
        };
        let prefix = prefix.map(Into::into).or_else(|| Some(data()?.join("tailcone").join(digest(&command))));
        let prefix =
            std::path::absolute(prefix.ok_or("there is no home folder; give --prefix").to("install")?).to("install")?;
        for (name, contents, mode) in [
            ("include/tailcone.h", self.header.as_bytes(), 0o644),
            ("lib/libtailcone.so", self.recorder, 0o644),
            ("lib/libtailcone_cxx.so", self.cxx_operators, 0o644),
            ("bin/tailcone", &command, 0o755),
        ] {
            let path = prefix.join(name);
            fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| put(&path, contents, mode))
                .to(format_args!("write {}", path.display()))?;
        }
        Ok(Sdk(prefix))
    }
}

impl Sdk {
    /// The flags that find the header.
    pub fn compiler_flags(&self) -> String {
        format!("-I{}/include", self.0.display())
    }

    /// The flags that find the library, when linking and when running.
    pub fn linker_flags(&self) -> String {
        format!("-L{0}/lib -Wl,-rpath,{0}/lib -ltailcone", self.0.display())
    }
}
