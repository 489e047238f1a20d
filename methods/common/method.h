// A continual-learning method owns its whole step, top to bottom. Inside step() any C++ is allowed, except reading a
// tensor's value: the step is only being described.
#pragma once

#include "engine/nn/optimizer.h"
#include "engine/ops/losses.h"
#include "engine/ops/plain.h"
#include "methods/common/context.h"

namespace holdfast {

class Method;

// `paper` is the algorithm in the text; `published` is what the authors' released code does.
enum class Variant { paper, published };
void declare_variant(OptionList& list, Variant& variant);

// A method's options extend these, and know how to build it.
struct MethodOptions {
  int epochs = 50, batch_size = 32;
  double lr = 0.06, momentum = 0;
  bool balance_classes = false;

  virtual ~MethodOptions() = default;
  virtual void declare(OptionList& list);
  // Suggests the defaults that depend on other options, or on how many steps an epoch of the first domain has.
  virtual void settle(OptionList& /*list*/, int64_t /*steps_per_epoch*/) {}
  virtual std::unique_ptr<Method> build(Context& context) const = 0;
};

struct Epoch {
  int number;
  std::string_view stage = "train";
  double cost = 1;  // of a step, in plain SGD steps; only for estimating the time left
};

class Method {
 public:
  virtual ~Method() = default;

  // The names that step() may give its loss's terms.
  virtual std::vector<std::string_view> terms() const = 0;
  virtual std::vector<Epoch> schedule(int domain) const;
  virtual void begin_domain();
  virtual Loss step(Step& step, const Batch& batch) = 0;
  // After a domain's last step and before evaluation.
  virtual void end_domain() {}

  virtual const ResNet& evaluated() const { return net_; }
  // Of all the networks that it keeps.
  virtual int64_t parameter_count() const { return net_.parameter_count(); }

 protected:
  Method(Context& context, const MethodOptions& options, int heads = 1);

  // Cross-entropy with a batch's labels. With balanced classes it is a weighted mean, in which a picture weighs one
  // over its class's count among the training pictures of the domains so far.
  Tensor label_loss(const Tensor& z, const Batch& batch) const;

  Context& context_;
  ResNet net_;
  Sgd sgd_;

 private:
  int epochs_;
  std::vector<int64_t> class_counts_;  // empty unless classes are balanced
};

}  // namespace holdfast
