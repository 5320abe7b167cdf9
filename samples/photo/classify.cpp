// Prints the five most likely ImageNet classes of a photograph.
#include "classifier.h"

#include <castnn.hpp>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb_image.h>
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include <stb_image_resize.h>

constexpr int side = 224, channels = 3, classes = 1000;

// The middle square of the photograph, scaled and normalised as the network saw them in training.
static std::vector<float> loadImage(const char *path) {
  int width, height;
  std::unique_ptr<stbi_uc, void (*)(void *)> pixels(
      stbi_load(path, &width, &height, nullptr, channels), stbi_image_free);
  if (!pixels)
    throw std::runtime_error(std::string(path) + ": " + stbi_failure_reason());

  const int crop = std::min(width, height), top = (height - crop) / 2, left = (width - crop) / 2;
  std::vector<stbi_uc> square(side * side * channels);
  stbir_resize_uint8(pixels.get() + (top * width + left) * channels, crop, crop, width * channels,
                     square.data(), side, side, 0, channels);

  const float mean[] = {0.485f, 0.456f, 0.406f}, deviation[] = {0.229f, 0.224f, 0.225f};
  std::vector<float> planes;
  for (int c = 0; c < channels; ++c)
    for (int i = 0; i < side * side; ++i)
      planes.push_back((square[i * channels + c] / 255.0f - mean[c]) / deviation[c]);
  return planes;
}

static std::vector<std::string> loadLabels(const char *path) {
  std::ifstream file(path);
  std::vector<std::string> labels(classes);
  for (std::string &label : labels)
    if (!std::getline(file, label))
      throw std::runtime_error(std::string(path) + ": cannot read 1000 labels");
  return labels;
}

int main(int argc, char **argv) try {
  if (argc != 3)
    throw std::runtime_error("usage: classify PHOTOGRAPH LABELS");
  const std::vector<float> image = loadImage(argv[1]);
  const std::vector<std::string> labels = loadLabels(argv[2]);

  std::vector<float> probabilities(classes);
  CASTNN_SESSION(classifier) session;
  session.call(classifier_run, image.data(), probabilities.data());

  std::vector<int> ranking(classes);
  std::iota(ranking.begin(), ranking.end(), 0);
  std::sort(ranking.begin(), ranking.end(),
            [&](int a, int b) { return probabilities[a] > probabilities[b]; });
  for (int k = 0; k < 5; ++k)
    std::printf("%5.1f%%  %s\n", 100 * probabilities[ranking[k]], labels[ranking[k]].c_str());
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
