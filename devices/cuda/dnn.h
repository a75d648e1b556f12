//go:build cuda

// What the driver uses of cuDNN 9. It is loaded at run time, so that the build needs neither its
// header nor the library. cudatest/fake/cudnn.cpp checks these declarations against the real ones.

#pragma once

#include <stddef.h>

enum {
  dnnSuccess = 0,
  dnnNotSupported = 3000, // and the 999 that follow
  dnnDeviceAllocFailed = 4004,
  dnnFloat32 = 0,
  dnnFloat64 = 1,
  dnnFloat16 = 2,
  dnnBFloat16 = 9,
  dnnChannelsFirst = 0,
  dnnCrossCorrelation = 1,
  dnnDefaultMath = 0, // which allows TF32
  dnnTensorMath = 1,
  dnnPlainMath = 3,
  dnnDeterministic = 1,
  dnnForwardImplicit = 0,
  dnnForwardPrecomputed = 1,
  dnnForwardUnfolded = 2,
  dnnForwardWinograd = 6,
  dnnInputOrdered = 1,
  dnnInputWinograd = 4,
  dnnWeightOrdered = 1,
};

// A DnnChoice is an algorithm that cuDNN proposes.
typedef struct {
  int algorithm, status;
  float time;
  size_t memory;
  int determinism, math, reserved[3];
} DnnChoice;

typedef size_t (*DnnVersion)(void);
typedef const char *(*DnnErrorString)(int status);
typedef int (*DnnCreate)(void **object);
typedef int (*DnnDestroy)(void *object);
typedef int (*DnnSetStream)(void *handle, void *stream);
typedef int (*DnnSetTensor)(void *tensor, int type, int rank, const int *sizes, const int *strides);
typedef int (*DnnSetFilter)(void *filter, int type, int format, int rank, const int *sizes);
typedef int (*DnnSetWindow)(void *window, int rank, const int *padding, const int *stride, const int *dilation, int mode, int compute);
typedef int (*DnnSetNumber)(void *window, int number);

// The three passes differ only in which of x, weight and y are their inputs a and b, and their result.
typedef int (*DnnPropose)(void *handle, void *a, void *b, void *window, void *result, int most, int *count, DnnChoice *choices);
typedef int (*DnnWorkspace)(void *handle, void *a, void *b, void *window, void *result, int algorithm, size_t *size);
typedef int (*DnnRun)(void *handle, const void *alpha, void *a, const void *aData, void *b, const void *bData, void *window, int algorithm,
                      void *workspace, size_t size, const void *beta, void *result, void *resultData);

// DNN_FUNCTIONS lists each function's type, our name for it, and cuDNN's.
#define DNN_FUNCTIONS(F)                                                     \
  F(DnnVersion, version, cudnnGetVersion)                                    \
  F(DnnVersion, cudaVersion, cudnnGetCudartVersion)                          \
  F(DnnErrorString, errorString, cudnnGetErrorString)                        \
  F(DnnCreate, create, cudnnCreate)                                          \
  F(DnnSetStream, setStream, cudnnSetStream)                                 \
  F(DnnCreate, createTensor, cudnnCreateTensorDescriptor)                    \
  F(DnnCreate, createFilter, cudnnCreateFilterDescriptor)                    \
  F(DnnCreate, createWindow, cudnnCreateConvolutionDescriptor)               \
  F(DnnDestroy, destroyTensor, cudnnDestroyTensorDescriptor)                 \
  F(DnnDestroy, destroyFilter, cudnnDestroyFilterDescriptor)                 \
  F(DnnDestroy, destroyWindow, cudnnDestroyConvolutionDescriptor)            \
  F(DnnSetTensor, setTensor, cudnnSetTensorNdDescriptor)                     \
  F(DnnSetFilter, setFilter, cudnnSetFilterNdDescriptor)                     \
  F(DnnSetWindow, setWindow, cudnnSetConvolutionNdDescriptor)                \
  F(DnnSetNumber, setGroups, cudnnSetConvolutionGroupCount)                  \
  F(DnnSetNumber, setMath, cudnnSetConvolutionMathType)                      \
  F(DnnPropose, proposeForward, cudnnGetConvolutionForwardAlgorithm_v7)      \
  F(DnnPropose, proposeInput, cudnnGetConvolutionBackwardDataAlgorithm_v7)   \
  F(DnnPropose, proposeWeight, cudnnGetConvolutionBackwardFilterAlgorithm_v7) \
  F(DnnWorkspace, sizeForward, cudnnGetConvolutionForwardWorkspaceSize)      \
  F(DnnWorkspace, sizeInput, cudnnGetConvolutionBackwardDataWorkspaceSize)   \
  F(DnnWorkspace, sizeWeight, cudnnGetConvolutionBackwardFilterWorkspaceSize) \
  F(DnnRun, runForward, cudnnConvolutionForward)                             \
  F(DnnRun, runInput, cudnnConvolutionBackwardData)                          \
  F(DnnRun, runWeight, cudnnConvolutionBackwardFilter)
