// What a model says about itself. None of it changes what the model computes.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace castnn {

/// Text from the model, of any bytes: escape it wherever it is printed.
struct Metadata {
  std::string producerName;
  std::string graphName;
  std::string graphDescription;
  std::string description;
  std::string domain;
  int64_t version = 0;
  /// ONNX's `metadata_props`.
  std::map<std::string, std::string> properties;
};

struct MetadataText {
  /// In the IR and in the manifest.
  const char *key;
  std::string Metadata::*member;
};

/// In the order of `castnn_model_metadata`.
constexpr MetadataText metadataTexts[] = {{"producer_name", &Metadata::producerName},
                                          {"graph_name", &Metadata::graphName},
                                          {"graph_description", &Metadata::graphDescription},
                                          {"description", &Metadata::description},
                                          {"domain", &Metadata::domain}};

} // namespace castnn
