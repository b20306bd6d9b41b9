#include "workload/logs/readers/fields.hpp"

#include <algorithm>
#include <charconv>

#include "core/system/error.hpp"
#include "workload/logs/readers/scan.hpp"

namespace matrix::logs {
namespace {

bool is_named(const Field& field, Fields::Names names) {
  // The first letters spare most calls of memcmp, which were a tenth of an import's time.
  return std::ranges::any_of(names, [&](std::string_view name) {
    return name.size() == field.name.size() && name[0] == field.name[0] && name == field.name;
  });
}

constexpr std::string_view field_landmark = "type=";

// Fields are so close that memmem would spend longer on its table than on the search.
size_t find_landmark(std::string_view body, size_t from) {
  const size_t lead = field_landmark.size() - 1;
  for (size_t at = body.find('=', from + lead); at != scan::nowhere; at = body.find('=', at + 1)) {
    if (std::memcmp(body.data() + at - lead, field_landmark.data(), lead) == 0) return at - lead;
  }
  return scan::nowhere;
}

[[noreturn]] void refuse_value(const Field& field) {
  throw InputError("damaged: the value of {} cannot be read", field.name);
}

template <typename Number>
Number take_number(std::string_view& text, const Field& field) {
  scan::take_first(text, scan::is_space);
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc()) refuse_value(field);
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return value;
}

// `rest` must be `closer` and nothing more.
void require_end(std::string_view rest, std::string_view closer, const Field& field) {
  const bool closed = scan::drop_first(rest, closer);
  scan::take_first(rest, scan::is_space);
  if (!closed || !rest.empty()) refuse_value(field);
}

}  // namespace

std::vector<Field> split_fields(std::string_view body) {
  std::vector<Field> fields;
  fields.reserve(96);
  for (size_t at = find_landmark(body, 0); at != scan::nowhere;) {
    std::string_view before = body.substr(0, at);
    const size_t start = at + field_landmark.size();
    at = find_landmark(body, start);
    std::string_view after = body.substr(start, at - start);
    if (!scan::drop_last(before, ":")) continue;
    Field field{scan::take_last(before, scan::is_word), scan::take_first(after, scan::is_word)};
    if (after.starts_with(':')) {
      field.opens = field.type.starts_with("cudnn") || field.type.starts_with("CUDNN_");
      if (field.opens) fields.push_back(field);
    } else if (scan::drop_first(after, ";") && scan::drop_first(after, "val=")) {
      field.value = after.substr(0, after.find(';'));
      if (field.value.size() < after.size()) fields.push_back(field);
    }
  }
  return fields;
}

int64_t integer_of(const Field& field) {
  std::string_view rest = field.value;
  const bool named = rest.starts_with("CUDNN_");
  if (named) {
    scan::take_first(rest, scan::is_word);
    if (!scan::drop_first(rest, "(")) refuse_value(field);
  }
  const auto value = take_number<int64_t>(rest, field);
  require_end(rest, named ? ")" : "", field);
  return value;
}

bool Fields::has(Names names) const {
  return std::ranges::any_of(fields_, [&](const Field& field) { return is_named(field, names); });
}

const Field& Fields::only(Names names) const {
  const Field* found = nullptr;
  for (const Field& field : fields_) {
    if (!is_named(field, names)) continue;
    if (found != nullptr) throw InputError("mixed with another record: {} is there twice", field.name);
    found = &field;
  }
  if (found == nullptr) throw InputError("cut off or damaged: {} is missing", *names.begin());
  return *found;
}

Fields Fields::descriptor(Names names) const {
  const Field& own = only(names);
  if (!own.opens) throw InputError("the call was given no {}", own.name);
  const auto rest = fields_.subspan(static_cast<size_t>(&own - fields_.data()) + 1);
  return Fields({rest.begin(), std::ranges::find(rest, true, &Field::opens)});
}

Fields Fields::before(Names names) const {
  return Fields(fields_.first(static_cast<size_t>(&only(names) - fields_.data())));
}

std::string_view Fields::word(Names names) const {
  std::string_view value = only(names).value;
  return scan::take_first(value, scan::is_word);
}

int64_t Fields::number(Names names) const {
  const Field& field = only(names);
  const int64_t value = integer_of(field);
  if (value < 0) refuse_value(field);
  return value;
}

double Fields::real(Names names) const {
  const Field& field = only(names);
  std::string_view rest = field.value;
  const auto value = take_number<double>(rest, field);
  require_end(rest, "", field);
  return value;
}

std::vector<int64_t> Fields::numbers(Names names) const {
  const Field& field = only(names);
  std::string_view rest = field.value;
  if (!scan::drop_first(rest, "[")) refuse_value(field);
  std::vector<int64_t> values;
  values.reserve(5);
  do {
    values.push_back(take_number<int64_t>(rest, field));
  } while (scan::drop_first(rest, ","));
  require_end(rest, "]", field);
  return values;
}

}  // namespace matrix::logs
