#include "graphs.h"

#include <algorithm>

#include "pose.h"

namespace standin {

GraphNode& Graph::add(KernelCall call, const std::vector<const GraphNode*>& dependencies) {
  for (const GraphNode* node : dependencies) {
    if (node->graph != this) fail(CUDA_ERROR_INVALID_VALUE, "a dependency is a node of another graph");
    if (std::count(dependencies.begin(), dependencies.end(), node) > 1)
      fail(CUDA_ERROR_INVALID_VALUE, "a dependency is given twice");
  }
  if (!nodes.empty() && !std::count(dependencies.begin(), dependencies.end(), &nodes.back())) isChain = false;
  return nodes.emplace_back(GraphNode{this, nodes.size(), std::move(call)});
}

ExecutableGraph::ExecutableGraph(const Graph& graph) : card(graph.card), source(&graph) {
  if (pose.graphError) fail(pose.graphError);
  if (!graph.isChain) fail(CUDA_ERROR_NOT_SUPPORTED, "the graph has launches that a card may run at the same time");
  for (const GraphNode& node : graph.nodes) calls.push_back(node.call);
}

void ExecutableGraph::update(const GraphNode& node, KernelCall call) {
  if (node.graph != source || node.index >= calls.size())
    fail(CUDA_ERROR_INVALID_VALUE, "the node was not in the graph that was instantiated");
  // Later drivers allow it.
  if (call.loaded != calls[node.index].loaded) fail(CUDA_ERROR_INVALID_VALUE, "a node's kernel cannot change");
  calls[node.index] = std::move(call);
}

}  // namespace standin
