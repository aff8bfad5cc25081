// What the linker's --wrap puts in place of stdout and stderr. static-hdf5.cmake says why.

#include <cstdio>

extern std::FILE* real_stdout asm("__real_stdout");
extern std::FILE* real_stderr asm("__real_stderr");

[[gnu::visibility("hidden")]] std::FILE* stdout_copy asm("__wrap_stdout") = real_stdout;
[[gnu::visibility("hidden")]] std::FILE* stderr_copy asm("__wrap_stderr") = real_stderr;
