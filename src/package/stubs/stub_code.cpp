#include "package/stubs/stub_code.hpp"

#include <elf.h>

#include "core/system/error.hpp"

namespace matrix::stubs {
namespace {

// The loader ends a program with the same status when a symbol is missing.
constexpr uint8_t stub_exit_status = 127;
constexpr uint32_t arm_system_call = 0xD4000001;

// movz
uint32_t arm_set(uint32_t target, uint64_t value) {
  return 0xD2800000 | (value & 0xFFFF) << 5 | target;
}

}  // namespace

StubCode::StubCode(uint16_t machine, uint64_t address, Text before, Text after)
    : arm_(machine == EM_AARCH64), address_(address) {
  if (!arm_ && machine != EM_X86_64) throw InputError("it is for neither x86-64 nor aarch64");
  load_text(before, /*for_later=*/false);
  write_loaded();
  if (arm_) {
    emit_word(0xAA1303E1);  // mov x1, x19
    emit_word(0xAA1403E2);  // mov x2, x20
  } else {
    emit({0x48, 0x89, 0xDE, 0x89, 0xEA});  // mov rsi, rbx; mov edx, ebp
  }
  write_loaded();
  load_text(after, /*for_later=*/false);
  write_loaded();
  // exit_group(), which no handler of the program can catch.
  if (arm_) {
    for (const uint32_t word : {arm_set(0, stub_exit_status), arm_set(8, 94), arm_system_call})
      emit_word(word);
  } else {
    emit({0xBF, stub_exit_status, 0, 0, 0, 0xB8, 231, 0, 0, 0, 0x0F, 0x05});  // mov edi; mov eax; syscall
  }
}

uint64_t StubCode::add_entry(Text name) {
  const uint64_t entry = here();
  load_text(name, /*for_later=*/true);
  if (arm_) {
    emit_word(0x14000000 | ((address_ - here()) >> 2 & 0x3FFFFFF));  // b
  } else {
    emit({0xE9});  // jmp
    emit_word(address_ - here() - 4);
  }
  return entry;
}

void StubCode::emit(std::initializer_list<uint8_t> bytes) {
  for (const uint8_t byte : bytes) bytes_.push_back(static_cast<char>(byte));
}

void StubCode::emit_word(uint64_t word) {
  for (int shift = 0; shift < 32; shift += 8) emit({static_cast<uint8_t>(word >> shift)});
}

void StubCode::load_text(Text text, bool for_later) {
  if (arm_) {
    const uint32_t target = for_later ? 19 : 1;
    const uint64_t pages = (text.address >> 12) - (here() >> 12);
    emit_word(0x90000000 | (pages & 3) << 29 | (pages >> 2 & 0x7FFFF) << 5 | target);  // adrp
    emit_word(0x91000000 | (text.address & 0xFFF) << 10 | target << 5 | target);       // add
    emit_word(arm_set(target + 1, std::min<uint64_t>(text.bytes, 0xFFFF)));
    return;
  }
  emit({0x48, 0x8D, static_cast<uint8_t>(for_later ? 0x1D : 0x35)});  // lea rbx, or rsi
  emit_word(text.address - here() - 4);
  emit({static_cast<uint8_t>(for_later ? 0xBD : 0xBA)});  // mov ebp, or edx
  emit_word(text.bytes);
}

void StubCode::write_loaded() {
  if (arm_) {
    for (const uint32_t word : {arm_set(0, 2), arm_set(8, 64), arm_system_call}) emit_word(word);
  } else {
    emit({0xBF, 2, 0, 0, 0, 0xB8, 1, 0, 0, 0, 0x0F, 0x05});  // mov edi; mov eax; syscall
  }
}

}  // namespace matrix::stubs
