// What the peers of the `host` benchmark share. Each is run as: PEER SHAPE WORKERS NANOSECONDS RUNS
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <vector>

struct Trial {
    using Clock = std::chrono::steady_clock;

    std::vector<std::vector<size_t>> parents;
    std::vector<unsigned> depths;
    int workers, runs;
    std::chrono::nanoseconds duration;

    Trial(int count, char** arguments) {
        if (count != 5) std::exit(2);
        std::ifstream shape(arguments[1]);
        auto next = [&] { size_t number = 0; shape >> number; return number; };
        parents.resize(next());
        for (auto& list : parents) {
            list.resize(next());
            std::generate(list.begin(), list.end(), next);
        }
        depths.resize(parents.size());
        workers = std::atoi(arguments[2]);
        duration = std::chrono::nanoseconds(std::atol(arguments[3]));
        runs = std::atoi(arguments[4]);
    }

    // With no duration the task is empty. Otherwise it spins, and notes its depth.
    void task(size_t index) {
        if (duration.count() == 0) return;
        auto start = Clock::now();
        unsigned deepest = 0;
        for (size_t parent : parents[index]) deepest = std::max(deepest, depths[parent]);
        while (Clock::now() - start < duration) {}
        depths[index] = deepest + 1;
    }

    // Prints the first run's checksum, and the median seconds of the others.
    template <class Run> void report(Run run) {
        run();
        auto checksum = std::accumulate(depths.begin(), depths.end(), 0ull);
        std::vector<double> times(runs);
        for (double& time : times) {
            auto start = Clock::now();
            run();
            time = std::chrono::duration<double>(Clock::now() - start).count();
        }
        std::sort(times.begin(), times.end());
        std::printf("%llu %.9f\n", checksum, times[runs / 2]);
    }
};
