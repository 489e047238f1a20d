#include "bench/kernels/suite.h"

#include "bench/kernels/candidate.h"
#include "bench/kernels/trial.h"
#include "kernels/base/error.h"

namespace holdfast::bench {
namespace {

using Status = Measurement::Status;

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::vector<std::string> implementations_of(const Benchmark& benchmark, const SuiteOptions& options) {
  std::vector<std::string> names = options.implementations;
  if (names.empty()) names = {"auto", "plain", "candidate"};
  std::erase_if(names, [&](const std::string& name) {
    return name == "candidate" ? options.candidate.empty() : !contains(benchmark.implementations, name);
  });
  if (options.once && options.implementations.empty()) names = {options.candidate.empty() ? "auto" : "candidate"};
  return names;
}

std::vector<const Benchmark*> chosen_benchmarks(const SuiteOptions& options) {
  if (!options.candidate.empty() && options.kernels.size() != 1) {
    fail(ErrorKind::usage, "--candidate needs one --kernel, the one that it replaces");
  }
  if (options.candidate.empty() && contains(options.implementations, "candidate")) {
    fail(ErrorKind::usage, "--impl candidate needs --candidate FILE");
  }
  std::vector<const Benchmark*> chosen;
  std::vector<std::string> axes;
  for (const Benchmark& benchmark : options.benchmarks) {
    if (!options.kernels.empty() && !contains(options.kernels, benchmark.name)) continue;
    if (implementations_of(benchmark, options).empty()) continue;
    chosen.push_back(&benchmark);
    for (const Axis& axis : benchmark.axes) axes.push_back(axis.name);
  }
  if (chosen.empty()) fail(ErrorKind::usage, "none of these kernels has such an --impl");
  for (const auto& [name, values] : options.axes) {
    if (!values.empty() && !contains(axes, name))
      fail(ErrorKind::usage, "none of these kernels has the axis --{}", name);
  }
  return chosen;
}

std::vector<std::vector<Coordinate>> grid_of(const Benchmark& benchmark, const SuiteOptions& options) {
  std::vector<std::vector<Coordinate>> points(1);
  for (const Axis& axis : benchmark.axes) {
    const std::vector<double>& given = options.axes.at(axis.name);
    std::vector<std::vector<Coordinate>> longer;
    for (const auto& point : points) {
      for (const double value : given.empty() ? axis.defaults : given) {
        longer.emplace_back(point).push_back({axis.name, value});
      }
    }
    points = std::move(longer);
  }
  return points;
}

class Suite {
 public:
  explicit Suite(const SuiteOptions& options) : options_(options), runtime_(options.runtime) {
    for (const std::string& name : options.dtypes) dtypes_.push_back(name == "bf16" ? DType::bf16 : DType::f32);
    if (!options.candidate.empty()) candidate_.emplace(options.candidate, device().info());
  }

  SuiteSetting measure_setting() {
    const DeviceInfo& info = device().info();
    SuiteSetting setting{fmt::format("{} ({})", info.name, info.description), info.threads};
    if (!options_.ceilings || options_.once) return setting;
    setting.ceilings = {LargeCopy(device()).bytes_per_second()};
    for (const DType dtype : dtypes_) setting.ceilings->flops[dtype] = peak_flops(device(), dtype);
    return setting;
  }

  void run(const Benchmark& benchmark, const std::function<void(const Measurement&)>& take) {
    for (const auto& coordinates : grid_of(benchmark, options_)) {
      for (const DType dtype : dtypes_) {
        Case shared{{device().info(), dtype, coordinates}};
        for (const std::string& implementation : implementations_of(benchmark, options_)) {
          Measurement line{benchmark.name, implementation, coordinates, dtype};
          try {
            if (dtype == DType::bf16 && !benchmark.has_bf16) fail(ErrorKind::usage, "it is fp32 only");
            if (!shared.problem) shared.problem = benchmark.make(shared.at);
            measure(shared, line);
          } catch (const Error& error) {
            if (error.kind() != ErrorKind::usage && error.kind() != ErrorKind::memory) throw;
            line.status = Status::refused;
            line.reason = error.what();
          }
          take(line);
        }
      }
    }
  }

 private:
  // What the implementations at one point share.
  struct Case {
    Point at;
    std::optional<Problem> problem;
    std::vector<Expected> expected;
  };

  Device& device() { return runtime_.device(); }

  void measure(Case& shared, Measurement& line) {
    const Problem& problem = *shared.problem;
    Trial trial(device(), options_.runtime.executor, problem, [&](const Tensors& inputs) {
      return line.implementation == "candidate" ? candidate_->describe(problem, shared.at, inputs)
                                                : problem.describe(inputs, line.implementation);
    });
    if (options_.once) {
      trial.launch(1);
      line.status = Status::launched;
      return;
    }
    if (options_.check) {
      if (shared.expected.empty()) shared.expected = problem.reference(problem.inputs);
      line.error = trial.error(shared.expected);
      const double tolerance = tolerance_of(problem, line.dtype);
      if (*line.error > tolerance) {
        line.status = Status::wrong;
        line.reason =
            fmt::format("off by {:.1e} of the largest value, where {:.0e} is allowed", *line.error, tolerance);
        return;
      }
    }
    if (options_.cold && !eviction_) eviction_.emplace(device());
    line.timing = options_.cold ? trial.time_cold(options_.seconds, *eviction_) : trial.time_warm(options_.seconds);
    line.status = Status::timed;
    line.bytes = bytes_moved(problem);
    line.flops = problem.flops;
    line.extra_bytes = trial.extra_bytes();
  }

  const SuiteOptions& options_;
  Runtime runtime_;
  std::vector<DType> dtypes_;
  std::optional<Candidate> candidate_;
  std::optional<LargeCopy> eviction_;
};

}  // namespace

void run_suite(const SuiteOptions& options, const std::function<void(const SuiteSetting&)>& begin,
               const std::function<void(const Measurement&)>& take) {
  const std::vector<const Benchmark*> benchmarks = chosen_benchmarks(options);
  Suite suite(options);
  begin(suite.measure_setting());
  for (const Benchmark* benchmark : benchmarks) suite.run(*benchmark, take);
}

}  // namespace holdfast::bench
