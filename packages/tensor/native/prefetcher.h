#pragma once

#include <algorithm>

#include "matmul.h"

namespace millrace {

// Walks the cache lines of what is read next, a few before each tile, so that reading it waits for no memory.
class Prefetcher {
 public:
  template <class Value>
  Prefetcher(MatrixOf<Value> matrix, Index rows, Index columns, Index turns)
      : run_(reinterpret_cast<const char*>(matrix.data)) {
    bool byRows = matrix.columnStride == 1;
    runs_ = byRows ? rows : columns;
    length_ = (byRows ? columns : rows) * sizeof(Value);
    stride_ = (byRows ? matrix.rowStride : matrix.columnStride) * sizeof(Value);
    if (length_ == 0) runs_ = 0;
    perTurn_ = std::min(kMostPerTurn, divideUp(runs_ * (divideUp(length_, kLineBytes) + 1), turns));
  }

  void turn() {
    for (Index i = 0; i < perTurn_ && runs_ > 0; i++) {
      __builtin_prefetch(run_ + std::min(at_, length_ - 1), 0, 2);
      if (at_ < length_) at_ += kLineBytes;
      else at_ = 0, run_ += stride_, runs_--;
    }
  }

 private:
  static constexpr Index kMostPerTurn = 24;  // about as many misses as a core keeps in flight
  static constexpr Index kLineBytes = kLine * sizeof(float);
  const char* run_;
  Index runs_, length_, stride_, perTurn_, at_ = 0;
};

}  // namespace millrace
