// g++ -std=c++20 -O3 starpu.cpp $(pkg-config --cflags --libs starpu-1.3) -o starpu
//
// The tasks are made once and submitted again for each run, with explicit edges and no data: StarPU's cheapest way.
#include <starpu.h>

#include "trial.hpp"

static Trial* current;

static void perform(void**, void* index) { current->task(reinterpret_cast<size_t>(index)); }

int main(int count, char** arguments) {
    Trial trial(count, arguments);
    current = &trial;
    setenv("STARPU_SILENT", "1", 1);
    setenv("STARPU_WORKERS_NOBIND", "1", 1);
    starpu_conf settings;
    starpu_conf_init(&settings);
    settings.ncpus = trial.workers;
    settings.ncuda = settings.nopencl = 0;
    if (starpu_init(&settings) != 0) return 1;

    starpu_codelet codelet;
    starpu_codelet_init(&codelet);
    codelet.cpu_funcs[0] = perform;
    std::vector<starpu_task*> tasks;
    for (size_t index = 0; index < trial.parents.size(); index++) {
        starpu_task* task = starpu_task_create();
        task->cl = &codelet;
        task->cl_arg = reinterpret_cast<void*>(index);
        task->destroy = 0;
        std::vector<starpu_task*> parents;
        for (size_t parent : trial.parents[index]) parents.push_back(tasks[parent]);
        starpu_task_declare_deps_array(task, parents.size(), parents.data());
        tasks.push_back(task);
    }
    trial.report([&] {
        for (starpu_task* task : tasks)
            if (starpu_task_submit(task) != 0) std::exit(1);
        starpu_task_wait_for_all();
    });
    for (starpu_task* task : tasks) starpu_task_destroy(task);
    starpu_shutdown();
}
