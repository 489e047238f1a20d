// Fine-tuning on each domain in turn, with nothing against forgetting: the lower bound in both papers.
#include "methods/common/method.h"

namespace holdfast {
namespace {

class FineTuning final : public Method {
 public:
  FineTuning(Context& context, const MethodOptions& options) : Method(context, options), lr_(options.lr) {}

  std::vector<std::string_view> terms() const override { return {"ce"}; }

  Loss step(Step& step, const Batch& batch) override {
    const auto [x] = context_.augment(batch);
    const auto [out] = net_.forward(Statistics::batch, x);
    const Loss loss = Loss().add("ce", 1, label_loss(out.z1, batch));
    sgd_.update(gradient(loss, net_.parameters(step)), lr_);
    return loss;
  }

 private:
  double lr_;
};

struct SgdOptions final : MethodOptions {
  std::unique_ptr<Method> build(Context& context) const override {
    return std::make_unique<FineTuning>(context, *this);
  }
};

}  // namespace

std::unique_ptr<MethodOptions> sgd_options() { return std::make_unique<SgdOptions>(); }

}  // namespace holdfast
