// What differs between two measurements of a subject, as far as they record it.
#pragma once

#include <string>
#include <vector>

#include "check/subject.hpp"

namespace matrix::check {

struct Change {
  // "cuDNN", "driver", "link line".
  std::string what;
  // Of a list such as the link line, only the words that went and those that came. Either may be empty.
  std::string from;
  std::string to;
};

// A shipped file that came, went, or has other content.
struct FileChange {
  std::string name;
  std::optional<uint64_t> before;
  std::optional<uint64_t> after;

  int64_t growth() const { return static_cast<int64_t>(after.value_or(0) - before.value_or(0)); }
};

// The largest change first. A library stays itself across major versions. Empty unless both list their files.
std::vector<FileChange> file_changes(const Subject& before, const Subject& after);

// "libpayload.so +89.6 MB and libcudnn_adv.so.9 +1.2 MB".
std::string file_changes_text(const std::vector<FileChange>& files);

// The likeliest causes come first. Every shipped file that changed is among them.
std::vector<Change> changes_between(const Timed& before, const Timed& after);

// "cuDNN 8.9.7 → 9.1.0; driver 535.104 → 550.54", or empty. It leaves out the files where a new version or
// link accounts for them, so that all the cells which that reached have one cause.
std::string changes_text(const Timed& before, const Timed& after);

// "the baseline", "the earlier run" or "cudnn 9.1.0".
std::string reference_name(const Subject& subject, const Subject& reference);

// What sets the two apart: their axes, or else what changed.
std::string what_differs(const Timed& own, const Timed& reference);

inline constexpr const char* nothing_to_compare = "there is nothing to compare it with";
inline constexpr const char* unknown_change =
    "no known cause; versions, source, driver, link line and shipped files are as before";

}  // namespace matrix::check
