// Includes FIRST and SECOND: the header of `net`, which has a range, and a released one of `shift`.
// Prints the last element and the count of each one's output.
#include FIRST
#include SECOND

#include <castnn.hpp>
#include <cstdio>

template <class Session>
static void printResult(int64_t size) {
  std::vector<float> x(size, 2);
  const castnn_tensor inputs[] = {{x.data(), x.size() * sizeof(float), CASTNN_FLOAT32, 1, {size}}};
  const castnn::Outputs y = Session().run(inputs);
  std::printf("%g %zu\n", y.elements<float>(0)[y.count(0) - 1], y.count(0));
}

int main() {
  printResult<CASTNN_SESSION(net)>(net_input_range(0, 0, 0).high - 1);
  printResult<CASTNN_SESSION(shift)>(SHIFT_INPUT_X_ELEMENTS);
}
