// What a capture allows and what breaks it, and what a captured graph says of itself.
#include <thread>

#include "api.h"

cudaStream_t stream, other;

// Makes a call during a capture, and shows its status and that of the capture's end.
template <class Call>
void during(const char* label, Call call, cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) {
  cudaGraph_t graph = nullptr;
  MUST(cudaStreamBeginCapture(stream, mode));
  const cudaError_t status = call();
  const cudaError_t end = cudaStreamEndCapture(stream, &graph);
  size_t nodes = 0;
  if (end == cudaSuccess) MUST(cudaGraphGetNodes(graph, nullptr, &nodes));
  show(label, status, "end", end, "nodes", nodes);
}

void CUDART_CB callback(cudaStream_t, cudaError_t, void*) {}

template <class Call>
cudaError_t on_another_thread(Call call) {
  cudaError_t status;
  std::thread([&] { status = call(); }).join();
  return status;
}

int main() {
  preload(append_digit<int>);
  stream = new_stream(), other = new_stream(cudaStreamNonBlocking);
  cudaEvent_t event = new_event(), earlier = new_event();
  int *data = device_zeros<int>(4), *spare, pageable = 5;
  cudaStreamCaptureStatus status;
  MUST(cudaEventRecord(earlier, other));

  during("begin again", [&] { return cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal); });
  during("query", [&] { return cudaStreamQuery(stream); });
  during("cudaDeviceSynchronize", [&] { return cudaDeviceSynchronize(); });
  during("cudaMemcpy", [&] { return cudaMemcpy(&pageable, data, 4, cudaMemcpyDeviceToHost); });
  during("launch in the legacy stream", [&] { return cudaGetLastError(), append_digit<<<1, 1>>>(data, 1), cudaGetLastError(); });
  during("is the legacy stream capturing", [&] { return cudaStreamIsCapturing(0, &status); });
  during("synchronize another stream", [&] { return cudaStreamSynchronize(other); });
  during("query another stream", [&] { return cudaStreamQuery(other); });
  during("synchronize an earlier event", [&] { return cudaEventSynchronize(earlier); });
  during("query an earlier event", [&] { return cudaEventQuery(earlier); });
  during("wait for an earlier event", [&] { return cudaStreamWaitEvent(stream, earlier); });
  during("query a captured event", [&] { return MUST(cudaEventRecord(event, stream)), cudaEventQuery(event); });
  show("that event afterwards", cudaEventQuery(event), cudaStreamWaitEvent(other, event));
  during("external record", [&] { return cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal); });
  during("callback", [&] { return cudaStreamAddCallback(stream, callback, nullptr, 0); });
  during("pageable copy", [&] { return cudaMemcpyAsync(data, &pageable, 4, cudaMemcpyHostToDevice, stream); });
  during("copy of nothing", [&] { return cudaMemcpyAsync(data, data + 1, 0, cudaMemcpyDeviceToDevice, stream); });
  during("bad launch", [&] { return cudaGetLastError(), append_digit<<<1, 1, 1 << 20, stream>>>(data, 1), cudaGetLastError(); });
  during("cudaFree of null", [&] { return cudaFree(nullptr); });
  during("cudaMallocHost", [&] { return cudaMallocHost(&spare, 4); });
  during("cudaMallocAsync elsewhere", [&] { return cudaMallocAsync(&spare, 4, other); });
  during("new stream", [&] { cudaStream_t created; return cudaStreamCreate(&created); });
  for (auto mode : {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal}) {
    during("cudaMalloc on another thread", [&] { return on_another_thread([&] { return cudaMalloc(&spare, 4); }); }, mode);
  }
  during("cudaMalloc on a relaxed thread", [&] {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    MUST(cudaThreadExchangeStreamCaptureMode(&mode));
    const cudaError_t allocated = cudaMalloc(&spare, 4);
    MUST(cudaThreadExchangeStreamCaptureMode(&mode));
    return allocated;
  });

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  MUST(cudaMemsetAsync(data, 0, 16, stream));
  MUST(cudaMemcpyAsync(data, &pageable, 4, cudaMemcpyHostToDevice, stream));
  MUST(cudaStreamEndCapture(stream, &graph));
  cudaGraphNode_t nodes[2];
  size_t count = 2;
  MUST(cudaGraphGetNodes(graph, nodes, &count));
  cudaMemsetParams fill;
  cudaMemcpy3DParms copy;
  MUST(cudaGraphMemsetNodeGetParams(nodes[0], &fill));
  MUST(cudaGraphMemcpyNodeGetParams(nodes[1], &copy));
  show("fill", fill.dst == data, fill.elementSize, fill.width, fill.height);
  show("copy", copy.dstPtr.ptr == data, copy.extent.width, copy.extent.height, copy.extent.depth, copy.kind);
  show("parameters of another type", cudaGraphMemsetNodeGetParams(nodes[1], &fill));
  MUST(cudaGraphInstantiate(&executable, graph));
  pageable = 6;
  MUST(cudaGraphLaunch(executable, stream));
  show("pageable source is read at the launch", download(data));
  during("graph launch", [&] { return cudaGraphLaunch(executable, stream); });
}
