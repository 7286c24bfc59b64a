//! All that is specific to a processor.

#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
mod x86_64;
#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
pub use x86_64::*;

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")))]
compile_error!("tailcone supports only Linux with glibc on x86-64");

/// The start of the page that an address is in.
pub fn page_of(address: u64) -> u64 {
    address & !(PAGE_BYTES - 1)
}
