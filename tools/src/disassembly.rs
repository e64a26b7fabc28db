//! Machine code as text, with guest lines.
//!
//! Code records a position only where it can be left: at calls, polls and guards. Those instructions have their exact
//! line. Any other has the line of the next such instruction, since it mostly computes that one's operands.

use perigord_runtime::observe::{CodeSite, Reason};
use yaxpeax_arch::LengthedInstruction;
use yaxpeax_x86::long_mode::{InstDecoder, Opcode};

/// The most instructions from the target of a guard's jump to the call that leaves the code.
const MAX_STUB_LENGTH: usize = 3;

pub struct Instruction<'a> {
    pub offset: usize,
    pub text: String,
    pub site: Option<&'a CodeSite>,
    /// Whether it is the site's own call, or the jump to it.
    pub is_exact: bool,
    /// The offset that it may jump to.
    target: Option<usize>,
    falls_through: bool,
}

impl Instruction<'_> {
    /// What it checks, if it is a guard.
    pub fn guess(&self) -> Option<&Reason> {
        self.site.filter(|_| self.is_exact)?.guess.as_ref()
    }
}

/// Only x86-64 is decoded. The code of any other machine is shown as 32-bit words.
pub fn of<'a>(bytes: &[u8], sites: &'a [CodeSite]) -> Vec<Instruction<'a>> {
    let mut code = decode(bytes, sites);
    for index in 0..code.len() {
        let stub = code[index].target.and_then(|target| code.binary_search_by_key(&target, |at| at.offset).ok());
        let (Some(stub), true) = (stub.filter(|&stub| stub > index), code[index].falls_through) else { continue };
        let straight =
            code[stub..].iter().take(MAX_STUB_LENGTH).take_while(|at| at.target.is_none() && at.falls_through);
        if let Some(site) = straight.filter_map(|at| at.site).next() {
            (code[index].site, code[index].is_exact) = (Some(site), true);
        }
    }
    let mut next = None;
    for instruction in code.iter_mut().rev() {
        next = instruction.site.or(next.filter(|_| instruction.falls_through));
        instruction.site = next;
    }
    code
}

fn decode<'a>(bytes: &[u8], sites: &'a [CodeSite]) -> Vec<Instruction<'a>> {
    let (decoder, mut code, mut offset) = (InstDecoder::default(), Vec::new(), 0);
    while offset < bytes.len() {
        let word = bytes[offset..].first_chunk().copied().map(u32::from_le_bytes);
        let (mut text, length, falls_through) = match decoder.decode_slice(&bytes[offset..]) {
            _ if !cfg!(target_arch = "x86_64") => (format!(".word {:#010x}", word.unwrap_or(0)), 4, true),
            Ok(it) => {
                (it.to_string(), it.len().to_const() as usize, !matches!(it.opcode(), Opcode::JMP | Opcode::RETURN))
            }
            Err(_) => (format!(".byte {:#04x}", bytes[offset]), 1, false),
        };
        let end = offset + length;
        // The decoder shows a jump as `jz $+0x12`, from the end of the instruction.
        let jump = text.split_once(" $").and_then(|(name, distance)| {
            let distance = isize::from_str_radix(&distance.replacen("0x", "", 1), 16).ok()?;
            Some((name.to_owned(), end.checked_add_signed(distance)?))
        });
        if let Some((name, target)) = &jump {
            text = format!("{name} {target:#x}");
        }
        let target = jump.filter(|(name, _)| name != "call").map(|(_, target)| target);
        let site = sites.binary_search_by_key(&end, |site| site.offset as usize).ok().map(|index| &sites[index]);
        code.push(Instruction { offset, text, site, is_exact: site.is_some(), target, falls_through });
        offset = end;
    }
    code
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    #[test]
    fn jumps_show_their_targets_and_bad_bytes_stay_bytes() {
        let bytes = [0x48, 0x01, 0xd8, 0x70, 0x02, 0xeb, 0xf9, 0xc3, 0x06];
        let lines: Vec<_> = super::of(&bytes, &[]).into_iter().map(|it| (it.offset, it.text)).collect();
        let expected = [(0, "add rax, rbx"), (3, "jo 0x7"), (5, "jmp 0x0"), (7, "ret"), (8, ".byte 0x06")];
        assert_eq!(lines, expected.map(|(offset, text)| (offset, text.to_owned())));
    }
}
