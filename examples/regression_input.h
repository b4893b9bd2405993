// The tables that linear_regression reads, as a design matrix and a target.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "examples/regression_flags.h"

// A column of a table, as the model uses it.
struct Feature {
  std::string name;
  std::vector<std::string> levels = {};  // In byte order. Empty for a column of numbers.
  std::vector<double> values = {};       // For each row: the number, or the index of the level. NaN is a gap.
  bool has_baseline = true;              // The first level has no term, since the intercept stands for it.
};

// The design matrix, which is kept as its features: a column of levels would be many columns of zeros.
struct Design {
  bool has_intercept = true;
  std::vector<Feature> features;

  size_t rows() const { return features[0].values.size(); }
  // Such as "intercept", "age" and "sex=male".
  std::vector<std::string> terms() const;
  // Writes a number for each term. Gives false if the row has a gap.
  bool encode(size_t row, std::span<double> out) const;
};

struct Samples {
  Design design;
  std::vector<double> target;
  std::optional<Design> new_rows = {};  // Every row of --predict, in the terms of `design`.
};

// The complete rows of --data. Tells standard error what it leaves out, and fails if they cannot determine a fit.
Samples load_samples(Flags flags);
