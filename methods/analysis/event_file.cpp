// The file is a sequence of TFRecords, each holding an Event of TensorBoard's event.proto and summary.proto.
#include "methods/analysis/event_file.h"

#include <protozero/pbf_writer.hpp>

#include <bit>

namespace holdfast {
namespace {

// Field numbers.
constexpr int kEventTime = 1, kEventStep = 2, kEventVersion = 3, kEventSummary = 5;
constexpr int kSummaryValue = 1;
constexpr int kValueTag = 1, kValueNumber = 2;

constexpr auto kCrc32cTable = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit) table[byte] = table[byte] >> 1 ^ (table[byte] & 1) * 0x82F63B78;
  }
  return table;
}();

template <class Number>
std::string little_endian(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string with_checksum(const std::string& bytes) {
  uint32_t crc = UINT32_MAX;
  for (const char byte : bytes) crc = crc >> 8 ^ kCrc32cTable[(crc ^ static_cast<uint8_t>(byte)) & 0xFF];
  return bytes + little_endian<uint32_t>(std::rotr(~crc, 15) + 0xA282EAD8);
}

template <class Fill>
std::string event_record(const Fill& fill) {
  std::string bytes;
  protozero::pbf_writer event(bytes);
  event.add_double(kEventTime,
                   std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count());
  fill(event);
  return with_checksum(little_endian<uint64_t>(bytes.size())) + with_checksum(bytes);
}

}  // namespace

EventFile::EventFile(RunFolder& folder)
    : log_(folder.log("tensorboard/events.out.tfevents.holdfast", event_record([](protozero::pbf_writer& event) {
                        event.add_string(kEventVersion, "brain.Event:2");
                      }))) {}

void EventFile::write(int64_t step, std::span<const Scalar> scalars) {
  log_.append(event_record([&](protozero::pbf_writer& event) {
    event.add_int64(kEventStep, step);
    protozero::pbf_writer summary(event, kEventSummary);
    for (const Scalar& scalar : scalars) {
      protozero::pbf_writer value(summary, kSummaryValue);
      value.add_string(kValueTag, scalar.tag);
      value.add_float(kValueNumber, static_cast<float>(scalar.value));
    }
  }));
}

}  // namespace holdfast
