// Runs a launch on the host. Each thread of a group is a fiber with its own stack,
// and runs until it ends or must wait for others. Groups and threads run forwards in
// one launch and backwards in the next, so a kernel that lacks a barrier goes wrong.

#undef _FORTIFY_SOURCE // its longjmp refuses to change stacks

#include "harness.h"
#include "instructions.h"

#include <csetjmp>
#include <cstring>
#include <mutex>
#include <ucontext.h>

namespace harness {

unsigned threadIndex, groupIndex;

namespace {

constexpr unsigned warpSize = 32;
enum State { ready, atBarrier, atExchange, atInstruction, done };

struct Fiber {
  State state;
  unsigned mask;
  unsigned long long given, taken;
  void (*instruction)(void *const *lanes);
  void *operands;
  jmp_buf place;
};

Fiber fibers[THREADS];
alignas(64) char stacks[THREADS][(64 << 10) + 320]; // the odd size spreads them over the cache
jmp_buf scheduler;
std::mutex running;
bool backwards;

const Kernel *kernel;
const Pointer *buffers;
const void *args;

void pause(State state) {
  fibers[threadIndex].state = state;
  if (_setjmp(fibers[threadIndex].place) == 0) _longjmp(scheduler, 1);
}

void resume(unsigned index) {
  threadIndex = index;
  if (_setjmp(scheduler) == 0) _longjmp(fibers[index].place, 1);
}

void live() {
  for (;;) {
    pause(done);
    kernel->run(buffers, args);
  }
}

void create(unsigned index) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[index];
  context.uc_stack.ss_size = sizeof stacks[index];
  context.uc_link = nullptr;
  makecontext(&context, live, 0);
  threadIndex = index;
  if (_setjmp(scheduler) == 0) setcontext(&context);
}

// runWarp runs a warp to a barrier or to its end, and returns which. It returns ready
// if its threads part ways, which on a GPU is a hang or a wrong value.
State runWarp(unsigned first) {
  Fiber *warp = fibers + first;
  for (;;) {
    for (unsigned i = 0; i < warpSize; i++) resume(first + (backwards ? warpSize - 1 - i : i));
    for (unsigned i = 0; i < warpSize; i++) {
      if (warp[i].state != warp[0].state) return ready;
    }
    if (warp[0].state == atInstruction) {
      void *lanes[warpSize];
      for (unsigned i = 0; i < warpSize; i++) {
        if (warp[i].instruction != warp[0].instruction) return ready;
        lanes[i] = warp[i].operands;
      }
      warp[0].instruction(lanes);
      continue;
    }
    if (warp[0].state != atExchange) return warp[0].state;
    for (unsigned i = 0; i < warpSize; i++) warp[i].taken = warp[(i ^ warp[i].mask) % warpSize].given;
  }
}

bool runGroup() {
  for (;;) {
    State all = ready;
    for (unsigned i = 0; i < THREADS; i += warpSize) {
      const State state = runWarp(backwards ? THREADS - warpSize - i : i);
      if (state == ready || (i > 0 && state != all)) return false;
      all = state;
    }
    if (all == done) return true;
  }
}

} // namespace

void barrier() { pause(atBarrier); }

unsigned long long exchange(unsigned long long bits, unsigned mask) {
  fibers[threadIndex].given = bits;
  fibers[threadIndex].mask = mask;
  pause(atExchange);
  return fibers[threadIndex].taken;
}

void together(void (*f)(void *const *lanes), void *operands) {
  fibers[threadIndex].instruction = f;
  fibers[threadIndex].operands = operands;
  pause(atInstruction);
}

extern "C" const Kernel *harnessFind(const char *name) {
  for (const Kernel *k = harnessKernels; k->name != nullptr; k++) {
    if (std::strcmp(k->name, name) == 0) return k;
  }
  return nullptr;
}

// harnessLaunch reports whether the threads of each group kept together.
extern "C" bool harnessLaunch(const Kernel *k, unsigned groups, const Pointer *launchBuffers, const void *launchArgs) {
  static bool fresh;
  const std::lock_guard<std::mutex> lock(running);
  for (unsigned i = 0; i < THREADS && !fresh; i++) create(i);
  fresh = true;
  kernel = k, buffers = launchBuffers, args = launchArgs;
  backwards = !backwards;
  for (unsigned i = 0; i < groups && fresh; i++) {
    groupIndex = backwards ? groups - 1 - i : i;
    fresh = runGroup();
  }
  return fresh;
}

} // namespace harness
