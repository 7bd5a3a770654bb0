// g++ -std=c++20 -O3 -DNDEBUG -pthread -I TASKFLOW/include taskflow.cpp -o taskflow
#include <taskflow/taskflow.hpp>

#include "trial.hpp"

int main(int count, char** arguments) {
    Trial trial(count, arguments);
    tf::Executor executor(trial.workers);
    tf::Taskflow flow;
    std::vector<tf::Task> tasks;
    for (size_t index = 0; index < trial.parents.size(); index++) {
        tasks.push_back(flow.emplace([&trial, index] { trial.task(index); }));
        for (size_t parent : trial.parents[index]) tasks[parent].precede(tasks[index]);
    }
    trial.report([&] { executor.run(flow).wait(); });
}
