#pragma once

#include <clocale>

namespace matrix::inline core {

// libarchive converts names to the thread's locale, and fails on accents in the default one.
class Utf8Names {
 public:
  Utf8Names() : previous_(::uselocale(locale())) {}
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() { ::uselocale(previous_); }

 private:
  static locale_t locale() {
    static const auto utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return utf8;
  }
  locale_t previous_;
};

}  // namespace matrix::inline core
