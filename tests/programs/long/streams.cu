// Two streams of kernels whose results depend on the order of atomics, and every way for results to reach the host:
// copies, managed memory, printf, event times. The number of rounds and the seed come from the file `input`.
#include <unistd.h>

#include <fstream>

#include "workload.h"

constexpr int COUNT = 8192, BLOCK = 128;

__global__ void draw_tickets(const float* weights, int* next_ticket, int* tickets, float* sum) {
    const int i = blockIdx.x * BLOCK + threadIdx.x;
    tickets[i] = atomicAdd(next_ticket, 1);
    atomicAdd(sum, weights[tickets[i] % COUNT]);
}

__global__ void report(const int* tickets, int* managed, int round) {
    int* scratch = static_cast<int*>(malloc(sizeof(int)));
    *scratch = tickets[round * 1000];
    *managed += *scratch;
    free(scratch);
    printf("round %d drew %d\n", round, tickets[round * 1000]);
}

// Keeps a Slurm job running for as long as the file `hold` exists.
void hold() {
    if (!std::ifstream("hold")) return;
    std::ofstream("job-id") << std::getenv("SLURM_ARRAY_JOB_ID") << '_' << std::getenv("SLURM_ARRAY_TASK_ID");
    std::fputs("holding\n", stderr);
    while (std::ifstream("hold")) usleep(10000);
}

int main() {
    int rounds = 4, seed = 1;
    std::ifstream("input") >> rounds >> seed;
    Random random(seed);
    const float* weights = device_uniform(random, COUNT, -1e6f, 1e6f);
    int *next_ticket = device_zeros<int>(1), *tickets = device_zeros<int>(2 * COUNT), *managed;
    float* sum = device_zeros<float>(1);
    check(cudaMallocManaged(&managed, sizeof(int)));
    *managed = 0;
    cudaStream_t streams[2];
    cudaEvent_t start, end;
    for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));
    for (cudaEvent_t* event : {&start, &end}) check(cudaEventCreate(event));

    check(cudaEventRecord(start));
    for (int round = 0; round < rounds; ++round) {
        for (int s = 0; s < 2; ++s) {
            draw_tickets<<<COUNT / BLOCK, BLOCK, 0, streams[s]>>>(weights, next_ticket, tickets + s * COUNT, sum);
        }
        report<<<1, 1>>>(tickets, managed, round);
        check(cudaDeviceSynchronize());
        std::printf("managed %d\n", *managed);
        *managed /= 2;
        print_hash("a later allocation", device_copy(std::vector<int>{round}), 1);
        print_hash("sum", sum, 1);
        if (round == 1) hold();
    }
    check(cudaEventRecord(end));
    print_hash("tickets", tickets, 2 * COUNT);
    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start, end));
    std::printf("%f ms\n", milliseconds);
}
