// A few rows times the transpose of a row-major weight, as for each generated token.
#pragma once

#include "matmul.h"

namespace millrace {

bool hasFewRows(const Product& product, Index bRowStride);

// On the thread pool.
template <class Value>
void multiplyFewRows(const Product& product, MatrixOf<Value> b);

}  // namespace millrace
