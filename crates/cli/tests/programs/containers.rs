//! Each container asks for a size of its own.

mod shop {
    use std::collections::HashMap;
    use std::hint::black_box;
    use std::mem::forget;

    #[derive(Clone, Copy)]
    pub struct Order(#[expect(dead_code)] [u64; 2]);

    #[inline(never)]
    pub fn fill() {
        forget(black_box(Vec::<Order>::with_capacity(black_box(100_000))));
        forget(black_box(String::with_capacity(black_box(2_000_002))));
        forget(black_box(HashMap::<u32, Order>::with_capacity(black_box(200_000))));
        let mut grown = black_box(vec![Order([1, 2]); 150_000]);
        grown.push(Order([3, 4]));
        forget(black_box(grown));
    }
}

fn main() {
    shop::fill();
    assert!(Vec::<u8>::new().try_reserve(std::hint::black_box(1 << 60)).is_err());
}
