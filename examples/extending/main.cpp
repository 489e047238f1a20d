// The whole `holdfast` program, with one more method and one more backbone:
//
//   my_holdfast train --data demo --out runs/mine --method mine --strength 2 --backbone vgg
#include "methods/algorithms/registry.h"
#include "tools/cli/program.h"

holdfast::MethodRecipe feature_distillation_recipe();
holdfast::Backbone vgg_backbone();

int main(int argc, char** argv) {
  holdfast::register_method({{"mine"}, "replay with feature distillation", feature_distillation_recipe});
  holdfast::register_backbone(vgg_backbone());
  return holdfast::cli::main(argc, argv);
}
