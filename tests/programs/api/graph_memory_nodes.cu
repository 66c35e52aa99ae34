// Memory that a graph allocates: its fixed address, its life between launches, and user objects.
#include "api.h"

__global__ void store(int* data, int value) { *data = value; }

void CUDART_CB raise_flag(void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }

cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned long long flags = 0) {
  cudaGraphExec_t executable = nullptr;
  MUST(cudaGraphInstantiateWithFlags(&executable, graph, flags));
  return executable;
}

void captured(cudaStream_t stream) {
  int *host = mapped_zeros<int>(), *data;
  cudaGraph_t graph;
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  MUST(cudaMallocAsync(&data, 4096, stream));
  store<<<1, 1, 0, stream>>>(data, 7);
  MUST(cudaMemcpyAsync(host, data, sizeof(int), cudaMemcpyDeviceToHost, stream));
  MUST(cudaFreeAsync(data, stream));
  MUST(cudaStreamEndCapture(stream, &graph));
  std::vector<cudaGraphNode_t> nodes(6);
  size_t count = nodes.size();
  MUST(cudaGraphGetNodes(graph, nodes.data(), &count));
  std::vector<cudaGraphNodeType> types(count);
  for (size_t i = 0; i < count; ++i) MUST(cudaGraphNodeGetType(nodes[i], &types[i]));
  show("captured types", types, "spare entry is null", nodes[5] == nullptr);
  cudaMemAllocNodeParams allocation;
  MUST(cudaGraphMemAllocNodeGetParams(nodes[0], &allocation));
  show("allocation node", allocation.bytesize, allocation.dptr == data);
  cudaGraph_t clone;
  show("clone", cudaGraphClone(&clone, graph));
  show("destroy the allocation node", cudaGraphDestroyNode(nodes[0]));
  cudaGraphExec_t executable = instantiate(graph), second;
  show("second executable", cudaGraphInstantiate(&second, graph));
  show("launched twice", cudaGraphLaunch(executable, stream), cudaGraphLaunch(executable, stream));
  MUST(cudaStreamSynchronize(stream));
  show("result", *host);
}

cudaGraph_t allocating_graph(int** data) {
  cudaGraph_t graph;
  cudaGraphNode_t allocate, kernel;
  MUST(cudaGraphCreate(&graph, 0));
  cudaMemAllocNodeParams allocation = {};
  allocation.poolProps.allocType = cudaMemAllocationTypePinned;
  allocation.poolProps.location = {cudaMemLocationTypeDevice, 0};
  allocation.bytesize = 1 << 20;
  MUST(cudaGraphAddMemAllocNode(&allocate, graph, nullptr, 0, &allocation));
  *data = static_cast<int*>(allocation.dptr);
  int value = 42;
  void* arguments[] = {data, &value};
  const cudaKernelNodeParams parameters = {reinterpret_cast<void*>(store), 1, 1, 0, arguments};
  MUST(cudaGraphAddKernelNode(&kernel, graph, &allocate, 1, &parameters));
  return graph;
}

void outliving(cudaStream_t stream) {
  int* data;
  cudaGraphExec_t executable = instantiate(allocating_graph(&data));
  MUST(cudaGraphLaunch(executable, stream));
  show("outlives the launch", download(data));
  show("launch while it lives", cudaGraphLaunch(executable, stream));
  show("cudaFreeAsync", cudaFreeAsync(data, stream));
  show("launch after that", cudaGraphLaunch(executable, stream));
  MUST(cudaStreamSynchronize(stream));
  show("cudaFree", cudaFree(data));

  executable = instantiate(allocating_graph(&data), cudaGraphInstantiateFlagAutoFreeOnLaunch);
  show("freed by the next launch", cudaGraphLaunch(executable, stream), cudaGraphLaunch(executable, stream));
  uint64_t used = 0;
  MUST(cudaStreamSynchronize(stream));
  MUST(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemCurrent, &used));
  show("counted as used", used >= 1 << 20);
}

void user_object(cudaStream_t stream) {
  static std::atomic<bool> destroyed{false};
  cudaUserObject_t object;
  cudaGraph_t graph;
  MUST(cudaGraphCreate(&graph, 0));
  MUST(cudaUserObjectCreate(&object, &destroyed, raise_flag, 1, cudaUserObjectNoDestructorSync));
  MUST(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  cudaGraphExec_t executable = instantiate(graph);
  MUST(cudaGraphDestroy(graph));
  usleep(20000);
  show("destroyed while an executable holds it", destroyed.load());
  MUST(cudaGraphLaunch(executable, stream));
  MUST(cudaGraphExecDestroy(executable));
  MUST(cudaStreamSynchronize(stream));
  for (int i = 0; i < 1000 && !destroyed; ++i) usleep(1000);
  show("destroyed after that", destroyed.load());
}

int main() {
  cudaStream_t stream = new_stream();
  captured(stream);
  outliving(stream);
  user_object(stream);
}
