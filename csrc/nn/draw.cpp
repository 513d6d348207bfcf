#include "nn/draw.hpp"

#include <bit>
#include <numeric>

#include "base/random.hpp"

namespace hybridcc::nn {
namespace {

constexpr double kFlopsARow = 100;  // What a product does in the time that a row takes here.
constexpr int kFractionBits = 20;

// How many draws a row and those before it get in a pass, in fixed point.
std::vector<Index> cumulative_draws(std::span<const double> weights) {
  const double count = double(weights.size());
  const double density = count / std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<Index> marks(weights.size());
  double sum = 0;
  for (std::size_t i = 0; i < marks.size(); ++i)
    marks[i] = Index(std::min((sum += weights[i]) * density, count) * (1 << kFractionBits) + 0.5);
  marks.back() = std::ssize(weights) << kFractionBits;
  return marks;
}

}  // namespace

void draw(const Context& context, RowNumbers rows, std::span<const double> weights,
          std::uint64_t seed, Index parts, Range wanted, View<std::int64_t> batches) {
  require(!rows.empty() && rows.size() == weights.size(), "each row needs a weight");
  require(0 <= wanted.begin && wanted.begin < wanted.end && wanted.end <= parts &&
              batches.cols % wanted.size() == 0,
          "the batches cannot be cut into these micro-batches");
  const Index count = std::ssize(rows), width = batches.cols / wanted.size();
  const Index needed = batches.rows * width, a_pass = ceil_div(count, parts);
  const std::vector<Index> marks = cumulative_draws(weights);
  std::vector<std::int64_t> pass(count + 1);
  Team team(context, kFlopsARow * a_pass * wanted.size(), wanted.size());
  const Matrix<std::int64_t> hands(team.size(), a_pass);
  Random phases(seed);
  for (Index done = 0; done < needed; done += a_pass) {
    const Index phase = phases.below(1 << kFractionBits);
    for (Index i = 0, filled = 0; i < count; ++i) {
      const Index end = (marks[i] + phase) >> kFractionBits;
      pass[filled] = rows[i];  // Most rows come once or not at all, which this spares a branch.
      while (++filled < end) pass[filled] = rows[i];
      filled = end;
    }
    team.run([&](int thread) {
      const Range mine = split(wanted, thread, team.size());
      for (Index part = mine.begin; part < mine.end; ++part) {
        std::int64_t* const hand = hands[thread];
        for (Index i = 0, at = part % count; i < a_pass; ++i, at += parts)
          hand[i] = pass[at < count ? at : at % count];
        Random random(seed, done, part);
        Index step = done / width, place = done % width;
        for (Index i = 0; i < std::min(a_pass, needed - done); ++i) {
          std::int64_t& chosen = hand[i + random.below(a_pass - i)];
          batches[step][(part - wanted.begin) * width + place] = chosen, chosen = hand[i];
          if (++place == width) place = 0, ++step;
        }
      }
    });
  }
}

// Hashes are spread evenly. So their top bits cut them into runs that fit a core's cache, and their
// next bits nearly sort each run.
void sort_hashes(const Context& context, std::span<const std::uint64_t> hashes,
                 std::span<std::int64_t> order) {
  require(hashes.size() == order.size(), "each hash needs a place");
  using Entry = std::pair<std::uint64_t, std::int64_t>;
  const auto deal = [](Index count, auto entry, int used, int bits, Entry* to) {
    const auto bucket = [&](Index i) { return entry(i).first << used >> (64 - bits); };
    std::vector<Index> ends((1 << bits) + 1);
    for (Index i = 0; i < count; ++i) ++ends[bucket(i) + 1];
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    for (Index i = 0; i < count; ++i) to[ends[bucket(i)]++] = entry(i);
    ends.pop_back();
    return ends;
  };
  const int bits = std::clamp(int(std::bit_width(hashes.size())) - 13, 1, 12);
  std::vector<Entry> entries(hashes.size());
  const auto runs = deal(
      std::ssize(hashes), [&](Index i) { return Entry{hashes[i], i}; }, 0, bits, entries.data());
  const Context unhurried{context.threads, 0, 1, {}, {}};  // Half a sort is of no use.
  run_tasks(unhurried, std::ssize(runs), kFlopsARow * hashes.size(),
            [&](Index run, const Context&) {
              const Index first = run > 0 ? runs[run - 1] : 0;
              std::vector<Entry> own(runs[run] - first);
              const auto entry = [&](Index i) { return entries[first + i]; };
              Index begin = 0;
              for (const Index end : deal(std::ssize(own), entry, bits, 14, own.data())) {
                if (end - begin > 1) std::sort(own.begin() + begin, own.begin() + end);
                begin = end;
              }
              for (Index i = 0; i < std::ssize(own); ++i) order[first + i] = own[i].second;
            });
}

}  // namespace hybridcc::nn
