// An addon of its own that tells which variant of the kernels this x86 processor runs, so that only that one is built.
#include <node_api.h>

static napi_value hasAvx2(napi_env env, napi_callback_info) {
  napi_value result = nullptr;
  napi_get_boolean(env, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"), &result);
  return result;
}

NAPI_MODULE_INIT() {
  napi_property_descriptor method{"hasAvx2", nullptr, hasAvx2, nullptr, nullptr, nullptr, napi_enumerable, nullptr};
  napi_define_properties(env, exports, 1, &method);
  return exports;
}
