// What host programs do around their kernels. The first argument picks one.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

__global__ void parent_kernel() {}
__global__ void child_kernel() {}
__global__ void store(int* target) { *target = 1; }
__global__ void spin(volatile int* flag) {
    while (*flag == 0) {}
}

int main(int argc, char** argv) {
    const std::string task = argv[1];
    if (task == "fork") {
        if (fork() == 0) {
            child_kernel<<<1, 1>>>();
            return cudaDeviceSynchronize();
        }
        wait(nullptr);
    } else if (task == "open") {
        // Twice, since a library that was closed comes back unchanged from its file.
        for (int round = 0; round < 2; ++round) {
            void* library = dlopen(argv[2], RTLD_NOW);
            reinterpret_cast<int (*)()>(dlsym(library, "count"))();
            dlclose(library);
        }
        return 0;
    } else if (task == "look-up") {
        for (int i = 2; i + 1 < argc; i += 2) {
            void* library = dlopen(argv[i], RTLD_NOW);
            if (library == nullptr || dlsym(library, argv[i + 1]) == nullptr) std::puts(dlerror());
        }
        return 0;
    }

    parent_kernel<<<1, 1>>>();
    cudaDeviceSynchronize();
    if (task == "crash") {
        std::abort();
    } else if (task == "fault") {
        store<<<1, 1>>>(reinterpret_cast<int*>(&argc));
        std::printf("%s %d\n", cudaGetErrorName(cudaDeviceSynchronize()), argc);
    } else if (task == "spin") {
        int* flag;
        cudaMalloc(&flag, sizeof(int));
        cudaMemset(flag, 0, sizeof(int));
        spin<<<1, 1>>>(flag);
        std::puts("spinning");
        std::fflush(stdout);
        cudaDeviceSynchronize();
    }
}
