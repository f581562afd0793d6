// Reads the words, numbers and lists of fields that the text form of a graph is made of.
//
// Spaces and comments are skipped, but the end of a line is a token, since it ends a node.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "codegen/ir/text/syntax.h"

namespace stillframe::ir {

struct SyntaxError {
  int line;
  std::string message;
};

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text), rest_(text) {}

  [[noreturn]] void Fail(const std::string& message) const;

  // The next character, or 0 at the end of the text.
  char Peek();
  // These take the text if it comes next. A word must not go on with a letter or an underscore, but
  // it may go on with a number, as in `kernel2`.
  bool Accept(std::string_view text);
  bool AcceptWord(std::string_view word);
  void Expect(std::string_view text);
  // Takes the end of the line, and any empty lines after it.
  void EndLine();

  // Letters, digits and underscores.
  std::string_view Word();
  // The same, with the signs and points that a number may have.
  std::string_view Literal();
  std::string Quoted();

  template <typename Number>
  Number Convert(std::string_view digits) const {
    Number number = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (error != std::errc() || end != digits.data() + digits.size())
      Fail("`" + std::string(digits) + "` is not a suitable number");
    return number;
  }

  // Calls `item` for each item of a list with commas, up to and including `close`.
  void Items(std::string_view close, auto item) {
    if (Accept(close)) return;
    do {
      item();
    } while (Accept(","));
    Expect(close);
  }

  template <typename Field>
  Field Read() {
    Field field = {};
    if constexpr (std::is_enum_v<Field>) {
      const std::string_view word = Word();
      for (int number = 0; syntax::Spelling(field = static_cast<Field>(number)) != word; ++number) {
        if (syntax::Spelling(field).empty()) Fail("`" + std::string(word) + "` is unknown here");
      }
    } else if constexpr (std::is_integral_v<Field>) {
      field = Convert<Field>(Literal());
    } else if constexpr (std::is_same_v<Field, std::string>) {
      field = Quoted();
    } else if constexpr (syntax::Optional<Field>) {
      field = Read<typename Field::value_type>();
    } else if constexpr (syntax::Pair<Field>) {
      Expect("[");
      field.first = Read<typename Field::first_type>();
      Expect(",");
      field.second = Read<typename Field::second_type>();
      Expect("]");
    } else if constexpr (syntax::List<Field>) {
      Expect("[");
      Items("]", [&] { field.push_back(Read<typename Field::value_type>()); });
    } else {
      Expect("{");
      ReadFields(field, "}");
    }
    return field;
  }

  // Reads `<fields>` into the struct, if that comes next.
  void ReadAngles(auto& fields) {
    if (Accept("<")) ReadFields(fields, ">");
  }

 private:
  // Reads the value of the one field that has the name.
  struct FieldReader {
    void operator()(std::string_view own, bool& flag) {
      if (own == name) flag = is_found = true;
    }
    template <typename Field>
    void operator()(std::string_view own, Field& field) {
      if (own != name) return;
      scanner.Expect("=");
      field = scanner.Read<Field>();
      is_found = true;
    }
    void Always(std::string_view own, auto& field) { (*this)(own, field); }

    Scanner& scanner;
    std::string_view name;
    bool is_found = false;
  };

  void ReadFields(auto& fields, std::string_view close) {
    Items(close, [&] {
      FieldReader reader = {*this, Word()};
      syntax::Fields(fields, reader);
      if (!reader.is_found) Fail("there is no field `" + std::string(reader.name) + "` here");
    });
  }

  std::string_view Take(size_t length, const char* what);

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace stillframe::ir
