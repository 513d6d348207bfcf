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

void test_a_phase_does_each_piece_once_and_orders_all_writes() {
  const Context context{5, 0, 1, {}, {}};
  Team team(context, 1e12);
  std::vector<int> marks(5);
  team.lead([&] {
    for (int phase = 1; phase <= 3000; ++phase) {
      team.each([&](int thread) { ++marks[thread]; });
      CHECK(std::ranges::count(marks, phase) == 5);
    }
  });
}

void test_the_leader_stands_in_for_threads_that_never_come() {
  const Context context{3, 0, 1, {}, {}};
  Team outer(context, 1e12);
  std::vector<int> marks(3);
  outer.lead([&] { Team(context, 1e12).run([&](int thread) { ++marks[thread]; }); });
  CHECK(std::ranges::count(marks, 1) == 3);
}

void test_an_error_in_polling_ends_all_pieces_and_reaches_the_caller() {
  int polls = 0;
  const Context context{3, 0, 1, {}, [&] { return require(++polls < 2, "enough"), false; }};
  Team team(context, 1e12);
  try {
    team.run([&](int) {
      while (team.carry_on()) std::this_thread::yield();
    });
    CHECK(false);
  } catch (const std::invalid_argument&) {
    CHECK(polls == 2);
  }
}

}  // namespace

int main() {
  test_split_covers_everything_once();
  test_a_phase_does_each_piece_once_and_orders_all_writes();
  test_the_leader_stands_in_for_threads_that_never_come();
  test_an_error_in_polling_ends_all_pieces_and_reaches_the_caller();
}
