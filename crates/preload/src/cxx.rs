//! C++'s `new` and `delete`, for programs whose allocator defines them itself.
//!
//! libstdc++'s operators call `malloc`, but those of jemalloc, tcmalloc and mimalloc go past it. These send them
//! through `malloc` again. They are a library of their own, preloaded only with such an allocator, because in any other
//! program they could take the place of a plug-in's own operators.

use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU8};

use libc::c_void;

use crate::next::look_up;

/// Every operator takes a size or a block, then at most two more words.
type Function = unsafe extern "C" fn(usize, usize, usize) -> *mut c_void;

/// One operator, and its next definition.
pub struct Operator {
    name: &'static CStr,
    next: AtomicPtr<c_void>,
}

impl Operator {
    pub const fn named(name: &'static CStr) -> Self {
        Self { name, next: AtomicPtr::new(core::ptr::null_mut()) }
    }

    fn next(&self) -> Function {
        // SAFETY: the name is that of an operator. Only a C++ library loaded out of the global scope can have none
        // after ours, and its runtime is then already loaded.
        unsafe {
            if self.next.load(Relaxed).is_null() {
                let in_runtime = |runtime: &CStr| {
                    let handle = libc::dlopen(runtime.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
                    if handle.is_null() { None } else { tailcone_core::imports::look_up(handle, self.name) }
                };
                let found =
                    look_up(self.name).or_else(|| [c"libstdc++.so.6", c"libc++.so.1"].into_iter().find_map(in_runtime));
                self.next.store(found.unwrap_or(libc::abort as *mut c_void), Relaxed);
            }
            core::mem::transmute::<*mut c_void, Function>(self.next.load(Relaxed))
        }
    }

    /// When memory is short, the real operator calls the program's handler and throws.
    #[inline(always)]
    pub unsafe fn allocate(&self, is_aligned: bool, size: usize, second: usize, third: usize) -> *mut c_void {
        // SAFETY: the caller keeps the operator's contract. An alignment is its second argument.
        unsafe {
            let block = match (uses_malloc(), is_aligned) {
                (false, _) => core::ptr::null_mut(),
                (true, false) => libc::malloc(size),
                (true, true) => libc::memalign(second, size),
            };
            if block.is_null() { self.next()(size, second, third) } else { block }
        }
    }

    #[inline(always)]
    pub unsafe fn delete(&self, block: *mut c_void, second: usize, third: usize) {
        // SAFETY: the caller keeps the operator's contract.
        unsafe {
            if uses_malloc() {
                libc::free(block);
            } else {
                self.next()(block.expose_provenance(), second, third);
            }
        }
    }
}

/// False if the next operators are not the allocator's, as in a child program that lacks it. They are then left to work
/// as they always have.
#[inline(always)]
fn uses_malloc() -> bool {
    static ANSWER: AtomicU8 = AtomicU8::new(0);

    #[cold]
    fn decide() -> bool {
        let module = |name| {
            let mut info = core::mem::MaybeUninit::<libc::Dl_info>::uninit();
            // SAFETY: `info` is read only if the call has filled it.
            unsafe { (libc::dladdr(look_up(name)?, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase) }
        };
        let answer = module(c"_Znwm").is_none_or(|operators| Some(operators) == module(c"malloc"));
        ANSWER.store(1 + u8::from(answer), Relaxed);
        answer
    }

    match ANSWER.load(Relaxed) {
        0 => decide(),
        answer => answer == 2,
    }
}

/// Makes the calling `cdylib` the library of C++ operators.
#[macro_export]
macro_rules! export_cxx_operators {
    () => {
        $crate::abort_on_panic!();
        $crate::export_cxx_operators!(new false: _Znwm _Znam _ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t);
        $crate::export_cxx_operators!(new true:
            _ZnwmSt11align_val_t _ZnamSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t _ZnamSt11align_val_tRKSt9nothrow_t);
        $crate::export_cxx_operators!(delete:
            _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm _ZdlPvRKSt9nothrow_t _ZdaPvRKSt9nothrow_t
            _ZdlPvSt11align_val_t _ZdaPvSt11align_val_t _ZdlPvmSt11align_val_t _ZdaPvmSt11align_val_t
            _ZdlPvSt11align_val_tRKSt9nothrow_t _ZdaPvSt11align_val_tRKSt9nothrow_t);
    };
    (new $is_aligned:literal: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(size: usize, second: usize, third: usize) -> *mut $crate::libc::c_void {
            static OPERATOR: $crate::cxx::Operator = $crate::cxx::Operator::named($crate::c_name!($name));
            unsafe { OPERATOR.allocate($is_aligned, size, second, third) }
        }
    )*};
    (delete: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(block: *mut $crate::libc::c_void, second: usize, third: usize) {
            static OPERATOR: $crate::cxx::Operator = $crate::cxx::Operator::named($crate::c_name!($name));
            unsafe { OPERATOR.delete(block, second, third) }
        }
    )*};
}
