// `densefold bench` as users run it. No time is compared with a fixed one.

#include <nlohmann/json.hpp>
#include <set>

#include "cli/program.hpp"
#include "events/representations/descriptor.hpp"

namespace densefold::test {
namespace {

class bench_command : public program_test {
 protected:
  static constexpr const char* briefly = " --warmup 2 --iters 3";

  nlohmann::json figures(const std::string& arguments) const {
    const run_result result = run("bench " + arguments + briefly + " --json");
    EXPECT_EQ(result.status, 0) << result.err;
    return nlohmann::json::parse(result.out);
  }
};

TEST_F(bench_command, every_operation_runs_side_by_side) {
  struct sizes {
    std::string arguments;
    int size, input_bytes, output_bytes;
  };
  for (const auto& [arguments, size, input_bytes, output_bytes] :
       {sizes{"voxel --size 1k --sensor 8x6", 1000, 13'000, 5 * 48 * 4},
        sizes{"frames --size 1 --sensor 8x6", 1, 13, 10 * 2 * 48 * 2},
        sizes{"surface --size 1k --sensor 8x6", 1000, 13'000, 20 * 2 * 48 * 4},
        sizes{"fold", 4096, 32'768, 32'768 + 8}, sizes{"noop", 1, 1, 8}}) {
    SCOPED_TRACE(arguments);
    const auto all = figures("--backend reference --backend auto --backend noop " + arguments);
    EXPECT_EQ(all["size"], size);
    EXPECT_EQ(all["input_bytes"], input_bytes);
    EXPECT_EQ(all["output_bytes"], output_bytes);
    ASSERT_EQ(all["results"].size(), 3U);
    EXPECT_EQ(all["results"][1]["ran_on"], "cpu");
    for (const auto& each : all["results"]) {
      EXPECT_EQ(each["checked"], each["backend"] != "noop");
      EXPECT_EQ(each["data"], "host");
      EXPECT_EQ(each["gpu"], nullptr);
      EXPECT_EQ(each["warmup"], 2);
      EXPECT_EQ(each["iters"], 3);
      EXPECT_EQ(each["failures"], 0);
      EXPECT_EQ(each["costs"]["to_device"]["copies"], 0);
      const auto& seconds = each["seconds"];
      EXPECT_EQ(seconds.size(), 11U);
      for (const auto& [name, value] : seconds.items()) EXPECT_GT(value, 0) << name;
      EXPECT_DOUBLE_EQ(each["throughput"], size / seconds["mean"].get<double>());
      EXPECT_DOUBLE_EQ(each["speedup"], all["results"][0]["seconds"]["p50"].get<double>() /
                                            seconds["p50"].get<double>());
    }
  }
}

TEST_F(bench_command, each_backend_has_its_own_peak_of_memory) {
  const auto all = figures(
      "frames --size 10 --sensor 512x512 --backend cpu --backend cpu "
      "--backend noop");
  const auto& results = all["results"];
  for (const int i : {0, 1}) EXPECT_GE(results[i]["peak_host_bytes"], all["output_bytes"]);
  EXPECT_EQ(results[1]["costs"]["allocations"], 0);
  EXPECT_GT(results[1]["costs"]["scratch_bytes"], 0);
  // It never touches the output.
  EXPECT_LT(results[2]["peak_host_bytes"].get<double>() + 0.5 * all["output_bytes"].get<double>(),
            results[1]["peak_host_bytes"]);
}

TEST_F(bench_command, the_table_has_a_column_for_each_backend_and_memory) {
  const run_result result = shell(
      std::string("DENSEFOLD_BACKEND=noop densefold bench fold --size 16 --data host,shared") +
      briefly + " | tr -s ' '");
  for (const char* phrase :
       {"fold: 1 request for 8 groups and 8 ranks, 16 chunks generated; 128 B in, 136 B out\n",
        "\n noop noop\ndata in host shared\n", "\nresult none none\n", "\nfirst call ", "\np99 ",
        "\ntimed calls 3 3\n", "\nspeed-up 1.00x ", "\nmemcpy baseline ",
        "noop (shared) computes nothing"}) {
    EXPECT_TRUE(mentions(result.out, phrase));
  }
}

TEST_F(bench_command, a_recording_is_taken_whole_or_cut_or_repeated) {
  record({{0, 0, 0, 1}, {7, 1, 0, 0}, {9, 5, 0, 1}});
  EXPECT_EQ(figures("voxel --input - < in.raw")["size"], 3);
  EXPECT_EQ(figures("surface --input in.raw --size 2")["output_bytes"], 20 * 2 * 2 * 4);
  const run_result result = run(std::string("bench frames --input in.raw --size 100") + briefly);
  EXPECT_TRUE(mentions(result.out, "10 bins at 2x1, 100 events from in.raw"));
  EXPECT_TRUE(mentions(result.err, "dropped 33 events outside the 2x1 sensor"));
}

TEST_F(bench_command, cases_of_the_fold_are_one_call) {
  const std::string line =
      R"({"layout":"group_major","num_chunks":5,"num_ranks":1,"windows":[-1,2],"found_hex":"8f03"})"
      "\n";
  folder.write("one.jsonl", line);
  folder.write("two.jsonl", line + line);
  folder.write("mixed.jsonl", line + std::string(line).replace(line.find("-1,2"), 4, "-1,3"));
  EXPECT_EQ(figures("fold --input one.jsonl")["output_bytes"], 2 + 8);
  const auto batch = figures("fold --input two.jsonl");
  EXPECT_EQ(batch["size"], 10);
  EXPECT_EQ(batch["output_bytes"], 2 * (8 + 8));
  EXPECT_TRUE(refuses(1, "bench fold --input mixed.jsonl", "line 2"));
}

TEST_F(bench_command, a_sweep_gives_each_size_and_a_verdict) {
  const std::string sweep = "fold --sweep --size 30 --backend cpu --backend reference";
  const auto all = figures(sweep);
  std::vector<int> sizes;
  for (const auto& each : all["sweep"]) sizes.push_back(each["size"]);
  EXPECT_EQ(sizes, (std::vector{10, 20, 30}));
  EXPECT_EQ(all["sweep"][2]["input_bytes"], 30 * 8);
  EXPECT_EQ(all["verdicts"].size(), 1U);
  const std::string table = shell("densefold bench " + sweep + briefly + " | tr -s ' '").out;
  EXPECT_TRUE(mentions(table, "\nchunks cpu reference speed-up\n10 "));
  EXPECT_TRUE(mentions(table, " overtakes ") || mentions(table, " is ahead of ") ||
              mentions(table, " tie at "));
}

TEST_F(bench_command, all_has_every_representation_and_each_workload_also_runs_alone) {
  const auto all = figures("all --size 20 --sensor 12x10 --backend cpu --backend reference");
  EXPECT_EQ(all["contenders"], nlohmann::json({"cpu", "reference"}));
  std::set<std::string> names;
  for (const auto& row : all["workloads"]) {
    const std::string name = row["op"];
    SCOPED_TRACE(name);
    names.insert(name);
    ASSERT_EQ(row["sweep"].size(), 1U);
    EXPECT_EQ(row["sweep"][0]["size"], 20);
    EXPECT_EQ(row["sweep"][0]["checked_against"], "reference");
    const auto& cells = row["sweep"][0]["results"];
    EXPECT_EQ(cells[1]["ran_on"], "reference");
    EXPECT_DOUBLE_EQ(cells[1]["speedup"],
                     cells[0]["seconds"].get<double>() / cells[1]["seconds"].get<double>());

    const bool has_sensor = mentions(row["description"].get<std::string>(), "12x10");
    const auto alone = figures(name + " --size 20" + (has_sensor ? " --sensor 12x10" : ""));
    EXPECT_EQ(alone["results"][0]["checked"], true);
  }
  for (const events::representation& each : detail::all_representations()) {
    EXPECT_TRUE(names.contains(std::string(detail::descriptor_of(each).command)));
  }
}

TEST_F(bench_command, the_variants_that_all_leaves_out_run_alone) {
  for (const std::string name :
       {"voxel-float16", "voxel-e2vid", "frames-augmented", "histogram-rvt", "reverse-time"}) {
    EXPECT_EQ(figures(name + " --size 20 --sensor 12x10")["results"][0]["checked"], true) << name;
  }
}

TEST_F(bench_command, all_gives_a_lone_backends_column_and_a_chart) {
  record({{0, 0, 0, 1}, {7, 1, 0, 0}, {9, 5, 3, 1}}, "% geometry 12x10\n");
  const run_result result = shell(
      "mv in.raw \"$(printf 'a\\033b')\"; CUDA_VISIBLE_DEVICES= densefold bench all --input a?b "
      "--size 20 --iters 1 --png out.png | tr -s ' '");
  for (const char* phrase : {"Events from a\\x1bb\n", "\n cpu\nworkload largest size time rate\n",
                             "\nhats 20 events ", "\nThere is no GPU to compare with: "}) {
    EXPECT_TRUE(mentions(result.out, phrase));
  }
  EXPECT_EQ(result.err, "");
  EXPECT_TRUE(contents_of(folder / "out.png").starts_with("\x89PNG"));
}

TEST_F(bench_command, all_runs_on_each_gpu_resident_and_with_transfers) {
  if (emulated_command().empty()) GTEST_SKIP() << "this build has no command on the emulator";
  const run_result result =
      shell("CUDA_EMULATOR_NO_MANAGED=1 '" + emulated_command() +
            "' bench all --size 20 --sensor 12x10 --warmup 0 --iters 1 --json");
  ASSERT_EQ(result.status, 0) << result.err;
  const auto all = nlohmann::json::parse(result.out);
  EXPECT_EQ(all["contenders"], nlohmann::json({"cpu", "cuda:0 resident", "cuda:0 with transfers",
                                               "cuda:1 resident", "cuda:1 with transfers"}));
  for (const auto& row : all["workloads"]) {
    std::string places;
    for (const auto& cell : row["sweep"][0]["results"]) {
      places += cell.value("ran_on", "none") + '/' + cell.value("data", "none") + ' ';
    }
    EXPECT_EQ(places, "cpu/host cuda/device cuda/host cuda/device cuda/host ") << row["op"];
  }
}

TEST_F(bench_command, mistakes_are_named) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "OP is required"},
      {"tor", "one of all, voxel, frames, surface, "},
      {"all --sweep", "leave out --sweep"},
      {"all --backend noop", "computes nothing"},
      {"all --png out.jpg", "a .png file"},
      {"all --png -", "needs a file"},
      {"voxel --png out.png", "only to bench all"},
      {"batch-voxel --input a.raw", "makes its own input"},
      {"voxel --iters 0", "--iters: got \"0\"; expected 1 to"},
      {"voxel --warmup -1", "--warmup"},
      {"voxel --size 0", "--size"},
      {"voxel --size 1001M", "expected 1 to 1000000000"},
      {"voxel --backend gpu", "unknown backend \"gpu\""},
      {"voxel --threads 99999", "--threads is 99999"},
      {"voxel --data disk", "one of host, pinned"},
      {"voxel --input ''", "expected a path"},
      {"voxel --columns x,y,p,t", "only to a recording"},
      {"voxel --shift-time", "--shift-time applies only to a recording"},
      {"voxel --input-format evt2", "--input-format applies only to a recording"},
      {"fold --input a.jsonl --one-based", "--one-based applies only to a recording"},
      {"voxel --sweep", "--backend twice"},
      {"fold --sensor 2x2", "only to events"},
      {"fold --input a.jsonl --size 5", "their own size"},
      {"noop --input a.raw", "noop has no input"}};
  for (const auto& [arguments, phrase] : cases) {
    EXPECT_TRUE(refuses(2, "bench " + arguments, phrase));
  }
}

TEST_F(bench_command, a_wrong_input_or_an_absent_backend_is_named) {
  EXPECT_TRUE(refuses(1, "bench voxel --backend cuda:99", "cuda:99: "));
  EXPECT_TRUE(refuses(1, "bench all --backend cuda:99", "cuda"));
  EXPECT_TRUE(refuses(1, "bench all --png absent/out.png", "cannot write absent/out.png"));
  EXPECT_TRUE(refuses(1, "bench voxel --input absent.raw", "cannot read absent.raw"));
  EXPECT_TRUE(refuses(1, "bench fold --input /dev/null", "holds no cases"));
  record({});
  EXPECT_TRUE(refuses(1, "bench voxel --input in.raw", "in.raw holds no events"));
  EXPECT_TRUE(refuses(1, "bench fold --input in.raw", "line 1"));
  record({{50'000, 0, 0, 1}, {0, 0, 0, 1}});
  EXPECT_TRUE(refuses(1, "bench voxel --input in.raw", "densefold convert can sort"));
}

}  // namespace
}  // namespace densefold::test
