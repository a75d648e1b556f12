//go:build cuda

// What the driver uses of NCCL. It is loaded at run time, so that the build needs neither its
// header nor the library. cudatest/fake/nccl.cpp checks these declarations against the real ones.

#pragma once

#include <stddef.h>

enum {
  groupSuccess = 0,
  groupSum = 0,
  groupFloat32 = 7,
  groupFloat64 = 8,
};

typedef struct {
  char bytes[128];
} GroupName;

typedef int (*GroupGetUniqueId)(GroupName *name);
typedef int (*GroupCommInitRank)(void **comm, int size, GroupName name, int rank);
typedef int (*GroupAllReduce)(const void *from, void *to, size_t count, int type, int op, void *comm, void *stream);
typedef const char *(*GroupGetErrorString)(int result);
