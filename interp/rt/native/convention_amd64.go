package native

const (
	integerRegisters = 9
	floatRegisters   = 15
	stackStart       = (integerRegisters + floatRegisters + 2) * Word // past the frame pointer and the return address
)
