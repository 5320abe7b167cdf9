// Turns the launches of profiled runs into a table, JSON and a trace.
#include "tools/castnn/bench/Profile.h"

#include "compiler/support/JsonFile.h"
#include "tools/castnn/common/Terminal.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using llvm::formatv;

namespace castnn::cli {

/// So that the table fits a screen.
constexpr size_t mostRows = 25;

/// The value with that share of `values`, which is not empty, below it.
static double quantile(std::vector<double> values, double share) {
  auto chosen = values.begin() + std::llround(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

RunTimes::RunTimes(llvm::ArrayRef<TimedRun> runs) : count(runs.size()) {
  std::vector<double> times;
  for (const TimedRun &run : runs)
    times.push_back(run.seconds);
  least = quantile(times, 0);
  median = quantile(times, 0.5);
  slow = quantile(times, 0.9);
}

void RunTimes::addTo(llvm::json::Object &report) const {
  report["runs"] = count;
  report["least_seconds"] = least;
  report["median_seconds"] = median;
  report["p90_seconds"] = slow;
}

/// How often each kernel ran, which is not once in loops and branches. A kernel may take several
/// launches, so this counts unbroken stretches of them.
std::vector<double> Profile::countRepeats(const TimedRun &run) const {
  std::vector<double> repeats(kernels.size());
  size_t previous = kernels.size();
  for (const KernelLaunch &launch : run.launches)
    if (std::exchange(previous, numberOf(launch)) != numberOf(launch))
      ++repeats[previous];
  return repeats;
}

Profile::Profile(const Manifest &manifest, llvm::ArrayRef<TimedRun> runs,
                 std::optional<Roofline> roofline, bool knowsWork)
    : roofline(roofline), knowsWork(knowsWork) {
  const double median = RunTimes(runs).median;
  typical = llvm::find_if(runs, [&](const TimedRun &run) { return run.seconds == median; });
  if (typical->launches.empty())
    return;
  for (const Variant &variant : manifest.variants) {
    firstKernels.push_back(kernels.size());
    llvm::append_range(kernels, variant.kernels);
  }

  std::vector<std::vector<double>> seconds(kernels.size(), std::vector<double>(runs.size()));
  for (auto [index, run] : llvm::enumerate(runs))
    for (const KernelLaunch &launch : run.launches)
      seconds[numberOf(launch)][index] += static_cast<double>(launch.durationNs) * 1e-9;
  for (auto [kernel, times, repeats] : llvm::zip_equal(kernels, seconds, countRepeats(*typical))) {
    Cost cost{quantile(times, 0.5), repeats * kernel.flops, repeats * kernel.bytesMoved};
    cost.leastSeconds = roofline ? roofline->leastSeconds(cost.flops, cost.bytes) : 0;
    costs.push_back(cost);
  }
}

Profile::Cost &Profile::Cost::operator+=(const Cost &other) {
  seconds += other.seconds;
  flops += other.flops;
  bytes += other.bytes;
  leastSeconds += other.leastSeconds;
  return *this;
}

std::vector<std::string> Profile::figures(const Cost &cost, const Cost &total) const {
  return {formatSeconds(cost.seconds), formatv("{0:P1}", cost.seconds / total.seconds),
          knowsWork ? formatv("{0:F1}", cost.flops / cost.seconds * 1e-9).str() : "-",
          knowsWork ? formatBytes(cost.bytes) : "-",
          roofline ? formatv("{0:P0}", cost.leastSeconds / cost.seconds).str() : "-"};
}

void Profile::Row::add(const Row &other) {
  cost += other.cost;
  count += other.count;
  for (const std::string &node : other.nodes)
    if (!llvm::is_contained(nodes, node))
      nodes.push_back(node);
}

void Profile::sortByTime(std::vector<Row> &rows) {
  std::ranges::sort(rows, std::greater(), [](const Row &row) { return row.cost.seconds; });
}

std::vector<Profile::Row> Profile::kernelRows() const {
  std::vector<Row> rows;
  for (auto [kernel, cost] : llvm::zip_equal(kernels, costs))
    if (cost.seconds > 0)
      rows.push_back({kernel.name, kernel.algorithm, cost, kernel.nodes});
  return rows;
}

/// A group is the kernels of one kind and algorithm that do the same work, as repeated layers do.
std::vector<Profile::Row> Profile::slowestGroups(llvm::ArrayRef<Row> rows) {
  std::vector<Row> groups;
  std::map<std::tuple<llvm::StringRef, llvm::StringRef, double, double>, size_t> places;
  for (const Row &row : rows) {
    const llvm::StringRef kind = llvm::StringRef(row.name).rsplit('_').first;
    const auto [place, isNew] =
        places.try_emplace({kind, row.algorithm, row.cost.flops, row.cost.bytes}, groups.size());
    if (isNew)
      groups.push_back(row);
    else
      groups[place->second].add(row);
  }
  sortByTime(groups);
  if (groups.size() > mostRows) {
    Row others{.name = "others", .count = 0};
    for (const Row &group : llvm::drop_begin(groups, mostRows - 1))
      others.add({.cost = group.cost, .count = group.count});
    groups.resize(mostRows - 1);
    groups.push_back(others);
  }
  return groups;
}

void Profile::print(llvm::raw_ostream &out) const {
  const std::vector<Row> each = kernelRows();
  Row total{.name = "all", .count = 0};
  std::vector<Row> algorithms;
  for (const Row &kernel : each) {
    const Row share{"all", kernel.algorithm, kernel.cost};
    total.add(share);
    if (const auto known = std::ranges::find(algorithms, share.algorithm, &Row::algorithm);
        known != algorithms.end())
      known->add(share);
    else
      algorithms.push_back(share);
  }
  sortByTime(algorithms);
  if (total.count > 0)
    algorithms.push_back(total);

  std::vector<std::vector<std::string>> table = {{"Kernel", "Count", "Algorithm", "Time", "Share",
                                                  "GFLOP/s", "Moved", "Roofline", "ONNX nodes"}};
  auto addRows = [&](llvm::ArrayRef<Row> rows) {
    for (const Row &row : rows) {
      table.push_back({row.name, std::to_string(row.count), row.algorithm});
      llvm::append_range(table.back(), figures(row.cost, total.cost));
      table.back().push_back(formatList(row.nodes));
    }
  };
  const bool isLong = each.size() > mostRows;
  addRows(isLong ? slowestGroups(each) : each);
  table.emplace_back();
  addRows(algorithms);
  printTable(out, "lrlrrrrrl", table);
  if (isLong)
    out << "\nKernels that do the same work are added up under the first one's name. --json lists "
           "each.\n";
  if (roofline)
    out << formatv("\nRoofline, as measured now: {0:F1} GFLOP/s and {1:F1} GB/s.\n",
                   roofline->flopsPerSecond * 1e-9, roofline->bytesPerSecond * 1e-9);
}

void Profile::addTo(llvm::json::Object &report) const {
  llvm::json::Array entries;
  for (auto [kernel, cost] : llvm::zip_equal(kernels, costs)) {
    if (cost.seconds == 0)
      continue;
    llvm::json::Object entry{{"name", kernel.name},
                             {"nodes", jsonTexts(kernel.nodes)},
                             {"algorithm", kernel.algorithm},
                             {"seconds", cost.seconds}};
    if (knowsWork) {
      entry["flops"] = cost.flops;
      entry["bytes"] = cost.bytes;
      entry["gflops"] = cost.flops / cost.seconds * 1e-9;
    }
    if (roofline)
      entry["roofline_share"] = cost.leastSeconds / cost.seconds;
    entries.push_back(std::move(entry));
  }
  report["kernels"] = std::move(entries);
  if (roofline)
    report["roofline"] = llvm::json::Object{{"gflops", roofline->flopsPerSecond * 1e-9},
                                            {"gbytes_per_second", roofline->bytesPerSecond * 1e-9}};
}

void Profile::printTrace(llvm::raw_ostream &out) const {
  llvm::json::Array events;
  for (const KernelLaunch &launch : typical->launches) {
    const OperationInfo &kernel = kernels[numberOf(launch)];
    int64_t startNs = launch.startNs - typical->launches.front().startNs;
    llvm::json::Object details{{"nodes", llvm::join(kernel.nodes, ", ")}};
    if (knowsWork) {
      details["flops"] = kernel.flops;
      details["bytes"] = kernel.bytesMoved;
    }
    events.push_back(
        llvm::json::Object{{"name", kernel.name},
                           {"cat", kernel.algorithm},
                           {"ph", "X"}, // A complete event, with times in microseconds.
                           {"ts", static_cast<double>(startNs) / 1000},
                           {"dur", static_cast<double>(launch.durationNs) / 1000},
                           {"pid", 1},
                           {"tid", 1},
                           {"args", std::move(details)}});
  }
  out << llvm::json::Object{{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}} << '\n';
}

} // namespace castnn::cli
