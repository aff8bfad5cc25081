// Takes Google Benchmark's flags: --benchmark_filter=REGEX chooses among the names
// WORKLOAD/BACKEND[/floor], and --benchmark_out=FILE keeps every turn as JSON. With
// --without-avx512 last, the CPU backend uses nothing newer than AVX2.

#include <benchmark/benchmark.h>
#include <hwy/targets.h>

#include <exception>
#include <iostream>
#include <string_view>

#include "harness.hpp"
#include "ratio_table.hpp"

int main(int argc, char** argv) try {
  using namespace densefold::bench;

  benchmark::Initialize(&argc, argv);
  if (argc > 1 && argv[argc - 1] == std::string_view("--without-avx512")) {
    hwy::DisableTargets(HWY_AVX2 - 1);  // Better targets have lower bits.
    --argc;
  }
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  std::vector<workload> workloads;
  for (const auto& family : {dispatch_workloads(), fold_workloads(), decode_workloads(),
                             event_workloads(), remote_workloads()}) {
    workloads.insert(workloads.end(), family.begin(), family.end());
  }
  ratio_table table(register_benchmarks(workloads));
  const bool any_matched = benchmark::RunSpecifiedBenchmarks(&table) > 0;
  benchmark::Shutdown();
  return finish_benchmarks() && any_matched ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "densefold_bench: " << failure.what() << '\n';
  return 1;
}
