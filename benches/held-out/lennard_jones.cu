// Forces from neighbour lists in double precision. Gathers from the L2, FP64 division and a cut-off.
#include "workload.h"

constexpr int NEIGHBOURS = 64, WINDOW = 2048;

struct Atom {
    double x, y, z;
};

__global__ void forces(int count, int neighbours, double cutoff, const Atom* __restrict__ atoms, const int* __restrict__ lists, float* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const Atom self = atoms[i];
    Atom force{};
    for (int n = 0; n < neighbours; ++n) {
        const Atom other = atoms[lists[n * count + i]];
        const double dx = self.x - other.x, dy = self.y - other.y, dz = self.z - other.z;
        const double squared = dx * dx + dy * dy + dz * dz + 1;
        if (squared >= cutoff) continue;
        const double inverse = 1 / squared, sixth = inverse * inverse * inverse;
        const double pull = inverse * sixth * (1.5 * sixth - 2);
        force.x += dx * pull, force.y += dy * pull, force.z += dz * pull;
    }
    out[i] = sqrt(force.x * force.x + force.y * force.y + force.z * force.z);
}

int main(int argc, char** argv) {
    const int count = 128 * (is_full_size(argc, argv) ? 8 * SM_COUNT : 32);
    Random random(8);
    const Atom* atoms = device_generate<Atom>(count, [&](size_t) { return Atom{random.uniform(0, 8), random.uniform(0, 8), random.uniform(0, 8)}; });
    const int* lists = device_generate<int>(count * NEIGHBOURS, [&](size_t i) { return int((i + random.below(WINDOW)) % count); });
    float* out = device_array<float>(count);
    forces<<<count / 128, 128>>>(count, NEIGHBOURS, 25, atoms, lists, out);
    print_summary("force", out, count);
}
