// Usage: fann_cascade TRAIN TEST SEED SECONDS
// Runs FANN's cascade training with its defaults. Prints the training seconds so far and the test
// accuracy after each unit.
#include <floatfann.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace {

using Clock = std::chrono::steady_clock;

struct Run {
  fann_train_data* test;
  double limit, seconds;
  Clock::time_point resumed;
};

int after_unit(fann* net, fann_train_data*, unsigned, unsigned, float, unsigned) {
  Run& run = *static_cast<Run*>(fann_get_user_data(net));
  run.seconds += std::chrono::duration<double>(Clock::now() - run.resumed).count();
  double right = 0;
  for (unsigned row = 0; row < run.test->num_data; ++row) {
    const fann_type* out = fann_run(net, run.test->input[row]);
    right += run.test->output[row][std::max_element(out, out + run.test->num_output) - out];
  }
  std::printf("%f %f\n", run.seconds, right / run.test->num_data);
  if (run.seconds > run.limit) std::exit(0);
  run.resumed = Clock::now();
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  fann_train_data* train = fann_read_train_from_file(argv[1]);
  Run run{fann_read_train_from_file(argv[2]), std::atof(argv[4]), 0, {}};
  fann* net = fann_create_shortcut(2, train->num_input, train->num_output);
  std::srand(std::atoi(argv[3]));
  fann_randomize_weights(net, -0.1f, 0.1f);
  fann_set_user_data(net, &run);
  fann_set_callback(net, after_unit);
  run.resumed = Clock::now();
  fann_cascadetrain_on_data(net, train, 1000, 1, 0);
}
