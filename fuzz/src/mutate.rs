//! Two changes to an input that libFuzzer's own would seldom make.

use fastrand::Rng;

/// The ends of each type of number, in digits and as varints, and characters whose length surprises.
#[rustfmt::skip]
const EXTREMES: [&[u8]; 20] = [
    b"0", b"-1", b"255", b"65536", b"2147483647", b"4294967295", b"9223372036854775807",
    b"-9223372036854775808", b"18446744073709551615", b"1e308", b"NaN",
    b"\xff\xff\xff\xff\x07", b"\xff\xff\xff\xff\x0f",
    b"\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01", b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
    "\u{a0}".as_bytes(), "İ".as_bytes(), "\u{212a}".as_bytes(), "\u{2003}".as_bytes(),
];

/// The input is the first `size` bytes of `data`. Returns its new size, which is at most `most`.
pub fn mutate(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut dice = Rng::with_seed(seed.into());
    let has_room = size > 0 && size + 128 <= most;
    match dice.u16(..1000) {
        0 if has_room => repeat(&mut data[..most], size, &mut dice),
        1..200 if has_room => push_to_an_end(data, size, &mut dice),
        _ => libfuzzer_sys::fuzzer_mutate(data, size, most.min(size + 128)),
    }
}

/// Repeats a piece until the input is full. That finds deep recursion, and time or memory that
/// grows faster than the input.
fn repeat(data: &mut [u8], size: usize, dice: &mut Rng) -> usize {
    let start = if dice.bool() { 0 } else { dice.usize(..size) };
    let longest = 1 << dice.u8(..8);
    let length = dice.usize(1..=(size - start).min(longest));
    let added = (data.len() - size) / length * length;
    data.copy_within(start..size, start + added);
    for at in (start..start + added).rev() {
        data[at] = data[at + length];
    }
    size + added
}

/// Puts an extreme in place of a number, or else of one byte.
fn push_to_an_end(data: &mut [u8], size: usize, dice: &mut Rng) -> usize {
    let mut start = dice.usize(..size);
    let mut end = start + 1;
    if dice.bool()
        && let Some(ahead) = data[start..size].iter().position(u8::is_ascii_digit)
    {
        start += ahead;
        let digits = data[start..size].iter().take_while(|b| b.is_ascii_digit());
        end = start + digits.count();
    }
    let extreme = EXTREMES[dice.usize(..EXTREMES.len())];
    data.copy_within(end..size, start + extreme.len());
    data[start..][..extreme.len()].copy_from_slice(extreme);
    size - (end - start) + extreme.len()
}
