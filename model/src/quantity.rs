//! Kubernetes quantities, read exactly.

use crate::keys;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("is not a quantity such as 250m, 2 or 1.5Gi")]
    Malformed,
    #[error("is negative")]
    Negative,
    #[error("is too large")]
    Overflow,
}

/// The amount of a resource in the unit of [`crate::Resources`], rounded up as Kubernetes does.
pub fn parse_quantity(resource: &str, text: &str) -> Result<i64, QuantityError> {
    let text = text.trim();
    let negative = text.starts_with('-');
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return Err(QuantityError::Malformed);
    }
    let (twos, tens) = powers(suffix).ok_or(QuantityError::Malformed)?;
    let point = whole.len() as i64 + tens + if resource == keys::CPU { 3 } else { 0 };
    let amount = scale(whole.bytes().chain(fraction.bytes()), point, twos).ok_or(QuantityError::Overflow)?;
    if negative && amount > 0 { Err(QuantityError::Negative) } else { Ok(amount) }
}

/// The shortest exact spelling of an amount: `1500m`, `4`, `7577Mi`.
pub fn format_quantity(resource: &str, amount: i64) -> String {
    if resource == keys::CPU {
        return if amount % 1000 == 0 { (amount / 1000).to_string() } else { format!("{amount}m") };
    }
    let bytes = matches!(resource, keys::MEMORY | keys::EPHEMERAL_STORAGE) || resource.starts_with(keys::HUGE_PAGES);
    const UNITS: [(&str, i64); 8] = [
        ("Pi", 1 << 50),
        ("Ti", 1 << 40),
        ("Gi", 1 << 30),
        ("Mi", 1 << 20),
        ("T", 1_000_000_000_000),
        ("G", 1_000_000_000),
        ("M", 1_000_000),
        ("Ki", 1 << 10),
    ];
    match UNITS.iter().find(|(_, size)| bytes && amount != 0 && amount % size == 0) {
        Some((suffix, size)) => format!("{}{suffix}", amount / size),
        None => amount.to_string(),
    }
}

/// The powers of two and of ten that a suffix stands for.
fn powers(suffix: &str) -> Option<(u32, i64)> {
    Some(match suffix {
        "" => (0, 0),
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()),
    })
}

/// The decimal number with `point` digits before its point, times 2^`twos`, rounded up.
fn scale(digits: impl DoubleEndedIterator<Item = u8> + Clone, point: i64, twos: u32) -> Option<i64> {
    // Past this many added zeros a number has overflowed, or has rounded up to 1, if it is not zero.
    const ENOUGH_ZEROS: i64 = 40;
    let digits = digits.map(|digit| u128::from(digit - b'0'));
    let count = digits.clone().count() as i64;
    let zeros = |many: i64| std::iter::repeat_n(0, many.clamp(0, ENOUGH_ZEROS) as usize);
    let before = point.clamp(0, count);

    let mut whole = digits.clone().take(before as usize).chain(zeros(point - count));
    let whole = whole.try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add(digit))?;
    // Long multiplication of the fraction, from its last digit.
    let (mut carry, mut inexact) = (0, false);
    for digit in digits.rev().take((count - before) as usize).chain(zeros(-point)) {
        let product = (digit << twos) + carry;
        inexact |= !product.is_multiple_of(10);
        carry = product / 10;
    }
    whole.checked_mul(1 << twos)?.checked_add(carry + u128::from(inexact))?.try_into().ok()
}
