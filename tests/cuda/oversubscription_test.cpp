// Every operation at four times the size of the card, on an emulated one that counts each byte and
// page that it moves.

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "cuda/large_calls.hpp"
#include "cuda_emulator/control.hpp"
#include "densefold/error.hpp"
#include "events/streams.hpp"

namespace densefold::test {
namespace {

struct memory_route {
  const char* label;
  gpu_memory mode;
  memory_kind memory;
  cuda_emulator::schedule order;
};

constexpr std::array<memory_route, 4> memory_routes{{
    {"host memory", gpu_memory::device, memory_kind::host, cuda_emulator::schedule::lazy},
    {"managed mode", gpu_memory::managed, memory_kind::managed, cuda_emulator::schedule::shuffled},
    {"managed memory in the mode device", gpu_memory::device, memory_kind::managed,
     cuda_emulator::schedule::lazy},
    {"pinned memory in the mode managed", gpu_memory::managed, memory_kind::pinned,
     cuda_emulator::schedule::newest_first},
}};

void expect_one_passage(const public_call& call, bool spills, std::size_t card_bytes,
                        const memory_route& way) {
  SCOPED_TRACE(way.label);
  const cuda_emulator::settings machine{.order = way.order, .device_bytes = card_bytes};
  cuda_emulator::reset(machine);
  context gpu = context::open("cuda", {.memory = way.mode});
  const storage input = placed(gpu, call.input, way.memory);
  storage output = gpu.allocate(call.expected.size(), way.memory);
  cuda_emulator::reset(machine);
  call.run(gpu, input.bytes(), output.bytes());
  const cuda_emulator::activity seen = cuda_emulator::activity_so_far();
  EXPECT_EQ(gpu.last_report().costs.spilled_bytes > 0, spills);
  EXPECT_TRUE(call.is_right(gpu, output.bytes()));
  if (way.memory == memory_kind::managed) {
    EXPECT_TRUE(is_unadvised(input));
    EXPECT_EQ(seen.pages.split_blocks, 0);
  }
  if (spills) return;

  // The slack follows the larger of the two, since bookkeeping could dwarf the smaller.
  const std::size_t slack_bytes = std::max(input.size_bytes(), output.size_bytes()) / 5;
  EXPECT_LT(seen.bytes_to_device + seen.pages.bytes_to_device, input.size_bytes() + slack_bytes);
  EXPECT_LT(seen.bytes_to_host + seen.pages.bytes_to_host, output.size_bytes() + slack_bytes);
  EXPECT_EQ(seen.pages.device_faults, 0);
  if (way.mode == gpu_memory::device && way.memory == memory_kind::host) {
    EXPECT_EQ(seen.managed_allocations, 0);
  }
}

class four_cards : public ::testing::TestWithParam<large_call> {
  void TearDown() override { cuda_emulator::reset(); }
};

INSTANTIATE_TEST_SUITE_P(of, four_cards, ::testing::ValuesIn(large_calls()),
                         ::testing::PrintToStringParamName());

TEST_P(four_cards, cross_the_bus_once_and_give_the_cpus_bits) {
  constexpr std::size_t card_bytes = 256 << 10;
  const public_call call = GetParam().at_size(4 * card_bytes);
  ASSERT_GT(std::max(call.input.size(), call.expected.size()), 4 * card_bytes - 100);
  for (const memory_route& way : memory_routes) {
    expect_one_passage(call, GetParam().spills, card_bytes, way);
  }
}

TEST_P(four_cards, leak_nothing_wherever_memory_runs_out) {
  constexpr std::size_t card_bytes = 64 << 10;
  const public_call call = GetParam().at_size(4 * card_bytes);
  for (const memory_route& way : std::span(memory_routes).first(2)) {
    bool was_reached = true;
    for (std::size_t failing = 0; was_reached; ++failing) {
      SCOPED_TRACE(::testing::Message() << way.label << ", allocation " << failing);
      cuda_emulator::settings machine{.order = way.order, .device_bytes = card_bytes};
      cuda_emulator::reset(machine);
      {
        context gpu = context::open("cuda", {.memory = way.mode});
        const storage input = placed(gpu, call.input, way.memory);
        storage output = gpu.allocate(call.expected.size(), way.memory);
        machine.failed_allocation = failing;
        cuda_emulator::reset(machine);
        try {
          call.run(gpu, input.bytes(), output.bytes());
        } catch (const limit_error&) {
          EXPECT_TRUE(way.memory != memory_kind::managed || is_unadvised(input));
          call.run(gpu, input.bytes(), output.bytes());
        }
        was_reached = cuda_emulator::activity_so_far().allocations > failing;
        ASSERT_TRUE(call.is_right(gpu, output.bytes()));
      }
      ASSERT_EQ(cuda_emulator::live_objects(), 0);
    }
  }
}

class planes_in_turns : public ::testing::Test {
 protected:
  planes_in_turns() {
    cuda_emulator::reset();
    random_source random(1);
    for (std::int64_t i = 0; i < 3000; ++i) {
      input.push_back({10 * i, random.between(0, 39), random.between(0, 29), 1});
    }
  }

  events::voxel_options options{.sensor = {40, 30}, .bins = 20};
  stream input;
  context cpu = context::open("cpu");
  context gpu = context::open("cuda", {.budget_bytes = 130'000});
};

TEST_F(planes_in_turns, start_again_when_an_event_steps_back_after_the_first_have_left) {
  input[2500].t -= 25;
  options.normalize = true;
  EXPECT_EQ(values_of(voxel_grid(gpu, input, options)), values_of(voxel_grid(cpu, input, options)));
}

TEST_F(planes_in_turns, leave_the_output_of_a_failed_call_alone_afterwards) {
  const std::vector<float> map(2 * 40 * 30, 1.5F);
  options.rectify_map = map;
  options.rules.outside_sensor = events::on_outside_sensor::error;
  tensor abandoned = voxel_grid(cpu, input, options);
  input[2500].x = 99;
  EXPECT_THROW(compute_into(gpu, input, options, abandoned), data_error);
  std::memset(abandoned.bytes().data, 0, abandoned.bytes().size);
  input[2500].x = 0;
  voxel_grid(gpu, input, options);
  EXPECT_EQ(values_of(std::move(abandoned)), values(20 * 40 * 30));
}

TEST(a_full_card, spills_what_the_budget_has_room_for) {
  cuda_emulator::reset({.device_bytes = 1 << 20});
  {
    context gpu = context::open("cuda", {.budget_bytes = 512 << 10});
    const storage taken = gpu.allocate(990'000, memory_kind::device);
    EXPECT_EQ(
        totals_of(events::frames(gpu, at_times({0, 1, 7, 8}), {.sensor = {120, 90}, .count = 2})),
        (values{2, 2}));
    EXPECT_GT(gpu.last_report().costs.spilled_bytes, 0);
  }
  cuda_emulator::reset();
}

// The cards above are scale models, with small blocks.
TEST(four_real_cards, cross_the_bus_once_in_blocks_of_2_mib) {
  constexpr std::size_t card_bytes = 64 << 20;
  ASSERT_EQ(cuda_emulator::settings{.device_bytes = card_bytes}.managed_block_bytes(), 2 << 20);
  const auto frames = std::ranges::find(large_calls(), "frames", &large_call::name);
  expect_one_passage(frames->at_size(4 * card_bytes), false, card_bytes, memory_routes[2]);
  cuda_emulator::reset();
}

}  // namespace
}  // namespace densefold::test
