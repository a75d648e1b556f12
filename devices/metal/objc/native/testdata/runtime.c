// Stands for libobjc and Metal, to show how arguments arrive. objc_msgSend jumps to a
// method that has the C prototype of the real one, as Apple's does.

#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  unsigned long width, height, depth;
} MTLSize;

typedef struct {
  unsigned long location, length;
} NSRange;

static char seen[256];
static _Thread_local long pools;

void *objc_autoreleasePoolPush(void) { return (void *)++pools; }
void objc_autoreleasePoolPop(void *pool) { pools = (long)pool - 1; }
uintptr_t objc_getClass(const char *name) { return strlen(name); }
uintptr_t MTLCreateSystemDefaultDevice(void) { return 1000 + pools; }
signed char MPSSupportsMTLDevice(uintptr_t device) { return device == 1001; }

static uintptr_t integers(uintptr_t self, void *selector, unsigned long a, unsigned long b, unsigned long c, unsigned long d, unsigned long e) {
  snprintf(seen, sizeof seen, "%lu %lu %lu %lu %lu %lu", self, a, b, c, d, e);
  return 1ul << 40;
}

static void bytes(uintptr_t self, void *selector, const char *data, unsigned long length, unsigned long index) {
  snprintf(seen, sizeof seen, "%lu %.*s %lu", self, (int)length, data, index);
}

static void sizes(uintptr_t self, void *selector, MTLSize a, MTLSize b) {
  snprintf(seen, sizeof seen, "%lu %lu %lu %lu %lu %lu %lu", self, a.width, a.height, a.depth, b.width, b.height, b.depth);
}

static uintptr_t scaled(uintptr_t self, void *selector, uintptr_t device, signed char left, signed char right, unsigned long rows,
                        unsigned long columns, unsigned long interior, double alpha, double beta) {
  snprintf(seen, sizeof seen, "%lu %d %d %lu %lu %lu %g %g", device, left, right, rows, columns, interior, alpha, beta);
  return self;
}

static void descriptor(uintptr_t self, void *selector, unsigned long rows, unsigned long columns, unsigned long matrices,
                       unsigned long rowBytes, unsigned long matrixBytes, uint32_t dataType) {
  snprintf(seen, sizeof seen, "%lu %lu %lu %lu %lu %x", rows, columns, matrices, rowBytes, matrixBytes, dataType);
}

static void fill(uintptr_t self, void *selector, uintptr_t buffer, NSRange range, uint8_t value) {
  snprintf(seen, sizeof seen, "%lu %lu %lu %d", buffer, range.location, range.length, value);
}

static uintptr_t failing(uintptr_t self, void *selector, uintptr_t source, uintptr_t options, uintptr_t *error) {
  *error = source + options;
  return self;
}

static const char *last(uintptr_t self, void *selector) { return seen; }

// A selector here is the address of its method.
void *sel_registerName(const char *name) {
  if (strcmp(name, "integers") == 0) return integers;
  if (strcmp(name, "bytes") == 0) return bytes;
  if (strcmp(name, "sizes") == 0) return sizes;
  if (strcmp(name, "scaled") == 0) return scaled;
  if (strcmp(name, "descriptor") == 0) return descriptor;
  if (strcmp(name, "fill") == 0) return fill;
  return strcmp(name, "failing") == 0 ? (void *)failing : (void *)last;
}

__asm__(".pushsection .text\n.globl objc_msgSend\n.type objc_msgSend, %function\nobjc_msgSend:\n"
#ifdef __x86_64__
        "jmp *%rsi\n"
#else
        "br x1\n"
#endif
        ".popsection");
