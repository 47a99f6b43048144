// A few rows times the transpose of a row-major weight, as for each generated token.
#pragma once

#include "matmul.h"

namespace millrace {

bool hasFewRows(const Product& product, Matrix b);

// On the thread pool.
void multiplyFewRows(const Product& product, Matrix b);

}  // namespace millrace
