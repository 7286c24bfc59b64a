//! Rust values in memory that a C caller provides, and may pass again too early or too often.

use core::marker::PhantomData;
use core::ptr::NonNull;

/// The words of an opaque C struct. The last holds a tag while the others hold a `T`.
pub struct Held<T> {
    words: Option<(NonNull<T>, NonNull<usize>)>,
    value: PhantomData<T>,
}

impl<T> Held<T> {
    /// # Safety
    /// `place` is null, or is the caller's to write for as long as this is used.
    pub unsafe fn at<Opaque>(place: *mut Opaque) -> Self {
        const { assert!(size_of::<T>() + 8 <= size_of::<Opaque>() && align_of::<T>() <= align_of::<Opaque>()) };
        Self {
            // SAFETY: the last word is inside the struct.
            words: NonNull::new(place).map(|place| (place.cast(), unsafe { place.add(1).cast::<usize>().sub(1) })),
            value: PhantomData,
        }
    }

    /// It depends on the place and the type, so neither a copy nor stray bytes pass for a value.
    fn tag(place: NonNull<T>) -> usize {
        !place.addr().get().wrapping_mul(size_of::<T>())
    }

    /// Stores a value. Any that was there is forgotten.
    pub fn put(self, value: T) {
        if let Some((place, tag)) = self.words {
            // SAFETY: both are inside the struct.
            unsafe {
                place.write(value);
                tag.write(Self::tag(place));
            }
        }
    }

    pub fn get(&mut self) -> Option<&mut T> {
        // SAFETY: the tag shows that `put` has stored a value here, which has not been taken.
        self.words
            .filter(|&(place, tag)| unsafe { tag.read() } == Self::tag(place))
            .map(|(mut place, _)| unsafe { place.as_mut() })
    }

    pub fn take(mut self) -> Option<T> {
        let tag = self.words?.1;
        // SAFETY: clearing the tag makes this the only copy.
        self.get().map(|value| unsafe {
            tag.write(0);
            core::ptr::read(value)
        })
    }
}
