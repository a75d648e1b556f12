#include "textflag.h"
#include "stubs.h"

// A stub is 8 bytes: ADR 0(PC), R26 and a jump.
#define STUB WORD $0x1000001a; JMP ·dispatch(SB)

TEXT ·stubs(SB), NOSPLIT|NOFRAME, $0-0
	ALL_STUBS

// R26 points at a stub. It becomes the closure pointer of that stub's target.
TEXT ·dispatch(SB), NOSPLIT|NOFRAME, $0-0
	MOVD $·stubs(SB), R16
	SUB  R16, R26
	MOVD $·targets(SB), R16
	MOVD (R16)(R26), R26
	MOVD (R26), R16
	JMP  (R16)

// func stub(i int) unsafe.Pointer
TEXT ·stub(SB), NOSPLIT, $0-16
	MOVD i+0(FP), R0
	MOVD $·stubs(SB), R1
	ADD  R0<<3, R1
	MOVD R1, ret+8(FP)
	RET
