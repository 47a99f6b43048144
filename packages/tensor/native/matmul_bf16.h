#pragma once

#include "matmul.h"

namespace millrace {

// A product in bf16 on the calling thread. It is quickest when a has no more than a few hundred rows.
void multiplyBf16(const Product& product, Matrix b);
void multiplyBf16(const Product& product, MatrixOf<Bf16> b);

}  // namespace millrace
