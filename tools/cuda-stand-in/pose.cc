#include "pose.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace standin {

Pose pose;

namespace {

double number(const char* name, double otherwise) {
  const char* text = getenv(name);
  if (!text || !*text) return otherwise;
  char* end;
  double value = strtod(text, &end);
  if (*end || !(value >= 0 && value < 1e19)) fail(CUDA_ERROR_INVALID_VALUE, name, " is not a number: ", text);
  return value;
}

std::vector<std::string> list(const char* name) {
  std::istringstream text(getenv(name) ? getenv(name) : "");
  std::vector<std::string> items;
  for (std::string item; getline(text, item, ',');) items.push_back(item);
  return items;
}

// As in NVIDIA's driver, the list ends at the first entry that names no card, and a repeat is an error.
std::vector<int> visibleCards(int count) {
  std::vector<int> cards;
  if (!getenv("CUDA_VISIBLE_DEVICES")) {
    for (int card = 0; card < count; card++) cards.push_back(card);
  }
  for (const std::string& item : list("CUDA_VISIBLE_DEVICES")) {
    char* end;
    long card = strtol(item.c_str(), &end, 10);
    if (end == item.c_str() || card < 0 || card >= count) break;
    if (std::count(cards.begin(), cards.end(), card)) {
      fail(CUDA_ERROR_INVALID_DEVICE, "CUDA_VISIBLE_DEVICES names card ", card, " twice");
    }
    cards.push_back(card);
  }
  return cards;
}

// Those of a well-known card of each kind: T4, A100, RTX 3090, RTX 4090, H100, B200, RTX 5090.
int multiprocessors(int capability) {
  switch (capability) {
    case 75: return 40;
    case 80: return 108;
    case 86: return 82;
    case 89: return 128;
    case 90: return 132;
    case 100: return 148;
    case 120: return 170;
    default: return 28;
  }
}

}  // namespace

int Pose::driverFromEnvironment() { return number("MILLRACE_STAND_IN_DRIVER", 12040); }

Pose Pose::fromEnvironment() {
  Pose pose;
  pose.cards = visibleCards(number("MILLRACE_STAND_IN_CARDS", 1));
  pose.capability = std::lround(10 * number("MILLRACE_STAND_IN_CAPABILITY", 7.5));
  pose.driver = driverFromEnvironment();
  pose.memory = number("MILLRACE_STAND_IN_MEMORY", u64(16) << 30);
  pose.lostAfter = number("MILLRACE_STAND_IN_LOST_AFTER", 1e18);
  pose.initError = CUresult(number("MILLRACE_STAND_IN_INIT_ERROR", 0));
  pose.graphError = CUresult(number("MILLRACE_STAND_IN_GRAPH_ERROR", 0));
  pose.seed = number("MILLRACE_STAND_IN_SEED", 1);
  pose.idle = number("MILLRACE_STAND_IN_IDLE", 0);
  pose.sample = number("MILLRACE_STAND_IN_SAMPLE", 0);
  pose.counting = pose.sample || number("MILLRACE_STAND_IN_COUNT", 0);
  for (const std::string& name : list("MILLRACE_STAND_IN_WHOLE")) pose.whole.insert(name);
  if (const char* path = getenv("MILLRACE_STAND_IN_REPORT")) pose.reportPath = path;
  return pose;
}

u32 Pose::sharedLimit() const {
  if (capability < 70) return kDefaultSharedLimit;
  if (capability < 75) return 96 * 1024;
  if (capability == 75) return 64 * 1024;
  if (capability == 80 || capability == 87) return 163 * 1024;
  return capability >= 90 && capability < 120 ? 227 * 1024 : 99 * 1024;
}

int Pose::newestPtx() const {
  int major = driver / 1000, minor = driver % 1000 / 10;
  if (major == 10) return 63 + minor;
  // CUDA 12.6 brought no new PTX, and there was no 12.7.
  if (major == 12 && minor >= 6) return minor == 6 ? 85 : 79 + minor;
  return (major - 4) * 10 + minor;
}

int Pose::attribute(CUdevice_attribute attribute) const {
  bool isLarge = capability < 75 || sharedLimit() > 200 * 1024 || capability == 80;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return multiprocessors(capability);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kDefaultSharedLimit;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return sharedLimit();
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return sharedLimit() + (capability >= 80) * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return capability == 75 ? 1024 : isLarge ? 2048 : 1536;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return kMostThreads;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 65536;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: return 1;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
    case CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT:
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: return 0;
    default: fail(CUDA_ERROR_INVALID_VALUE, "attribute ", attribute, " is not modelled");
  }
}

}  // namespace standin
