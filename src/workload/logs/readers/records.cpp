#include "workload/logs/readers/records.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "workload/logs/readers/scan.hpp"

namespace matrix::logs {
namespace {

using scan::nowhere;

constexpr std::string_view landmark = "called";
// Far above any record. Past this the text is the program's own, and need not be kept.
constexpr size_t longest_record = 4 << 20;
constexpr size_t longest_heading = 512;

RecordPlace after(RecordPlace place, std::string_view text) {
  place.line += scan::count_lines(text);
  ++place.number;
  return place;
}

// `text` ends just before a landmark. If a heading ends there, `text` is cut back to before its function.
std::optional<Record> take_heading(std::string_view& text) {
  std::string_view rest = text;
  if (!scan::drop_last(rest, "()")) return std::nullopt;
  Record heading{.kind = RecordKind::call, .function = scan::take_last(rest, scan::is_word)};
  if (!heading.function.starts_with("cudnn") || !scan::drop_last(rest, "function")) return std::nullopt;
  text = rest;

  constexpr size_t longest_version = 24;
  const size_t near = rest.size() - std::min(rest.size(), longest_version);
  const size_t version = rest.find("(v", near);
  if (version == nowhere) return heading;
  std::from_chars(rest.data() + version + 2, rest.data() + rest.size(), heading.version);
  rest = rest.substr(0, version);
  scan::drop_last(rest, "CuDNN");
  if (scan::drop_last(rest, "W!")) heading.kind = RecordKind::warning;
  if (scan::drop_last(rest, "E!")) heading.kind = RecordKind::error;
  return heading;
}

// For a heading that has lost its letter: only a call has fields.
RecordKind kind_by_content(std::string_view body) {
  if (scan::find(body, "type=") != nowhere) return RecordKind::call;
  if (scan::find(body, "Error:") != nowhere) return RecordKind::error;
  return scan::find(body, "Warning:") != nowhere ? RecordKind::warning : RecordKind::call;
}

}  // namespace

void RecordSplitter::feed(std::string_view block) {
  scan::append_without_nulls(buffer_, block);

  const std::string_view text = buffer_;
  size_t start = 0;
  for (size_t at = scanned_; (at = scan::find(text, landmark, at)) != nowhere; at += landmark.size()) {
    std::string_view before = text.substr(start, at - start);
    const std::optional<Record> heading = take_heading(before);
    if (!heading) continue;
    close(before);
    const RecordPlace place = after(open_.place, text.substr(start, at - start));
    open_ = *heading;
    open_.place = place;
    open_function_ = heading->function;
    start = at + landmark.size();
  }
  if (text.size() - start > longest_record) {
    const std::string_view passed = text.substr(start, text.size() - start - longest_heading);
    close(passed);
    open_ = {.place = after(open_.place, passed)};
    start += passed.size();
  }
  buffer_.erase(0, start);
  scanned_ = buffer_.size() - std::min(buffer_.size(), landmark.size() - 1);
}

void RecordSplitter::finish() {
  close(buffer_);
}

void RecordSplitter::close(std::string_view text) {
  size_t end = 0;
  if (open_.kind != RecordKind::fragment) {
    constexpr std::string_view trailer = "Process=";
    end = std::min(scan::find(text, trailer), text.size());
    Record record = open_;
    record.function = open_function_;
    record.body = text.substr(0, end);
    if (record.kind == RecordKind::call) record.kind = kind_by_content(record.body);
    constexpr size_t longest_thread = 64;
    const std::string_view ids = text.substr(std::min(end + trailer.size(), text.size()), longest_thread);
    if (const size_t stop = ids.find(';', ids.find("Thread=")); stop != nowhere) {
      record.thread = ids.substr(0, stop);
    }
    visit_(record);
  }
  if (text.find("type=", end) == nowhere) return;
  const size_t stray = std::min(scan::find(text, "type=cudnn", end), scan::find(text, "type=CUDNN_", end));
  if (stray != nowhere) visit_({.place = after(open_.place, text.substr(0, stray))});
}

}  // namespace matrix::logs
