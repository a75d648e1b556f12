#include "textflag.h"
#include "funcdata.h"

#define REGISTERS(INTEGER, FLOAT) \
	INTEGER(R0, 24); INTEGER(R1, 32); INTEGER(R2, 40); INTEGER(R3, 48); \
	INTEGER(R4, 56); INTEGER(R5, 64); INTEGER(R6, 72); INTEGER(R7, 80); \
	INTEGER(R8, 88); INTEGER(R9, 96); INTEGER(R10, 104); INTEGER(R11, 112); \
	INTEGER(R12, 120); INTEGER(R13, 128); INTEGER(R14, 136); INTEGER(R15, 144); \
	FLOAT(F0, 152); FLOAT(F1, 160); FLOAT(F2, 168); FLOAT(F3, 176); \
	FLOAT(F4, 184); FLOAT(F5, 192); FLOAT(F6, 200); FLOAT(F7, 208); \
	FLOAT(F8, 216); FLOAT(F9, 224); FLOAT(F10, 232); FLOAT(F11, 240); \
	FLOAT(F12, 248); FLOAT(F13, 256); FLOAT(F14, 264); FLOAT(F15, 272)

#define SAVE(r, at) MOVD r, at(RSP)
#define SAVE_FLOAT(r, at) FMOVD r, at(RSP)
#define LOAD(r, at) MOVD at(RSP), r
#define LOAD_FLOAT(r, at) FMOVD at(RSP), r

// The trampoline is entered as a closure, in the register convention. Its frame holds
// the arguments of land and then the area, whose size stackStart depends on.
TEXT ·trampoline(SB), NOSPLIT, $272-0
	NO_LOCAL_POINTERS
	REGISTERS(SAVE, SAVE_FLOAT)
	MOVD R26, 8(RSP)
	ADD  $24, RSP, R0
	MOVD R0, 16(RSP)
	CALL ·land(SB)
	REGISTERS(LOAD, LOAD_FLOAT)
	RET

// func trampolineAddress() uintptr
TEXT ·trampolineAddress(SB), NOSPLIT, $0-8
	MOVD $·trampoline(SB), R0
	MOVD R0, ret+0(FP)
	RET

// func CurrentStack() *Stack
TEXT ·CurrentStack(SB), NOSPLIT, $0-8
	MOVD g, ret+0(FP)
	RET
