// What generate does with a text file: measuring how well the model predicts it, and fine-tuning on it.
#pragma once

#include "examples/generate_model.h"

// The ids of a file's text, of which there are at least two.
std::vector<int64_t> read_ids(const engine::data::Tokenizer& tokenizer, const std::string& path);

// exp of the mean cross-entropy of each id but the first, in windows that predict `context` ids each.
double perplexity(const Llama& model, const engine::Session& session, const std::vector<int64_t>& ids, int64_t context);

// Trains the adapters and saves the model. False if Ctrl-C cut that short.
bool fine_tune(const Llama& model, const Weights& weights, const engine::Session& session,
               const std::vector<int64_t>& ids, const GenerateFlags& flags);
