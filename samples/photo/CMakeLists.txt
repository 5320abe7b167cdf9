cmake_minimum_required(VERSION 3.21)
project(photo CXX)

set(MODEL ${CMAKE_BINARY_DIR}/resnet50.onnx CACHE FILEPATH "An ImageNet classifier")

find_package(castnn REQUIRED)
castnn_add_model(classifier MODEL ${MODEL})

find_path(STB_FOLDER stb_image.h PATH_SUFFIXES stb REQUIRED)
add_executable(classify classify.cpp)
target_compile_features(classify PRIVATE cxx_std_17)
target_include_directories(classify SYSTEM PRIVATE ${STB_FOLDER})
target_link_libraries(classify PRIVATE classifier)
