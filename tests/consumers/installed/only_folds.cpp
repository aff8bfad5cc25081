// A program that only folds. scripts/check-install checks that it links no server.

#include <densefold/densefold.hpp>

int main() {
  namespace bitmap = densefold::bitmap;
  auto ctx = densefold::context::open("cpu");
  const bitmap::shape request{4, 1, {-1}};
  return bitmap::fold_unfold(ctx, bitmap::unfold(ctx, 3, request), request).hit == 3 ? 0 : 1;
}
