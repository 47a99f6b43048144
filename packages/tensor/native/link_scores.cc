// Pairs are gathered into blocks, so that a decoder's matrix is applied by a matrix product. Gradients are found
// for a span of blocks in parallel, and then each parameter's are added up by one thread in the pairs' order.
#include "link_scores.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "panels.h"
#include "thread_pool.h"

namespace millrace {
namespace {

constexpr Index kBlock = 96, kSpan = 8 * kBlock;

class Pairs {
 public:
  explicit Pairs(const Decoder& d) : d_(d), D(d.width), matrices_(d.matrices) {
    if (!d.symmetric) return;
    thread_local Scratch scratch;
    float* averaged = scratch.take(d.matrixCount * D * D);
    for (Index at = 0; at < d.matrixCount * D * D; at += D * D) {
      for (Index i = 0; i < D; i++) {
        for (Index j = 0; j < D; j++) {
          averaged[at + i * D + j] = (d.matrices[at + i * D + j] + d.matrices[at + j * D + i]) / 2;
        }
      }
    }
    matrices_ = averaged;
  }

  double workPerPair() const { return D * (d_.matrixCount ? D + 24 : 24); }
  const float* row(Index e) const { return d_.rowStates + d_.rows[e] * D; }
  const float* column(Index e) const { return d_.columnStates + d_.columns[e] * D; }

  template <class At>
  Vec diagonal(Index e, At at) const {
    return d_.diagonals ? at.get(d_.diagonals + d_.relations[e] * D) : splat(1);
  }

  // With a matrix the diagonal is on both sides of it; without one it counts once.
  template <class At>
  Vec columnDiagonal(Index e, At at) const {
    return d_.matrixCount ? diagonal(e, at) : splat(1);
  }

  // left = u * w and right = v * w, for the pairs from `begin` to `end`.
  void gather(Index begin, Index end, float* left, float* right) const {
    for (Index e = begin; e < end; e++, left += D, right += D) {
      eachVector(0, D, [&](auto at) {
        at.put(left, at.get(row(e)) * diagonal(e, at));
        at.put(right, at.get(column(e)) * columnDiagonal(e, at));
      });
    }
  }

  // Calls body(matrix, first, count) for each run of pairs that share a matrix; `first` counts from `begin`.
  template <class Body>
  void eachRun(Index begin, Index end, const Body& body) const {
    auto matrixOf = [&](Index e) { return d_.matrixCount > 1 ? d_.relations[e] : 0; };
    for (Index first = begin, last; first < end; first = last) {
      for (last = first + 1; last < end && matrixOf(last) == matrixOf(first);) last++;
      body(matrixOf(first), first - begin, last - first);
    }
  }

  // Each gathered row times its M, or M'. Returns `from` itself where there is no matrix.
  const float* transform(Index begin, Index end, const float* from, bool transposed, float* to) const {
    if (!d_.matrixCount) return from;
    eachRun(begin, end, [&](Index matrix, Index first, Index count) {
      Matrix m = rowMajor(matrices_ + matrix * D * D, D);
      multiplyHere({count, D, D, rowMajor(from + first * D, D), to + first * D, D}, transposed ? m.transposed() : m);
    });
    return to;
  }

 private:
  const Decoder& d_;
  const Index D;
  const float* matrices_;
};

template <class Body>
void eachBlock(Index begin, Index end, double workPerPair, const Body& body) {
  inRanges(end - begin, kBlock, workPerPair, [&](Index first, Index last) {
    for (; first < last; first += kBlock) body(begin + first, begin + std::min(last, first + kBlock));
  });
}

void scatter(const float* from, const int32_t* places, Index count, Index width, float* sums) {
  for (Index e = 0; e < count; e++, from += width) {
    float* to = sums + places[e] * width;
    eachVector(0, width, [=](auto at) { at.put(to, at.get(to) + at.get(from)); });
  }
}

// The sum of term(i), in blocks of a fixed size so that its order is the same for any number of threads.
template <class Term>
double sumOfTerms(Index count, const Term& term) {
  constexpr double kWorkPerTerm = 1000;
  std::vector<double> blocks(divideUp(count, kBlock));
  eachBlock(0, count, kWorkPerTerm, [&](Index begin, Index end) {
    for (Index i = begin; i < end; i++) blocks[begin / kBlock] += term(i);
  });
  return std::accumulate(blocks.begin(), blocks.end(), 0.0);
}

}  // namespace

void scoreLinks(const Decoder& d, float* scores) {
  const Pairs pairs(d);
  const Index D = d.width;
  eachBlock(0, d.pairs, pairs.workPerPair(), [&](Index begin, Index end) {
    thread_local Scratch scratch;
    float *left = scratch.take(3 * kBlock * D), *right = left + kBlock * D;
    pairs.gather(begin, end, left, right);
    const float* turned = pairs.transform(begin, end, left, false, right + kBlock * D);
    for (Index e = begin; e < end; e++, turned += D, right += D) {
      Vec sum{};
      eachVector(0, D, [&](auto at) { sum += at.get(turned) * at.get(right); });
      scores[e] = sumLanes(sum);
    }
  });
}

void scoreLinksBackward(const Decoder& d, const float* scoresGradient, const DecoderGradients& out) {
  const Pairs pairs(d);
  const Index D = d.width, size = kSpan * D;
  std::fill_n(out.rowStates, d.rowCount * D, 0.f);
  std::fill_n(out.columnStates, d.columnCount * D, 0.f);
  if (d.diagonals) std::fill_n(out.diagonals, d.relationCount * D, 0.f);
  std::fill_n(out.matrices, d.matrixCount * D * D, 0.f);

  thread_local Scratch spanScratch;
  float *lefts = spanScratch.take(5 * size), *rights = lefts + size;
  float *byRow = rights + size, *byColumn = byRow + size, *byDiagonal = byColumn + size;
  for (Index start = 0; start < d.pairs; start += kSpan) {
    const Index count = std::min(kSpan, d.pairs - start);
    eachBlock(start, start + count, 2 * pairs.workPerPair(), [&](Index begin, Index end) {
      const Index offset = (begin - start) * D;
      pairs.gather(begin, end, lefts + offset, rights + offset);
      const float* atRight = pairs.transform(begin, end, lefts + offset, false, byColumn + offset);
      const float* atLeft = pairs.transform(begin, end, rights + offset, true, byRow + offset);
      for (Index e = begin; e < end; e++) {
        const Index inBlock = (e - begin) * D, inSpan = offset + inBlock;
        const float slope = scoresGradient[e];
        eachVector(0, D, [&](auto at) {
          Vec left = at.get(atLeft + inBlock) * slope, right = at.get(atRight + inBlock) * slope;
          Vec onRight = d.matrixCount ? right * at.get(pairs.column(e)) : Vec{};
          at.put(byDiagonal + inSpan, left * at.get(pairs.row(e)) + onRight);
          at.put(byRow + inSpan, left * pairs.diagonal(e, at));
          at.put(byColumn + inSpan, right * pairs.columnDiagonal(e, at));
          at.put(lefts + inSpan, at.get(lefts + inSpan) * slope);
        });
      }
    });
    inRanges(2, 1, count * pairs.workPerPair(), [&](Index firstTask, Index lastTask) {
      if (firstTask == 0 && lastTask > 0) {
        scatter(byRow, d.rows + start, count, D, out.rowStates);
        scatter(byColumn, d.columns + start, count, D, out.columnStates);
        if (d.diagonals) scatter(byDiagonal, d.relations + start, count, D, out.diagonals);
      }
      if (firstTask > 1 || lastTask < 2 || !d.matrixCount) return;
      pairs.eachRun(start, start + count, [&](Index matrix, Index first, Index length) {
        Matrix left = rowMajor(lefts + first * D, D).transposed();
        multiplyHere({D, D, length, left, out.matrices + matrix * D * D, D, nullptr, true},
                     rowMajor(rights + first * D, D));
      });
    });
  }
  for (Index matrix = 0; d.symmetric && matrix < d.matrixCount; matrix++) {
    float* m = out.matrices + matrix * D * D;
    for (Index i = 0; i < D; i++) {
      for (Index j = 0; j < i; j++) m[i * D + j] = m[j * D + i] = (m[i * D + j] + m[j * D + i]) / 2;
    }
  }
}

double logisticLinkLoss(const float* scores, Index count, float scale, float* slopes) {
  return sumOfTerms(2 * count, [=](Index i) {
    const float sign = i % 2 ? 1 : -1, wrong = sign * scores[i], small = std::exp(-std::abs(wrong));
    slopes[i] = sign * scale * (wrong > 0 ? 1 : small) / (1 + small);
    return std::max(wrong, 0.f) + std::log1p(small);
  });
}

double hingeLinkLoss(const float* scores, Index count, float margin, float scale, float* slopes) {
  return sumOfTerms(count, [=](Index i) {
    const float shortfall = scores[2 * i + 1] - scores[2 * i] + margin;
    slopes[2 * i + 1] = shortfall > 0 ? scale : 0;
    slopes[2 * i] = -slopes[2 * i + 1];
    return std::max(shortfall, 0.f);
  });
}

}  // namespace millrace
