#include "module.h"

#include <cstring>

#include "pose.h"

namespace standin {

Module::Module(const char* text, int card) : ptx_(text), card_(card) {
  if (ptx_.version > pose.newestPtx()) {
    // The status of its own came with CUDA 11.1.
    fail(pose.driver >= 11010 ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION : CUDA_ERROR_INVALID_PTX, "Unsupported .version ",
         ptx_.version / 10, ".", ptx_.version % 10, "; current version is '", pose.newestPtx() / 10, ".",
         pose.newestPtx() % 10, "'");
  }
  if (ptx_.target > pose.capability) {
    refusePtx("SM version specified by .target (sm_", ptx_.target, ") is higher than the card's (sm_", pose.capability,
              ")");
  }
  for (const auto& [name, variable] : ptx_.variables) {
    if (variable.space != ".global" && variable.space != ".const") continue;
    u32 each = variable.type.bytes();
    if (variable.initialValues.size() * each > variable.bytes) refusePtx(name, " has too many initial values");
    char* bytes = memory.at(globals_[name] = memory.allocate(card, variable.bytes))->data();
    memset(bytes, 0, variable.bytes);
    for (size_t i = 0; i < variable.initialValues.size(); i++) {
      u64 value = parseLiteral(variable.initialValues[i], variable.type);
      memcpy(bytes + i * each, &value, each);
    }
  }
}

LoadedKernel& Module::kernel(const char* name) {
  auto function = ptx_.functions.find(name);
  if (function == ptx_.functions.end() || !function->second.isKernel) fail(CUDA_ERROR_NOT_FOUND);
  if (!kernels_.count(name)) {
    Kernel kernel = decodeKernel(ptx_, function->second, globals_);
    u32 limit = kDefaultSharedLimit - kernel.staticSharedBytes;
    kernels_.emplace(function->first, LoadedKernel{std::move(kernel), card_, limit, &report.kernels[name]});
  }
  return kernels_.at(name);
}

void LoadedKernel::raiseSharedLimit(int bytes) {
  if (bytes < 0 || bytes + kernel.staticSharedBytes > pose.sharedLimit()) {
    fail(CUDA_ERROR_INVALID_VALUE, "kernel ", kernel.name, ": ", bytes, " dynamic and ", kernel.staticSharedBytes,
         " static bytes of shared memory are past the card's limit of ", pose.sharedLimit());
  }
  dynamicSharedLimit = bytes;
}

std::string LoadedKernel::packParameters(void** pointers, void** extra) const {
  if (pointers && extra) fail(CUDA_ERROR_INVALID_VALUE, "kernel ", kernel.name, ": parameters are given in both ways");
  if (pointers) {
    std::string packed(kernel.parameterBytes, char(kPoison));
    for (auto [offset, bytes] : kernel.parameters) memcpy(&packed[offset], *pointers++, bytes);
    return packed;
  }
  const char* buffer = nullptr;
  size_t size = 0;
  for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const char*>(extra[1]);
    else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *static_cast<size_t*>(extra[1]);
    else fail(CUDA_ERROR_INVALID_VALUE, "kernel ", kernel.name, ": an unknown key in `extra`");
  }
  if (!buffer) size = 0;
  if (size != kernel.parameterBytes) {
    fail(CUDA_ERROR_INVALID_VALUE, "kernel ", kernel.name, " takes ", kernel.parameterBytes,
         " bytes of parameters, and was given ", size);
  }
  return pose.idle || !size ? std::string() : std::string(buffer, size);
}

}  // namespace standin
