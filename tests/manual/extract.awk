# Writes the N-th C++ sample of PAGE.md to PAGE_N.inc.
FNR == 1 {
  page = FILENAME
  gsub(/.*\/|\.md$/, "", page)
  count = 0
}
/^```$/ { sample = "" }
sample { print > sample }
/^```cpp$/ {
  sample = page "_" ++count ".inc"
  print "#line", FNR + 1, "\"" FILENAME "\"" > sample
}
