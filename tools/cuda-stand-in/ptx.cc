#include "ptx.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace standin {
namespace {

bool isWordCharacter(char c) { return isalnum(u8(c)) || c == '_' || c == '$' || c == '%' || c == '.'; }

class Lexer {
 public:
  Lexer(Text text, u32 line) : text_(text), line_(line) { advance(); }

  Text peek() const { return token_; }
  u32 line() const { return line_; }
  bool atEnd() const { return token_.empty(); }

  Text next() {
    if (atEnd()) refusePtx("line ", line_, ": the text ends too soon");
    Text token = token_;
    advance();
    return token;
  }

  bool take(Text token) { return token_ == token && (advance(), true); }

  void expect(Text token) {
    if (!take(token)) refusePtx("line ", line_, ": expected ", token, " but found ", token_);
  }

  void skipLine() {
    for (u32 line = line_; !atEnd() && line_ == line;) advance();
  }

  // From the opening brace at hand to the one that closes it, without making tokens of what lies between.
  Text skipBraces() {
    size_t start = at_ - 1;
    for (int depth = 1; depth > 0;) {
      if (at_ == text_.size()) refusePtx("line ", line_, ": a brace is never closed");
      if (text_[at_] == '/' && skipComment()) continue;
      char c = text_[at_++];
      line_ += c == '\n';
      depth += (c == '{') - (c == '}');
    }
    Text body = text_.substr(start, at_ - start);
    advance();
    return body;
  }

 private:
  bool startsWith(Text prefix) const { return text_.substr(at_, prefix.size()) == prefix; }
  size_t after(Text end, size_t from) const {
    return std::min(text_.find(end, from), text_.size() - end.size()) + end.size();
  }

  bool skipComment() {
    size_t end = startsWith("//") ? after("\n", at_) : startsWith("/*") ? after("*/", at_ + 2) : at_;
    if (end == at_) return false;
    line_ += std::count(text_.begin() + at_, text_.begin() + end, '\n');
    at_ = end;
    return true;
  }

  void advance() {
    while (at_ < text_.size()) {
      if (isspace(u8(text_[at_]))) line_ += text_[at_++] == '\n';
      else if (text_[at_] != '/' || !skipComment()) break;
    }
    size_t start = at_;
    if (at_ < text_.size()) {
      char first = text_[at_++];
      if (first == '"') at_ = after("\"", at_);
      while ((isWordCharacter(first) || first == '-') && at_ < text_.size()) {
        if (isWordCharacter(text_[at_])) at_++;
        else if (startsWith("::")) at_ += 2;
        else break;
      }
    }
    token_ = text_.substr(start, at_ - start);
  }

  Text text_, token_;
  size_t at_ = 0;
  u32 line_;
};

bool isSpace(Text word) {
  return word == ".reg" || word == ".param" || word == ".local" || word == ".shared" || word == ".global" ||
         word == ".const";
}

// `.shared .align 4 .b8`: what comes before a variable's name.
Variable parseVariableKind(Lexer& lexer) {
  Variable variable;
  variable.space = lexer.next();
  bool isPointer = false;  // what follows .ptr describes the memory pointed to
  while (lexer.peek().substr(0, 1) == ".") {
    Text word = lexer.next();
    if (word == ".align") {
      u32 alignment = parseLiteral(lexer.next());
      if (!isPointer) variable.alignment = alignment;
    } else if (word.substr(0, 4) == ".ptr") {
      isPointer = true;
    } else if (!isPointer) {
      variable.type = Type::named(word.substr(1));
      if (!variable.type.kind) refusePtx("line ", lexer.line(), ": unknown type ", word);
    }
  }
  if (!variable.alignment) variable.alignment = std::max(1u, variable.type.bytes());
  return variable;
}

Variable parseVariableName(Lexer& lexer, Variable variable) {
  variable.name = lexer.next();
  variable.bytes = variable.type.bytes();
  if (lexer.take("<")) {
    variable.range = parseLiteral(lexer.next());
    lexer.expect(">");
  }
  while (lexer.take("[")) {
    variable.bytes *= lexer.peek() == "]" ? 0 : parseLiteral(lexer.next());
    lexer.expect("]");
  }
  if (lexer.take("=")) {
    while (lexer.peek() != ";") {
      Text word = lexer.next();
      if (word != "{" && word != "}" && word != ",") variable.initialValues.push_back(word);
    }
  }
  return variable;
}

std::vector<Variable> parseDeclaration(Lexer& lexer) {
  Variable kind = parseVariableKind(lexer);
  std::vector<Variable> variables;
  do variables.push_back(parseVariableName(lexer, kind));
  while (lexer.take(","));
  lexer.expect(";");
  return variables;
}

std::vector<Variable> parseParameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.take("(")) return parameters;
  while (!lexer.take(")")) {
    parameters.push_back(parseVariableName(lexer, parseVariableKind(lexer)));
    lexer.take(",");
  }
  return parameters;
}

Function parseFunction(Lexer& lexer) {
  Function function;
  function.isKernel = lexer.next() == ".entry";
  function.results = parseParameters(lexer);
  function.name = lexer.next();
  function.parameters = parseParameters(lexer);
  while (lexer.peek() != "{") {
    Text word = lexer.next();
    if (word == ";") return function;
    if (word == ".maxntid") {
      function.mostThreads = 1;
      do function.mostThreads *= parseLiteral(lexer.next());
      while (lexer.take(","));
    } else if (word == ".minnctapersm" || word == ".maxnreg") {
      lexer.next();
    } else if (word != ".noreturn") {
      refusePtx("line ", lexer.line(), ": unknown directive ", word);
    }
  }
  function.line = lexer.line();
  function.body = lexer.skipBraces();
  return function;
}

Operand parseOperand(Lexer& lexer) {
  Operand operand;
  if (lexer.peek() == "{" || lexer.peek() == "(") {
    operand.isList = true;
    for (Text close = lexer.next() == "{" ? "}" : ")"; !lexer.take(close); lexer.take(",")) {
      operand.names.push_back(lexer.next());
    }
    return operand;
  }
  operand.isAddress = lexer.take("[");
  operand.isNegated = lexer.take("!");
  do operand.names.push_back(lexer.next());
  while (lexer.take("|"));
  if (lexer.take("+")) operand.offset = parseLiteral(lexer.next());
  if (operand.isAddress) lexer.expect("]");
  return operand;
}

Statement parseStatement(Lexer& lexer) {
  Statement statement;
  statement.line = lexer.line();
  if (lexer.peek() == "{" || lexer.peek() == "}") {
    statement.kind = lexer.next() == "{" ? Statement::Open : Statement::Close;
    return statement;
  }
  if (isSpace(lexer.peek())) {
    statement.kind = Statement::Declaration;
    statement.variables = parseDeclaration(lexer);
    return statement;
  }
  if (lexer.take("@")) statement.guard = parseOperand(lexer);
  statement.word = lexer.next();
  if (lexer.take(":")) {
    statement.kind = lexer.take(".branchtargets") ? Statement::BranchTargets : Statement::Label;
    if (statement.kind == Statement::Label) return statement;
  }
  while (!lexer.take(";")) {
    statement.operands.push_back(parseOperand(lexer));
    if (lexer.peek() != ";") lexer.expect(",");
  }
  return statement;
}

}  // namespace

Type Type::named(Text name) {
  static const std::map<Text, Type> types = {
      {"b8", {Bits, 8}},       {"b16", {Bits, 16}},     {"b32", {Bits, 32}},     {"b64", {Bits, 64}},
      {"u8", {Unsigned, 8}},   {"u16", {Unsigned, 16}}, {"u32", {Unsigned, 32}}, {"u64", {Unsigned, 64}},
      {"s8", {Signed, 8}},     {"s16", {Signed, 16}},   {"s32", {Signed, 32}},   {"s64", {Signed, 64}},
      {"f32", {Float, 32}},    {"f64", {Float, 64}},    {"bf16", {BFloat, 16}},  {"bf16x2", {BFloatPair, 32}},
      {"pred", {Predicate, 1}}};
  auto found = types.find(name);
  return found == types.end() ? Type{} : found->second;
}

bool isLiteral(Text text) { return isdigit(u8(text[0])) || text[0] == '-'; }

u64 parseLiteral(Text text, Type type) {
  std::string digits(text);
  if (digits.back() == 'U') digits.pop_back();
  char* end;
  u64 bits = 0;
  if (digits.size() > 2 && digits[0] == '0' && strchr("fFdD", digits[1])) {
    bits = strtoull(digits.c_str() + 2, &end, 16);
    if (type.kind == Type::Float && digits.size() != 2u + type.bits / 4) refusePtx(text, " has the wrong width");
  } else if (type.kind == Type::Float) {
    double wide = strtod(digits.c_str(), &end);
    float narrow = wide;
    if (type.bits == 64) memcpy(&bits, &wide, 8);
    else memcpy(&bits, &narrow, 4);
  } else {
    bits = strtoull(digits.c_str(), &end, 0);
  }
  if (*end) refusePtx(text, " is not a number");
  return bits;
}

std::vector<Statement> Function::statements() const {
  std::vector<Statement> statements;
  for (Lexer lexer(body, line); !lexer.atEnd();) {
    if (lexer.peek() == ".loc") {
      lexer.skipLine();
    } else if (lexer.take(".pragma")) {
      while (lexer.next() != ";") continue;
    } else {
      statements.push_back(parseStatement(lexer));
    }
  }
  return statements;
}

Ptx::Ptx(const char* source) : text(source) {
  Lexer lexer(text, 1);
  lexer.expect(".version");
  version = std::lround(10 * atof(std::string(lexer.next()).c_str()));
  lexer.expect(".target");
  if (sscanf(std::string(lexer.next()).c_str(), "sm_%d", &target) != 1) refusePtx("unknown .target");
  lexer.expect(".address_size");
  lexer.expect("64");
  while (!lexer.atEnd()) {
    bool isExtern = lexer.take(".extern");
    if (lexer.take(".visible") || lexer.take(".weak")) continue;
    if (lexer.peek() == ".file") {
      lexer.skipLine();
    } else if (lexer.take(".section")) {
      lexer.next();
      lexer.skipBraces();
    } else if (lexer.peek() == ".entry" || lexer.peek() == ".func") {
      Function function = parseFunction(lexer);
      if (!function.body.empty()) functions[function.name] = function;
    } else if (isSpace(lexer.peek())) {
      for (Variable& variable : parseDeclaration(lexer)) {
        variable.isExtern = isExtern;
        variables[variable.name] = variable;
      }
    } else {
      refusePtx("line ", lexer.line(), ": unknown directive ", lexer.peek());
    }
  }
}

Text Ptx::lineAt(u32 line) const {
  size_t start = 0;
  while (--line) start = text.find('\n', start) + 1;
  start = text.find_first_not_of(" \t", start);
  return Text(text).substr(start, text.find('\n', start) - start);
}

}  // namespace standin
