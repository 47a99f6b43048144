// Thread i prefers part i, which keeps the same rows in the same cache from kernel to kernel, and then takes
// any part that is still free, so a thread that the system has put aside delays nobody.
#include "thread_pool.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>

namespace millrace {
namespace {

constexpr double kLeastWorkPerPart = 250e3;
// Long enough to bridge the JavaScript between two kernels, short enough that an idle pool sleeps.
constexpr std::chrono::microseconds kSpinTime{1000};
constexpr int kPartBits = 16;

// Arithmetic on denormals, which decaying optimiser state runs into, is very slow on some x86 cores.
struct FlushDenormals {
#ifdef __SSE2__
  unsigned before = _mm_getcsr();
  FlushDenormals() { _mm_setcsr(before | 0x8040); }
  ~FlushDenormals() { _mm_setcsr(before); }
#endif
};

template <class Condition>
bool spinBriefly(Condition isMet) {
  for (int turn = 0; turn < 128; turn++) {
    if (isMet()) return true;
#ifdef __SSE2__
    _mm_pause();
#endif
  }
  std::this_thread::yield();
  return false;
}

class Pool {
 public:
  std::atomic<int> threadCount{1};

  void run(int parts, void (*body)(const void*, int), const void* context) {
    std::lock_guard<std::mutex> oneCaller(callerMutex_);
    startWorkers(parts - 1);
    body_ = body;
    context_ = context;
    unfinished_ = parts;
    uint64_t job = ((job_ >> kPartBits) + 1) << kPartBits | parts;
    job_ = job;
    if (sleepers_ > 0) {
      std::lock_guard<std::mutex> lock(sleepMutex_);
      wake_.notify_all();
    }
    work(job, 0);
    while (!spinBriefly([&] { return unfinished_ == 0; })) {
    }
    if (outOfMemory_.exchange(false)) throw std::bad_alloc();
  }

 private:
  void startWorkers(int count) {
    try {
      for (; workers_ < count; workers_++) std::thread(&Pool::serve, this, workers_ + 1).detach();
    } catch (const std::system_error&) {
      // The threads that exist take the other parts too.
    }
  }

  void work(uint64_t job, int self) {
    [[maybe_unused]] FlushDenormals flush;
    int parts = job & ((1 << kPartBits) - 1);
    for (int i = 0; i < parts; i++) {
      int part = (self + i) % parts;
      uint64_t lastJob = claims_[part].job;
      if (lastJob >= job || !claims_[part].job.compare_exchange_strong(lastJob, job)) continue;
      try {
        body_(context_, part);
      } catch (const std::bad_alloc&) {
        outOfMemory_ = true;
      }
      unfinished_--;
    }
  }

  void serve(int self) {
    uint64_t seen = 0;
    auto hasJob = [&] {
      uint64_t job = job_;
      return job != seen && self < int(job & ((1 << kPartBits) - 1));
    };
    for (;;) {
      auto until = std::chrono::steady_clock::now() + kSpinTime;
      while (!spinBriefly(hasJob)) {
        if (std::chrono::steady_clock::now() < until) continue;
        std::unique_lock<std::mutex> lock(sleepMutex_);
        sleepers_++;
        wake_.wait(lock, hasJob);
        sleepers_--;
        break;
      }
      work(seen = job_, self);
    }
  }

  struct alignas(64) Claim {
    std::atomic<uint64_t> job{0};
  };
  Claim claims_[kMaxThreads];
  // A serial number and a part count in one word, so that a late worker cannot mix two jobs.
  alignas(64) std::atomic<uint64_t> job_{0};
  void (*body_)(const void*, int) = nullptr;
  const void* context_ = nullptr;
  alignas(64) std::atomic<int> unfinished_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> outOfMemory_{false};
  int workers_ = 0;
  std::mutex callerMutex_, sleepMutex_;
  std::condition_variable wake_;
};

// Never destroyed: its threads outlive static destructors.
Pool& pool = *new Pool;

}  // namespace

void setThreadCount(int count) { pool.threadCount = std::clamp(count, 1, kMaxThreads); }

int partsFor(double work) { return int(std::clamp<double>(work / kLeastWorkPerPart, 1, pool.threadCount)); }

Tasks::Tasks(Index count, int parts) : stretches_(parts) {
  for (int part = 0; part < parts; part++) {
    stretches_[part].bounds = partStart(count, 1, part + 1, parts) << 32 | partStart(count, 1, part, parts);
  }
}

Index Tasks::next(int part) {
  for (size_t i = 0; i < stretches_.size(); i++) {
    std::atomic<uint64_t>& shared = stretches_[(part + i) % stretches_.size()].bounds;
    for (uint64_t bounds = shared; uint32_t(bounds) < bounds >> 32;) {
      const uint64_t rest = i == 0 ? bounds + 1 : bounds - (uint64_t(1) << 32);
      if (shared.compare_exchange_weak(bounds, rest)) return i == 0 ? uint32_t(bounds) : rest >> 32;
    }
  }
  return -1;
}

void runParts(int parts, void (*run)(const void*, int), const void* context) {
  if (parts > 1) return pool.run(parts, run, context);
  [[maybe_unused]] FlushDenormals flush;
  run(context, 0);
}

}  // namespace millrace
