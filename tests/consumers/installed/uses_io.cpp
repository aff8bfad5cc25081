// Succeeds if an error thrown inside the installed densefold::io can be caught by its type.

#include <densefold/densefold.hpp>
#include <densefold/io.hpp>

int main(int, char** argv) {
  densefold::io::write_npy(argv[1], densefold::events::table{{0}, {1}, {2}, {1}});
  try {
    densefold::io::read(std::filesystem::path(argv[1]) / "not a folder");
  } catch (const densefold::io_error&) {
    return 0;
  }
  return 1;
}
