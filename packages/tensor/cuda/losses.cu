// Each loss is summed on the card by the last block to finish, so that it is one launch and nothing is read back.
#include "reduce.cuh"

// Any output may be null. `slopes` may be the logits themselves.
struct Scores {
  float *loss, *accuracy;  // sums over the rows, times `share`
  float* logSums;          // [rows]
  float* slopes;           // [rows, classes]: the loss's gradient
  float share;
  int accumulates;  // adds to the loss, for a table that comes in slices
};

// A row with a negative label is left out.
KERNEL crossEntropy(int lanes, int rows, int classes, const float* logits, const int* labels, Scores scores,
                    Meeting meeting) {
  const Row row(lanes, classes);
  float totals[2] = {};
  if (row.index < rows) {
    const int label = labels[row.index];
    const float labelled = logits[row.index * classes + max(label, 0)];
    float ownLargest = -FLT_MAX, ownSum = 0, beaten = 0;
    row.each([&](int at, int column) {
      const float logit = logits[at], before = ownLargest;
      ownLargest = fmaxf(before, logit);
      ownSum = ownSum * __expf(before - ownLargest) + __expf(logit - ownLargest);
      if (column < label ? !(logit < labelled) : !(logit <= labelled)) beaten = 1;
    });
    const float largest = largestOver(lanes, ownLargest);
    const float sum = sumOver(lanes, ownSum * __expf(ownLargest - largest));
    beaten = sumOver(lanes, beaten);
    if (row.lane == 0 && label >= 0) totals[0] = logf(sum) + (largest - labelled), totals[1] = beaten == 0;
    if (row.lane == 0 && scores.logSums) scores.logSums[row.index] = largest + logf(sum);
    if (scores.slopes) {
      const float inverse = 1 / sum;
      row.each([&](int at, int column) {
        const float slope = __expf(logits[at] - largest) * inverse - (column == label);
        scores.slopes[at] = label < 0 ? 0 : slope * scores.share;
      });
    }
  }
  if (!meeting.sumOverGrid(totals)) return;
  if (scores.loss) *scores.loss = totals[0] * scores.share + (scores.accumulates ? *scores.loss : 0);
  if (scores.accuracy) *scores.accuracy = totals[1] * scores.share;
}

KERNEL crossEntropyGradient(int lanes, int rows, int classes, const float* logits, const int* labels,
                            const float* logSums, const float* lossGradient, float share, float* gradient) {
  const Row row(lanes, classes);
  if (row.index >= rows) return;
  const int label = labels[row.index];
  const float logSum = logSums[row.index], scale = *lossGradient * share;
  row.each([&](int at, int column) {
    gradient[at] = label < 0 ? 0 : (__expf(logits[at] - logSum) - (column == label)) * scale;
  });
}

KERNEL meanSquaredError(int count, const float* input, const float* targets, float* error, float* loss,
                        Meeting meeting) {
  float total[1] = {};
  if (const int i = threadIndex(); i < count) {
    const float difference = error[i] = input[i] - targets[i];
    total[0] = difference * difference;
  }
  if (meeting.sumOverGrid(total)) *loss = total[0] / count;
}

__device__ float softplus(float x) { return fmaxf(x, 0) + log1pf(__expf(-fabsf(x))); }

// Each score is an edge's and its negative's.
KERNEL linkLoss(int edges, const float2* scores, int isHinge, float margin, float2* slopes, float* loss,
                Meeting meeting) {
  const float share = 1.f / (isHinge ? edges : 2 * edges);
  float total[1] = {};
  if (const int i = threadIndex(); i < edges) {
    const float2 score = scores[i];
    if (isHinge) {
      const float excess = score.y - score.x + margin, slope = excess > 0 ? share : 0;
      total[0] = excess < 0 ? 0 : excess;
      slopes[i] = {-slope, slope};
    } else {
      total[0] = softplus(-score.x) + softplus(score.y);
      slopes[i] = {-sigmoid(-score.x) * share, sigmoid(score.y) * share};
    }
  }
  if (meeting.sumOverGrid(total)) *loss = total[0] * share;
}
