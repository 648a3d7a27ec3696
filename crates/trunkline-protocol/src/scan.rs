//! Checks JSON and finds where its values begin and end, building nothing. Every message passes through here.

use std::ops::Range;

use smallvec::SmallVec;

/// Each method gives `None` at the first fault. What the fault is, serde_json says better.
pub(crate) struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
    pub has_line_breaks: bool,
}

/// A member's name, without its quotes.
pub(crate) struct ScannedName {
    pub range: Range<usize>,
    pub has_escapes: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Scanner<'a> {
        Scanner { bytes: text.as_bytes(), at: 0, has_line_breaks: false }
    }

    /// The next byte that is not spacing, without taking it.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                byte if byte > b' ' => return Some(byte),
                b' ' | b'\t' => {}
                b'\n' | b'\r' => self.has_line_breaks = true,
                byte => return Some(byte),
            }
            self.at += 1;
        }
    }

    #[inline]
    fn take(&mut self, wanted: u8) -> bool {
        let is_there = self.peek() == Some(wanted);
        self.at += usize::from(is_there);
        is_there
    }

    /// Succeeds if only spacing is left.
    pub fn end(&mut self) -> Option<()> {
        self.peek().is_none().then_some(())
    }

    /// Takes an object. `each` is given every name, and must take the value.
    #[inline]
    pub fn members(&mut self, mut each: impl FnMut(&mut Self, ScannedName) -> Option<()>) -> Option<()> {
        self.sequence(b'{', b'}', |scanner| scanner.name().and_then(|name| each(scanner, name)))
    }

    /// Takes an array, and gives `each` the place of every element.
    pub fn elements(&mut self, mut each: impl FnMut(Range<usize>)) -> Option<()> {
        self.sequence(b'[', b']', |scanner| scanner.value().map(&mut each))
    }

    #[inline]
    fn sequence(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.take(open).then_some(())?;
        if self.take(close) {
            return Some(());
        }
        loop {
            item(self)?;
            if !self.take(b',') {
                return self.take(close).then_some(());
            }
        }
    }

    #[inline]
    fn name(&mut self) -> Option<ScannedName> {
        self.take(b'"').then_some(())?;
        let (start, has_escapes) = (self.at, self.rest_of_string()?);
        let range = start..self.at - 1;
        self.take(b':').then_some(ScannedName { range, has_escapes })
    }

    /// Takes any value. It does not recurse, so no depth can exhaust the stack.
    pub fn value(&mut self) -> Option<Range<usize>> {
        self.peek()?;
        let (start, mut closers) = (self.at, SmallVec::<[u8; 32]>::new());
        loop {
            let first = self.peek()?;
            self.at += 1;
            match first {
                b'"' => drop(self.rest_of_string()?),
                // In ASCII, each closing bracket comes two after its opening one.
                b'{' | b'[' if self.take(first + 2) => {}
                b'{' | b'[' => {
                    closers.push(first + 2);
                    if first == b'{' {
                        self.name()?;
                    }
                    continue;
                }
                b't' => self.rest_of_word(b"rue")?,
                b'f' => self.rest_of_word(b"alse")?,
                b'n' => self.rest_of_word(b"ull")?,
                _ => self.rest_of_number(first)?,
            }
            loop {
                let Some(&closer) = closers.last() else { return Some(start..self.at) };
                if self.take(b',') {
                    if closer == b'}' {
                        self.name()?;
                    }
                    break;
                }
                self.take(closer).then(|| closers.pop())?;
            }
        }
    }

    /// Tells whether the string has escapes. Half a surrogate pair is valid JSON, and passes.
    #[inline]
    fn rest_of_string(&mut self) -> Option<bool> {
        let mut has_escapes = false;
        loop {
            self.at += plain_length(&self.bytes[self.at..]);
            self.at += match self.bytes[self.at..] {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return None,
            };
            has_escapes = true;
        }
        self.at += 1;
        Some(has_escapes)
    }

    fn rest_of_word(&mut self, rest: &[u8]) -> Option<()> {
        self.bytes[self.at..].starts_with(rest).then(|| self.at += rest.len())
    }

    fn rest_of_number(&mut self, first: u8) -> Option<()> {
        self.at -= usize::from(first != b'-');
        if !self.take_one_of(b"0") {
            self.digits()?;
        }
        if self.take_one_of(b".") {
            self.digits()?;
        }
        if self.take_one_of(b"eE") {
            self.take_one_of(b"+-");
            self.digits()?;
        }
        Some(())
    }

    #[inline]
    fn take_one_of(&mut self, wanted: &[u8]) -> bool {
        let is_there = self.bytes.get(self.at).is_some_and(|next| wanted.iter().any(|byte| byte == next));
        self.at += usize::from(is_there);
        is_there
    }

    #[inline]
    fn digits(&mut self) -> Option<()> {
        let count = self.bytes[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        (count > 0).then_some(())
    }
}

/// How many bytes come before the first quote, backslash or control character. Looks at eight at a time.
#[inline]
pub(crate) fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    // Sets the top bit of the first byte that is less than `bound`. Later bytes may be marked wrongly.
    let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word & (ONES << 7);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let marks = below(word, b' ') | equal(b'"') | equal(b'\\');
        if marks != 0 {
            return index * 8 + marks.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| **byte >= b' ' && !matches!(byte, b'"' | b'\\')).count()
}
