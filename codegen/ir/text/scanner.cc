#include "codegen/ir/text/scanner.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace stillframe::ir {
namespace {

bool IsLetter(char character) { return absl::ascii_isalpha(character) || character == '_'; }
bool IsInWord(char character) { return IsLetter(character) || absl::ascii_isdigit(character); }

}  // namespace

void Scanner::Fail(const std::string& message) const {
  const std::string_view before = text_.substr(0, text_.size() - rest_.size());
  throw SyntaxError{1 + static_cast<int>(std::ranges::count(before, '\n')), message};
}

char Scanner::Peek() {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r"), rest_.size()));
  if (rest_.starts_with(';')) rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
  return rest_.empty() ? '\0' : rest_.front();
}

bool Scanner::Accept(std::string_view text) {
  Peek();
  if (!rest_.starts_with(text)) return false;
  rest_.remove_prefix(text.size());
  return true;
}

bool Scanner::AcceptWord(std::string_view word) {
  Peek();
  return (rest_.size() <= word.size() || !IsLetter(rest_[word.size()])) && Accept(word);
}

void Scanner::Expect(std::string_view text) {
  if (!Accept(text)) Fail("`" + std::string(text) + "` is expected");
}

void Scanner::EndLine() {
  if (Peek() != '\0' && Peek() != '\n') Fail("the line should end here");
  while (Accept("\n")) {
  }
}

std::string_view Scanner::Take(size_t length, const char* what) {
  if (length == 0) Fail(std::string(what) + " is expected");
  const std::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(length);
  return taken;
}

std::string_view Scanner::Word() {
  Peek();
  return Take(std::ranges::find_if_not(rest_, IsInWord) - rest_.begin(), "a word");
}

std::string_view Scanner::Literal() {
  Peek();
  size_t length = 0;
  // Two points stand between the bounds of a range.
  while (length < rest_.size() && !rest_.substr(length).starts_with("..") &&
         (IsInWord(rest_[length]) ||
          std::string_view("+-.").find(rest_[length]) != std::string_view::npos))
    ++length;
  return Take(length, "a number");
}

std::string Scanner::Quoted() {
  Expect("\"");
  size_t length = 0;
  while (length < rest_.size() && rest_[length] != '"') length += rest_[length] == '\\' ? 2 : 1;
  std::string text;
  if (length >= rest_.size() || !absl::CUnescape(std::string(rest_.substr(0, length)), &text))
    Fail("a string is not well formed");
  rest_.remove_prefix(length + 1);
  return text;
}

}  // namespace stillframe::ir
