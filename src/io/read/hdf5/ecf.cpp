// A chunk is a count, a mode and a starting time, then steps and runs of times, then coordinates in
// one of three ways. All is little-endian.

#include <algorithm>
#include <array>
#include <cstring>

#include "base/errors.hpp"
#include "io/read/hdf5/filters.hpp"

namespace densefold::detail {
namespace {

/// Pass it by value: a store of a polarity may alias any pointer that is not a local variable.
class ecf_cursor {
 public:
  explicit ecf_cursor(std::string_view bytes)
      : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  template <class T>
  T take() {
    if (static_cast<std::size_t>(end_ - next_) < sizeof(T)) {
      fail<damaged_chunk>("ends before its ECF events do");
    }
    T value;
    std::memcpy(&value, next_, sizeof value);
    next_ += sizeof value;
    return value;
  }

  /// The length of a run is in the bits `Mask` of `code`, or if they are all set, in what follows.
  template <unsigned Mask>
  std::size_t take_length(unsigned code, std::size_t most) {
    const std::size_t length = (code & Mask) == Mask ? take<std::uint16_t>() : code & Mask;
    if (length > most) fail<damaged_chunk>("has an ECF run that is longer than the chunk");
    return length;
  }

 private:
  const char* next_;
  const char* end_;
};

/// Fills in steps of up to 64 bytes. Most runs take one step, which avoids an unpredictable branch.
template <std::size_t Step, class T>
void fill_run(T* out, std::size_t length, T value) {
  std::size_t done = 0;
  do {
    for (std::size_t i = 0; i < Step; ++i) out[done + i] = value;
    done += Step;
  } while (done < length);
}

ecf_cursor decode_ecf_times(ecf_cursor in, std::size_t count, std::int64_t* out) {
  constexpr unsigned long_step = 15;
  auto time = in.take<std::uint64_t>();
  for (std::size_t i = 0; i < count;) {
    unsigned code = in.take<std::uint8_t>();
    for (unsigned shift = 0; code >> 4 == long_step; shift += 4) {
      if (shift == 64) fail<damaged_chunk>("has an ECF step in time of over 64 bits");
      time += std::uint64_t{code & 15} << shift;
      code = in.take<std::uint8_t>();
    }
    time += code >> 4;
    const std::size_t length = in.take_length<15>(code, count - i);
    fill_run<8>(out + i, length, static_cast<std::int64_t>(time));
    i += length;
  }
  return in;
}

/// Each word has a run's length in its lowest `LengthBits`, and its value above them.
template <class Word, unsigned LengthBits, class T>
ecf_cursor decode_ecf_runs(ecf_cursor in, std::size_t count, T* out) {
  for (std::size_t i = 0; i < count;) {
    const unsigned code = in.take<Word>();
    const std::size_t length = in.take_length<(1U << LengthBits) - 1>(code, count - i);
    fill_run<32>(out + i, length, static_cast<T>(code >> LengthBits));
    i += length;
  }
  return in;
}

/// Three words hold four values, each of which is three quarters of a word.
template <class Word, class Store>
void decode_ecf_packed(ecf_cursor in, std::size_t count, Store store) {
  constexpr unsigned quarter = 2 * sizeof(Word);
  const auto low = [](std::uint32_t word, unsigned bits) { return word & ((1U << bits) - 1); };
  for (std::size_t i = 0; i < count; i += 4) {
    const auto [a, b, c] = in.take<std::array<Word, 3>>();
    store(i, a >> quarter);
    store(i + 1, low(a, quarter) | b >> 2 * quarter << quarter);
    store(i + 2, low(b, 2 * quarter) | c >> 3 * quarter << 2 * quarter);
    store(i + 3, low(c, 3 * quarter));
  }
}

/// A word has an x, and a 5-bit mask of events in the next five columns, the nearest in the top
/// bit.
ecf_cursor decode_ecf_masks(ecf_cursor in, std::size_t count, std::uint16_t* out) {
  struct neighbours {
    std::array<std::uint16_t, 8> steps{};
    std::size_t count = 1;
  };
  static constexpr auto by_mask = [] {
    std::array<neighbours, 32> table{};
    for (unsigned mask = 0; mask < table.size(); ++mask) {
      for (unsigned step = 1; step <= 5; ++step) {
        if ((mask >> (5 - step) & 1) != 0) table[mask].steps[table[mask].count++] = step;
      }
    }
    return table;
  }();
  for (std::size_t i = 0; i < count;) {
    const unsigned code = in.take<std::uint16_t>();
    std::array<std::uint16_t, 8> xs = by_mask[code & 31].steps;
    for (std::uint16_t& x : xs) x += code >> 5;
    std::memcpy(out + i, xs.data(), sizeof xs);
    i += by_mask[code & 31].count;
  }
  return in;
}

}  // namespace

void decode_ecf(std::string_view chunk, bool wants_only_times, ecf_events& out) {
  ecf_cursor in(chunk);
  const auto header = in.take<std::uint32_t>();
  const std::size_t count = header >> 2;
  if (count > ecf_events::capacity) {
    fail<damaged_chunk>("claims ", count, " ECF events, of ", ecf_events::capacity, " at most");
  }
  out.count = count;
  in = decode_ecf_times(in, count, out.t);
  if (wants_only_times) return;

  const auto store_x_and_p = [&out](std::size_t i, std::uint32_t value) {
    out.x[i] = value >> 1 & 2047;
    out.p[i] = value & 1;
  };
  if ((header & 2) != 0) {
    decode_ecf_packed<std::uint32_t>(in, count, [&](std::size_t i, std::uint32_t value) {
      store_x_and_p(i, value);
      out.y[i] = value >> 12 & 2047;
    });
    return;
  }
  in = decode_ecf_runs<std::uint16_t, 5>(in, count, out.y);
  if ((header & 1) != 0) {
    decode_ecf_packed<std::uint16_t>(in, count, store_x_and_p);
  } else {
    in = decode_ecf_masks(in, count, out.x);
    decode_ecf_runs<std::uint8_t, 7>(in, count, out.p);
  }
}

}  // namespace densefold::detail
