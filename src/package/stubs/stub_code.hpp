// A stub's machine code, for x86-64 and aarch64. Each entry writes a message with its own name in the middle
// to standard error, and ends the process.
#pragma once

#include <cstdint>
#include <string>

namespace matrix::stubs {

struct Text {
  uint64_t address = 0;
  uint64_t bytes = 0;
};

class StubCode {
 public:
  // The code will lie at `address`. Throws InputError for another processor.
  StubCode(uint16_t machine, uint64_t address, Text before, Text after);

  // Returns the entry's address.
  uint64_t add_entry(Text name);
  const std::string& bytes() const { return bytes_; }

 private:
  uint64_t here() const { return address_ + bytes_.size(); }
  void emit(std::initializer_list<uint8_t> bytes);
  void emit_word(uint64_t word);
  // Into the registers of a write's second and third argument, or else two that a system call preserves.
  void load_text(Text text, bool for_later);
  void write_loaded();

  bool arm_;
  uint64_t address_;
  std::string bytes_;
};

}  // namespace matrix::stubs
