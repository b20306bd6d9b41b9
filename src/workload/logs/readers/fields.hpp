// The fields of a record, as a flat list: the indentation that showed their nesting may be gone.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

namespace matrix::logs {

// "dimA: type=int; val=[8,64];", or "xDesc: type=cudnnTensorDescriptor_t:", which opens a descriptor.
struct Field {
  std::string_view name;
  std::string_view type;
  std::string_view value;
  bool opens = false;
};

// A value without its closing `;` may be cut short, and is left out.
std::vector<Field> split_fields(std::string_view body);

// Whatever must be there throws InputError if it is absent or unreadable, and also if it is there twice, as
// when the output of two processes is mixed.
class Fields {
 public:
  // The spellings of one field, over cuDNN's versions and calls.
  using Names = std::initializer_list<std::string_view>;

  explicit Fields(std::span<const Field> fields) : fields_(fields) {}

  std::span<const Field> all() const { return fields_; }
  bool has(Names names) const;
  // The fields after a descriptor's own line, up to the next descriptor.
  Fields descriptor(Names names) const;
  // The fields before a descriptor's own line.
  Fields before(Names names) const;

  std::string_view text(Names names) const { return only(names).value; }
  // "CUDNN_DATA_HALF", of "CUDNN_DATA_HALF (2)".
  std::string_view word(Names names) const;
  // A number that is not negative; also the 2 of "CUDNN_DATA_HALF (2)".
  int64_t number(Names names) const;
  double real(Names names) const;
  std::vector<int64_t> numbers(Names names) const;

 private:
  const Field& only(Names names) const;

  std::span<const Field> fields_;
};

// Of any sign. Throws InputError.
int64_t integer_of(const Field& field);

}  // namespace matrix::logs
