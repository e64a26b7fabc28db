//! Reading a numeral from a stream, with one byte of lookahead.

use std::io::{self};

use smallvec::SmallVec;

use super::Stream;
use crate::number::{self, Number};

/// The longest numeral that `read("n")` accepts, as in PUC Lua.
const MAX_NUMERAL: usize = 200;
impl Stream {
    /// Consumes the longest text that could begin a numeral, and returns its value if it is one.
    pub fn read_number(&mut self) -> io::Result<Option<Number>> {
        let mut numeral = Numeral { stream: self, text: SmallVec::new(), too_long: false };
        while numeral.accept(|&byte| number::is_space(byte))? {
            numeral.text.clear();
        }
        numeral.accept(|byte| b"+-".contains(byte))?;
        let zero = numeral.accept(|&byte| byte == b'0')?;
        let hexadecimal = zero && numeral.accept(|byte| b"xX".contains(byte))?;
        let (digit, exponent): (fn(&u8) -> bool, _) =
            if hexadecimal { (u8::is_ascii_hexdigit, b"pP") } else { (u8::is_ascii_digit, b"eE") };
        let mut any_digit = numeral.accept_all(digit)? || (zero && !hexadecimal);
        if numeral.accept(|&byte| byte == b'.')? {
            any_digit |= numeral.accept_all(digit)?;
        }
        if any_digit && numeral.accept(|byte| exponent.contains(byte))? {
            numeral.accept(|byte| b"+-".contains(byte))?;
            numeral.accept_all(u8::is_ascii_digit)?;
        }
        Ok(if numeral.too_long { None } else { number::parse(&numeral.text) })
    }
}

struct Numeral<'a> {
    stream: &'a mut Stream,
    text: SmallVec<[u8; 32]>,
    too_long: bool,
}

impl Numeral<'_> {
    #[inline(always)]
    fn accept(&mut self, wanted: impl Fn(&u8) -> bool) -> io::Result<bool> {
        let Some(byte) = self.stream.peek()?.filter(wanted) else { return Ok(false) };
        self.too_long = self.text.len() == MAX_NUMERAL;
        if !self.too_long {
            self.text.push(byte);
            match self.stream.delegate() {
                Some(file) => file.read(&mut Vec::new(), 1)?,
                None => self.stream.consumed += 1,
            }
        }
        Ok(!self.too_long)
    }

    fn accept_all(&mut self, wanted: fn(&u8) -> bool) -> io::Result<bool> {
        let before = self.text.len();
        while self.accept(wanted)? {}
        Ok(self.text.len() > before)
    }
}
