// The entry points of libcuda.so.1. cuda.h declares them, and gives some their _v2 names.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <mutex>
#include <unordered_set>

#include "copies.h"
#include "graphs.h"
#include "pose.h"

using namespace standin;

namespace {

struct Context {
  int card;
  Stream* defaultStream;
};

// Hands out pointers as handles, and refuses any that it did not hand out.
template <class T>
class Handles {
 public:
  template <class Handle>
  void give(Handle* handle, T& object) {
    known_.insert(&object);
    *handle = reinterpret_cast<Handle>(&object);
  }

  T& operator[](void* handle) const {
    if (!known_.count(handle)) fail(CUDA_ERROR_INVALID_HANDLE, handle, " is not a handle of this kind");
    return *static_cast<T*>(handle);
  }

  void forget(T& object) { known_.erase(&object); }

 private:
  std::unordered_set<void*> known_;
};

std::mutex oneCaller;
bool isInitialised = false;
CUresult stickyStatus = CUDA_SUCCESS;
u64 launchesEver = 0;
thread_local Context* current = nullptr;

Streams streams;
std::map<int, Context> contexts;
std::deque<Event> events;
std::deque<Module> modules;
std::deque<Graph> graphs;
std::deque<ExecutableGraph> executables;
Handles<Context> contextHandles;
Handles<Stream> streamHandles;
Handles<Event> eventHandles;
Handles<Module> moduleHandles;
Handles<LoadedKernel> kernelHandles;
Handles<Graph> graphHandles;
Handles<GraphNode> nodeHandles;
Handles<ExecutableGraph> executableHandles;

template <class Body>
CUresult reporting(const char* name, Body body) {
  std::lock_guard<std::mutex> lock(oneCaller);
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Fault& fault) {
    if (!fault.message.empty()) fprintf(stderr, "CUDA stand-in: %s: %s\n", name, fault.message.c_str());
    return fault.status;
  } catch (const std::exception& error) {
    fprintf(stderr, "CUDA stand-in: %s: %s\n", name, error.what());
    return CUDA_ERROR_UNKNOWN;
  }
}

template <class Body>
CUresult afterInit(const char* name, Body body) {
  return reporting(name, [&] {
    if (!isInitialised) fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    if (stickyStatus) fail(stickyStatus);
    body();
  });
}

template <class Body>
CUresult inContext(const char* name, Body body) {
  return afterInit(name, [&] {
    if (!current) fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    body();
  });
}

// For calls that run work. A fault in it is the answer to every later call.
template <class Body>
CUresult waiting(const char* name, Body body) {
  return inContext(name, [&] {
    try {
      body();
    } catch (const Fault& fault) {
      if (fault.status != CUDA_ERROR_INVALID_HANDLE) stickyStatus = fault.status;
      throw;
    }
  });
}

int cardOf(CUdevice device) {
  if (device < 0 || size_t(device) >= pose.cards.size()) fail(CUDA_ERROR_INVALID_DEVICE);
  return pose.cards[device];
}

template <class T>
T& onThisCard(T& object) {
  if (object.card != current->card) fail(CUDA_ERROR_INVALID_HANDLE, "the handle belongs to another card");
  return object;
}

Stream& streamOf(CUstream handle) { return handle ? onThisCard(streamHandles[handle]) : *current->defaultStream; }

void enqueue(Stream& stream, const char* name, Action action) {
  if (action) streams.enqueue(stream, name, std::move(action));
}

KernelCall callOf(const CUDA_KERNEL_NODE_PARAMS_v1& given) {
  LoadedKernel& loaded = onThisCard(kernelHandles[given.func]);
  Launch launch{&loaded.kernel,
                {given.gridDimX, given.gridDimY, given.gridDimZ},
                {given.blockDimX, given.blockDimY, given.blockDimZ},
                given.sharedMemBytes,
                loaded.packParameters(given.kernelParams, given.extra)};
  checkLimits(launch, loaded.dynamicSharedLimit);
  return {&loaded, std::move(launch)};
}

void enqueue(Stream& stream, const KernelCall& call) {
  if (launchesEver++ >= pose.lostAfter) fail(stickyStatus = CUDA_ERROR_UNKNOWN);
  KernelTotals* totals = call.loaded->totals;
  totals->launches++;
  totals->blocks += call.launch.grid.count();
  if (pose.idle) return;
  enqueue(stream, call.loaded->kernel.name.c_str(),
          [launch = call.launch, totals](Footprint& footprint) { run(launch, footprint, *totals); });
}

void writeReport() {
  std::string path = pose.reportPath;
  if (size_t at = path.find("%p"); at != path.npos) path.replace(at, 2, std::to_string(getpid()));
  if (!(std::ofstream(path) << report.json() << std::endl))
    fprintf(stderr, "CUDA stand-in: cannot write %s\n", path.c_str());
}

// The log's size goes in as the buffer's, and comes back as the text's.
void writeErrorLog(const std::string& text, unsigned count, CUjit_option* options, void** values) {
  char* buffer = nullptr;
  void** size = nullptr;
  for (unsigned i = 0; i < count; i++) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER) buffer = static_cast<char*>(values[i]);
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) size = &values[i];
  }
  if (!buffer || !size || !u32(u64(*size))) return;
  snprintf(buffer, u32(u64(*size)), "%s", text.c_str());
  *size = reinterpret_cast<void*>(strlen(buffer));
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const char* millraceStandInReport(int reset) {
  static std::string text;
  std::lock_guard<std::mutex> lock(oneCaller);
  text = report.json();
  if (reset) report.reset();
  return text.c_str();
}

CUresult cuInit(unsigned flags) {
  return reporting(__func__, [&] {
    if (flags) fail(CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    if (isInitialised) return;
    pose = Pose::fromEnvironment();
    if (pose.initError) fail(pose.initError);
    if (pose.cards.empty()) fail(CUDA_ERROR_NO_DEVICE);
    if (!pose.reportPath.empty()) atexit(writeReport);
    isInitialised = true;
  });
}

// It answers before cuInit too.
CUresult cuDriverGetVersion(int* version) {
  return reporting(__func__, [&] { *version = isInitialised ? pose.driver : Pose::driverFromEnvironment(); });
}

CUresult cuGetErrorName(CUresult status, const char** name) {
#define NAMED(status) \
  {                   \
    status, #status   \
  }
  static const std::map<CUresult, const char*> names = {NAMED(CUDA_SUCCESS),
                                                        NAMED(CUDA_ERROR_INVALID_VALUE),
                                                        NAMED(CUDA_ERROR_OUT_OF_MEMORY),
                                                        NAMED(CUDA_ERROR_NOT_INITIALIZED),
                                                        NAMED(CUDA_ERROR_DEINITIALIZED),
                                                        NAMED(CUDA_ERROR_STUB_LIBRARY),
                                                        NAMED(CUDA_ERROR_DEVICE_UNAVAILABLE),
                                                        NAMED(CUDA_ERROR_NO_DEVICE),
                                                        NAMED(CUDA_ERROR_INVALID_DEVICE),
                                                        NAMED(CUDA_ERROR_INVALID_IMAGE),
                                                        NAMED(CUDA_ERROR_INVALID_CONTEXT),
                                                        NAMED(CUDA_ERROR_NO_BINARY_FOR_GPU),
                                                        NAMED(CUDA_ERROR_ECC_UNCORRECTABLE),
                                                        NAMED(CUDA_ERROR_INVALID_PTX),
                                                        NAMED(CUDA_ERROR_JIT_COMPILER_NOT_FOUND),
                                                        NAMED(CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
                                                        NAMED(CUDA_ERROR_JIT_COMPILATION_DISABLED),
                                                        NAMED(CUDA_ERROR_OPERATING_SYSTEM),
                                                        NAMED(CUDA_ERROR_INVALID_HANDLE),
                                                        NAMED(CUDA_ERROR_NOT_FOUND),
                                                        NAMED(CUDA_ERROR_NOT_READY),
                                                        NAMED(CUDA_ERROR_ILLEGAL_ADDRESS),
                                                        NAMED(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES),
                                                        NAMED(CUDA_ERROR_LAUNCH_TIMEOUT),
                                                        NAMED(CUDA_ERROR_MISALIGNED_ADDRESS),
                                                        NAMED(CUDA_ERROR_LAUNCH_FAILED),
                                                        NAMED(CUDA_ERROR_NOT_PERMITTED),
                                                        NAMED(CUDA_ERROR_NOT_SUPPORTED),
                                                        NAMED(CUDA_ERROR_SYSTEM_NOT_READY),
                                                        NAMED(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH),
                                                        NAMED(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE),
                                                        NAMED(CUDA_ERROR_UNKNOWN)};
#undef NAMED
  *name = names.count(status) ? names.at(status) : nullptr;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  return afterInit(__func__, [&] { *count = pose.cards.size(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return afterInit(__func__, [&] {
    cardOf(ordinal);
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return afterInit(__func__,
                   [&] { snprintf(name, size, "Millrace stand-in %d (sm_%d)", cardOf(device), pose.capability); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return afterInit(__func__, [&] {
    int card = cardOf(device);
    *value = attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? card : pose.attribute(attribute);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return afterInit(__func__, [&] {
    int card = cardOf(device);
    if (!contexts.count(card)) contexts[card] = {card, &streams.create(card)};
    contextHandles.give(context, contexts[card]);
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return afterInit(__func__, [&] { current = context ? &contextHandles[context] : nullptr; });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return inContext(__func__, [&] {
    *total = pose.memory;
    *free = pose.memory - memory.usedOn(current->card);
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return inContext(__func__, [&] {
    *address = memory.allocate(current->card, bytes);
    report.allocations++;
    report.allocatedBytes += bytes;
  });
}

// A real driver waits for pending work here. This one does not, so work that needs the memory fails.
CUresult cuMemFree(CUdeviceptr address) {
  return inContext(__func__, [&] { memory.release(address, false); });
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  return inContext(__func__, [&] { *address = reinterpret_cast<void*>(memory.allocate(Allocation::kHost, bytes)); });
}

CUresult cuMemFreeHost(void* address) {
  return inContext(__func__, [&] { memory.release(u64(address), true); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return inContext(__func__, [&] {
    if (bytes) enqueue(streamOf(stream), "an upload", upload(current->card, to, from, bytes));
    report.uploads++;
    report.uploadedBytes += bytes;
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return inContext(__func__, [&] {
    if (bytes) enqueue(streamOf(stream), "a read-back", readBack(current->card, to, from, bytes));
    report.readBacks++;
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return inContext(__func__, [&] {
    if (bytes) enqueue(streamOf(stream), "a copy", copyOnCard(current->card, to, from, bytes));
  });
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return inContext(__func__, [&] {
    if (count) enqueue(streamOf(stream), "a fill", fillWords(current->card, to, value, count));
  });
}

// No stream waits for the default one, whatever the flags.
CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return inContext(__func__, [&] { streamHandles.give(stream, streams.create(current->card)); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return waiting(__func__, [&] {
    report.synchronisations++;
    streams.synchronise(streamOf(stream).clock);
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return inContext(__func__, [&] { streams.wait(streamOf(stream), eventHandles[event]); });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return inContext(__func__, [&] { eventHandles.give(event, events.emplace_back(Event{current->card, {}})); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return inContext(__func__, [&] { streams.record(onThisCard(eventHandles[event]), streamOf(stream)); });
}

CUresult cuEventQuery(CUevent event) {
  bool isReady = false;
  CUresult status = waiting(__func__, [&] { isReady = streams.query(eventHandles[event]); });
  return status || isReady ? status : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  return waiting(__func__, [&] {
    report.synchronisations++;
    streams.synchronise(eventHandles[event].clock);
  });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* text, unsigned count, CUjit_option* options, void** values) {
  return inContext(__func__, [&] {
    try {
      moduleHandles.give(module, modules.emplace_back(static_cast<const char*>(text), current->card));
      writeErrorLog("", count, options, values);
    } catch (const Fault& fault) {
      writeErrorLog(fault.message, count, options, values);
      throw;
    }
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return inContext(__func__, [&] { kernelHandles.give(function, moduleHandles[module].kernel(name)); });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return inContext(__func__, [&] {
    LoadedKernel& loaded = kernelHandles[function];
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) loaded.raiseSharedLimit(value);
    else if (attribute != CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
      fail(CUDA_ERROR_INVALID_VALUE, "attribute ", attribute, " cannot be set");
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                        unsigned blockY, unsigned blockZ, unsigned sharedBytes, CUstream handle, void** parameters,
                        void** extra) {
  return inContext(__func__, [&] {
    enqueue(streamOf(handle),
            callOf({function, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, parameters, extra}));
    report.launches++;
  });
}

// CUDA 11's forms of three calls, which later drivers keep. Later headers give these names to newer forms.
#undef cuGraphAddKernelNode
#undef cuGraphExecKernelNodeSetParams
extern "C" {
#pragma GCC visibility push(default)
CUresult cuGraphAddKernelNode(CUgraphNode*, CUgraph, const CUgraphNode*, size_t, const CUDA_KERNEL_NODE_PARAMS_v1*);
CUresult cuGraphInstantiate_v2(CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t);
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS_v1*);
#pragma GCC visibility pop
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return inContext(__func__, [&] {
    if (flags) fail(CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    graphHandles.give(graph, graphs.emplace_back(Graph{current->card, {}}));
  });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS_v1* launch) {
  return inContext(__func__, [&] {
    std::vector<const GraphNode*> earlier;
    for (size_t i = 0; i < count; i++) earlier.push_back(&nodeHandles[dependencies[i]]);
    nodeHandles.give(node, onThisCard(graphHandles[graph]).add(callOf(*launch), earlier));
  });
}

CUresult cuGraphInstantiate_v2(CUgraphExec* executable, CUgraph graph, CUgraphNode*, char*, size_t) {
  return inContext(__func__, [&] {
    executableHandles.give(executable, executables.emplace_back(onThisCard(graphHandles[graph])));
  });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS_v1* launch) {
  return inContext(__func__, [&] {
    onThisCard(executableHandles[executable]).update(nodeHandles[node], callOf(*launch));
    report.graphUpdates++;
  });
}

// The stream gets copies, so a later update does not reach this launch.
CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return inContext(__func__, [&] {
    Stream& stream = streamOf(handle);
    for (const KernelCall& call : onThisCard(executableHandles[executable]).calls) enqueue(stream, call);
    report.graphLaunches++;
  });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return inContext(__func__, [&] {
    ExecutableGraph& executable = executableHandles[handle];
    executable.calls = {};
    executableHandles.forget(executable);
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return inContext(__func__, [&] {
    Graph& graph = graphHandles[handle];
    for (GraphNode& node : graph.nodes) nodeHandles.forget(node);
    graph.nodes.clear();
    graphHandles.forget(graph);
  });
}
