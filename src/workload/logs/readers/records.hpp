// Cuts a cuDNN API log into records. cuDNN writes one as
//
//   I! CuDNN (v8005) function cudnnConvolutionForward() called:
//   i!     xDesc: type=cudnnTensorDescriptor_t:
//   i!         dimA: type=int; val=[8,64,64,64];
//   i! Process=613; Thread=613; GPU=0; Handle=0x35efc320; StreamId=(nil) (defaultStream).
//
// Pasting, and the programs that relay output, change the prefixes, the indentation and the line breaks, so
// nothing here depends on those. Line breaks are only counted.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace matrix::logs {

// A warning or an error repeats the name of the call that it follows.
enum class RecordKind { call, warning, error, fragment };

// A whole log may be on one line, so records are also numbered.
struct RecordPlace {
  uint64_t line = 1;
  uint64_t number = 0;

  auto operator<=>(const RecordPlace&) const = default;
};

// Valid while it is being visited.
struct Record {
  // A fragment is cuDNN's text without its heading, and has only a place.
  RecordKind kind = RecordKind::fragment;
  RecordPlace place;
  std::string_view function;
  // As cudnnGetVersion() gives it; 0 if that part of the heading is lost.
  int version = 0;
  std::string_view body;
  // "613; Thread=613"; empty if the record's last line is lost.
  std::string_view thread;
};

class RecordSplitter {
 public:
  explicit RecordSplitter(std::function<void(const Record&)> visit) : visit_(std::move(visit)) {}

  // Takes the log in blocks of any size, in UTF-16 or any encoding that includes ASCII.
  void feed(std::string_view block);
  void finish();

 private:
  // Visits the open record, which has `text` up to the next heading.
  void close(std::string_view text);

  std::function<void(const Record&)> visit_;
  // Starts after the open record's heading.
  std::string buffer_;
  size_t scanned_ = 0;
  Record open_;
  std::string open_function_;
};

}  // namespace matrix::logs
