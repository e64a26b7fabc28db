use super::*;

fn check(write: impl FnOnce(&mut Assembler), expected: &[u8]) {
    let mut code = Assembler::new(Features { avx: true, ..Features::default() });
    write(&mut code);
    assert_eq!(code.finish(), expected);
}

#[test]
fn operands_take_their_shortest_form() {
    check(|code| code.load(0, Rm::at(3, 0)), &[0x48, 0x8B, 0x03]);
    check(|code| code.load(0, Rm::at(13, 0)), &[0x49, 0x8B, 0x45, 0x00]);
    check(|code| code.load(9, Rm::at(12, 128)), &[0x4D, 0x8B, 0x8C, 0x24, 0x80, 0, 0, 0]);
    check(
        |code| code.lea(1, Rm::Memory { base: 2, index: Some((12, 3)), offset: -8 }),
        &[0x4A, 0x8D, 0x4C, 0xE2, 0xF8],
    );
    check(|code| code.store(Size::Byte, Rm::at(0, 0), 6), &[0x40, 0x88, 0x30]);
    check(|code| code.alu_immediate(Alu::Cmp, Size::Word, Rm::Reg(1), 5), &[0x48, 0x83, 0xF9, 0x05]);
    check(|code| code.vector(Vector(Prefix::F2, 1, 0x58, false), 8, 1, Rm::Reg(2)), &[0xC5, 0x73, 0x58, 0xC2]);
}

#[test]
fn a_fused_jump_is_kept_within_a_fetch_window() {
    for before in 0..2 * FETCH_WINDOW {
        let mut code = Assembler::new(Features::default());
        code.protect_jumps = true;
        code.raw(&vec![0x90; before]);
        let (label, literal) = (code.label(), code.literal(0x1234));
        code.alu_from(Alu::Cmp, Size::Word, 0, literal);
        code.jump_if(Cc::EQUAL, label);
        code.bind(label);
        let end = code.offset() as usize;
        let (start, bytes) = (end - 13, code.finish());
        assert_eq!(start / FETCH_WINDOW, end / FETCH_WINDOW);
        assert_eq!(bytes[start..][..3], [0x48, 0x3B, 0x05]);
        assert_eq!(bytes[start + 7 + usize::from(bytes[start + 3])..][..2], [0x34, 0x12]);
    }
}
