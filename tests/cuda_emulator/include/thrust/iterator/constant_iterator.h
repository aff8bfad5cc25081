/// A stand-in with Thrust's signatures, for only the uses that the backend makes of it.
#pragma once

#include <cstddef>

namespace thrust {

template <class value>
class constant_iterator {
 public:
  explicit constant_iterator(value constant) : constant_(constant) {}

  value operator[](std::ptrdiff_t /*offset*/) const { return constant_; }

  constant_iterator operator+(std::ptrdiff_t steps) const {
    constant_iterator moved = *this;
    moved.position_ += steps;
    return moved;
  }
  std::ptrdiff_t operator-(const constant_iterator& other) const {
    return position_ - other.position_;
  }

 private:
  value constant_;
  std::ptrdiff_t position_ = 0;
};

}  // namespace thrust
