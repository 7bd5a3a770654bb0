// CUB's sum, scan and sort, for `benches/src/suites/primitives.rs`.
//
//   cub (sum | scan | sort) ITEMS SAMPLES
//
// It prints a checksum of the output, and then each sample's seconds from the call until the device has finished.

#include <cuda_runtime.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cub/cub.cuh>
#include <string>
#include <vector>

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
        std::exit(1);
    }
}

__global__ void generate(uint32_t* keys, uint32_t* values, uint32_t count) {
    uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    uint32_t key = (i + 1) * 747796405u;
    key = (key ^ (key >> 15)) * 2891336453u;
    key = (key ^ (key >> 13)) * 277803737u;
    keys[i] = key ^ (key >> 16);
    values[i] = i;
}

int main(int count, char** arguments) {
    if (count != 4) {
        std::fprintf(stderr, "usage: cub (sum | scan | sort) ITEMS SAMPLES\n");
        return 2;
    }
    const std::string kind = arguments[1];
    const int items = std::stoi(arguments[2]), samples = std::stoi(arguments[3]);
    const bool sorts = kind == "sort", scans = kind == "scan";
    check(cudaSetDeviceFlags(cudaDeviceScheduleSpin));
    uint32_t* buffers[4];
    for (uint32_t*& buffer : buffers) check(cudaMalloc(&buffer, sizeof(uint32_t) * items));
    uint32_t *input = buffers[0], *output = buffers[1];
    // With two buffers to take turns in, CUB sorts in place as we do, and copies nothing.
    cub::DoubleBuffer<uint32_t> keys(buffers[0], buffers[1]), values(buffers[2], buffers[3]);
    size_t bytes = 0;
    void* scratch = nullptr;
    auto call = [&] {
        if (sorts) return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, values, items);
        if (scans) return cub::DeviceScan::ExclusiveSum(scratch, bytes, input, output, items);
        return cub::DeviceReduce::Sum(scratch, bytes, input, output, items);
    };
    check(call());
    check(cudaMalloc(&scratch, bytes));

    std::vector<double> seconds;
    for (int sample = 0; sample < samples; sample++) {
        if (sample == 0 || sorts) generate<<<(items + 255) / 256, 256>>>(keys.Current(), values.Current(), items);
        check(cudaDeviceSynchronize());
        auto start = std::chrono::steady_clock::now();
        check(call());
        check(cudaDeviceSynchronize());
        seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }

    uint64_t checksum = 0;
    std::vector<uint32_t> words(sorts || scans ? items : 1);
    for (uint32_t* result : sorts ? std::vector{keys.Current(), values.Current()} : std::vector{output}) {
        check(cudaMemcpy(words.data(), result, sizeof(uint32_t) * words.size(), cudaMemcpyDeviceToHost));
        for (uint32_t word : words) checksum = checksum * 1099511628211ull + word;
    }
    std::printf("%llu", static_cast<unsigned long long>(checksum));
    for (double it : seconds) std::printf(" %.9f", it);
    std::printf("\n");
}
