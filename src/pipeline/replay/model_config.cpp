// The keys, and what a config means when it leaves one out, are those of transformers 5.27.

#include "pipeline/replay/model_config.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "pipeline/replay/json_lines.hpp"

namespace densefold::detail::replay {
namespace {

using bitmap::attention;
using nlohmann::json;

/// How an architecture's layers differ, if its config has no list of `layer_types`.
enum class layer_pattern : std::uint8_t {
  all_full,
  all_sliding,    ///< Unless there is no window.
  later_sliding,  ///< From `max_window_layers` on, if `use_sliding_window`.
  sliding_pairs,  ///< Every second layer is full.
  sliding_runs,   ///< Every `sliding_window_pattern`th layer is full.
  linear_runs,    ///< Every `full_attention_interval`th layer is full.
  chunked_runs,   ///< The layers without rotary embeddings are full.
};

struct architecture {
  std::string_view name;
  layer_pattern pattern;
  std::string_view defaults = "{}";
};

constexpr std::string_view qwen_hybrid_defaults =
    R"({"head_dim": 256, "full_attention_interval": 4})";

// Google's own configs of Gemma 3 leave out whatever has its default value.
constexpr std::array known_architectures{
    architecture{"deepseek_v3", layer_pattern::all_full},
    architecture{"gemma2", layer_pattern::sliding_pairs,
                 R"({"head_dim": 256, "sliding_window": 4096})"},
    architecture{"gemma3", layer_pattern::sliding_runs,
                 R"({"num_hidden_layers": 26, "num_key_value_heads": 4, "head_dim": 256,
                     "sliding_window": 4096, "sliding_window_pattern": 6})"},
    architecture{"gpt_oss", layer_pattern::sliding_pairs,
                 R"({"head_dim": 64, "sliding_window": 128})"},
    architecture{"llama", layer_pattern::all_full, R"({"num_key_value_heads": null})"},
    architecture{"llama4", layer_pattern::chunked_runs,
                 R"({"head_dim": 128, "attention_chunk_size": 8192, "no_rope_layer_interval": 4})"},
    architecture{"mistral", layer_pattern::all_sliding, R"({"sliding_window": 4096})"},
    architecture{"mixtral", layer_pattern::all_sliding},
    architecture{"qwen2", layer_pattern::later_sliding,
                 R"({"use_sliding_window": false, "sliding_window": 4096,
                     "max_window_layers": 28})"},
    architecture{"qwen3", layer_pattern::later_sliding,
                 R"({"head_dim": 128, "use_sliding_window": false, "sliding_window": 4096,
                     "max_window_layers": 28})"},
    architecture{"qwen3_5", layer_pattern::linear_runs, qwen_hybrid_defaults},
    architecture{"qwen3_5_moe", layer_pattern::linear_runs, qwen_hybrid_defaults},
    architecture{"qwen3_moe", layer_pattern::all_sliding,
                 R"({"use_sliding_window": false, "sliding_window": 4096})"},
    architecture{"qwen3_next", layer_pattern::linear_runs, qwen_hybrid_defaults}};

const architecture& architecture_of(const json& config) {
  const json& type = json_member(config, "model_type");
  if (!type.is_string()) reject_field("model_type", type, "a name");
  std::string_view name = type.get_ref<const std::string&>();
  if (name.ends_with("_text")) name.remove_suffix(5);
  const auto found = std::ranges::find(known_architectures, name, &architecture::name);
  if (found != known_architectures.end()) return *found;

  std::string names;
  for (const architecture& each : known_architectures) names.append(each.name) += ", ";
  const json classes = config.value("architectures", json());
  const bool names_class = classes.is_array() && !classes.empty() && classes[0].is_string();
  fail<data_error>("the architecture ", excerpt(type.get<std::string>()),
                   names_class ? " (" + excerpt(classes[0].get<std::string>()) + ")" : "",
                   " is not known; expected one of ", names, "or describe the groups yourself");
}

/// 0 for a name that is not known.
std::uint64_t bytes_of_dtype(std::string_view name) {
  static const std::map<std::string_view, std::uint64_t> sizes{
      {"float32", 4}, {"fp32", 4}, {"auto", 2},     {"bfloat16", 2}, {"bf16", 2}, {"float16", 2},
      {"fp16", 2},    {"fp8", 1},  {"fp8_e4m3", 1}, {"fp8_e5m2", 1}, {"int8", 1}};
  return sizes.contains(name) ? sizes.at(name) : 0;
}

json parse_config(const std::filesystem::path& path) {
  constexpr std::size_t max_config_bytes = 16 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(max_config_bytes, '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (file.good()) fail<data_error>("it has 16 MiB or more; expected a config.json");
  if (!file.eof()) {
    fail<io_error>("cannot read ", path.string(), ": ", std::generic_category().message(errno));
  }
  // Python writes these, though JSON does not have them. No key that is read here holds one.
  for (const std::string_view word : {"Infinity", "NaN"}) {
    for (std::size_t at = 0; (at = text.find(word, at)) != text.npos; at += word.size()) {
      if (at > 0 && contains(" -[,:", text.substr(at - 1, 1))) {
        text.replace(at, word.size(), std::string(word.size(), '1'));
      }
    }
  }
  return parse_json_object(text);
}

/// The language model's part of a config.
class text_config {
 public:
  text_config(const json& whole, const architecture& family)
      : family_(family), keys_(json::parse(family.defaults)) {
    const json& own = whole.contains("text_config") ? whole["text_config"] : whole;
    if (!own.is_object()) reject_field("text_config", own, "an object");
    if (own.contains("model_type") && &architecture_of(own) != &family) {
      reject_field("the model_type of text_config", own["model_type"], family.name);
    }
    for (const auto& [key, value] : own.items()) keys_[key] = value;
    if (keys_.value("use_bidirectional_attention", json()) == true) {
      fail<data_error>("use_bidirectional_attention is set, so no prefix can be cached");
    }
  }

  std::map<attention, std::uint64_t> count_layers() const {
    const std::uint64_t num_layers = size_of("num_hidden_layers");
    std::map<attention, std::uint64_t> counts;
    for (std::uint64_t layer = 0; layer < num_layers; ++layer) {
      ++counts[has("layer_types") ? listed_kind(layer, num_layers) : kind_by_pattern(layer)];
    }
    return counts;
  }

  std::uint64_t window_of(attention kind) const {
    if (kind == attention::sliding_window) return size_of("sliding_window");
    return kind == attention::chunked_local ? size_of("attention_chunk_size") : 0;
  }

  /// What one attention layer caches for a token: a key and a value for each head, or one latent.
  double values_per_token() const {
    if (family_.name == "deepseek_v3") return real("kv_lora_rank") + real("qk_rope_head_dim");
    const bool shares_heads = !json_member(keys_, "num_key_value_heads").is_null();
    const double heads = real(shares_heads ? "num_key_value_heads" : "num_attention_heads");
    const std::uint64_t head_size = has("head_dim")
                                        ? size_of("head_dim")
                                        : size_of("hidden_size") / size_of("num_attention_heads");
    return 2 * heads * static_cast<double>(head_size);
  }

  /// Of one Gated DeltaNet layer: the inputs of its convolution, and a matrix for each head.
  double state_bytes() const {
    const double keys = real("linear_num_key_heads") * real("linear_key_head_dim");
    const double values = real("linear_num_value_heads") * real("linear_value_head_dim");
    const json type = has("mamba_ssm_dtype") ? keys_["mamba_ssm_dtype"] : json("auto");
    const std::uint64_t matrix_bytes =
        type.is_string() ? bytes_of_dtype(type.get<std::string>()) : 0;
    if (matrix_bytes == 0) reject_field("mamba_ssm_dtype", type, "a type such as float32");
    return 2 * (2 * keys + values) * (real("linear_conv_kernel_dim") - 1) +
           static_cast<double>(matrix_bytes) * values * real("linear_key_head_dim");
  }

 private:
  bool has(const char* key) const { return keys_.contains(key) && !keys_[key].is_null(); }
  double real(const char* key) const { return static_cast<double>(size_of(key)); }

  std::uint64_t size_of(const char* key) const {
    const std::uint64_t size = size_member(keys_, key, 1);
    const std::uint64_t most = std::string_view(key) == "num_hidden_layers" ? 1 << 16 : INT32_MAX;
    if (size > most) reject_field(key, keys_[key], concat("at most ", most));
    return size;
  }

  const json& of_layer(const char* key, std::uint64_t layer, std::uint64_t num_layers) const {
    const json& list = keys_[key];
    if (!list.is_array() || list.size() != num_layers) {
      reject_field(key, list, concat("one with an item for each of the ", num_layers, " layers"));
    }
    return list[layer];
  }

  attention listed_kind(std::uint64_t layer, std::uint64_t num_layers) const {
    const json& name = of_layer("layer_types", layer, num_layers);
    if (name == "full_attention") return attention::full;
    if (name == "sliding_attention") return attention::sliding_window;
    if (name == "chunked_attention") return attention::chunked_local;
    if (name == "linear_attention") return attention::mamba;
    reject_field("an item of layer_types", name,
                 "full_attention, sliding_attention, chunked_attention or linear_attention");
  }

  attention kind_by_pattern(std::uint64_t layer) const {
    const auto unless_full = [](bool is_full, attention other) {
      return is_full ? attention::full : other;
    };
    const auto ends_run = [&](const char* key) { return (layer + 1) % size_of(key) == 0; };
    const bool slides = has("sliding_window") && keys_.value("use_sliding_window", json()) != false;
    switch (family_.pattern) {
      case layer_pattern::all_full: break;
      case layer_pattern::all_sliding: return unless_full(!slides, attention::sliding_window);
      case layer_pattern::later_sliding:
        return unless_full(!slides || layer < size_member(keys_, "max_window_layers", 0),
                           attention::sliding_window);
      case layer_pattern::sliding_pairs:
        return unless_full(layer % 2 == 1, attention::sliding_window);
      case layer_pattern::sliding_runs:
        return unless_full(ends_run("sliding_window_pattern"), attention::sliding_window);
      case layer_pattern::linear_runs:
        return unless_full(ends_run("full_attention_interval"), attention::mamba);
      case layer_pattern::chunked_runs: {
        const bool is_listed = has("no_rope_layers") && !keys_["no_rope_layers"].empty();
        const bool lacks_rope =
            is_listed ? of_layer("no_rope_layers", layer, size_of("num_hidden_layers")) == 0
                      : ends_run("no_rope_layer_interval");
        return unless_full(lacks_rope || !has("attention_chunk_size"), attention::chunked_local);
      }
    }
    return attention::full;
  }

  const architecture& family_;
  json keys_;
};

/// An engine may then take the cache's type from the config.
bool quantises_its_cache(const json& config) {
  const json scheme = config.value("quantization_config", json());
  return scheme.is_object() && (!scheme.value("kv_cache_scheme", json()).is_null() ||
                                !scheme.value("kv_cache_quant_algo", json()).is_null());
}

model_config describe_model(const json& whole, std::uint64_t block_tokens,
                            std::string_view cache_dtype) {
  const text_config config(whole, architecture_of(whole));
  if (cache_dtype == "auto" && quantises_its_cache(whole)) {
    fail<argument_error>("the model's config quantises its cache, so give ", option("cache_dtype"));
  }
  model_config described{.architecture = whole["model_type"]};
  for (const auto& [kind, num_layers] : config.count_layers()) {
    const std::uint64_t window = config.window_of(kind);
    // No hit needs more of a block than the window at its end.
    const std::uint64_t tokens =
        kind == attention::sliding_window ? std::min(window, block_tokens) : block_tokens;
    const double layer_bytes =
        kind == attention::mamba
            ? config.state_bytes()
            : config.values_per_token() * static_cast<double>(tokens * bytes_of_dtype(cache_dtype));
    const double block_bytes = layer_bytes * static_cast<double>(num_layers);
    if (block_bytes < 1 || block_bytes > 0x1p40) {
      fail<data_error>("a block would take ", block_bytes, " bytes; expected 1 byte to 1 TiB");
    }
    described.groups.push_back({kind, block_tokens, window});
    described.num_layers.push_back(num_layers);
    described.block_bytes.push_back(static_cast<std::uint64_t>(block_bytes));
  }
  return described;
}

}  // namespace

model_config read_model_config(std::filesystem::path path, std::uint64_t block_tokens,
                               std::string_view cache_dtype) {
  if (bytes_of_dtype(cache_dtype) == 0) {
    fail<argument_error>(setting("cache_dtype", excerpt(cache_dtype)),
                         "; expected one of auto, float32, bfloat16, float16, fp8, int8");
  }
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) path /= "config.json";
  try {
    return describe_model(parse_config(path), block_tokens, cache_dtype);
  } catch (const data_error& wrong) {
    fail<data_error>(path.string(), ": ", wrong.message());
  }
}

}  // namespace densefold::detail::replay
