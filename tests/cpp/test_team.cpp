#include "base/team.hpp"
#include "support.hpp"

using namespace hybridcc;

namespace {

void test_split_covers_everything_once() {
  for (const Index count : {0, 1, 5, 97}) {
    for (const Index parts : {1, 3, 40}) {
      Index next = 0;
      for (Index part = 0; part < parts; ++part) {
        const Range range = split(count, part, parts, 6);
        CHECK(range.begin == next && range.size() >= 0);
        CHECK(range.end % 6 == 0 || range.end == count);
        next = range.end;
      }
      CHECK(next == count);
    }
  }
}

void test_meeting_orders_all_writes() {
  const Context context{5, 0, 1, {}, {}};
  Team team(context, 1e12);
  std::vector<int> marks(5);
  int meetings = 0;
  team.run([&](int thread) {
    for (int round = 1; round <= 300; ++round) {
      marks[thread] = round;
      CHECK(
          team.meet(thread, [&] { meetings += std::ranges::count(marks, round) == team.size(); }));
    }
  });
  CHECK(meetings == 300);
}

void test_an_error_ends_all_threads_and_reaches_the_caller() {
  const Context context{3, 0, 1, {}, {}};
  Team team(context, 1e12);
  int meetings = 0;
  try {
    team.run([&](int thread) {
      while (team.meet(thread, [&] { require(++meetings < 10, "enough"); })) {
      }
    });
    CHECK(false);
  } catch (const std::invalid_argument&) {
    CHECK(meetings == 10);
  }
}

}  // namespace

int main() {
  test_split_covers_everything_once();
  test_meeting_orders_all_writes();
  test_an_error_ends_all_threads_and_reaches_the_caller();
}
