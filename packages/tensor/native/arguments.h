// Reads a call's arguments in order, and refuses any array of the wrong type or too short for its shape.
#pragma once

#include <node_api.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "array.h"
#include "matmul.h"

namespace millrace {

class Arguments {
 public:
  Arguments(napi_env env, napi_callback_info call) : env_(env) {
    size_t count = 0;
    napi_get_cb_info(env, call, &count, nullptr, nullptr, nullptr);
    values_.resize(count);
    napi_get_cb_info(env, call, &count, values_.data(), nullptr, nullptr);
  }

  double number() {
    double value = 0;
    require(napi_get_value_double(env_, next(), &value) == napi_ok, "must be a number");
    return value;
  }

  float real() { return float(number()); }

  Index size() {
    double value = number();
    require(value >= 0 && value <= INT32_MAX && value == Index(value), "must be a size");
    return Index(value);
  }

  uint32_t word() {
    double value = number();
    require(value >= 0 && value <= UINT32_MAX && value == uint32_t(value), "must be a 32-bit word");
    return uint32_t(value);
  }

  bool flag() {
    bool value = false;
    require(napi_get_value_bool(env_, next(), &value) == napi_ok, "must be a boolean");
    return value;
  }

  // Lengths are doubles so that a product of sizes cannot overflow.
  float* floats(double rows, double columns = 1) {
    return static_cast<float*>(array(napi_float32_array, rows * columns));
  }

  // Two in each element of a Float32Array.
  const Bf16* halves(double rows, double columns) { return reinterpret_cast<Bf16*>(floats(rows, columns / 2)); }

  const int32_t* integers(double length) { return static_cast<int32_t*>(array(napi_int32_array, length)); }

  const double* doubles(double length) { return static_cast<double*>(array(napi_float64_array, length)); }

  Array anyArray(double leastLength) {
    napi_typedarray_type type;
    size_t length = 0;
    void* data = nullptr;
    const bool isArray = napi_get_typedarray_info(env_, next(), &type, &length, &data, nullptr, nullptr) == napi_ok;
    require(isArray && (type == napi_float32_array || type == napi_int32_array || type == napi_uint8_array),
            "has the wrong element type");
    require(length >= leastLength, "is too short");
    return {data, type == napi_float32_array ? Array::kFloat : type == napi_int32_array ? Array::kInteger : Array::kByte,
            Index(length)};
  }

  float* floatsOrNull(double length) {
    napi_valuetype type;
    napi_typeof(env_, next(), &type);
    if (type == napi_null) return nullptr;
    used_--;
    return floats(length);
  }

  void require(bool holds, const char* problem) const {
    if (!holds) throw std::invalid_argument("Argument " + std::to_string(used_) + " " + problem + ".");
  }

 private:
  napi_value next() {
    require(++used_ <= values_.size(), "is missing");
    return values_[used_ - 1];
  }

  void* array(napi_typedarray_type wanted, double leastLength) {
    napi_typedarray_type type;
    size_t length = 0;
    void* data = nullptr;
    napi_status status = napi_get_typedarray_info(env_, next(), &type, &length, &data, nullptr, nullptr);
    require(status == napi_ok && type == wanted, "has the wrong element type");
    require(length >= leastLength, "is too short");
    return data;
  }

  napi_env env_;
  std::vector<napi_value> values_;
  size_t used_ = 0;
};

}  // namespace millrace
