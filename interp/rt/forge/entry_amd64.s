#include "textflag.h"
#include "stubs.h"

// A stub is 16 bytes: LEAQ 0(IP), DX and a NOP in 8, a jump in 5, and a NOP in 3.
#define STUB QUAD $0x9000000000158d48; JMP ·dispatch(SB); WORD $0x1f0f; BYTE $0

TEXT ·stubs(SB), NOSPLIT|NOFRAME, $0-0
	ALL_STUBS

// DX points into a stub. It becomes the closure pointer of that stub's target.
TEXT ·dispatch(SB), NOSPLIT|NOFRAME, $0-0
	LEAQ ·stubs(SB), R12
	SUBQ R12, DX
	SHRQ $4, DX
	LEAQ ·targets(SB), R12
	MOVQ (R12)(DX*8), DX
	MOVQ (DX), R12
	JMP  R12

// func stub(i int) unsafe.Pointer
TEXT ·stub(SB), NOSPLIT, $0-16
	MOVQ i+0(FP), AX
	SHLQ $4, AX
	LEAQ ·stubs(SB), BX
	ADDQ BX, AX
	MOVQ AX, ret+8(FP)
	RET
