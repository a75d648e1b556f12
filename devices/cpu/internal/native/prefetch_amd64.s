#include "textflag.h"

// func Prefetch(addr uintptr, n int)
TEXT ·Prefetch(SB), NOSPLIT, $0-16
	MOVQ addr+0(FP), AX
	MOVQ n+8(FP), CX

line:
	PREFETCHT1 (AX)
	PREFETCHT1 64(AX)
	ADDQ       $128, AX
	SUBQ       $128, CX
	JG         line
	RET
