#include "textflag.h"

// func Prefetch(addr uintptr, n int)
TEXT ·Prefetch(SB), NOSPLIT, $0-16
	MOVD addr+0(FP), R0
	MOVD n+8(FP), R1

line:
	PRFM (R0), PLDL2KEEP
	ADD  $64, R0
	SUBS $64, R1
	BGT  line
	RET
