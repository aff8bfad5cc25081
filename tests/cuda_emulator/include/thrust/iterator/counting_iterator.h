/// A stand-in with Thrust's signatures, for only the uses that the backend makes of it.
#pragma once

#include <cstddef>

namespace thrust {

template <class value>
class counting_iterator {
 public:
  explicit counting_iterator(value first) : first_(first) {}

  value operator[](std::ptrdiff_t offset) const { return first_ + static_cast<value>(offset); }

 private:
  value first_;
};

}  // namespace thrust
