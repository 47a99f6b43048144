// What this machine can do at best: machine_peak THREADS prints its rates of float32 arithmetic and of reading
// memory. Each is the best of a few short bursts, with the widest vectors that the compiler finds here.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#if defined(__AVX512F__)
constexpr int kBytes = 64;
#elif defined(__AVX__)
constexpr int kBytes = 32;
#else
constexpr int kBytes = 16;
#endif
using Vec = float __attribute__((vector_size(kBytes)));

constexpr int kBursts = 5, kSums = 12;
constexpr long kRounds = 10'000'000, kMemoryBytes = 1L << 29;
volatile float sink = 1;

template <class Body>
double leastSeconds(int threads, Body body) {
  double least = 1e9;
  for (int burst = 0; burst < kBursts; burst++) {
    auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> running;
    for (int thread = 0; thread < threads; thread++) running.emplace_back(body, thread);
    for (auto& thread : running) thread.join();
    least = std::min(least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return least;
}

void multiplyAndAdd(int) {
  const Vec half = Vec{} + sink / 2;
  Vec sums[kSums];
  for (Vec& sum : sums) sum = Vec{} + sink;
  for (long round = 0; round < kRounds; round++) {
#pragma GCC unroll 12
    for (Vec& sum : sums) sum = sum * half + half;
  }
  Vec total{};
  for (Vec sum : sums) total += sum;
  sink = total[0] / kSums;
}

int main(int, char** arguments) {
  const int threads = std::atoi(arguments[1]);
  const double operations = 2.0 * kRounds * kSums * (kBytes / 4) * threads;
  const double arithmetic = operations / leastSeconds(threads, multiplyAndAdd);

  const std::vector<Vec> memory(kMemoryBytes / kBytes, Vec{} + 1);
  const size_t each = memory.size() / threads / 4;
  const double reading = kMemoryBytes / leastSeconds(threads, [&](int thread) {
    const Vec* own = memory.data() + thread * each * 4;
    Vec total{};
    for (size_t i = 0; i < each; i++) total += (own[i] + own[each + i]) + (own[2 * each + i] + own[3 * each + i]);
    sink = total[0];
  });
  std::printf("{\"flops\": %.0f, \"bytes\": %.0f}\n", arithmetic, reading);
}
