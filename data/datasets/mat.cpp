#include "data/datasets/mat.h"

#include "data/readers/files.h"

#ifdef HOLDFAST_MATIO

#include <matio.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <future>

#include "data/datasets/records.h"
#include "data/limits.h"
#include "data/shared_library.h"
#include "kernels/backend/host/host_memory.h"
#include "kernels/backend/host/threads.h"

namespace holdfast {
namespace {

// matio reports some damage only to its log.
thread_local std::string complaint;

// The zlib streams of a version 5 file. matio takes one that is cut inside its last variable for whole.
std::vector<std::string_view> compressed_variables(std::string_view bytes, const std::string& file) {
  constexpr size_t kHeaderBytes = 128;
  if (bytes.size() < kHeaderBytes || bytes.substr(kHeaderBytes - 3, 3) != "\1IM") return {};
  struct {
    uint32_t type, bytes;
  } tag{};
  std::vector<std::string_view> streams;
  for (size_t at = kHeaderBytes; at + sizeof tag <= bytes.size();) {
    std::memcpy(&tag, &bytes[at], sizeof tag);
    if (tag.type == MAT_T_COMPRESSED) streams.push_back(bytes.substr(at + sizeof tag, tag.bytes));
    at += sizeof tag + tag.bytes;
    if (at > bytes.size()) fail(ErrorKind::data, "{} is cut short", file);
  }
  return streams;
}

// matio stops at a variable's last value, which may be before the stream's checksum.
bool matches_its_checksum(std::string_view stream) {
  z_stream zlib{.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(stream.data())),
                .avail_in = static_cast<uInt>(stream.size())};
  std::vector<Bytef> discarded(1 << 18);
  int status = inflateInit(&zlib);
  while (status == Z_OK && zlib.total_out <= 2 * limits::kArrayBytes) {
    zlib.next_out = discarded.data();
    zlib.avail_out = discarded.size();
    status = inflate(&zlib, Z_NO_FLUSH);
  }
  inflateEnd(&zlib);
  return status == Z_STREAM_END;
}

using Variable = std::shared_ptr<matvar_t>;

#define HF_MATIO(function) HF_FUNCTION_IN(library_, function)

class MatFile {
 public:
  explicit MatFile(const std::string& file)
      : file_(file), library_(naming(file, [] { return load_library(HOLDFAST_MATIO, "libmatio-dev"); })) {
    const auto set_log = HF_MATIO(Mat_LogInitFunc);
    set_log("holdfast", [](int level, auto* message) {
      if (level <= MATIO_LOG_LEVEL_CRITICAL) complaint = message;
    });
    complaint.clear();
    mat_t* opened = HF_MATIO(Mat_Open)(file.c_str(), MAT_ACC_RDONLY);
    if (opened == nullptr) fail(ErrorKind::data, "{} is not a MATLAB file, or cannot be opened", file);
    mat_.reset(opened, HF_MATIO(Mat_Close));
  }

  // Without its values.
  Variable describe(const char* name) const {
    Variable variable(HF_MATIO(Mat_VarReadInfo)(mat_.get(), name), HF_MATIO(Mat_VarFree));
    if (!variable || variable->dims == nullptr || variable->rank < 2 || variable->isComplex != 0) {
      fail(ErrorKind::data, "{} is cut short, or has no array named {}", file_, name);
    }
    return variable;
  }

  // The caller has checked the variable's shape.
  void load(matvar_t& variable) const {
    if (HF_MATIO(Mat_VarReadDataAll)(mat_.get(), &variable) != 0 || variable.data == nullptr || !complaint.empty()) {
      fail(ErrorKind::data, "{} is cut short or damaged in {}. {}", file_, variable.name, complaint);
    }
  }

 private:
  std::string file_;
  void* library_;
  std::shared_ptr<mat_t> mat_;
};

ImageArray read_images(const MatFile& mat, const std::string& file) {
  const Variable x = mat.describe("X");
  if (x->class_type != MAT_C_UINT8 || x->rank < 3 || x->rank > 4 || x->dims[2] != 3) {
    fail(ErrorKind::data, "{}: X must be HxWx3xN of uint8", file);
  }
  const auto length = [&](int axis) { return axis < x->rank ? static_cast<int64_t>(x->dims[axis]) : 1; };
  const int64_t height = length(0), width = length(1), count = length(3);
  const size_t bytes = checked_elements(std::vector<int64_t>{count, height, width, 3}, file, true);
  const ImageSize size = naming(file, [&] { return checked_size(width, height); });
  if (const size_t available = available_host_memory(); bytes > available) {
    fail_out_of_memory("this machine", bytes, available, {file, "leave its domain out with --domains"});
  }
  mat.load(*x);
  return {x, static_cast<const uint8_t*>(x->data), count, 3 * height * width, size, {1, height, height * width}};
}

template <class Number>
double value_at(const matvar_t& variable, int64_t index) {
  return static_cast<double>(static_cast<const Number*>(variable.data)[index]);
}

std::vector<int32_t> read_labels(const MatFile& mat, const std::string& file, int64_t count) {
  const std::map<matio_classes, double (*)(const matvar_t&, int64_t)> readers{
      {MAT_C_DOUBLE, value_at<double>},  {MAT_C_SINGLE, value_at<float>},    {MAT_C_INT8, value_at<int8_t>},
      {MAT_C_UINT8, value_at<uint8_t>},  {MAT_C_INT16, value_at<int16_t>},   {MAT_C_UINT16, value_at<uint16_t>},
      {MAT_C_INT32, value_at<int32_t>},  {MAT_C_UINT32, value_at<uint32_t>}, {MAT_C_INT64, value_at<int64_t>},
      {MAT_C_UINT64, value_at<uint64_t>}};
  const Variable y = mat.describe("y");
  const auto reader = readers.find(y->class_type);
  if (reader == readers.end() || y->rank != 2 || std::min(y->dims[0], y->dims[1]) != 1 ||
      std::max(y->dims[0], y->dims[1]) != static_cast<size_t>(count)) {
    fail(ErrorKind::data, "{}: y must hold {}, one for each image", file, counted(count, "number"));
  }
  mat.load(*y);
  std::vector<int32_t> labels;
  for (int64_t row = 0; row < count; ++row) {
    const double label = reader->second(*y, row);
    if (label != std::floor(label) || label < 0 || label >= limits::kClasses) {
      fail(ErrorKind::data, "{}#{}: {}", file, row, describe_bad_class_number(fmt::format("{}", label)));
    }
    labels.push_back(static_cast<int32_t>(label));
  }
  return labels;
}

}  // namespace

LabelledArray read_mat(const std::string& file) {
  const MappedFile mapped(file);
  // On another thread, since it takes as long as the reading does.
  const Unbound unbound;
  std::future<bool> is_whole = std::async([streams = compressed_variables(mapped.bytes(), file)] {
    return std::all_of(streams.begin(), streams.end(), matches_its_checksum);
  });
  const MatFile mat(file);
  const ImageArray images = read_images(mat, file);
  LabelledArray array{images, read_labels(mat, file, images.count)};
  if (!is_whole.get()) fail(ErrorKind::data, "{} is damaged: a checksum does not match", file);
  return array;
}

}  // namespace holdfast

#else

holdfast::LabelledArray holdfast::read_mat(const std::string& file) {
  fail(ErrorKind::data, "this build cannot read {}; install libmatio-dev and build again, or supply folders of images",
       file);
}

#endif
