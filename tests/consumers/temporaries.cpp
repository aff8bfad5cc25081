// For `clang++ -Xclang -verify`: each marked line must be warned of, and no other.

#include <densefold/densefold.hpp>
#include <densefold/io.hpp>

namespace df = densefold;
using df::events::view;

df::events::table make_events();

void keeps_views_of_temporaries(df::context& ctx, df::events::table& all) {
  const view a = make_events();                    // expected-warning {{temporary}}
  const view b = df::io::read("a.raw").events;     // expected-warning {{temporary}}
  const view c = subrange(make_events(), 0, 1);    // expected-warning {{temporary}}
  const view d = copy_to(ctx, all, {});            // expected-warning {{temporary}}
  const df::tensor_view e = frames(ctx, all, {});  // expected-warning {{temporary}}
  const auto f = frames(ctx, all, {}).bytes();     // expected-warning {{temporary}}
  const df::bitmap::view g =
      df::bitmap::bits(5);  // expected-warning {{end of the full-expression}}
  const auto h = df::io::reader("a").next_events();  // expected-warning {{temporary}}
  // expected-warning@+1 {{temporary}}
  const view i = df::events::from_columns(std::vector{5L}, all.x, all.y, all.p);
}

void passes_temporaries(df::context& ctx, df::events::table& all) {
  frames(ctx, make_events(), {});
  frames(ctx, df::events::from_columns(std::vector{5L}, all.x, all.y, all.p), {});
  df::io::write_npy("a.npy", frames(ctx, all, {}));
  to_string(~df::bitmap::bits(5));
  const view a = all;
  const view b = subrange(all, 0, 1);
  const view c = subrange(subrange(a, 0, 2), 0, 1);
  const view d = df::events::from_columns(std::span(all.t), all.x, all.y, all.p);
}
