// AMX's instructions in plain C++, for castnn_amx_tiles.h on a CPU without them. They touch exactly
// the bytes that the real ones do, and stop the program where those would fault.
#pragma once

#include <stdio.h>
#include <stdlib.h>

namespace {

constexpr int tileCount = 8, mostRows = 16, mostRowBytes = 64;

struct EmulatedTile {
  int rows, rowBytes;
  unsigned char bytes[mostRows][mostRowBytes];
};

inline void tileCheck(bool holds, const char *fault) {
  if (!holds) {
    fprintf(stderr, "AMX: %s\n", fault);
    abort();
  }
}

thread_local EmulatedTile emulatedTiles[tileCount];

inline EmulatedTile &configuredTile(int number) {
  tileCheck(emulatedTiles[number].rows > 0, "the tile is not configured on this thread");
  return emulatedTiles[number];
}

/// Whatever the floating-point mode is, a denormal counts as zero.
inline float flushed(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }

template <typename T>
T tileElement(const unsigned char *row, int number) {
  T element;
  memcpy(&element, row + number * sizeof(T), sizeof(T));
  return element;
}

/// `add` takes an accumulator, a row of the left tile, and the right tile with its column.
template <typename Sum, typename Add>
void multiplyTiles(int sumNumber, int leftNumber, int rightNumber, Add add) {
  tileCheck(sumNumber != leftNumber && sumNumber != rightNumber && leftNumber != rightNumber,
            "a product needs three different tiles");
  EmulatedTile &sums = configuredTile(sumNumber);
  const EmulatedTile &left = configuredTile(leftNumber), &right = configuredTile(rightNumber);
  tileCheck(sums.rows == left.rows && sums.rowBytes == right.rowBytes &&
                left.rowBytes == 4 * right.rows && sums.rowBytes % 4 == 0,
            "the shapes of the tiles do not match");
  for (int row = 0; row < sums.rows; ++row) {
    for (int column = 0; column < sums.rowBytes / 4; ++column) {
      Sum sum = add(tileElement<Sum>(sums.bytes[row], column), left.bytes[row], right, column);
      memcpy(sums.bytes[row] + 4 * column, &sum, 4);
    }
  }
}

template <typename Left>
uint32_t addInt8Products(uint32_t sum, const unsigned char *row, const EmulatedTile &right,
                         int column) {
  for (int k = 0; k < 4 * right.rows; ++k)
    sum += static_cast<uint32_t>(static_cast<Left>(row[k]) *
                                 static_cast<int8_t>(right.bytes[k / 4][4 * column + k % 4]));
  return sum;
}

/// The even and the odd products are summed apart, and then added to the accumulator.
inline float addBf16Products(float sum, const unsigned char *row, const EmulatedTile &right,
                             int column) {
  auto widened = [](const unsigned char *from) {
    const uint32_t bits = (from[1] & 0x7f) == 0 && from[0] < 0x80
                              ? uint32_t{from[1]} << 24
                              : uint32_t{from[1]} << 24 | uint32_t{from[0]} << 16;
    float value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
  };
  float parts[2] = {};
  for (int k = 0; k < 2 * right.rows; ++k) {
    // A product of two bfloat16s is exact, as in a fused multiply-add.
    const double product =
        double{widened(row + 2 * k)} * widened(right.bytes[k / 2] + 4 * column + k % 2 * 2);
    parts[k % 2] = static_cast<float>(parts[k % 2] + product);
  }
  return flushed(flushed(sum) + flushed(flushed(parts[0]) + flushed(parts[1])));
}

} // namespace

CASTNN_INLINE void tile_release() { memset(emulatedTiles, 0, sizeof emulatedTiles); }

CASTNN_INLINE void tile_load_shapes(const void *shapes) {
  tileCheck(emulatedTiles[0].rows == 0, "an earlier task did not release the tiles");
  const auto *bytes = static_cast<const unsigned char *>(shapes);
  tileCheck(bytes[0] == 1, "the palette must be 1");
  for (int reserved = 1; reserved < 16; ++reserved)
    tileCheck(bytes[reserved] == 0, "a reserved byte is set");
  for (int number = 0; number < 2 * tileCount; ++number) {
    const int rowBytes = tileElement<uint16_t>(bytes + 16, number), rows = bytes[48 + number];
    tileCheck(rows <= (number < tileCount ? mostRows : 0) && rowBytes <= mostRowBytes &&
                  (rows == 0) == (rowBytes == 0),
              "a tile cannot have that shape");
    if (number < tileCount)
      emulatedTiles[number] = {rows, rowBytes, {}};
  }
}

template <int Tile>
CASTNN_INLINE void tile_zero() {
  memset(configuredTile(Tile).bytes, 0, sizeof(EmulatedTile::bytes));
}

template <int Tile>
CASTNN_INLINE void tile_load(const void *from, ptrdiff_t strideBytes) {
  EmulatedTile &tile = configuredTile(Tile);
  tileCheck(tile.rowBytes % 4 == 0, "a row must be a multiple of 4 bytes");
  for (int row = 0; row < tile.rows; ++row)
    memcpy(tile.bytes[row], static_cast<const char *>(from) + row * strideBytes, tile.rowBytes);
}

template <int Tile>
CASTNN_INLINE void tile_stream(const void *from, ptrdiff_t strideBytes) {
  tile_load<Tile>(from, strideBytes);
}

template <int Tile>
CASTNN_INLINE void tile_store(void *to, ptrdiff_t strideBytes) {
  const EmulatedTile &tile = configuredTile(Tile);
  for (int row = 0; row < tile.rows; ++row)
    memcpy(static_cast<char *>(to) + row * strideBytes, tile.bytes[row], tile.rowBytes);
}

template <int Sum, int Left, int Right>
CASTNN_INLINE void tile_dot_bf16() {
  multiplyTiles<float>(Sum, Left, Right, addBf16Products);
}

template <int Sum, int Left, int Right>
CASTNN_INLINE void tile_dot_uint8() {
  multiplyTiles<uint32_t>(Sum, Left, Right, addInt8Products<uint8_t>);
}

template <int Sum, int Left, int Right>
CASTNN_INLINE void tile_dot_int8() {
  multiplyTiles<uint32_t>(Sum, Left, Right, addInt8Products<int8_t>);
}
