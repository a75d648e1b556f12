// A stand-in for NCCL, over the fake driver, compiled against the real header. The ranks meet in
// files of the folder that $FAKE_NCCL_FOLDER names, and leave them there.

#include <cuda.h>
#include <nccl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <type_traits>
#include <vector>

#include "group.h"

// The driver's own declarations must pass arguments as the real ones do.
static_assert(sizeof(GroupName) == sizeof(ncclUniqueId) && alignof(GroupName) == alignof(ncclUniqueId));
template <typename T>
using Passed = std::conditional_t<std::is_enum_v<T>, int, std::conditional_t<std::is_pointer_v<T>, void *, std::conditional_t<std::is_same_v<T, ncclUniqueId>, GroupName, T>>>;
template <typename R, typename... A> Passed<R> (*passing(R (*)(A...)))(Passed<A>...);
#define SAME_CALL(ours, real) static_assert(std::is_same_v<decltype(passing(ours())), decltype(passing(real))>)
SAME_CALL(GroupGetUniqueId, ncclGetUniqueId);
SAME_CALL(GroupCommInitRank, ncclCommInitRank);
SAME_CALL(GroupAllReduce, ncclAllReduce);
SAME_CALL(GroupGetErrorString, ncclGetErrorString);
static_assert(groupSuccess == int(ncclSuccess) && groupSum == int(ncclSum));
static_assert(groupFloat32 == int(ncclFloat32) && groupFloat64 == int(ncclFloat64));

struct ncclComm {
  std::string name;
  int rank, size, calls;
};

namespace {

template <typename T> bool sum(const void *from, void *to, size_t count, ncclComm *comm, CUstream stream) {
  std::vector<T> part(count), total(count);
  const size_t bytes = count * sizeof(T);
  if (cuStreamSynchronize(stream) || cuMemcpyDtoH(part.data(), CUdeviceptr(from), bytes)) return false;
  const std::string stem = comm->name + "-" + std::to_string(comm->calls++) + "-", own = stem + std::to_string(comm->rank);
  std::ofstream(own + ".partial").write(reinterpret_cast<char *>(part.data()), bytes);
  std::rename((own + ".partial").c_str(), own.c_str());
  for (int rank = 0; rank < comm->size; rank++) {
    while (!std::ifstream(stem + std::to_string(rank)).read(reinterpret_cast<char *>(part.data()), bytes)) usleep(1000);
    for (size_t i = 0; i < count; i++) total[i] += part[i];
  }
  return cuMemcpyHtoDAsync(CUdeviceptr(to), total.data(), bytes, stream) == CUDA_SUCCESS && cuStreamSynchronize(stream) == CUDA_SUCCESS;
}

} // namespace

extern "C" {

const char *ncclGetErrorString(ncclResult_t) { return "a fake error"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) { return std::snprintf(id->internal, sizeof id->internal, "%d", getpid()), ncclSuccess; }

// Like the real one, it refuses two ranks on one GPU, of which the fake driver has two.
ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank) {
  if (size > 2) return ncclInvalidUsage;
  *comm = new ncclComm{std::string(std::getenv("FAKE_NCCL_FOLDER")) + "/" + id.internal, rank, size, 0};
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  if (op != ncclSum || (type != ncclFloat32 && type != ncclFloat64)) return ncclInvalidArgument;
  return (type == ncclFloat32 ? sum<float> : sum<double>)(from, to, count, comm, stream) ? ncclSuccess : ncclUnhandledCudaError;
}

} // extern "C"
