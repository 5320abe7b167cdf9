// The built-in device profiles, and the reading and writing of others.
#include "targets/opencl/schedule/DeviceProfile.h"

#include "compiler/support/JsonFile.h"

#include "llvm/Support/FileSystem.h"

namespace castnn::opencl {
namespace {

constexpr int64_t profileFormat = 1;

struct Field {
  llvm::StringLiteral key;
  int64_t DeviceProfile::*member;
};

constexpr Field fields[] = {{"max_group_size", &DeviceProfile::maxGroupSize},
                            {"local_bytes", &DeviceProfile::localBytes},
                            {"max_buffer_bytes", &DeviceProfile::maxBufferBytes},
                            {"max_parameter_bytes", &DeviceProfile::maxParameterBytes},
                            {"registers", &DeviceProfile::registers},
                            {"compute_units", &DeviceProfile::computeUnits},
                            {"lanes_per_unit", &DeviceProfile::lanesPerUnit},
                            {"clock_mhz", &DeviceProfile::clockMhz},
                            {"memory_gb_per_second", &DeviceProfile::memoryGBPerSecond},
                            {"tensor_cores", &DeviceProfile::tensorCores},
                            {"warpgroup_local_bytes", &DeviceProfile::warpgroupLocalBytes}};

llvm::Expected<DeviceProfile> fromJson(const llvm::json::Object &object) {
  DeviceProfile profile;
  profile.name = object.getString("name").value_or("unnamed").str();
  if (object.getInteger("format") != profileFormat)
    return llvm::createStringError("not a device profile: \"format\" must be 1");
  for (const auto &[key, value] : object) {
    if (key == "format" || key == "name")
      continue;
    const Field *field = llvm::find_if(fields, [&](const Field &f) { return key.str() == f.key; });
    if (field == std::end(fields))
      return llvm::createStringError("a device profile has no key \"" + key.str() + "\"");
    const std::optional<int64_t> number = value.getAsInteger();
    if (!number || *number < 0)
      return llvm::createStringError("\"" + key.str() + "\" must be a whole number, 0 or more");
    profile.*field->member = *number;
  }
  return profile;
}

} // namespace

bool DeviceProfile::hasLocalMemoryFor(int64_t bytes) const {
  constexpr int64_t driverBytes = 256; // As in the runtime's `DeviceInfo::usableLocalBytes`.
  return bytes + driverBytes <= localBytes;
}

int64_t DeviceProfile::maxPointers() const {
  constexpr int64_t leastBytes = 256;  // What OpenCL asks of any device.
  constexpr int64_t pointerBytes = 16; // As in the runtime's `DeviceInfo::parameterBytes`.
  return std::max(maxParameterBytes, leastBytes) / pointerBytes;
}

int64_t DeviceProfile::busyItems() const {
  constexpr int64_t itemsPerLane = 4, plausible = 1 << 12;
  return itemsPerLane * std::clamp<int64_t>(computeUnits, 1, plausible) *
         std::clamp<int64_t>(lanesPerUnit, 1, plausible);
}

llvm::ArrayRef<DeviceProfile> builtInProfiles() {
  static const DeviceProfile profiles[] = {{},
                                           {.name = "mobile",
                                            .maxGroupSize = 128,
                                            .localBytes = 0,
                                            .maxBufferBytes = 256 << 20,
                                            .registers = 96,
                                            .computeUnits = 8,
                                            .lanesPerUnit = 64,
                                            .clockMhz = 800,
                                            .memoryGBPerSecond = 25,
                                            .tensorCores = 0,
                                            .warpgroupLocalBytes = 0},
                                           {.name = "minimal",
                                            .maxGroupSize = 1,
                                            .localBytes = 0,
                                            .maxBufferBytes = 128 << 20,
                                            .maxParameterBytes = 256,
                                            .registers = 32,
                                            .computeUnits = 1,
                                            .lanesPerUnit = 32,
                                            .clockMhz = 500,
                                            .memoryGBPerSecond = 5,
                                            .tensorCores = 0,
                                            .warpgroupLocalBytes = 0}};
  return profiles;
}

llvm::json::Object toJson(const DeviceProfile &profile) {
  llvm::json::Object object{{"format", profileFormat}, {"name", llvm::json::fixUTF8(profile.name)}};
  for (const Field &field : fields)
    object[field.key] = profile.*field.member;
  return object;
}

llvm::Expected<DeviceProfile> parseProfile(llvm::StringRef json) {
  llvm::Expected<llvm::json::Object> object = parseJsonObject(json);
  if (!object)
    return object.takeError();
  const llvm::json::Array *devices = object->getArray("opencl");
  if (!devices)
    return fromJson(*object);
  for (const llvm::json::Value &entry : *devices) {
    const llvm::json::Object *device = entry.getAsObject();
    if (device && device->getBoolean("default") == true && device->getObject("profile"))
      return fromJson(*device->getObject("profile"));
  }
  return llvm::createStringError("the list has no default OpenCL device");
}

llvm::Expected<DeviceProfile> loadProfile(llvm::StringRef nameOrPath) {
  for (const DeviceProfile &profile : builtInProfiles())
    if (profile.name == nameOrPath)
      return profile;
  if (!llvm::sys::fs::exists(nameOrPath))
    return llvm::createStringError("'" + nameOrPath +
                                   "' is neither a file nor one of the built-in device profiles: "
                                   "desktop, mobile and minimal");
  return parseFile(nameOrPath, parseProfile);
}

} // namespace castnn::opencl
