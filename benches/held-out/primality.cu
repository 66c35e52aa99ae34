// Fermat tests by modular powers. 64-bit remainders in loops whose branches diverge.
#include "workload.h"

__global__ void fermat_test(const unsigned* candidates, unsigned* passes) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const uint64_t modulus = candidates[i];
    uint64_t power = 1, base = 3;
    for (unsigned exponent = modulus - 1; exponent != 0; exponent /= 2) {
        if (exponent % 2) power = power * base % modulus;
        base = base * base % modulus;
    }
    passes[i] = power == 1;
}

int main(int argc, char** argv) {
    const int count = 128 * (is_full_size(argc, argv) ? 8 * SM_COUNT : 32);
    Random random(13);
    unsigned* passes = device_array<unsigned>(count);
    fermat_test<<<count / 128, 128>>>(device_generate<unsigned>(count, [&](size_t) { return random.bits() | 0x1000001; }), passes);
    print_hash("passes", passes, count);
}
