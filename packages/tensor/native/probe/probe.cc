// An addon of its own that tells which variant of the kernels this x86 processor runs, so that only that one is built.
#include <cpuid.h>
#include <node_api.h>

// Older compilers have no name for it in __builtin_cpu_supports.
static bool hasAvx512Bf16() {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax >> 5 & 1;
}

// The features are those of VARIANT_FLAGS in src/native/compile.ts.
static const char* fastestVariant() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return "baseline";
  const bool isWide =
      __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (!isWide) return "avx2";
  return __builtin_cpu_supports("avx512bw") && hasAvx512Bf16() ? "avx512bf16" : "avx512";
}

NAPI_MODULE_INIT() {
  napi_value fastest = nullptr;
  napi_create_string_utf8(env, fastestVariant(), NAPI_AUTO_LENGTH, &fastest);
  napi_set_named_property(env, exports, "fastest", fastest);
  return exports;
}
