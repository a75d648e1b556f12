//go:build cuda

// What the driver uses of cuBLAS. It is loaded at run time, so that the build needs
// neither its header nor the library. cudatest/fake/fake.cpp checks these declarations
// against the real ones.

#pragma once

enum {
  blasSuccess = 0,
  blasAllocFailed = 3,
  blasArchMismatch = 8,
  blasNotSupported = 15,
  blasOpN = 0,
  blasOpT = 1,
  blasFloat32 = 0,
  blasFloat64 = 1,
  blasFloat16 = 2,
  blasBFloat16 = 14,
  blasCompute32 = 68,
  blasCompute64 = 70,
  blasComputeTF32 = 77,
  blasDefaultAlgorithm = -1,
  blasNoReducedPrecisionReduction = 16,
};

typedef int (*BlasCreate)(void **handle);
typedef int (*BlasSetStream)(void *handle, void *stream);
typedef int (*BlasSetMathMode)(void *handle, int mode);
typedef int (*BlasGemm)(void *handle, int opA, int opB, int m, int n, int k, const void *alpha,
                        const void *a, int typeA, int leadingA,
                        const void *b, int typeB, int leadingB, const void *beta,
                        void *c, int typeC, int leadingC, int compute, int algorithm);
typedef int (*BlasGemmBatched)(void *handle, int opA, int opB, int m, int n, int k, const void *alpha,
                               const void *a, int typeA, int leadingA, long long strideA,
                               const void *b, int typeB, int leadingB, long long strideB, const void *beta,
                               void *c, int typeC, int leadingC, long long strideC,
                               int batch, int compute, int algorithm);
