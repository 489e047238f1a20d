#include <charconv>
#include <cmath>

#include "bench/kernels/suite.h"
#include "kernels/base/format.h"

namespace holdfast::bench {
namespace {

struct AxisMeaning {
  const char *name, *help;
  double most;
};

constexpr AxisMeaning kAxes[] = {{"rows", "of the logits", 1 << 30},
                                 {"dim", "columns of the logits", 1 << 24},
                                 {"temperature", "of a softmax", 1e6},
                                 {"batch", "images or maps", 1 << 16},
                                 {"size", "their height and width", 4096},
                                 {"channels", "of the input map", 1 << 14},
                                 {"filters", "a convolution's output channels", 1 << 14},
                                 {"filter", "the side of each filter", 15},
                                 {"stride", "of a convolution", 2},
                                 {"count", "parameters", 1 << 30}};

// A list with commas between its items. parse(text, item) says whether the text is one.
template <class Item, class Parse>
Option& add_list(OptionList& list, const std::string& name, const std::string& kind, const std::string& help,
                 std::vector<Item>& items, const Parse& parse) {
  const auto parse_all = [&items, parse](std::string_view text) {
    items.clear();
    for (size_t begin = 0; begin <= text.size();) {
      const size_t end = std::min(text.find(',', begin), text.size());
      if (!parse(text.substr(begin, end - begin), items.emplace_back())) return false;
      begin = end + 1;
    }
    return true;
  };
  return list.add(name, kind + ",...", help, parse_all, [&items] { return fmt::format("{}", fmt::join(items, ",")); });
}

Option& add_names(OptionList& list, const std::string& name, const std::vector<std::string>& known,
                  const std::string& help, std::vector<std::string>& names) {
  return add_list(list, name, fmt::format("{}", fmt::join(known, "|")), help, names,
                  [known](std::string_view text, std::string& item) {
                    return std::find(known.begin(), known.end(), item = text) != known.end();
                  });
}

Option& add_axis(OptionList& list, const AxisMeaning& axis, std::vector<double>& values) {
  const bool is_whole = std::string_view(axis.name) != "temperature";
  const double least = is_whole ? 1 : 1e-6;
  const auto parse = [=](std::string_view text, double& value) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() && value >= least && value <= axis.most &&
           (!is_whole || value == std::floor(value));
  };
  return add_list(list, axis.name, fmt::format("{}..{:.0f}", least, axis.most), axis.help, values, parse);
}

}  // namespace

SuiteOptions::SuiteOptions(KernelSet set) : benchmarks(loss_benchmarks()) {
  if (set == KernelSet::all) {
    for (const auto& more : {layer_benchmarks(), elementwise_benchmarks()}) {
      benchmarks.insert(benchmarks.end(), more.begin(), more.end());
    }
  }
  std::vector<std::string> names;
  for (const Benchmark& benchmark : benchmarks) {
    names.push_back(benchmark.name);
    for (const Axis& axis : benchmark.axes) axes[axis.name];
  }
  add_names(list, "kernel", names, "which to run", kernels).by_default("all");
  for (const AxisMeaning& axis : kAxes) {
    if (axes.contains(axis.name)) add_axis(list, axis, axes[axis.name]).by_default("the kernel's own");
  }
  add_names(list, "dtype", {"fp32", "bf16"}, "of the inputs", dtypes);
  add_names(list, "impl", {"auto", "small", "tiled", "plain", "candidate"},
            "auto is what training runs, and plain the same loss from unfused ops", implementations)
      .by_default("auto,plain,candidate");
  list.add("candidate", candidate, "a .cpp, .cu or .so file with your own version of one --kernel").by_default("none");
  list.add("cache", cold, {"warm", "cold"}, "cold empties the caches before each launch");
  list.add("seconds", seconds, "to spend timing each line").at_least(0).at_most(3600);
  list.add("check", check, {"off", "on"}, "compare with float64 first");
  list.add("ceilings", ceilings, {"off", "on"}, "measure the device's bandwidth and arithmetic first");

  OptionList of_runtime;
  runtime.declare(of_runtime);
  // --dtype stands in for --precision.
  for (const std::string name : {"device", "threads", "cuda-graphs", "single-kernel-norm"}) {
    const Option& option = of_runtime.at(name);
    const auto parse = [this, name](std::string_view text) {
      OptionList again;
      runtime.declare(again);
      again.set(name, text);
      return true;
    };
    list.add(name, option.kind, option.help, parse, [text = option.default_text()] { return text; });
  }
}

}  // namespace holdfast::bench
