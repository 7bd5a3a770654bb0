// The benchmark's workloads in CUDA. `benches/src/sides/peer.rs` builds this file, describes the
// protocol and checks the outputs.
//
//   graph (nodes | fused) shape LANES STEPS ROUNDS COUPLED
//   graph (nodes | fused | copy) elementwise SIDE
//
// `nodes` is a CUDA Graph with a node per dispatch and exact edges. `fused` is the one kernel that
// an expert would write instead. `copy` only copies the input, to show the memory's bandwidth.

#include <cuda_runtime.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

constexpr uint32_t BLOCK = 256;
constexpr uint32_t LANE_WORDS = 4096;
constexpr int STAGES = 16;

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
        std::exit(1);
    }
}

__device__ __forceinline__ uint32_t mix(uint32_t v, uint32_t rounds) {
    for (uint32_t k = 0; k < rounds; k++) v = (v ^ (v >> 7)) * 1664525u + 1013904223u;
    return v;
}

// Rounds are a constant in the WGSL, so they are one here too. Zero means "as the argument says".
template <uint32_t ROUNDS>
__global__ void step_lane(const uint32_t* a, const uint32_t* b, uint32_t* o, uint32_t rounds) {
    uint32_t i = blockIdx.x * BLOCK + threadIdx.x;
    o[i] = mix(a[i] + b[i], ROUNDS ? ROUNDS : rounds);
}

// The lanes of one element share a warp, so a neighbour's value is a shuffle away.
template <uint32_t ROUNDS>
__global__ void all_steps(
    const uint32_t* input, uint32_t* output, uint32_t lanes, uint32_t steps, uint32_t rounds, bool coupled) {
    uint32_t thread = blockIdx.x * BLOCK + threadIdx.x, lane = thread % lanes;
    uint32_t i = lane * LANE_WORDS + thread / lanes;
    uint32_t v = input[i];
    for (uint32_t step = 0; step < steps; step++) {
        uint32_t partner = coupled ? __shfl_sync(~0u, v, (lane + 1) % lanes, lanes) : v;
        v = mix(v + partner, ROUNDS ? ROUNDS : rounds);
    }
    output[i] = v;
}

__device__ __forceinline__ float apply(int stage, float v) {
    switch (stage) {
        case 0: return v * 1.5f;
        case 1: return v - 0.75f;
        case 2: return fabsf(v);
        case 3: return v * v + 0.25f;
        case 4: return sqrtf(v);
        case 5: return 1.0f - v;
        case 6: return fmaxf(v, 0.125f);
        case 7: return v * (2.0f - v);
        case 8: return v + 0.5f;
        case 9: return 1.0f / v;
        case 10: return fminf(v, 1.25f);
        case 11: return -v;
        case 12: return v * 0.5f + 1.0f;
        case 13: return v * v * v;
        case 14: return fminf(fmaxf(v, 0.0625f), 0.875f);
        default: return v * v * (3.0f - 2.0f * v);
    }
}

template <int STAGE>
__global__ void one_stage(const float* input, float* output) {
    uint32_t i = blockIdx.x * BLOCK + threadIdx.x;
    output[i] = apply(STAGE, input[i]);
}

__global__ void all_stages(const float4* input, float4* output) {
    uint32_t i = blockIdx.x * BLOCK + threadIdx.x;
    float4 v = input[i];
#pragma unroll
    for (int s = 0; s < STAGES; s++) v = make_float4(apply(s, v.x), apply(s, v.y), apply(s, v.z), apply(s, v.w));
    output[i] = v;
}

template <int... STAGE>
static std::vector<void*> stage_kernels(std::integer_sequence<int, STAGE...>) {
    return {reinterpret_cast<void*>(one_stage<STAGE>)...};
}

// One run, and the memory that holds its outputs.
struct Work {
    std::function<void(cudaStream_t)> launch;
    const void* output;
    size_t bytes;
};

// Gives each node an edge from the last writer of what it reads, and from the readers of what it writes.
class GraphBuilder {
public:
    GraphBuilder() { check(cudaGraphCreate(&graph, 0)); }

    void add(void* kernel, uint32_t threads, void** arguments, std::set<const void*> reads, const void* written) {
        std::set<cudaGraphNode_t> before = std::exchange(readers[written], {});
        if (before.empty() && writer.count(written)) before.insert(writer[written]);
        for (const void* read : reads) {
            if (writer.count(read)) before.insert(writer[read]);
        }
        cudaKernelNodeParams launch = {};
        launch.func = kernel;
        launch.gridDim = dim3(threads / BLOCK);
        launch.blockDim = dim3(BLOCK);
        launch.kernelParams = arguments;
        std::vector<cudaGraphNode_t> edges(before.begin(), before.end());
        cudaGraphNode_t node;
        check(cudaGraphAddKernelNode(&node, graph, edges.data(), edges.size(), &launch));
        for (const void* read : reads) readers[read].insert(node);
        writer[written] = node;
    }

    std::function<void(cudaStream_t)> finish() {
        cudaGraphExec_t executable;
        check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
        return [=](cudaStream_t stream) { check(cudaGraphLaunch(executable, stream)); };
    }

private:
    cudaGraph_t graph;
    std::map<const void*, cudaGraphNode_t> writer;
    std::map<const void*, std::set<cudaGraphNode_t>> readers;
};

template <typename T>
static T* upload(const std::vector<T>& values) {
    T* memory;
    check(cudaMalloc(&memory, values.size() * sizeof(T)));
    check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return memory;
}

static Work shape(const std::string& mode, uint32_t lanes, uint32_t steps, uint32_t rounds, bool coupled) {
    std::vector<uint32_t> start(lanes * LANE_WORDS);
    for (uint32_t i = 0; i < start.size(); i++) start[i] = i % LANE_WORDS + i / LANE_WORDS;
    uint32_t* sides[2] = {upload(start), upload(start)};
    size_t bytes = start.size() * sizeof(uint32_t);
    if (mode == "fused") {
        auto kernel = rounds == 1 ? all_steps<1> : rounds == 2000 ? all_steps<2000> : all_steps<0>;
        uint32_t* input = sides[0];
        uint32_t* output = sides[steps % 2];
        auto launch = [=](cudaStream_t stream) {
            kernel<<<lanes * LANE_WORDS / BLOCK, BLOCK, 0, stream>>>(input, output, lanes, steps, rounds, coupled);
        };
        return {launch, output, bytes};
    }
    auto kernel = rounds == 1 ? step_lane<1> : rounds == 2000 ? step_lane<2000> : step_lane<0>;
    GraphBuilder graph;
    for (uint32_t step = 0; step < steps; step++) {
        for (uint32_t lane = 0; lane < lanes; lane++) {
            uint32_t* a = sides[step % 2] + lane * LANE_WORDS;
            uint32_t* b = sides[step % 2] + (lane + coupled) % lanes * LANE_WORDS;
            uint32_t* o = sides[(step + 1) % 2] + lane * LANE_WORDS;
            void* arguments[] = {&a, &b, &o, &rounds};
            graph.add(reinterpret_cast<void*>(kernel), LANE_WORDS, arguments, {a, b}, o);
        }
    }
    return {graph.finish(), sides[steps % 2], bytes};
}

static Work elementwise(const std::string& mode, uint32_t side) {
    uint32_t count = side * side;
    size_t bytes = count * sizeof(float);
    std::vector<float> start(count);
    float* output = upload(start);
    float* scratch[2] = {upload(start), upload(start)};
    for (uint32_t i = 0; i < count; i++) start[i] = (i % 1021) / 1024.0f;
    float* input = upload(start);
    if (mode == "copy") {
        auto launch = [=](cudaStream_t stream) {
            check(cudaMemcpyAsync(output, input, bytes, cudaMemcpyDeviceToDevice, stream));
        };
        return {launch, output, bytes};
    }
    if (mode == "fused") {
        auto launch = [=](cudaStream_t stream) {
            all_stages<<<count / 4 / BLOCK, BLOCK, 0, stream>>>(
                reinterpret_cast<const float4*>(input), reinterpret_cast<float4*>(output));
        };
        return {launch, output, bytes};
    }
    GraphBuilder graph;
    std::vector<void*> kernels = stage_kernels(std::make_integer_sequence<int, STAGES>());
    for (int stage = 0; stage < STAGES; stage++) {
        float* from = stage == 0 ? input : scratch[(stage - 1) % 2];
        float* to = stage == STAGES - 1 ? output : scratch[stage % 2];
        void* arguments[] = {&from, &to};
        graph.add(kernels[stage], count, arguments, {from}, to);
    }
    return {graph.finish(), output, bytes};
}

static void serve(const Work& work) {
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaDeviceSynchronize());
    for (std::string request; std::cin >> request; std::fflush(stdout)) {
        if (request == "outputs") {
            std::vector<char> bytes(work.bytes);
            check(cudaMemcpy(bytes.data(), work.output, work.bytes, cudaMemcpyDeviceToHost));
            std::printf("%zu\n", work.bytes);
            std::fwrite(bytes.data(), 1, work.bytes, stdout);
            continue;
        }
        int runs = std::stoi(request), samples;
        std::cin >> samples;
        for (int sample = 0; sample < samples; sample++) {
            auto start = std::chrono::steady_clock::now();
            for (int run = 0; run < runs; run++) work.launch(stream);
            check(cudaStreamSynchronize(stream));
            std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
            check(cudaGetLastError());
            std::printf("%.9f ", elapsed.count());
        }
        std::printf("\n");
    }
}

int main(int count, char** arguments) {
    std::vector<std::string> words(arguments + 1, arguments + count);
    auto number = [&](int index) { return static_cast<uint32_t>(std::stoul(words[index])); };
    check(cudaSetDeviceFlags(cudaDeviceScheduleSpin));
    if (words.size() == 6 && words[1] == "shape") {
        serve(shape(words[0], number(2), number(3), number(4), number(5) != 0));
    } else if (words.size() == 3 && words[1] == "elementwise") {
        serve(elementwise(words[0], number(2)));
    } else {
        std::fprintf(stderr, "usage: graph MODE shape LANES STEPS ROUNDS COUPLED | graph MODE elementwise SIDE\n");
        return 2;
    }
}
