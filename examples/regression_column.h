// One column of a table, and whether it holds numbers or categories.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/codecs/csv/reader.h"
#include "examples/regression_input.h"

// Each level is a column of the design, and the work grows with the cube of their number.
constexpr size_t kMostLevels = 1000;

std::string case_folded(const std::string& cell);
bool is_truth(const std::string& cell);

// Cells with one key are one level: "TRUE" and "true", "1.0" and "1", or "é" as one character and as two.
std::string level_key(const std::string& cell, bool is_logical);

// A column's cells, held both as numbers and as levels until its last row shows which they are.
class Column {
 public:
  Column(std::string name, size_t index, bool is_declared_categorical)
      : name_(std::move(name)), index_(index), is_declared_categorical_(is_declared_categorical) {}

  void read(engine::internal::csv::Reader& reader);

  const std::string& name() const { return name_; }
  const std::vector<size_t>& gaps() const { return gaps_; }

  bool is_logical() const;
  // A few stray words do not make text of a column: that would turn a typing slip into a term for each number.
  bool is_numeric() const {
    return !is_declared_categorical_ && (2 * words_ <= filled() - strays_ || different_words_ < different_numbers_);
  }
  // Names and dates, and codes such as ticket numbers, of which a good part have letters.
  bool is_nearly_all_different() const;
  std::string describe() const;

  void require_numbers(std::string_view remedy) const;

  // Gives up the rows that are kept. Levels that only other rows have get no term.
  Feature take(const std::vector<bool>& is_kept);

 private:
  size_t filled() const { return values_.size() - gaps_.size(); }

  void number_levels(const std::vector<bool>& is_kept, std::vector<std::string>& levels);

  std::string name_;
  size_t index_;
  bool is_declared_categorical_;
  std::vector<double> values_;
  std::vector<size_t> gaps_;  // Rows.
  // Both stop growing when there are too many levels.
  std::unordered_map<std::string, uint16_t> codes_of_;
  std::vector<uint16_t> codes_;
  size_t words_ = 0, different_words_ = 0, different_numbers_ = 0, strays_ = 0;
  bool is_fault_text_ = false;
  std::string first_word_, fault_;
};
