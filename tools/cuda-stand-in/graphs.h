// Graphs of launches. Only a chain is modelled, in which each launch waits for the one before it.
#pragma once

#include "launch.h"
#include "module.h"

namespace standin {

// A launch that has been checked, with a copy of its parameters.
struct KernelCall {
  LoadedKernel* loaded;
  Launch launch;
};

struct Graph;

struct GraphNode {
  const Graph* graph;
  size_t index;
  KernelCall call;
};

struct Graph {
  int card;
  std::deque<GraphNode> nodes;
  bool isChain = true;

  GraphNode& add(KernelCall call, const std::vector<const GraphNode*>& dependencies);
};

// A snapshot of a graph, which later changes to that graph do not reach.
struct ExecutableGraph {
  explicit ExecutableGraph(const Graph& graph);
  void update(const GraphNode& node, KernelCall call);

  int card;
  const Graph* source;
  std::vector<KernelCall> calls;
};

}  // namespace standin
