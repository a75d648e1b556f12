#include "textflag.h"
#include "funcdata.h"

#define REGISTERS(INTEGER, FLOAT) \
	INTEGER(AX, 16); INTEGER(BX, 24); INTEGER(CX, 32); INTEGER(DI, 40); \
	INTEGER(SI, 48); INTEGER(R8, 56); INTEGER(R9, 64); INTEGER(R10, 72); \
	INTEGER(R11, 80); FLOAT(X0, 88); FLOAT(X1, 96); FLOAT(X2, 104); \
	FLOAT(X3, 112); FLOAT(X4, 120); FLOAT(X5, 128); FLOAT(X6, 136); \
	FLOAT(X7, 144); FLOAT(X8, 152); FLOAT(X9, 160); FLOAT(X10, 168); \
	FLOAT(X11, 176); FLOAT(X12, 184); FLOAT(X13, 192); FLOAT(X14, 200)

#define SAVE(r, at) MOVQ r, at(SP)
#define SAVE_FLOAT(r, at) MOVSD r, at(SP)
#define LOAD(r, at) MOVQ at(SP), r
#define LOAD_FLOAT(r, at) MOVSD at(SP), r

// The trampoline is entered as a closure, in the register convention. Its frame holds
// the arguments of land and then the area, whose size stackStart depends on.
TEXT ·trampoline(SB), NOSPLIT, $208-0
	NO_LOCAL_POINTERS
	REGISTERS(SAVE, SAVE_FLOAT)
	MOVQ DX, 0(SP)
	LEAQ 16(SP), AX
	MOVQ AX, 8(SP)
	CALL ·land(SB)
	REGISTERS(LOAD, LOAD_FLOAT)
	RET

// func trampolineAddress() uintptr
TEXT ·trampolineAddress(SB), NOSPLIT, $0-8
	LEAQ ·trampoline(SB), AX
	MOVQ AX, ret+0(FP)
	RET

// func CurrentStack() *Stack
TEXT ·CurrentStack(SB), NOSPLIT, $0-8
	MOVQ (TLS), AX
	MOVQ AX, ret+0(FP)
	RET
