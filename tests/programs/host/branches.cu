// Conditional graph nodes: a loop that holds a choice between two bodies, and then a switch.
#include "api.h"

__global__ void count_down(int* left, cudaGraphConditionalHandle again, cudaGraphConditionalHandle is_odd) {
  cudaGraphSetConditional(is_odd, *left % 2);
  cudaGraphSetConditional(again, --*left > 0);
}

cudaGraphNode_t last;

template <class... Arguments>
void add_kernel(cudaGraph_t graph, void (*kernel)(Arguments...), Arguments... arguments) {
  void* pointers[] = {&arguments...};
  const cudaKernelNodeParams parameters = {reinterpret_cast<void*>(kernel), 1, 1, 0, pointers};
  MUST(cudaGraphAddKernelNode(&last, graph, nullptr, 0, &parameters));
}

cudaGraph_t* add_branch(cudaGraph_t graph, cudaGraphNode_t after, cudaGraphConditionalHandle handle,
                        cudaGraphConditionalNodeType type, unsigned bodies, cudaGraphNode_t* node = &last) {
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
  parameters.conditional = {handle, type, bodies};
  MUST(cudaGraphAddNode(node, graph, &after, nullptr, after != nullptr, &parameters));
  return parameters.conditional.phGraph_out;
}

int main() {
  int *left = device_zeros<int>(), *log = device_zeros<int>();
  cudaGraph_t graph;
  cudaGraphNode_t loop;
  cudaGraphConditionalHandle again, is_odd, choice;
  MUST(cudaGraphCreate(&graph, 0));
  MUST(cudaGraphConditionalHandleCreate(&again, graph, 1, cudaGraphCondAssignDefault));
  MUST(cudaGraphConditionalHandleCreate(&choice, graph, 2, cudaGraphCondAssignDefault));
  cudaGraph_t body = add_branch(graph, nullptr, again, cudaGraphCondTypeWhile, 1, &loop)[0];
  MUST(cudaGraphConditionalHandleCreate(&is_odd, body));
  add_kernel(body, count_down, left, again, is_odd);
  cudaGraph_t* parities = add_branch(body, last, is_odd, cudaGraphCondTypeIf, 2);
  cudaGraph_t* cases = add_branch(graph, loop, choice, cudaGraphCondTypeSwitch, 3);
  for (int i : {0, 1}) add_kernel(parities[i], append_digit<int>, log, 1 + i);
  for (int i : {0, 1, 2}) add_kernel(cases[i], append_digit<int>, log, 7 + i);

  cudaGraphExec_t executable;
  MUST(cudaGraphInstantiate(&executable, graph));
  MUST(cudaGraphDestroy(graph));
  for (int rounds : {3, 2}) {
    MUST(cudaMemcpy(left, &rounds, sizeof rounds, cudaMemcpyHostToDevice));
    MUST(cudaGraphLaunch(executable, 0));
    append_digit<<<1, 1>>>(log, 0);
    show("log", download(log));
  }
}
