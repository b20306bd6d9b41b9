// Plain structs convert to and from JSON by their field names, so a field's name is part of a file format.
// An empty optional is left out, a missing field keeps its default, and an unknown one is ignored.
//
// append_json() is the one writer and slot_of() the one reader. Neither builds a tree, since for a fleet's
// results that takes several times as long as all the rest. as_json() and from_json() are made from them.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <boost/pfr.hpp>
#include <nlohmann/json.hpp>

#include "core/text/enum_names.hpp"

namespace matrix::inline core {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8, as a file name may hold, become U+FFFD. A negative indent gives one line.
std::string json_text(const Json& json, int indent = 2);
// `origin` names the text in errors.
Json parse_json(std::string_view text, std::string_view origin);
// For what may be no JSON at all. Json::parse() would do, but takes seconds to compile wherever it is called.
Json json_or_null(std::string_view text);
Json read_json(const std::filesystem::path& file);
void write_json(const std::filesystem::path& file, const Json& json, int indent = 2);

// A kind of file that has a format number.
struct FileFormat {
  // "a lock file".
  std::string_view name;
  int newest = 1;
  // Beside `format`, every JSON file of the kind has this key.
  std::string_view key;
  std::string_view remedy = "upgrade matrix";

  // Throws InputError if this release is too old for the file.
  void require_readable(int64_t found, std::string_view origin) const;
};

namespace json_detail {

template <typename T, template <typename...> typename Template>
inline constexpr bool is_a = false;
template <template <typename...> typename Template, typename... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

using Scalar = std::variant<bool, int64_t, uint64_t, double, std::string_view>;

// Where the parser puts a value. Only the functions that suit the target's type are set.
struct Slot {
  using Field = std::pair<std::string_view, Slot (*)(void*)>;

  // Null for a value that is ignored.
  void* target = nullptr;
  const char* expected = "an object";
  bool (*set)(void*, const Scalar&) = nullptr;
  Slot (*item)(void*) = nullptr;
  Slot (*entry)(void*, const std::string&) = nullptr;
  std::span<const Field> fields;
  // The optional that holds the target, which a null empties.
  void* holder = nullptr;
  void (*reset)(void*) = nullptr;
};

void fill(const Slot& root, const Json& json);
void fill(const Slot& root, std::string_view text, std::string_view origin, const FileFormat& format);
void append_scalar(std::string& text, const Scalar& value);
void append_key(std::string& text, std::string_view name);
void close_with(std::string& text, char bracket);

template <typename T>
bool set_scalar(void* target, const Scalar& scalar) {
  T& value = *static_cast<T*>(target);
  [[maybe_unused]] const auto take = [&](const auto* held) {
    if (held != nullptr) value = static_cast<T>(*held);
    return held != nullptr;
  };
  [[maybe_unused]] const auto* const text = std::get_if<std::string_view>(&scalar);
  if constexpr (NamedEnum<T>) {
    if (text == nullptr) return false;
    constexpr auto names = enum_names(T{});
    const auto exact = std::ranges::find(names, *text);
    value = exact != names.end() ? static_cast<T>(exact - names.begin()) : parse_enum<T>(*text);
    return true;
  } else if constexpr (std::is_same_v<T, Json>) {
    value = std::visit([](auto held) { return Json(held); }, scalar);
    return true;
  } else if constexpr (std::is_same_v<T, bool>) {
    return take(std::get_if<bool>(&scalar));
  } else if constexpr (std::is_arithmetic_v<T>) {
    const auto fits = [](const auto* held) { return held == nullptr || std::is_signed_v<T> || *held >= 0; };
    const auto* const whole = std::get_if<int64_t>(&scalar);
    const auto* const real = std::get_if<double>(&scalar);
    return fits(whole) && fits(real) && (take(real) || take(whole) || take(std::get_if<uint64_t>(&scalar)));
  } else {
    return take(text);
  }
}

template <typename T>
Slot slot_of(T& value);

template <typename T, size_t... Index>
std::span<const Slot::Field> fields_of(std::index_sequence<Index...> /*unused*/) {
  static constexpr std::array<Slot::Field, sizeof...(Index)> fields{
      Slot::Field{boost::pfr::get_name<Index, T>(),
                  [](void* whole) { return slot_of(boost::pfr::get<Index>(*static_cast<T*>(whole))); }}...};
  return fields;
}

template <typename T>
Slot slot_of(T& value) {
  if constexpr (is_a<T, std::optional>) {
    Slot slot = slot_of(value.emplace());
    slot.holder = &value;
    slot.reset = [](void* holder) { static_cast<T*>(holder)->reset(); };
    return slot;
  } else if constexpr (is_a<T, std::vector>) {
    value.clear();
    return {.target = &value, .expected = "a list", .item = [](void* list) {
              return slot_of(static_cast<T*>(list)->emplace_back());
            }};
  } else if constexpr (is_a<T, std::map>) {
    value.clear();
    return {.target = &value,
            .entry = [](void* map, const std::string& key) { return slot_of((*static_cast<T*>(map))[key]); }};
  } else if constexpr (std::is_aggregate_v<T>) {
    return {.target = &value,
            .fields = fields_of<T>(std::make_index_sequence<boost::pfr::tuple_size_v<T>>())};
  } else {
    constexpr const char* expected = std::is_same_v<T, bool>   ? "true or false"
                                     : std::is_same_v<T, Json> ? "a single value"
                                     : std::is_unsigned_v<T>   ? "a number that is not negative"
                                     : std::is_arithmetic_v<T> ? "a number"
                                                               : "text";
    return {.target = &value, .expected = expected, .set = set_scalar<T>};
  }
}

}  // namespace json_detail

// On one line.
template <typename T>
void append_json(std::string& text, const T& value) {
  using namespace json_detail;
  if constexpr (NamedEnum<T>) {
    append_scalar(text, std::string_view(name_of(value)));
  } else if constexpr (is_a<T, std::optional>) {
    value ? append_json(text, *value) : void(text += "null");
  } else if constexpr (is_a<T, std::vector>) {
    text += '[';
    for (const auto& item : value) {
      append_json(text, item);
      text += ',';
    }
    close_with(text, ']');
  } else if constexpr (is_a<T, std::map> || std::is_aggregate_v<T>) {
    const auto member = [&]<typename Member>(std::string_view name, const Member& held) {
      if constexpr (is_a<Member, std::optional>) {
        if (!held) return;
      }
      append_key(text, name);
      append_json(text, held);
      text += ',';
    };
    text += '{';
    if constexpr (is_a<T, std::map>) {
      for (const auto& [key, item] : value) member(key, item);
    } else {
      boost::pfr::for_each_field_with_name(value, member);
    }
    close_with(text, '}');
  } else if constexpr (std::is_same_v<T, std::string>) {
    append_scalar(text, std::string_view(value));
  } else if constexpr (std::is_unsigned_v<T> && !std::is_same_v<T, bool>) {
    append_scalar(text, uint64_t{value});
  } else if constexpr (std::is_arithmetic_v<T>) {
    append_scalar(text, value);
  } else {
    text += trim(json_text(Json(value), -1));
  }
}

template <typename T>
Json as_json(const T& value) {
  if constexpr (NamedEnum<T>) {
    return name_of(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else {
    std::string text;
    append_json(text, value);
    return parse_json(text, "a value");
  }
}

// Throws InputError, naming the field, when a value has the wrong type.
template <typename T>
T from_json(const Json& json) {
  T value{};
  json_detail::fill(json_detail::slot_of(value), json);
  return value;
}

// As from_json(), but from the text of a whole file, which must be of that kind and not too new.
template <typename T>
T parse_json_file(std::string_view text, std::string_view origin, const FileFormat& format) {
  T value{};
  json_detail::fill(json_detail::slot_of(value), text, origin, format);
  return value;
}

}  // namespace matrix::inline core
